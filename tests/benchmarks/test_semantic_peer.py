"""Our networks beside mmsegmentation's on the CPU, in fp32, with the same weights, input and thread count.

    pytest -m benchmark tests/benchmarks/test_semantic_peer.py

The two sides take turns, so that both meet the same load on the machine. Neither loads data. mmsegmentation gets
PIDNet's edge targets ready-made, while our step makes them. HARNESS_BENCHMARK_SIZE (640x480), HARNESS_BENCHMARK_BATCH
(2, for training) and HARNESS_BENCHMARK_ROUNDS (5) set the work, and OMP_NUM_THREADS the threads.
"""

import json
import os
import subprocess
import time
from pathlib import Path
from statistics import geometric_mean, median

import pytest
import torch

from harness.compute.backend import place
from harness.compute.optimiser import make_optimiser
from tests.methods.mmseg_parity import build, described

pytestmark = pytest.mark.benchmark

WIDTH, HEIGHT = map(int, os.environ.get("HARNESS_BENCHMARK_SIZE", "640x480").split("x"))
BATCH = int(os.environ.get("HARNESS_BENCHMARK_BATCH", "2"))
ROUNDS = int(os.environ.get("HARNESS_BENCHMARK_ROUNDS", "5"))
WARM_UP = 2

BASELINES = ["segformer", "fcn", "pspnet", "deeplabv3plus", "unet", "pidnet", "ddrnet", "swin-upernet"]
OPTIONS = {"segformer": {"segformer_variant": "mmseg"}}


@pytest.fixture(scope="module")
def peer(openmmlab, tmp_path_factory):
    """Sends one request to `mmseg_timing.py`, and gives the seconds that it took there."""
    script = Path(__file__).parent.parent / "oracles" / "mmseg_timing.py"
    command = [openmmlab("interpreter.py").strip(), script, str(torch.get_num_threads())]
    log = tmp_path_factory.mktemp("peer") / "log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):

        def ask(*request):
            print(json.dumps(request), file=process.stdin, flush=True)
            answer = process.stdout.readline()
            assert answer, log.read_text()[-4000:]
            return float(answer)

        yield ask


@pytest.fixture(scope="module")
def timings(pytestconfig):
    """Collects (our seconds, their seconds) of each round by work and method, and prints the table at the end."""
    collected = {"inference": {}, "training": {}}
    yield collected
    with pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        print(f"\n\n{WIDTH}x{HEIGHT}, training batch {BATCH}, {torch.get_num_threads()} threads, {ROUNDS} rounds")
        for work, by_method in collected.items():
            if by_method:
                print(f"\n{work:<16}{'ours, ms':>10}{'mmseg, ms':>11}   ratio (least to most)")
                ratios = [print_row(name, rounds) for name, rounds in by_method.items()]
                print(f"{'geometric mean':<37}{geometric_mean(ratios):8.2f}")


def print_row(name, rounds):
    ours, theirs = (1000 * median(side) for side in zip(*rounds, strict=True))
    ratios = [their_time / our_time for our_time, their_time in rounds]
    print(f"{name:<16}{ours:10.1f}{theirs:11.1f}{median(ratios):8.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
    return median(ratios)


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@pytest.mark.parametrize("name", BASELINES)
def test_speed_beside_mmsegmentation(name, peer, timings, tmp_path):
    peer("load", name, BATCH, HEIGHT, WIDTH, str(tmp_path / "given.pt"))
    given = torch.load(tmp_path / "given.pt", weights_only=True)
    network, recipe = build(name, **OPTIONS.get(name, {})), described(name).recipe
    network.import_checkpoint(given["state"])
    place(network, torch.device("cpu"))
    images = given["images"].contiguous(memory_format=torch.channels_last)
    optimizer = make_optimiser(network, recipe)

    @torch.inference_mode()
    def inference():
        return network.predict(images[:1], (HEIGHT, WIDTH))

    def training():
        sum(network.loss(images, given["labels"]).values()).backward()
        optimizer.step()
        optimizer.zero_grad()

    network.eval()
    assert len(given["prediction"].unique()) > 1
    assert (inference() == given["prediction"]).float().mean() > 0.999, "the two sides do different work"
    for work in (inference, training):
        network.train(work is training)
        rounds = [(seconds(work), peer(work.__name__)) for _ in range(WARM_UP + ROUNDS)]
        timings[work.__name__][name] = rounds[WARM_UP:]
