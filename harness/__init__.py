"""Benchmark harness for underwater image segmentation.

`run`, `score`, `profile` and `load_run` do what the commands do. A method is described with `Method` and the names
around it, which import no torch, and implemented with those of `harness.nn`.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.api import load_run, profile, run, score
    from harness.errors import BlockedError, HarnessError, InputError
    from harness.inference.model import TrainedModel
    from harness.inference.prediction import Instance, Prediction
    from harness.method import Enhancer, Method, Options, Pretrained, Setup
    from harness.recipe import ParamRule, Recipe, Size

__all__ = [
    "BlockedError",
    "Enhancer",
    "HarnessError",
    "InputError",
    "Instance",
    "Method",
    "Options",
    "ParamRule",
    "Prediction",
    "Pretrained",
    "Recipe",
    "Setup",
    "Size",
    "TrainedModel",
    "load_run",
    "profile",
    "run",
    "score",
]
_MODULES = "errors", "recipe", "method", "api", "inference.prediction", "inference.model"
"""The quickest to import is first."""


def __getattr__(name: str) -> Any:
    """Import on first use, so that `harness --help` does not wait for pydantic."""
    for module in _MODULES if name in __all__ else ():
        if module == "api":
            importlib.import_module("harness.packages").require_ours()
        if found := getattr(importlib.import_module(f"harness.{module}"), name, None):
            return found
    raise AttributeError(f"module 'harness' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
