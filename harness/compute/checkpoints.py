"""Reading files of weights made elsewhere, without running any code that they hold."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from harness.compute.unzipped import read_unzipped
from harness.errors import InputError
from harness.nn.state import State

_CONTAINERS = {"dict": OrderedDict, "cfgnode": OrderedDict, "list": list, "deque": list}


@dataclass(frozen=True)
class Checkpoint:
    state: State
    classes: tuple[str, ...] = ()
    """As OpenMMLab's `meta` names them."""


class _Inert:
    """Stands in for every class and function that a pickle names but that rebuilds no tensor."""

    def __new__(cls, *args: Any, **kwargs: Any) -> "_Inert":
        return object.__new__(cls)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def _stand_in(name: str) -> type:
    """torch's unpickler fills none but plain containers, so one of those takes the place of a known kind."""
    for ending, container in _CONTAINERS.items():
        if name.lower().endswith(ending):
            return type("Container", (), {"__new__": lambda *_, container=container: container()})
    return type("Inert", (_Inert,), {})


def _unpickle(path: Path) -> Any:
    if not zipfile.is_zipfile(path):
        return read_unzipped(path, _stand_in)
    stand_ins = [(_stand_in(name), name) for name in torch.serialization.get_unsafe_globals_in_checkpoint(path)]
    with torch.serialization.safe_globals(stand_ins):  # type: ignore[arg-type]
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)


def _stated_classes(meta: Any) -> tuple[str, ...]:
    if not isinstance(meta, Mapping):
        return ()
    names = meta.get("CLASSES") or meta.get("classes")
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return tuple(names)
    return _stated_classes(meta.get("dataset_meta"))


def read_checkpoint(path: Path) -> Checkpoint:
    """Safetensors, or anything that `torch.save` wrote."""
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    try:
        content = load_file(path) if is_safetensors else _unpickle(path)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, ValueError, EOFError, KeyError, OSError):
        raise InputError(
            f"{path} is damaged, or is no checkpoint that can be read without running its code. "
            "Download it again, or save its state dict alone."
        ) from None
    if not isinstance(content, Mapping):
        content = {}
    inner: Any = next(
        (content[key] for key in ("state_dict", "model", "net") if isinstance(content.get(key), Mapping)), content
    )
    state = {str(key).removeprefix("module."): value for key, value in inner.items() if torch.is_tensor(value)}
    if not state:
        raise InputError(f"{path} holds no named tensors. Give a file with a network's state dict.")
    return Checkpoint(state, _stated_classes(content.get("meta")))


@contextmanager
def loading(path: Path) -> Iterator[None]:
    """Adds the file's name to what a network says of its tensors."""
    try:
        yield
    except InputError as error:
        raise InputError(
            f"{path}: {str(error).rstrip('.')}. Check that the file and the settings belong together."
        ) from None
