"""Training a config with MMEngine's runner, on the harness's data."""

from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.runner import Runner

from . import state
from .config import Node, kind
from .fit import fitted, set_data, set_weights
from .link import RefusalError
from .loop import Loop
from .predict import Predictor
from .schedule import set_optimiser, set_schedule

_REPLACED_HOOKS = ("timer", "logger", "checkpoint", "sampler_seed", "visualization")


def _runner(config: Node, loader: Any, seed: int, scratch: Path) -> Runner:
    hooks = [hook for hook in config.get("custom_hooks") or () if kind(hook) != "NumClassCheckHook"]
    if any(kind(hook) == "EarlyStoppingHook" for hook in hooks):
        raise RefusalError("EarlyStoppingHook needs the framework's own evaluator. Override custom_hooks.")
    whole = Config(config, format_python_code=False)
    own = {name: hook for name, hook in whole.get("default_hooks", {}).items() if name not in _REPLACED_HOOKS}
    runner = Runner(
        whole.model,
        str(scratch / "work"),
        train_dataloader=loader,
        train_cfg={},
        optim_wrapper=whole.optim_wrapper,
        param_scheduler=whole.param_scheduler,
        default_hooks={**own, **dict.fromkeys(_REPLACED_HOOKS[:-1])},
        custom_hooks=Config({"hooks": hooks}).hooks,
        env_cfg={"cudnn_benchmark": whole.get("env_cfg", {}).get("cudnn_benchmark", False)},
        log_level="WARNING",
        default_scope=whole.default_scope,
        randomness={**whole.get("randomness", {}), "seed": seed},
    )
    runner.cfg = whole
    return runner


def train(
    session: Any, plan: Node, classes: list[str], scratch: str, starts: list[Node], watched: dict[str, Node]
) -> Node:
    """Leaves `weights.npz` and `config.py` in `scratch`, and gives the history.

    Each of `starts` has a `file` and its `name`, and perhaps the `place` that the config has for it.
    """
    job, link, folder = session.job, session.link, Path(scratch)
    config = fitted(job, len(classes))
    whole = [each for each in starts if each["place"] in (None, config.get("load_from"))]
    parts = [each for each in starts if each not in whole]
    for each in parts:
        torch.save(state.read_weights(each["file"]), f"{each['file']}.pth")
    set_weights(config, {each["place"]: f"{each['file']}.pth" for each in parts})
    set_data(config, str(folder / "train"), job["framework"], classes)
    config["train_dataloader"].update(batch_size=plan["micro_batch"], num_workers=0, persistent_workers=False)
    loader = Runner.build_dataloader(Config(config).train_dataloader, job["seed"])
    if not len(loader.dataset):
        raise RefusalError("the config's filter_cfg leaves no training image. Override it.")
    epochs, passes = config["train_cfg"].get("max_epochs", 1), plan["batch"] // plan["micro_batch"]
    total = plan["steps"] or max(1, round(epochs * len(loader.dataset) / plan["batch"]))
    set_optimiser(config, job["recipe"], plan["batch"], passes, plan["mixed"])
    set_schedule(config, job["recipe"], total)
    runner = _runner(config, loader, job["seed"], folder)
    (folder / "config.py").write_text(runner.cfg.pretty_text, encoding="utf-8")
    predictor = Predictor(runner.model, config)

    def start() -> None:
        for each in parts:
            state.check_loaded(runner.model, state.read_weights(each["file"]), each["name"])
        for each in whole:
            link.ask("say", text=state.load_fitting(runner.model, state.read_weights(each["file"]), each["name"]))
        list(predictor.results([predictor.prepare(str(min(folder.glob("train/images/*"))))]))  # Fail now, not in hours.

    def score() -> Node:
        scores = {}
        for name, split in watched.items():
            path = folder / f"{name}-{loop.iter}"
            predictor.write(split, path, lambda _: link.ask("validating"))
            scores[name] = link.ask("score", name=name, path=str(path))
        return scores

    plan = {**plan, "total": total, "epochs": epochs, "passes": passes}
    loop = runner._train_loop = Loop(runner, loader, link, plan, start, score)
    runner.train()
    state.write_weights(str(folder / "weights.npz"), loop.kept)
    mixed = kind(config["optim_wrapper"]) == "AmpOptimWrapper"
    return {"precision": config["optim_wrapper"].get("dtype", "fp16") if mixed else "fp32", **loop.history}
