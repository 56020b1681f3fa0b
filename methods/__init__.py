"""The built-in methods. Each folder's `__init__` describes one family as `METHODS`, and imports no torch."""

import importlib
import pkgutil

from harness import Enhancer, Method

METHODS: list[Method | Enhancer] = [
    method
    for family in pkgutil.iter_modules(__path__)
    for method in getattr(importlib.import_module(f"{__name__}.{family.name}"), "METHODS", ())
]
