"""Benchmark harness for underwater image segmentation.

A method is described with the names here, which import no torch, and implemented with those of `harness.nn`.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.errors import InputError
    from harness.method import Enhancer, Method, Options, Pretrained, Setup
    from harness.recipe import ParamRule, Recipe, Size

__all__ = ["Enhancer", "InputError", "Method", "Options", "ParamRule", "Pretrained", "Recipe", "Setup", "Size"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `harness --help` does not wait for pydantic."""
    if name in __all__:
        for module in ("errors", "recipe", "method"):
            if found := getattr(importlib.import_module(f"harness.{module}"), name, None):
                return found
    raise AttributeError(f"module 'harness' has no attribute {name!r}")
