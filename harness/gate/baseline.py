"""The stored baseline, and how a new measurement departs from it."""

import json
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NotRequired

from typing_extensions import TypedDict

from harness.data.coco import Finite, read_json
from harness.errors import InputError
from harness.files import atomic
from harness.hardware import choose_device, versions
from harness.suite.document import read

FORMAT = 1
PACKAGED = Path(__file__).with_name("baseline.json")
OUTPUT_TOLERANCE, LOSS_TOLERANCE, GRADIENT_TOLERANCE = 0.001, 0.001, 0.005
SLOWDOWN = 2.0
"""Processors differ by less than this in a ratio to the reference, and a threefold slowdown is well past it."""
Rows = dict[str, Any]


class _Row(TypedDict):
    params: int
    trainable_params: int
    components: dict[str, int]
    gflops: Finite
    outputs: dict[str, Finite]
    losses: dict[str, Finite]
    gradient: Finite
    scores: NotRequired[dict[str, Finite]]
    speed: NotRequired[dict[str, Finite]]


class _Versioned(TypedDict):
    format: int


class _Baseline(TypedDict):
    methods: dict[str, _Row]


@cache
def read_suite() -> dict[str, Any]:
    return read(Path(__file__).with_name("suite.yaml")).data


def read_baseline(path: Path) -> Rows:
    what = "a baseline that `harness check --update` wrote"
    if not path.exists():
        raise InputError(f"there is no baseline at {path}. Make one with `harness check --update`.")
    if (version := read_json(path, _Versioned, what)["format"]) != FORMAT:
        raise InputError(f"{path} has format {version}, and this release reads format {FORMAT}. Upgrade harness.")
    return read_json(path, _Baseline, what)["methods"]


def write_baseline(path: Path, rows: Rows) -> None:
    record = {"format": FORMAT, "hardware": choose_device("cpu").name, "versions": versions(), "methods": rows}
    with atomic(path) as draft:
        draft.write_text(json.dumps(record, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def failures(row: dict[str, Any]) -> Iterator[str]:
    """What is wrong whatever the baseline says."""
    for term, value in {**row.get("losses", {}), "gradient": row.get("gradient", 0)}.items():
        if not math.isfinite(value):
            yield f"the loss is broken: '{term}' is {value}"
    if "error" in row:
        yield f"it fails with {row['error']}"


def _moved(now: dict[str, float], then: dict[str, float], relative: float, absolute: float) -> list[str]:
    """In the order of the baseline, with those that only one side has."""
    both = now.keys() & then.keys()
    close = {key for key in both if math.isclose(now[key], then[key], rel_tol=relative, abs_tol=absolute)}
    return [key for key in then | now if key not in close]


def _changed_layers(now: dict[str, Any], then: dict[str, Any]) -> Iterator[str]:
    parts = ", ".join(f"'{name}'" for name in _moved(now["components"], then["components"], 0, 0))
    for key, words in (("params", "parameters"), ("trainable_params", "trainable parameters")):
        if now[key] != then[key]:
            yield f"a layer changed{f' in {parts}' if parts else ''}: {now[key]:,} {words}, not {then[key]:,}"
            break
    if now["gflops"] != then["gflops"]:
        yield f"a layer changed: {now['gflops']} GFLOPs, not {then['gflops']}"
    if moved := _moved(now["outputs"], then["outputs"], 0, OUTPUT_TOLERANCE):
        yield f"a layer or its input changed: with fixed weights, '{moved[0]}' gives another output"


def _changed_loss(now: dict[str, Any], then: dict[str, Any]) -> Iterator[str]:
    moved = _moved(now["losses"], then["losses"], LOSS_TOLERANCE, 1e-6)
    for term in moved:
        new, old = (f"{each['losses'][term]:.4g}" if term in each["losses"] else "absent" for each in (now, then))
        yield f"the loss changed: with fixed weights, its term '{term}' is {new}, not {old}"
    if not moved and abs(now["gradient"] - then["gradient"]) > GRADIENT_TOLERANCE:
        yield "the loss changed: its gradient is another, though its value is the same"


def departures(method: str, now: dict[str, Any] | None, then: dict[str, Any] | None) -> list[str]:
    """Each names its cause. A changed network has another loss too, so that is then left unsaid."""
    if now is None:
        return ["it is in the baseline, and is no longer a built-in method"]
    if found := list(failures(now)):
        return found
    if then is None or any(now.get(part, {}).keys() != then.get(part, {}).keys() for part in ("scores", "speed")):
        return ["the baseline does not cover it"]
    found = list(_changed_layers(now, then)) or list(_changed_loss(now, then))
    for metric, value in now.get("scores", {}).items():
        expected, tolerance = then["scores"][metric], read_suite()["trained"][method]["tolerance"]
        if abs(value - expected) > tolerance:
            found.append(f"its score changed: training reaches {value:.1f} {metric}, not {expected:.1f} ± {tolerance}")
    for work, ratio in now.get("speed", {}).items():
        if ratio > SLOWDOWN * then["speed"][work]:
            found.append(f"a slowdown: {work} takes {ratio / then['speed'][work]:.1f} times as long as in the baseline")
    return found
