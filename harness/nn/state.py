"""Moving weights of another layout into a network, with nothing lost unnoticed."""

import re
from collections.abc import Sequence

from torch import Tensor, nn

from harness.errors import InputError, some

State = dict[str, Tensor]


def rename(state: State, rules: Sequence[tuple[str, str | None]]) -> State:
    """Apply each (regular expression, replacement) to every key in turn. A replacement of None drops the match."""
    renamed: State = {}
    for key, tensor in state.items():
        for pattern, replacement in rules:
            if replacement is not None:
                key = re.sub(pattern, replacement, key)
            elif re.search(pattern, key):
                break
        else:
            if key in renamed:
                raise InputError(f"two of its tensors stand for '{key}'")
            renamed[key] = tensor
    return renamed


def load_strictly(module: nn.Module, state: State, optional: Sequence[str] = ()) -> None:
    """Load every tensor, or say which are missing, left over or of another shape.

    Keys that start with one of `optional` may be absent. BatchNorm's step counters may be on either side alone.
    """
    own = module.state_dict()
    counter = "num_batches_tracked"
    problems = {
        "missing": [k for k in own if k not in state and not k.endswith(counter) and not k.startswith(tuple(optional))],
        "left over": [k for k in state if k not in own and not k.endswith(counter)],
        "of another shape": [
            f"{k} {tuple(state[k].shape)} for {tuple(own[k].shape)}"
            for k in own
            if k in state and state[k].shape != own[k].shape
        ],
    }
    if found := [f"{len(keys)} {kind}: {some(keys)}" for kind, keys in problems.items() if keys]:
        raise InputError(f"its tensors do not fit the network ({'; '.join(found)})")
    module.load_state_dict({key: state.get(key, tensor) for key, tensor in own.items()})
