"""Profiling a method by its name, outside any suite."""

from typing import Any

from harness.engine.costs import measure
from harness.filemethod.named import named_method
from harness.hardware import choose_device
from harness.settings import Layer, Preset, layer, preset_layers, resolve


def profile_method(
    method: str,
    size: str | None,
    classes: int | None,
    preset: Preset,
    changes: Layer,
    device: str | None,
    precision: str,
    seconds: float,
) -> dict[str, Any]:
    """By default with the classes of the papers' main tables."""
    found = named_method(method)
    layers = [*preset_layers(found, preset), layer({"size": size} if size else {}, "--size"), changes]
    count = classes or (6 if found.task == "semantic" else 7)
    return measure(resolve(found, layers, method), count, choose_device(device), seconds, precision)
