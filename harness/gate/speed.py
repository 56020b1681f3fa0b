"""Speed as a ratio to reference work of the same kind, timed in turns with it so that both meet the same machine."""

import json
import time
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import nn

Work = Callable[[], Any]
TURNS, TURN_SECONDS, ATTEMPTS = 5, 0.03, 4


@cache
def torch_reference() -> Work:
    """Small convolutions, normalisations and attention, forwards and backwards. It uses nothing of ours."""
    blocks = [(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 16, 1)) for _ in range(4)]
    convolutions = nn.Sequential(*(layer for block in blocks for layer in block))
    attention = nn.Sequential(*(nn.TransformerEncoderLayer(16, 2, 64, 0, batch_first=True) for _ in range(3)))
    pixels = torch.randn(2, 16, 16, 24).contiguous(memory_format=torch.channels_last)
    return lambda: attention(convolutions(pixels)[..., ::3, ::3].flatten(2).mT).square().mean().backward()


@cache
def plain_reference() -> Work:
    """The interpreter, zlib and numpy, as in reading and scoring files."""
    numbers = np.random.RandomState(0).randint(0, 8, 40_000).astype(np.uint8)
    packed = zlib.compress(numbers.tobytes())

    def work() -> None:
        np.bincount(np.sort(np.frombuffer(zlib.decompress(packed), np.uint8), kind="stable"))
        json.loads(json.dumps([{"id": index, "name": str(index)} for index in range(500)]))

    return work


def _turn(work: Work) -> np.ndarray:
    """Processor time and wall time of one call."""
    calls, processor, wall = 0, time.process_time(), time.perf_counter()
    while not calls or (time.process_time() - processor < TURN_SECONDS and time.perf_counter() - wall < 1):
        work()
        calls += 1
    return np.array([time.process_time() - processor, time.perf_counter() - wall]) / calls


def _ratios(work: Work, reference: Work) -> np.ndarray:
    return np.median([_turn(work) / _turn(reference) for _ in range(TURNS)], axis=0)


def ratio(work: Work, reference: Work, limit: float | None) -> float:
    """Without a limit, the figure for a baseline: of processor time, which other programs hardly disturb.

    With one, wall time counts too, since it alone shows a wait. A ratio past the limit must be there at every attempt.
    """
    work(), reference()
    if limit is None:
        return float(np.median([_ratios(work, reference)[0] for _ in range(3)]))
    least = _ratios(work, reference)
    for _ in range(ATTEMPTS - 1):
        if least.max() > limit:
            least = np.minimum(least, _ratios(work, reference))
    return float(least.max() if least.max() > limit else least[0])
