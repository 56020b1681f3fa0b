"""Stand-ins for random draws, the same in both interpreters, so that two implementations see one sampled batch."""

import torch

PRIME = 1_000_003


def tickets(ranks):
    """Scattered values from 0 to 1, distinct for the first million ranks."""
    return (ranks * 618_041 % PRIME).float() / PRIME


def fixed_rand(*shape, device=None, dtype=None):
    """For `torch.rand` of (..., P, 2) points: every row gets the same ones, so the order of rows does not matter."""
    shape = shape if isinstance(shape[0], int) else shape[0]
    index = torch.arange(shape[-2], dtype=torch.float64)[:, None] + shape[-2]
    return (index * torch.tensor([0.7548776662, 0.5698402910], dtype=torch.float64) % 1).float().expand(*shape).clone()
