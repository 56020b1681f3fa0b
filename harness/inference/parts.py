"""Finding the files that a trained run needs, wherever it has been moved, and bundling them with it."""

import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.data.catalog import official_labels
from harness.data.masks import palette
from harness.data.model import Dataset
from harness.engine.pretrained import existing, pretrained_files
from harness.errors import BlockedError, InputError, unknown
from harness.filemethod.model import FileOptions
from harness.filemethod.stored import FOLDER as METHOD_FOLDER
from harness.files import atomic, file_digest, read_record
from harness.inference.usage import ENHANCER, USAGE, Usage, read_usage
from harness.registry import enhancers
from harness.runs import StoredRun, open_run
from harness.settings import Layer, Settings, keys_of, layer, resolve
from harness.weights import WEIGHTS, WeightsInfo, bundle_path, bundled_files, check_frozen, read_info

CHANGEABLE = {"pretrained", "enhancer_weights", "detections", "proposals"}
"""The settings that may differ from training's."""


@dataclass(frozen=True)
class Parts:
    run: StoredRun
    settings: Settings
    changed: frozenset[str]

    @cached_property
    def info(self) -> WeightsInfo:
        if not (info := read_info(self.run.weights)):
            raise InputError(f"{self.run.weights} is damaged. Copy it again.")
        return info

    def require_code(self) -> None:
        """Before anything is downloaded for a method whose file the user has not named."""
        if isinstance(options := self.settings.options, FileOptions) and isinstance(options.__file__.sources, str):
            raise InputError(options.__file__.sources)

    @cached_property
    def usage(self) -> Usage:
        if stored := read_usage(self.run.folder):
            return stored
        name, classes = self.run.facts["data"]["name"], tuple(self.run.classes)
        labels = official_labels(name, self.settings.run.classes)
        dataset = Dataset(name, self.settings.method.task, classes, {})
        return Usage(palette(replace(dataset, coding=labels.coding) if labels.classes == classes else dataset))

    @cached_property
    def frozen(self) -> dict[str, Path]:
        """By role: from `--set`, the bundle, where training found them, or the hub."""
        if not self.info.frozen:
            return {}
        given, roles = self.settings.run.pretrained, list(self.settings.options.pretrained_files())
        named = given if isinstance(given, dict) else {} if isinstance(given, bool) else {roles[0]: given}
        if "pretrained" not in self.changed:
            bundled = bundled_files(self.run.weights, self.info)
            named = {role: path for role, path in named.items() if path.is_file()} | bundled
        run = self.settings.run.model_copy(update={"weights": self.run.weights, "init": None, "pretrained": named})
        try:
            return pretrained_files(replace(self.settings, run=run), download=True) or {}
        except BlockedError as error:
            remedy = "Or run `harness export RUN --bundle` where it was trained, and copy the run again."
            raise BlockedError(f"{self.run.folder} leaves out its frozen weights, and {error} {remedy}") from None

    @cached_property
    def enhancer(self) -> Path | None:
        """Its weights. A run without a copy of its own still has them where training found them."""
        run, folder = self.settings.run, self.run.folder
        if not run.enhancer:
            return None
        if run.enhancer_weights and "enhancer_weights" in self.changed:
            given, own = existing(run.enhancer_weights, "enhancer_weights"), folder / ENHANCER
            if own.is_file() and file_digest(own) != file_digest(given):
                raise InputError(
                    f"{folder} was trained behind {own}, and {given} is another file. Leave out the --set."
                )
            return given
        trained = folder.absolute().parent / "enhanced" / str(self.run.facts["identity"]["enhancer"]) / WEIGHTS
        for path in (folder / ENHANCER, run.enhancer_weights or trained):
            if path.is_file():
                return path
        raise BlockedError(
            f"{folder} was trained behind the enhancer {run.enhancer}, whose weights are not at {path}. "
            "Name them with --set enhancer_weights=FILE."
        )


def open_parts(path: str | Path, changes: Layer, method_file: str | Path | None = None) -> Parts:
    run = open_run(path, method_file)
    if not run.weights.is_file():
        raise InputError(f"{run.folder} has no {WEIGHTS}. Finish its training, or copy the whole folder.")
    method = run.settings.method
    for key, change in changes.items():
        if key not in (valid := CHANGEABLE & keys_of(method)):
            fixed = f"training fixed {key}. You can set {', '.join(sorted(valid))}."
            raise InputError(f"{change.place}: {fixed if key in keys_of(method) else unknown('setting', key, valid)}")
    place, settings = str(run.record), run.settings
    if changes:
        settings = resolve(method, [layer(run.facts["settings"], place), changes], place)
    return Parts(run, settings, frozenset(changes))


def refuse_adapter(parts: Parts) -> None:
    if (method := parts.settings.method).adapter:
        raise InputError(f"{method.name} runs cannot be exported or bundled here. Use OpenMMLab's MMDeploy.")


def _check_contents(parts: Parts) -> None:
    """A run's links and recorded paths may lead to any file of this machine, and a bundle is made to be passed on."""
    run = parts.run
    check_frozen(run.weights, parts.info.frozen, parts.frozen)
    for path in (run.history, run.folder / USAGE):
        read_record(path)
    if (code := run.folder / METHOD_FOLDER).is_symlink():
        raise InputError(f"{code} is a link, and a bundle takes no folder from elsewhere. Put a copy in its place.")
    if parts.enhancer:
        import torch

        from harness.compute.enhance import load_enhancer

        load_enhancer(enhancers()[str(parts.settings.run.enhancer)], parts.enhancer, torch.device("cpu"))


def make_bundle(parts: Parts, out: Path | None) -> dict[str, Any]:
    """Add what the run needs from elsewhere to it, or to a new copy without its results."""
    run = parts.run
    refuse_adapter(parts)
    if out and out.exists():
        raise InputError(f"{out} exists already. Give --out a new folder.")
    _check_contents(parts)
    needed = {bundle_path(Path(WEIGHTS), parts.info.frozen[role]): path for role, path in parts.frozen.items()}
    needed |= {Path(ENHANCER): parts.enhancer} if parts.enhancer else {}
    if not out:
        for name, source in needed.items():
            target = run.folder / name
            if not target.exists() or file_digest(target) != file_digest(source):
                with atomic(target) as draft:
                    shutil.copyfile(source, draft)
        return {"bundle": str(run.folder), "files": list(map(str, needed))}
    own = [path for path in (run.record, run.weights, run.history, run.folder / USAGE) if path.exists()]
    with atomic(out) as draft:
        for name, source in ({Path(path.name): path for path in own} | needed).items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, draft / name)
        if (code := run.folder / METHOD_FOLDER).is_dir():
            shutil.copytree(code, draft / METHOD_FOLDER, symlinks=True)
    return {"bundle": str(out), "files": list(map(str, needed))}
