"""The config's optimiser and schedule, with the settings that the harness changes."""

import math

from .config import Node, kind
from .link import RefusalError

_OPTIMISERS = {"adamw": "AdamW", "adam": "Adam", "sgd": "SGD"}
_WARMING = ("LinearLR", "ConstantLR", "QuadraticWarmupLR")


def set_optimiser(config: Node, recipe: Node, batch: int, passes: int, mixed: bool) -> None:
    """`mixed` allows the mixed precision that a config asks for."""
    wrapper, scaling = config["optim_wrapper"], config.get("auto_scale_lr") or {}
    if "optimizer" not in wrapper:
        raise RefusalError("the config has several optimisers, and this adapter runs one. Choose another config.")
    if kind(wrapper) == "AmpOptimWrapper" and not mixed:
        wrapper = {key: value for key, value in wrapper.items() if key not in ("loss_scale", "dtype")}
        wrapper = config["optim_wrapper"] = {**wrapper, "type": "OptimWrapper"}
    wrapper["accumulative_counts"] = passes
    optimiser = wrapper["optimizer"]
    if (name := _OPTIMISERS.get(recipe.get("optimizer"))) and name != kind(optimiser):
        kept = {key: optimiser[key] for key in ("lr", "weight_decay") if key in optimiser}
        optimiser = wrapper["optimizer"] = {"type": name, **kept, **({"momentum": 0.9} if name == "SGD" else {})}
    if "lr" in recipe or scaling.get("enable"):
        rate = recipe.get("lr") or optimiser["lr"] * batch / scaling["base_batch_size"]
        for scheduler in _schedulers(config):
            if scheduler.get("eta_min") and kind(scheduler).endswith("LR"):  # Or the rate might rise towards it.
                scheduler["eta_min"] *= rate / optimiser["lr"]
        optimiser["lr"] = rate
    if "weight_decay" in recipe:
        optimiser["weight_decay"] = recipe["weight_decay"]
    if "clip" in recipe:
        wrapper["clip_grad"] = recipe["clip"] and {"max_norm": recipe["clip"]}


def _schedulers(config: Node) -> list[Node]:
    stated = config.get("param_scheduler") or []
    return [stated] if isinstance(stated, dict) else list(stated)


def _stretch(scheduler: Node, factor: float) -> None:
    for key in ("begin", "end", "T_max", "step_size", "total_steps"):
        if scheduler.get(key):
            scheduler[key] = max(1, round(scheduler[key] * factor))
    for key in ("milestones", "periods"):
        if key in scheduler:
            scheduler[key] = [max(1, round(each * factor)) for each in scheduler[key]]


def set_schedule(config: Node, recipe: Node, total: int) -> None:
    """Stretch it over `total` steps. Schedulers that go by epoch stay, since the loop stretches the epochs."""
    schedulers, loop = _schedulers(config), config["train_cfg"]
    if any("Plateau" in kind(each) for each in schedulers):
        raise RefusalError("ReduceOnPlateau needs the framework's own evaluator. Override param_scheduler.")
    length = loop.get("max_iters")
    for each in schedulers:
        if each.pop("convert_to_iter_based", False):
            _stretch(each, total / loop["max_epochs"])
            each["by_epoch"] = False
        elif length and not each.get("by_epoch", True):
            _stretch(each, total / length)
    stepwise = [each for each in schedulers if not each.get("by_epoch", True)]
    warm_up = next((each for each in schedulers if _warms(each)), None)
    if "warmup" in recipe or warm_up in stepwise:
        old = warm_up.get("end", total) if warm_up in stepwise else None
        steps = recipe.get("warmup", (old or 0) - 1)
        if recipe.keys() & {"warmup", "steps", "epochs"} or steps >= total:
            steps = min(steps, total // 4)
        end = steps + 1 if steps > 0 else 0  # LinearLR arrives one step before its end, and with an end of 1 never.
        for each in stepwise:
            follows = each.get("begin") == old if old else each.get("eta_min") and not each.get("begin")
            if follows and each is not warm_up:
                each["begin"] = end
        new = {"type": "LinearLR", "start_factor": 0.001, **(warm_up or {}), "begin": 0, "end": end, "by_epoch": False}
        schedulers = [new, *(each for each in schedulers if each is not warm_up)]
    config["param_scheduler"] = [
        each for each in schedulers if each.get("begin", 0) < each.get("end", math.inf)
    ] or None


def _warms(scheduler: Node) -> bool:
    rises = scheduler.get("start_factor", scheduler.get("factor", 0)) < scheduler.get("end_factor", 1)
    return kind(scheduler) in _WARMING and not scheduler.get("begin") and rises
