"""Usage: mmseg_reference.py FOLDER METHOD...

Writes FOLDER/METHOD.pt with mmsegmentation's `state`, the `images` and `labels` that it was given, its `logits` in
evaluation mode at the head's resolution, and its training `losses` without dropout.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from mmseg_models import CLASSES, build, read_config, samples
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

# PIDNet and DDRNet need more than the 131,072 pixels that their hard-pixel mining always keeps.
SHAPES = {"pidnet": (4, 192, 320), "ddrnet": (4, 192, 320), "unet": (2, 48, 64)}
DEFAULT_SHAPE = (4, 96, 128)
LOGIT_SPREAD = 2.0
PADDINGS = (np.s_[0, -5:], np.s_[1, :, -7:])


def scene(batch, height, width):
    """Images that differ even when pooled to one pixel, and labels in blobs, some of them ignored."""

    def smooth(channels):
        return F.interpolate(torch.randn(batch, channels, 4, 5), (height, width), mode="bicubic")

    images = smooth(3) + 0.5 * torch.randn(batch, 3, height, width) + torch.randn(batch, 3, 1, 1)
    labels = smooth(CLASSES).argmax(1)
    labels[smooth(1)[:, 0] > 1.2] = 255
    for padding in PADDINGS:
        labels[padding] = 255
    return images, labels


def disturb(model):
    """Fresh norms and biases are all ones and zeros, which would hide a mix-up among them."""
    for name, parameter in model.named_parameters():
        if parameter.ndim == 1:
            parameter.add_(0.1 * torch.randn_like(parameter))
        elif "position_bias" in name:
            parameter.normal_(std=0.5)
    for module in model.modules():
        if isinstance(module, nn.Linear):
            module.weight.normal_(std=module.in_features**-0.5)


def train_without_dropout(model):
    model.train()
    for module in model.modules():
        if "Drop" in type(module).__name__:
            module.eval()


def calibrate(model, images, labels):
    """In one training pass, give BatchNorm the statistics of these images and every classifier a set spread."""

    def rescale(layer, _, logits):
        layer.weight.mul_(LOGIT_SPREAD / logits.std())

    classifiers = [module for name, module in model.named_modules() if name.endswith(("conv_seg", "cls_seg"))]
    hooks = [layer.register_forward_hook(rescale) for layer in classifiers]
    norms = [module for module in model.modules() if isinstance(module, _BatchNorm)]
    for norm in norms:
        norm.momentum = 1.0
    model.loss(images, samples(labels, PADDINGS))
    for norm in norms:
        norm.momentum = 0.0
    for hook in hooks:
        hook.remove()


@torch.no_grad()
def reference(method):
    torch.manual_seed(0)
    model = build(read_config(method))
    images, labels = scene(*SHAPES.get(method, DEFAULT_SHAPE))
    disturb(model)
    train_without_dropout(model)
    calibrate(model, images, labels)
    losses = {
        name: float(value) for name, value in model.loss(images, samples(labels, PADDINGS)).items() if "loss" in name
    }
    logits = model.eval()(images, mode="tensor")
    return {"state": dict(model.state_dict()), "images": images, "labels": labels, "logits": logits, "losses": losses}


if __name__ == "__main__":
    for method in sys.argv[2:]:
        torch.save(reference(method), Path(sys.argv[1]) / f"{method}.pt")
