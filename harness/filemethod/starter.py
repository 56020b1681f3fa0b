"""The first file of a user's method, and a suite that runs it."""

import keyword
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

from harness.errors import InputError
from harness.files import atomic
from harness.method import Task
from harness.packages import HOME
from harness.registry import methods

SCHEMA = HOME / "suites" / "schema.json"

_SEMANTIC = """\
from torch import nn

RECIPE = {"epochs": 20, "batch": 8, "lr": 3e-3, "size": "320x240"}


class NETWORK(nn.Module):
    def __init__(self, classes, width=32):  # A suite or --set can change any parameter that has a default.
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, width, 7, 4, 3), nn.BatchNorm2d(width), nn.ReLU())
        self.body = nn.Sequential(nn.Conv2d(width, width, 5, 2, 2), nn.BatchNorm2d(width), nn.ReLU())
        self.head = nn.Conv2d(width, classes, 3, padding=1)

    def forward(self, images):  # Normalised (B, 3, H, W) images to (B, classes, h, w) logits of any resolution.
        return self.head(self.body(self.stem(images)))
"""

_INSTANCE = '''\
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import nn

from harness.nn import Detections, InstanceNetwork, cross_entropy

RECIPE = {"epochs": 20, "batch": 8, "lr": 3e-3, "size": "320x240"}


class NETWORK(InstanceNetwork):
    """Labels every pixel, and takes each connected region of a class as one object."""

    def __init__(self, classes, width=32, detections=100):  # A suite or --set can change these defaults.
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, width, 7, 4, 3), nn.BatchNorm2d(width), nn.ReLU())
        self.body = nn.Sequential(nn.Conv2d(width, width, 5, 2, 2), nn.BatchNorm2d(width), nn.ReLU())
        self.head = nn.Conv2d(width, 1 + classes, 3, padding=1)  # 0 is the background.
        self.detections = detections

    def forward(self, pixels):
        return self.head(self.body(self.stem(pixels)))

    def loss(self, images, targets):
        """Each target has the `boxes`, `labels` and `masks` of one image's objects, of which there may be none."""
        truth = torch.zeros_like(images.pixels[:, 0], dtype=torch.int64)
        for labels, objects in zip(truth, targets, strict=True):
            for label, mask in zip(objects.labels, objects.masks, strict=True):
                labels[mask] = label + 1
        return {"pixels": cross_entropy(self(images.pixels), truth)}

    def predict(self, images):
        """The batch is resized and padded. Masks are given at each image's original size."""
        logits = F.interpolate(self(images.pixels).float(), images.pixels.shape[-2:], mode="bilinear")
        return [
            self.regions(F.interpolate(each[None, :, :height, :width], original, mode="bilinear")[0].softmax(0).cpu())
            for each, (height, width), original in zip(logits, images.sizes, images.originals, strict=True)
        ]

    def regions(self, chances):
        confidence, labels = chances.max(0)
        found = []
        for label in labels[labels > 0].unique().tolist():
            regions, count = ndimage.label(labels == label)
            scores = ndimage.mean(confidence.numpy(), regions, range(1, count + 1))
            found += [(float(score), label - 1, regions, index) for index, score in enumerate(scores, 1)]
        found = sorted(found, key=lambda each: -each[0])[: self.detections]
        masks = [torch.from_numpy(regions == index) for _, _, regions, index in found]
        return Detections(
            scores=torch.tensor([each[0] for each in found]),
            labels=torch.tensor([each[1] for each in found], dtype=torch.int64),
            masks=torch.stack(masks) if masks else torch.zeros(0, *labels.shape, dtype=torch.bool),
        )
'''

_SUITE = """\
# yaml-language-server: $schema={schema}
title: {name} beside a built-in method
# The rows below join the included table. This one trains on generated scenes, in minutes on a CPU.
# For the paper's table include {paper}, and for your own data suites/my-data.yaml.
include: [suites/demo/{task}.yaml]
rows:
  - method: {name}.py
"""
_PAPER = {"semantic": "suites/uwsegformer/table6.yaml", "instance": "suites/table2.yaml"}


def write_starter(target: Path, task: Task) -> tuple[Path, Path]:
    """`target` is a name, perhaps in a folder. Gives the method's file and the suite."""
    name = target.name.removesuffix(".py")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise InputError(f"'{name}' cannot name a method. Start with a letter, and use letters, digits, - and _.")
    if name in methods():
        raise InputError(f"'{name}' is an installed method. Choose another name, such as my-{name}.")
    if name in sys.stdlib_module_names or name in packages_distributions():
        raise InputError(f"{name}.py would hide the Python module '{name}'. Choose another name, such as my-{name}.")
    network = "".join(part[:1].upper() + part[1:] for part in re.split("[-_]", name))
    network += "Net" * (keyword.iskeyword(network) or network in ("Detections", "InstanceNetwork", "F"))
    code, suite = target.with_name(f"{name}.py"), target.with_name(f"{name}.yaml")
    texts = {
        code: (_SEMANTIC if task == "semantic" else _INSTANCE).replace("NETWORK", network),
        suite: _SUITE.format(schema=SCHEMA.as_uri(), name=name, task=task, paper=_PAPER[task]),
    }
    for path in texts:
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists already. Choose another name, or move that file.")
    for path, text in texts.items():
        with atomic(path) as draft:
            draft.write_text(text, encoding="utf-8")
    return code, suite
