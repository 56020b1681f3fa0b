"""What every encoder offers, and the steps that their weight converters share."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from harness import InputError
from harness.nn import State, load_strictly


class Encoder(nn.Module):
    """`forward` maps (B, 3, H, W) normalised images to a list of four (B, C, h, w) maps, the finest first."""

    channels: tuple[int, ...]

    def convert(self, state: State) -> State:
        """Weights in one of the layouts that this encoder was published in, under our names and without classifier."""
        return state

    def load_pretrained(self, state: State) -> None:
        load_strictly(self, self.convert(state))


def join_pieces(state: State) -> State:
    """Concatenate the tensors `name#0`, `name#1`, ... into `name`: layers published apart that we run as one."""
    joined: State = {}
    pieces: dict[str, dict[int, Tensor]] = defaultdict(dict)
    for key, tensor in state.items():
        name, _, index = key.rpartition("#")
        if name and index.isdecimal():
            pieces[name][int(index)] = tensor
        else:
            joined[key] = tensor
    for name, found in pieces.items():
        if sorted(found) != list(range(len(found))) or len({piece.shape for piece in found.values()}) > 1:
            raise InputError(f"its tensors for '{name}' are incomplete or differ in shape")
        joined[name] = torch.cat([found[index] for index in sorted(found)])
    return joined


def flatten_pointwise(state: State) -> State:
    """Turn the weights of 1x1 convolutions into those of linear layers."""
    return {key: tensor.flatten(1) if tensor.shape[2:] == (1, 1) else tensor for key, tensor in state.items()}
