"""A `param_rules` pattern that matches no parameter is a mistake."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from torch import nn

from harness.errors import InputError, some
from harness.recipe import ParamRule

if TYPE_CHECKING:
    from harness.settings import Settings


def check_rules(network: nn.Module, settings: Settings) -> None:
    """A method's own rule may go unused under other options than its own, which may leave that part out."""
    method, names = settings.method, [name for name, _ in network.named_parameters()]
    presets = (each.get("param_rules", ()) for each in (method.quick, method.smoke, *method.datasets.values()))
    own = [*method.recipe.param_rules, *(ParamRule.model_validate(rule) for rules in presets for rule in rules)]
    excused = own if dict(settings.options) != dict(method.options) else []
    for rule in settings.recipe.param_rules:
        if rule not in excused and not any(re.search(rule.match, name) for name in names):
            starts = list(dict.fromkeys(".".join(name.split(".")[:2]) for name in names))
            raise InputError(
                f"param_rules: '{rule.match}' matches no parameter of {method.name}. "
                f"Their names start with {some(starts, 12)}. Mend the pattern, or remove the rule."
            )
