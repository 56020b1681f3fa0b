"""What the harness must know of a config to plan a job and to name its run."""

import hashlib
import importlib
import math
import platform
import re
import sys
from pathlib import Path
from typing import Any

from .config import Node, custom_modules, kind, locate, nodes, read
from .fit import input_size, weight_places
from .link import RefusalError

_LIBRARIES = ("torch", "torchvision", "numpy", "cv2", "mmengine", "mmcv")


def _batches(config: Node, files: list[Path]) -> tuple[int, int]:
    """The images in a step and in a pass. A config states those of one GPU, and its name (8xb2) how many GPUs."""
    each = config["train_dataloader"].get("batch_size", 1)
    named = next(filter(None, (re.search(r"(\d+)xb(\d+)", file.stem) for file in files)), None)
    base = (config.get("auto_scale_lr") or {}).get("base_batch_size")
    exact = named and int(named[2]) == each  # Some configs inherit a base that their name contradicts.
    batch = base if base and not exact else each * int(named[1] if named else 1)
    shared = any(kind(node).endswith("SyncBN") for _, node in nodes(config["model"]))
    return batch * config["optim_wrapper"].get("accumulative_counts", 1), batch if shared else math.gcd(batch, each)


def _address(name: str) -> str:
    """The URL of a name in a model zoo."""
    from mmengine.runner import checkpoint

    zoo, _, key = name.partition("://")
    zoos = {
        **dict.fromkeys(("open-mmlab", "openmmlab"), checkpoint.get_external_models),
        **dict.fromkeys(("torchvision", "modelzoo"), checkpoint.get_torchvision_models),
        "mmcls": checkpoint.get_mmcls_models,
    }
    if zoo not in zoos:
        return name
    key = checkpoint.get_deprecated_model_names().get(key, key) if "mmlab" in zoo else key
    if not (url := zoos[zoo]().get(key)):
        raise RefusalError(f"the config starts from {name}, which that model zoo does not list. Correct it.")
    return url


def _own_code() -> list[str]:
    """The packages and modules in use that are not installed in the environment: a fork's, or an editable install."""
    roots, known = set(), [Path(each).resolve() for each in (sys.prefix, sys.base_prefix, Path(__file__).parent)]
    for module in list(sys.modules.values()):
        file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        if file.is_absolute() and not any(file.resolve().is_relative_to(each) for each in known):
            while (file.parent / "__init__.py").exists():
                file = file.parent
            roots.add(str(file))
    return sorted(root for root in roots if not Path(root).name.startswith("_remote_module"))  # torch generates those.


def describe(session: Any) -> Node:
    job, opened = session.job, []
    importlib.import_module("mmengine.config")
    sys.addaudithook(lambda event, facts: opened.append(facts[0]) if event == "open" else None)
    config = read(job)
    path = locate(job)
    read_files = (Path(name).absolute() for name in opened if isinstance(name, str | Path))
    sources = (file for file in read_files if file.parent != Path(__file__).parent)  # Libraries read their callers.
    files = [path, *(file for file in sources if file.suffix in (".py", ".json", ".yaml") and file.is_file())]
    named = re.findall(r"'(mm[a-z]+)\.", repr(config["model"]))
    packages = {*_LIBRARIES, job["framework"], *named, *(name.split(".")[0] for name in custom_modules(config, job))}
    modules = [module for name in sorted(packages) if hasattr(module := importlib.import_module(name), "__version__")]
    homes = [Path(module.__file__) for module in modules]
    batch, micro_batch = _batches(config, files)
    loop = config["train_cfg"]
    repeats = math.prod(node.get("times", 1) for _, node in nodes(config["train_dataloader"]) if "dataset" in node)
    starts = [config["load_from"]] if config.get("load_from") else [node[key] for node, key in weight_places(config)]
    return {
        "config": hashlib.sha256(repr(config).encode()).hexdigest(),
        "files": [str(file) for file in {*files, *homes, *(home.with_name("version.py") for home in homes)}],
        "variable": any(b"{{$" in file.read_bytes() for file in files),
        "code": _own_code(),
        "versions": {"python": platform.python_version(), **{each.__name__: each.__version__ for each in modules}},
        "starts": {name: _address(name) for name in starts},
        "batch": batch,
        "micro_batch": micro_batch,
        "steps": loop.get("max_iters", 0) // config["optim_wrapper"].get("accumulative_counts", 1),
        "epochs": loop.get("max_epochs", 0) * repeats,
        "size": input_size(config, job["framework"]),
    }
