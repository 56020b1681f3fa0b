"""Encoder, optional UIQA and decoder as one network, with its losses."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness import InputError, Setup
from harness.nn import IGNORE, SemanticNetwork, State, cross_entropy, load_strictly
from methods.composed.checkpoints import convert_checkpoint
from methods.composed.convolutional_decoders import AsppDecoder, FcnDecoder, PspDecoder, UperDecoder
from methods.composed.edge_loss import EdgeLoss
from methods.composed.encoder import Encoder
from methods.composed.light_decoders import MaaDecoder, MmsegSegFormerDecoder, SegFormerDecoder
from methods.composed.lvt import LiteVisionTransformer
from methods.composed.mit import MixTransformer
from methods.composed.mobilenet import DilatedMobileNetV2
from methods.composed.swin import SwinTransformer
from methods.composed.uiqa import Uiqa
from methods.parts.layers import AuxiliaryHead, narrow, resize

if TYPE_CHECKING:
    from methods.composed import ComposedOptions

DECODERS: dict[str, tuple[type[nn.Module], int]] = {
    "segformer": (SegFormerDecoder, 256),
    "maa": (MaaDecoder, 128),
    "fcn": (FcnDecoder, 512),
    "psp": (PspDecoder, 512),
    "aspp": (AsppDecoder, 512),
    "uper": (UperDecoder, 512),
}
"""Each with its published width."""
AUXILIARY_WIDTH = 256
LEAST_SHARE = 0.005


def _encoder(options: ComposedOptions, setup: Setup) -> Encoder:
    match options.encoder:
        case "mit-b0":
            return MixTransformer(options.width_factor, 1e-6 if options.segformer_variant == "mmseg" else 1e-5)
        case "mobilenet-v2-d8":
            return DilatedMobileNetV2(options.width_factor)
        case "swin-t":
            return SwinTransformer(options.width_factor)
        case "lvt":
            return LiteVisionTransformer(options.width_factor)
    from methods.composed.timm_encoder import TimmEncoder  # timm takes seconds to import.

    return TimmEncoder(options.encoder.removeprefix("timm:"), setup.size)


def _decoder(options: ComposedOptions, channels: tuple[int, ...], classes: int) -> nn.Module:
    kind, published_width = DECODERS[options.decoder]
    if options.decoder == "segformer" and options.segformer_variant == "mmseg":
        kind = MmsegSegFormerDecoder
    return kind(channels, narrow(options.decoder_width or published_width, options.width_factor), classes)


def rare_class_weights(labels: Tensor, classes: int) -> Tensor:
    """Inverse to the root of each class's share of the batch, and 1 on average over its labelled pixels."""
    counts = torch.stack([(labels == label).sum() for label in range(classes)])
    shares = counts / counts.sum().clamp(min=1)
    weights = (shares + LEAST_SHARE).rsqrt()
    return weights / (weights * shares).sum().clamp(min=LEAST_SHARE)


class EncoderDecoder(SemanticNetwork):
    def __init__(self, options: ComposedOptions, setup: Setup) -> None:
        super().__init__()
        self.options = options
        self.encoder = _encoder(options, setup)
        channels = self.encoder.channels
        self.uiqa = Uiqa(channels, options.uiqa_layers, options.uiqa_heads) if options.uiqa else None
        self.decoder = _decoder(options, channels, setup.classes)
        self.auxiliary = None
        if options.auxiliary_weight:
            self.auxiliary = AuxiliaryHead(channels[2], narrow(AUXILIARY_WIDTH, options.width_factor), setup.classes)
        self.edge_loss = None if options.edge == "none" else EdgeLoss(options.edge)
        self.mask_weight = options.mask_weight or (3.0 if self.edge_loss else 1.0)
        self.training_only = tuple(name for name in ("auxiliary", "edge_loss") if getattr(self, name))

    def _maps(self, images: Tensor) -> list[Tensor]:
        maps = self.encoder(images)
        return self.uiqa(maps) if self.uiqa else maps

    def forward(self, images: Tensor) -> Tensor:
        return self.decoder(self._maps(images))

    def loss(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        maps = self._maps(images)
        logits = self.decoder(maps)
        weight = rare_class_weights(labels, logits.shape[1]) if self.options.weigh_classes else None
        if self.edge_loss:
            # Both terms start from one full-size softmax.
            log_probabilities = resize(logits.float().contiguous(), labels.shape[-2:]).log_softmax(1)
            mask = F.nll_loss(log_probabilities, labels, weight, ignore_index=IGNORE, reduction="none").mean()
            edge = self.edge_loss(log_probabilities.exp(), labels)
            terms = {"mask": self.mask_weight * mask, "edge": self.options.edge_weight * edge}
        else:
            terms = {"mask": self.mask_weight * cross_entropy(logits, labels, weight=weight)}
        if self.auxiliary:
            auxiliary = cross_entropy(self.auxiliary(maps[2]), labels, weight=weight)
            terms["auxiliary"] = self.options.auxiliary_weight * auxiliary
        return terms

    def load_pretrained(self, role: str, state: State) -> None:
        if self.options.width_factor < 1 and not self.options.encoder.startswith("timm:"):
            raise InputError("a narrowed encoder has no pretrained weights; use --set pretrained=false")
        self.encoder.load_pretrained(state)

    def import_checkpoint(self, state: State) -> None:
        converted = convert_checkpoint(state, self.encoder, self.options)
        has_auxiliary = any(key.startswith("auxiliary.") for key in converted)
        load_strictly(self, converted, optional=() if has_auxiliary else ("auxiliary.",))
