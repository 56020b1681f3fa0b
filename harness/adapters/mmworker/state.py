"""Weights and the state of training as NumPy archives, which hold no code."""

import json
import os
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .link import RefusalError

FORMAT = 1
State = dict[str, torch.Tensor]
_UNUSED = ("auxiliary_head.", "data_preprocessor.")


def read_weights(path: str) -> State:
    with np.load(path) as archive:
        return {key: torch.from_numpy(archive[key]) for key in archive.files}


def write_weights(path: str, state: State) -> None:
    np.savez(path, **{key: tensor.numpy() for key, tensor in state.items()})


def _fill(model: torch.nn.Module, state: State) -> Any:
    versioned = OrderedDict(state)
    versioned._metadata = model.state_dict()._metadata  # Or some heads take it for an old file, and rename its keys.
    return model.load_state_dict(versioned, strict=False)


def load_exactly(model: torch.nn.Module, state: State, name: str) -> None:
    """Parts that prediction does not use may differ."""
    own = model.state_dict()
    state = {key: tensor for key, tensor in state.items() if not key.startswith(_UNUSED)}
    needed = [key for key in own if not key.startswith(_UNUSED) and not key.endswith("num_batches_tracked")]
    faults = [
        *(f"it lacks {key}" for key in needed if key not in state),
        *(f"the model has no {key}" for key in state if key not in own),
        *(
            f"its {key} is {list(tensor.shape)} and the model's {list(own[key].shape)}"
            for key, tensor in state.items()
            if key in own and tensor.shape != own[key].shape
        ),
    ]
    if faults:
        more = f", and {len(faults) - 1} more tensors differ" if len(faults) > 1 else ""
        raise RefusalError(
            f"{name} does not fit the config and the dataset's classes: {faults[0]}{more}. "
            "Give the config that it was trained with, or start from it with init."
        )
    _fill(model, state)


def load_fitting(model: torch.nn.Module, state: State, name: str) -> str:
    """All tensors of the same name and shape. Gives a line for the log."""
    own = model.state_dict()
    fitting = {key: tensor for key, tensor in state.items() if key in own and tensor.shape == own[key].shape}
    if _size(fitting) < _size(own) / 2:
        raise RefusalError(f"{name} holds less than half of the config's model. Give a checkpoint of that model.")
    _fill(model, fitting)
    return f"starting from {len(fitting)} of the model's {len(own)} tensors in {name}"


def check_loaded(model: torch.nn.Module, state: State, name: str) -> None:
    """OpenMMLab only warns when a pretrained file fits nothing. Backbones rename keys, so values are compared."""

    def mark(tensor: torch.Tensor) -> tuple[Any, ...]:
        return tuple(tensor.shape), *tensor.flatten()[:4].float().tolist()

    held = {mark(tensor) for tensor in model.state_dict().values()}
    taken = {key: tensor for key, tensor in state.items() if tensor.dim() > 1 and mark(tensor) in held}
    if _size(taken) < min(_size(state), _size(getattr(model, "backbone", model).state_dict())) / 4:
        raise RefusalError(f"{name} does not fit the config's backbone. Give the file that the config names.")


def _size(state: State) -> int:
    return sum(tensor.numel() for tensor in state.values())


def save(path: Path, value: Any) -> None:
    """Nested plain data and tensors, atomically."""
    arrays: list[np.ndarray] = []

    def plain(each: Any) -> Any:
        if torch.is_tensor(each):
            arrays.append(each.detach().cpu().numpy())
            return {"tensor": len(arrays) - 1}
        if isinstance(each, dict):
            return {"items": [[key, plain(inner)] for key, inner in each.items()]}
        if isinstance(each, list | tuple):
            return [plain(inner) for inner in each]
        return each.item() if isinstance(each, np.generic) else each

    tree = json.dumps(plain(value)).encode()
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".draft-{path.name}")
    with draft.open("wb") as file:
        np.savez(file, *arrays, tree=np.frombuffer(tree, np.uint8), format=FORMAT)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def restore(path: Path) -> Any:
    try:
        with np.load(path) as archive:

            def whole(each: dict[str, Any]) -> Any:
                return torch.from_numpy(archive[f"arr_{each['tensor']}"]) if "tensor" in each else dict(each["items"])

            return json.loads(archive["tree"].tobytes(), object_hook=whole)
    except Exception:  # NumPy, zipfile and json each have errors of their own.
        raise RefusalError(f"{path} is damaged. Delete it to train from the start.") from None
