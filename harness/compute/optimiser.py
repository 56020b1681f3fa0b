"""A recipe's optimiser and learning-rate schedule."""

import math
import re
from collections import defaultdict

from torch import nn, optim

from harness.recipe import Recipe


def make_optimiser(network: nn.Module, recipe: Recipe) -> optim.Optimizer:
    """Each group keeps its factor on the schedule's rate as `lr_factor`."""
    by_factors = defaultdict(list)
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            rules = [rule for rule in recipe.param_rules if re.search(rule.match, name)]
            by_factors[math.prod(rule.lr for rule in rules), math.prod(rule.decay for rule in rules)].append(parameter)
    groups = [
        {"params": parameters, "lr_factor": lr, "weight_decay": recipe.weight_decay * decay}
        for (lr, decay), parameters in by_factors.items()
    ]
    if recipe.optimizer == "sgd":
        return optim.SGD(groups, recipe.lr, recipe.momentum, foreach=True)
    adam = optim.AdamW if recipe.optimizer == "adamw" else optim.Adam
    return adam(groups, recipe.lr, (recipe.momentum, 0.999), fused=True)


def learning_rate(recipe: Recipe, step: int, total: int) -> float:
    """For the step counted from 0. Warm-up takes a quarter of the steps at most, so that a short run leaves it."""
    done = step / total
    if recipe.schedule == "step":
        rate = recipe.lr * 0.1 ** sum(step >= round(milestone * total) for milestone in recipe.milestones)
    else:
        left = {"poly": (1 - done) ** recipe.power, "cosine": (1 + math.cos(math.pi * done)) / 2, "constant": 1}
        floor = min(recipe.min_lr, recipe.lr)
        rate = floor + (recipe.lr - floor) * left[recipe.schedule]
    warmup = min(recipe.warmup, total // 4)
    if step < warmup:
        rate *= recipe.warmup_start + (1 - recipe.warmup_start) * step / warmup * (recipe.warmup_shape == "linear")
    return rate
