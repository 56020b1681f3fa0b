"""DINO-Detail's network and losses."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch.nn.functional as F
from torch import Tensor, nn

from harness import Setup
from harness.nn import IGNORE, SemanticNetwork, cross_entropy
from methods.dino_detail.decoder import Decoder
from methods.dino_detail.encoder import PATCH, Dinov2
from methods.dino_detail.variants import VARIANTS
from methods.parts.dice import dice_loss
from methods.parts.layers import resize

if TYPE_CHECKING:
    from methods.dino_detail import DinoDetailOptions

CELL = 16
"""Pixels of the input along a token's side. The encoder sees them shrunk to its own patch."""
COARSE_WEIGHT = 0.4


class DinoDetail(SemanticNetwork):
    def __init__(self, options: DinoDetailOptions, setup: Setup) -> None:
        super().__init__()
        variant = VARIANTS[options.encoder]
        self.encoder = Dinov2(variant)
        if setup.pretrained and variant.repo:
            self.encoder.tune_only(options.tuned_blocks)
        self.decoder = Decoder(self.encoder.channels, options.decoder_width, setup.classes, options.detail)
        self.dice_weight = options.dice_weight

    def _logits(self, images: Tensor) -> list[Tensor]:
        grid = [math.ceil(side / CELL) for side in images.shape[-2:]]
        tokens = self.encoder(resize(images, [PATCH * side for side in grid]))
        return self.decoder(tokens, resize(images, [CELL * side for side in grid]))

    def forward(self, images: Tensor) -> Tensor:
        return self._logits(images)[-1]

    def loss(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        *coarse, logits = self._logits(images)
        log_probabilities = resize(logits.float().contiguous(), labels.shape[-2:]).log_softmax(1)
        terms = {"mask": F.nll_loss(log_probabilities, labels, ignore_index=IGNORE, reduction="none").mean()}
        if self.dice_weight:
            terms["dice"] = self.dice_weight * dice_loss(log_probabilities.exp(), labels)
        if coarse:
            terms["coarse"] = COARSE_WEIGHT * cross_entropy(coarse[0], labels[:, 2::4, 2::4])
        return terms

    def feature_maps(self) -> Mapping[str, nn.Module]:
        return {"encoder": self.encoder}
