"""Profiles, stored under a name that covers the network, its code, the device and the libraries."""

from pathlib import Path
from typing import Any

from harness.engine.store import KEY_LENGTH
from harness.files import digest, read_record, write_record
from harness.hardware import Device, versions
from harness.settings import Settings
from harness.source import method_digests

TIMING_SECONDS = 2.0
SMOKE_TIMING_SECONDS = 0.05


def measure(
    settings: Settings, classes: int, device: Device, seconds: float, precision: str = "fp32"
) -> dict[str, Any]:
    from harness.compute.profile import profile

    costs = profile(settings, classes, device.spec, seconds, precision)
    return {"method": settings.method.name, **costs, "device": device.name, "versions": versions()}


def profile_path(out: Path, settings: Settings, classes: int, device: Device, seconds: float) -> Path:
    method = settings.method
    inputs = settings.recipe.model_dump(mode="json", include={"size", "pad", "mean", "std"})
    network = [
        method.build,
        settings.options.model_dump(mode="json"),
        inputs,
        classes,
        seconds,
        settings.run.pretrained is not False,
    ]
    code = method_digests(method, "harness.compute.profile")
    return out / "profiles" / f"{method.name}-{digest([network, code, device.name, versions()])[:KEY_LENGTH]}.json"


def stored_profile(path: Path, settings: Settings, classes: int, device: Device, seconds: float) -> dict[str, Any]:
    if not (costs := read_record(path)):
        costs = measure(settings.with_seed(0), classes, device, seconds)
        write_record(path, costs)
    return costs
