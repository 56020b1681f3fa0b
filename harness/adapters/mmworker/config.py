"""Reading a config as plain data, with the user's overrides."""

import difflib
import importlib
import importlib.util
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .link import RefusalError

Node = dict[str, Any]
OLD_API = (
    "needs the API from before MMEngine (mmcv 1, mmsegmentation 0, mmdet 2), which this adapter does not run. "
    "Port it, or predict in its own environment and give the files to `harness score`."
)
_OPEN = re.compile(
    r"(model|optim_wrapper|param_scheduler|custom_hooks|load_from|train_dataloader\.(batch_)?sampler"
    r"|(train|test)_dataloader(\.dataset)+\.pipeline|train_dataloader(\.dataset)+\.(filter_cfg|times))(\.|$)"
)
"""What an override has an effect on. Variables such as `crop_size` were copied when the config was read."""


def nodes(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Node]]:
    """Every mapping inside, with the keys that lead to it."""
    if isinstance(value, dict):
        yield path, value
    if isinstance(value, dict | list | tuple):
        for key, inner in list(value.items() if isinstance(value, dict) else enumerate(value)):
            yield from nodes(inner, (*path, key))


def kind(node: Node) -> str:
    """Its class, without a scope or module."""
    return str(node.get("type", "")).rpartition(".")[2]


def innermost(loader: Node) -> Node:
    """The dataset inside any wrappers. Of several that are joined, the first."""
    dataset = loader["dataset"]
    while inner := dataset.get("dataset") or dataset.get("datasets", [None])[0]:
        dataset = inner
    return dataset


def _nearest(name: str, names: Iterable[Any]) -> str:
    close = difflib.get_close_matches(name, [str(each) for each in names], 3, 0.4)
    return f" Did you mean {' or '.join(close)}?" if close else ""


def locate(job: Node) -> Path:
    name = job["config"]
    if name.endswith(".py"):
        return Path(name)
    if not (package := importlib.util.find_spec(job["framework"])):
        raise ModuleNotFoundError(name=job["framework"])
    folder = Path(package.origin).parent
    places = [folder / ".mim/configs", folder.parent / "configs"]
    known = {file.stem: file for place in places for file in sorted(place.glob("[!_]*/**/*.py"))}
    if (stem := Path(name).name) not in known:
        raise RefusalError(f"{job['framework']} has no config '{name}'.{_nearest(stem, known)} A path ends in .py.")
    return known[stem]


def _as_written(key: Any, value: Any, old: Any = None) -> Any:
    """YAML has no tuples, and OpenMMLab insists on them for sizes and ranges."""
    if isinstance(value, dict):
        return {name: _as_written(name, inner) for name, inner in value.items() if name != "_delete_"}
    if not isinstance(value, list):
        return value
    numbers = value and all(isinstance(each, int | float) for each in value) and key not in ("scales", "class_weight")
    items = [_as_written(None, each) for each in value]
    return tuple(items) if isinstance(old, tuple) or (numbers and not isinstance(old, list)) else items


def _override(config: Node, name: str, value: Any) -> None:
    holder, old = None, config
    for part in name.split("."):
        if isinstance(old, list) and part.isdigit() and int(part) < len(old):
            holder, key, old = old, int(part), old[int(part)]
        elif isinstance(old, dict):
            holder, key, old = old, part, old.get(part)
        else:
            hint = _nearest(key, holder) if isinstance(holder, dict) and key not in holder else ""
            raise RefusalError(f"overrides: the config has no place {name}.{hint}")
    if isinstance(value, dict) and isinstance(old, dict) and not value.get("_delete_"):
        for inner in value:
            _override(config, f"{name}.{inner}", value[inner])
    elif _OPEN.match(name) and key != "num_classes":
        holder[key] = _as_written(key, value, old)
    else:
        raise RefusalError(
            f"overrides: {name} would have no effect. Override something in model, optim_wrapper, param_scheduler, "
            "custom_hooks or a dataloader's pipeline. Data, classes, length, batch and size are the harness's settings."
        )


def _check(config: Node, name: str, framework: str) -> None:
    if "train_dataloader" not in config and ("data" in config or "lr_config" in config):
        raise RefusalError(f"{name} {OLD_API}")
    parts = ("model", "train_dataloader", "train_cfg", "optim_wrapper", "test_dataloader")
    if missing := [key for key in parts if not config.get(key)]:
        raise RefusalError(f"{name} has no {', '.join(missing)}. Give a whole config.")
    steps = [node for _, node in nodes(config["train_dataloader"])]
    other = "mmdet" if framework == "mmseg" else "mmseg"
    if {"mmseg": "PackSegInputs", "mmdet": "PackDetInputs"}[other] in map(kind, steps):
        raise RefusalError(f"{name} is a config of {other}. Set the row's method to that.")
    masks = any(step.get("with_mask") for step in steps) or "segm" in repr(config.get("test_evaluator"))
    if framework == "mmdet" and not masks:
        raise RefusalError(f"{name} predicts no masks. Choose a config for instance segmentation.")
    if any(step.get("with_seg") or re.match("Load(Panoptic|Track|Depth|Multiple)", kind(step)) for step in steps):
        raise RefusalError(
            f"{name} trains on more than images and their masks: on stuff labels, video, depth or image pairs. "
            "Choose a variant without them."
        )


def custom_modules(config: Node, job: Node) -> list[str]:
    stated = (config.get("custom_imports") or {}).get("imports", [])
    return [*([stated] if isinstance(stated, str) else stated), *job["imports"]]


def read(job: Node) -> Node:
    """Also imports the framework and the modules that register the config's own classes."""
    from mmengine.config import Config

    path = locate(job)
    config = Config.fromfile(path, import_custom_modules=False).to_dict()
    _check(config, path.name, job["framework"])
    for name, value in job["overrides"].items():
        _override(config, name, value)
    for module in (job["framework"], *custom_modules(config, job)):
        importlib.import_module(module)
    return config
