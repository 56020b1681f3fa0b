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
    if adapter := settings.method.adapter:
        costs = adapter.profile(settings, classes, device, seconds, precision)
    else:
        from harness.compute.profile import profile

        costs = {**profile(settings, classes, device.spec, seconds, precision), "versions": versions()}
    return {"method": settings.method.name, **costs, "device": device.name}


def profile_identity(settings: Settings, classes: int) -> dict[str, str]:
    """What a profile is of, whatever the device: `harness report` finds it by this."""
    method, plain = settings.method, settings.plain()
    inputs = {key: plain.get(key) for key in ("size", "pad", "mean", "std")}
    options = settings.options.model_dump(mode="json")
    network = [method.name, options, inputs, classes, settings.run.pretrained is not False]
    network += ["compiled"] * (settings.run.compile is True)
    code = method.build if method.adapter else method_digests(method, "harness.compute.profile")
    return {"network": digest(network), "code": digest(code)}


def profile_path(out: Path, settings: Settings, classes: int, device: Device, seconds: float) -> Path:
    method = settings.method
    libraries = method.adapter.profile_key(settings) if method.adapter else versions()
    key = digest([profile_identity(settings, classes), method.build, seconds, device.name, libraries])
    return out / "profiles" / f"{method.name}-{key[:KEY_LENGTH]}.json"


def stored_profile(path: Path, settings: Settings, classes: int, device: Device, seconds: float) -> dict[str, Any]:
    if not (costs := read_record(path)):
        costs = measure(settings.with_seed(0), classes, device, seconds) | profile_identity(settings, classes)
        write_record(path, costs)
    return costs
