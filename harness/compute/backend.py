"""Device, memory layout and precision, which the engine owns."""

import ctypes
import platform
from functools import cache

import cv2
import torch
from torch import nn

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@cache
def open_device(spec: str) -> torch.device:
    """Float32 on it is true float32, without TF32."""
    device = torch.device(spec)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    cv2.setNumThreads(0)  # Its pool would compete with torch's and with the loader's processes.
    if device.type == "cuda":
        torch.cuda.set_device(device)
    elif platform.libc_ver()[0] == "glibc":
        # By default each large tensor is mapped afresh, and every step pays for its page faults again.
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL("libc.so.6").mallopt(option, 1 << 30)
    return device


def place[N: nn.Module](network: N, device: torch.device) -> N:
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def training_precision(asked: str, device: torch.device) -> str:
    if asked != "auto":
        return asked
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"


def autocast(device: torch.device, precision: str) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16")


def synchronise(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
