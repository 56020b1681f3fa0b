"""How much of a large computation is done at a time."""

import torch

MOST_VALUES = {"cpu": 2**22, "other": 2**26}
"""The size of the largest temporary tensor: near the cache on a CPU, and enough to fill an accelerator."""


def at_once(values_each: int, device: torch.device) -> int:
    return max(1, MOST_VALUES.get(device.type, MOST_VALUES["other"]) // values_each)
