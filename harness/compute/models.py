"""Building a method's network, and filling it from pretrained, imported or stored weights."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from safetensors.torch import save_file

from harness.compute.checkpoints import loading, read_checkpoint
from harness.compute.transfer import shared_classes, transfer
from harness.data.model import class_key
from harness.errors import InputError, some
from harness.files import atomic, file_digest
from harness.method import Setup
from harness.nn import Network, State, load_strictly
from harness.progress import console
from harness.weights import WeightsInfo, check_frozen, initial_weights, read_info

if TYPE_CHECKING:
    from harness.settings import Settings


@dataclass(frozen=True)
class Model:
    network: Network
    info: WeightsInfo

    def own_state(self) -> State:
        """A copy on the CPU of all but what pretrained files supply."""
        state = self.network.state_dict()
        return {
            key: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
            for key, tensor in state.items()
            if not key.startswith(self._supplied)
        }

    def restore(self, state: State) -> None:
        load_strictly(self.network, state, optional=self._supplied)

    def save(self, path: Path) -> None:
        with atomic(path) as draft:
            save_file(self.own_state(), draft, self.info.metadata())

    @property
    def _supplied(self) -> tuple[str, ...]:
        return tuple(f"{name}." for name in self.network.frozen) if self.info.frozen else ()


def build_network(settings: Settings, classes: int, pretrained: bool) -> Network:
    """With the random weights of the settings' seed."""
    torch.manual_seed(settings.run.seed)
    build = pkgutil.resolve_name(settings.method.build)
    return build(settings.options, Setup(classes, settings.recipe.size, pretrained))


def _load_pretrained(network: Network, files: Mapping[str, Path]) -> None:
    for role, path in files.items():
        state = read_checkpoint(path).state
        with loading(path):
            network.load_pretrained(role, state)


def fresh_model(settings: Settings, classes: Sequence[str], files: Mapping[str, Path]) -> Model:
    """As training starts. `files` are the pretrained ones by role, or none for random weights."""
    if settings.run.init:
        return _continued_model(settings, initial_weights(settings.run.init, settings.method.name), classes, files)
    network = build_network(settings, len(classes), bool(files))
    _load_pretrained(network, files)
    frozen = {role: file_digest(path) for role, path in files.items()} if network.frozen else {}
    return Model(network, WeightsInfo(settings.method.name, list(classes), bool(files), frozen))


def _load_frozen(network: Network, path: Path, frozen: Mapping[str, str], files: Mapping[str, Path]) -> None:
    check_frozen(path, frozen, files)
    _load_pretrained(network, {role: files[role] for role in frozen})


def _continued_model(settings: Settings, path: Path, classes: Sequence[str], files: Mapping[str, Path]) -> Model:
    """An earlier run's. A class that it has keeps its outputs, and any other starts from random ones."""
    info = read_info(path)
    assert info
    larger = build_network(settings, len(classes) + 1, info.pretrained).state_dict()
    one_more = {key: tensor.shape for key, tensor in larger.items()}
    del larger
    network = build_network(settings, len(classes), info.pretrained)
    _load_frozen(network, path, info.frozen, files)
    model = Model(network, replace(info, classes=list(classes)))
    with loading(path):
        model.restore(transfer(read_checkpoint(path).state, network, info.classes, classes, one_more))
    kept = [classes[index] for index in shared_classes(info.classes, classes)]
    console.print(f"  starting from {path.parent.name}; classes that it has: {some(kept) or 'none'}")
    return model


def load_model(settings: Settings, path: Path, classes: Sequence[str], files: Mapping[str, Path]) -> Model:
    """A trained model, from a run's weights or from its authors' checkpoint, with its outputs named by `classes`."""
    checkpoint, info = read_checkpoint(path), read_info(path)
    pretrained = info.pretrained if info else True
    network = build_network(settings, len(classes), pretrained)
    frozen = info.frozen if info else {}
    _load_frozen(network, path, frozen, files)
    model = Model(network, WeightsInfo(settings.method.name, [], pretrained, frozen))
    with loading(path):
        (model.restore if info else network.import_checkpoint)(checkpoint.state)
    model.info.classes.extend(output_classes(settings, path, info.classes if info else checkpoint.classes, classes))
    return model


def output_classes(settings: Settings, path: Path, stated: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The dataset's names in the order of the checkpoint's outputs."""
    if len(classes) == 1:
        return list(classes)
    if len(stated) != len(classes):  # MMEngine stores COCO's 80 names when a config gives none.
        stated = settings.method.checkpoint_classes.get(len(classes), ())
    names = settings.run.weights_classes or stated
    ours = {class_key(name): name for name in classes}
    if sorted(map(class_key, names)) != sorted(ours):
        theirs = f"has the classes {', '.join(names)}" if names else "does not name its classes"
        raise InputError(
            f"{path} {theirs}, which cannot be matched with the dataset's. List the dataset's names in the "
            f"checkpoint's order: --set 'weights_classes=[{', '.join(classes)}]'."
        )
    return [ours[class_key(name)] for name in names]
