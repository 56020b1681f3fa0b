"""The authors' checkpoints, turned into tensors that compute the same function in this network."""

import torch

from harness.nn import State, rename
from methods.parts.resnet import EPS

PIXEL_STD = (58.395, 57.12, 57.375)
"""The recipe's, which the authors' input is not divided by. Their mean is the recipe's own."""

_FPN, _MASK = r"^backbone\.fpn\.", r"^roi_heads\.mask\.feature_extractor\."
KEYS = [
    (r"^backbone\.body\.(stem\.)?", "backbone."),
    *((rf"{_FPN}fpn_inner{index + 2}\.", f"pyramid.lateral_convs.{index}.") for index in range(3)),
    *((rf"{_FPN}fpn_layer{index + 2}\.", f"pyramid.fpn_convs.{index}.") for index in range(3)),
    (rf"{_FPN}top_blocks\.", "pyramid."),
    (rf"{_FPN}refine_block_1\.", "dense_pyramid.first."),
    *((rf"{_FPN}refine_block_{index + 2}\.", f"dense_pyramid.merges.{index}.") for index in range(4)),
    *((rf"{_FPN}att_block_{index + 1}\.", f"dense_pyramid.gates.{index}.") for index in range(4)),
    (r"^rpn\.head\.", "detector."),
    *((rf"{_MASK}inner_maskdecoder_{index + 1}\.", f"mask_decoder.reductions.{index}.") for index in range(5)),
    *((rf"{_MASK}conv_maskdecoder_{index + 1}\.", f"mask_decoder.blocks.{index}.") for index in range(4)),
    (r"^roi_heads\.mask\.predictor\.mask_fcn_logits\.", "mask_decoder.logits."),
]


def convert(released: State) -> State:
    """What is absent or misshapen passes through, for the strict loading to name."""
    state = rename(released, KEYS)

    scales = [f"detector.scales.{index}.scale" for index in range(6)]
    if all(key in state for key in scales):
        state["detector.scales"] = torch.cat([state.pop(key).flatten() for key in scales])

    stem = state.get("backbone.conv1.weight")
    if stem is not None and stem.shape[1:] == (3, 7, 7):  # It reads BGR.
        state["backbone.conv1.weight"] = stem.flip(1) * stem.new_tensor(PIXEL_STD).view(3, 1, 1)

    # The authors' frozen BatchNorm adds no epsilon to the variance, so the scale makes up for ours.
    for key in [key for key in state if key.endswith(".running_var")]:
        scale = key.replace("running_var", "weight")
        if scale in state and state[scale].shape == state[key].shape:
            state[scale] = state[scale] * (1 + EPS / state[key]).sqrt()

    return state | {"stride_in_1x1": torch.tensor(True)}
