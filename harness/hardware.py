"""Which device a command uses, found without importing torch on a machine that has no NVIDIA driver."""

import ctypes
import os
import platform
import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from harness.errors import InputError
from harness.version import VERSION

MAX_LOADERS = 12
_LIBRARIES = ("torch", "torchvision", "timm", "numpy", "pillow", "hotcoco")


@dataclass(frozen=True)
class Device:
    spec: str
    """As torch names it."""
    name: str
    fallback: bool = False
    """It is the CPU only because there is no GPU."""


def cores() -> int:
    if share := os.environ.get("HARNESS_CORES"):  # Set for each of several processes.
        return int(share)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def loader_processes() -> int:
    """That can feed a GPU, beside the one that trains."""
    return min(MAX_LOADERS, cores() - 1)


@cache
def versions() -> dict[str, str]:
    """Not to be changed: every caller gets the same one."""
    return {"python": platform.python_version(), "harness": VERSION, **{name: version(name) for name in _LIBRARIES}}


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    threads = os.environ.get("OMP_NUM_THREADS")
    name = model[1] if model else platform.processor() or platform.machine()
    return f"{name}, {cores()} cores" + (f", OMP_NUM_THREADS={threads}" if threads else "")


def _gpu_names() -> list[str]:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return []
    import torch

    return [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count() * torch.cuda.is_available())]


def choose_devices(asked: str | None) -> list[Device]:
    """Every GPU by default. `cpu:N` is N processes that share the cores."""
    match = re.fullmatch(
        r"cpu(?::([1-9]\d?))?|cuda(?::(\d{1,3}(?:,\d{1,3})*))?", (asked or "cuda").replace(",cuda:", ",")
    )
    if not match:
        raise InputError(f"--device {asked}: choose cpu, cpu:N for N processes, cuda, cuda:N or cuda:N,M.")
    gpus = _gpu_names() if match[0].startswith("cuda") else []
    indices = list(dict.fromkeys(map(int, match[2].split(",")))) if match[2] else list(range(len(gpus) or 1))
    if os.name == "nt":
        if len(indices if match[2] else ()) > 1 or int(match[1] or 1) > 1:
            raise InputError(f"--device {asked}: Windows runs one job at a time. Name one device, or use WSL.")
        indices = indices[:1]
    if max(indices) < len(gpus):
        return [Device(f"cuda:{index}", gpus[index]) for index in indices]
    if asked and asked.startswith("cuda"):
        raise InputError(
            f"--device {asked}: PyTorch sees {len(gpus)} GPUs here. Check the driver, or use --device cpu."
        )
    return [Device("cpu", _cpu_name(), fallback=asked is None)] * int(match[1] or 1)


def choose_device(asked: str | None) -> Device:
    return choose_devices(asked)[0]
