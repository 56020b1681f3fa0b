"""Failures that a user can act on. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable, Sequence


class HarnessError(Exception):
    """The message names the place, the cause and the remedy."""


class InputError(HarnessError):
    """A file, flag or setting is wrong."""


class BlockedError(HarnessError):
    """A job lacks something that it needs: data, weights or a GPU."""


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch, oneDNN, OpenCV and NumPy each say so in their own way."""
    signs = ("out of memory", "can't allocate memory", "bad_alloc", "Insufficient memory", "ALLOC_FAILED")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """The sentence for a name that is not among the valid ones, with the nearest of them."""
    names = sorted(set(valid))
    folded = {each.casefold(): each for each in names}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.5)
    hint = f"Did you mean '{folded[nearest[0]]}'?" if nearest else f"Choose from: {', '.join(names)}."
    return f"unknown {kind} '{name}'. {hint}"


def some(items: Sequence[object], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"
