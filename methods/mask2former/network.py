"""Mask2Former (Cheng et al., CVPR 2022) for instances, as MMDetection builds it."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from harness.nn import Detections, Images, InstanceNetwork, Objects, State, load_strictly, rename
from methods.mask2former.decoder import MaskedDecoder
from methods.mask2former.loss import set_loss
from methods.mask2former.pixel_decoder import GROUPS, PixelDecoder
from methods.parts.layers import narrow, resize
from methods.parts.queries.repeats import without_repeats
from methods.parts.queries.transformer import tokens
from methods.parts.resnet import FrozenNorm, ResNet
from methods.parts.sam.pieces import at_once
from methods.parts.sine import sine_encoding

if TYPE_CHECKING:
    from harness import Setup
    from methods.mask2former import Mask2FormerOptions

DETECTIONS = 100

MMDET_KEYS = [
    (r"^panoptic_head\.(transformer_decoder\.)?(?!pixel_decoder)", "decoder."),
    (r"^panoptic_head\.", ""),
    (r"\.encoder\.layers\.", ".layers."),
    (r"(lateral_conv|output_conv)s\.0", r"\1"),
    (r"_attn\.attn\.", "_attn."),
    (r"ffn\.layers\.0\.0", "linear1"),
    (r"ffn\.layers\.1", "linear2"),
    *[(rf"norms\.{index}", f"norm{index + 1}") for index in range(3)],
]


def _full_size(
    logits: Tensor, padded: torch.Size, size: tuple[int, int], original: tuple[int, int]
) -> tuple[Tensor, Tensor]:
    """From (N, h, w) logits, bool masks in the original frame and the mean probability inside each."""
    masks = torch.empty(len(logits), *original, dtype=torch.bool, device=logits.device)
    quality = logits.new_empty(len(logits))
    step = at_once(max(padded.numel(), original[0] * original[1]), logits.device)
    for first in range(0, len(logits), step):
        some = slice(first, first + step)
        resized = resize(resize(logits[None, some], padded)[..., : size[0], : size[1]], original)[0]
        masks[some] = resized > 0
        inside = resized.sign().relu_()
        quality[some] = (resized.sigmoid() * inside).sum((1, 2)) / (inside.sum((1, 2)) + 1e-6)
    return masks, quality


class Mask2Former(InstanceNetwork):
    def __init__(self, options: "Mask2FormerOptions", setup: "Setup") -> None:
        super().__init__()
        self.points, self.detection_cap = options.points, min(DETECTIONS, options.queries)
        self.channels = narrow(256, options.head_width, GROUPS)
        self.backbone = ResNet(options.backbone, options.backbone_width, pretrained=setup.pretrained, frozen_stages=0)
        for module in self.backbone.modules():
            if isinstance(module, FrozenNorm):
                module.requires_grad_(False)
        self.pixel_decoder = PixelDecoder(self.backbone.channels, self.channels, options.encoder_layers)
        self.decoder = MaskedDecoder(setup.classes, self.channels, options.queries, options.decoder_layers)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(L, B, Q, classes + 1) logits, (L, B, Q, C) mask kernels and (B, C, H/4, W/4) mask features."""
        stages = self.backbone(pixels)
        shapes = [stage.shape[2:] for stage in reversed(stages[1:])]
        positions = [tokens(sine_encoding(height, width, self.channels, pixels.device)) for height, width in shapes]
        features, levels = self.pixel_decoder(stages, positions)
        logits, kernels = self.decoder(features, levels, positions, shapes)
        return logits, kernels, features

    def loss(self, images: Images, targets: list[Objects]) -> dict[str, Tensor]:
        logits, kernels, features = self(images.pixels)
        return set_loss(logits, kernels, features, targets, self.points)

    def predict(self, images: Images) -> list[Detections]:
        logits, kernels, features = self(images.pixels)
        probabilities = logits[-1].float().softmax(2)[..., :-1]
        _, queries, classes = probabilities.shape
        scores, pairs = probabilities.flatten(1).topk(min(DETECTIONS, queries * classes))
        results = []
        for index, (size, original) in enumerate(zip(images.sizes, images.originals, strict=True)):
            distinct, sources = without_repeats(pairs[index] // classes)
            small = kernels[-1, index, distinct] @ features[index].flatten(1)
            small = small.float().unflatten(1, features.shape[2:])
            masks, quality = _full_size(small, images.pixels.shape[2:], size, original)
            results.append(
                Detections(scores[index] * quality[sources], pairs[index] % classes, masks.index_select(0, sources))
            )
        return results

    def load_pretrained(self, role: str, state: State) -> None:
        self.backbone.load_imagenet(state)

    def import_checkpoint(self, state: State) -> None:
        load_strictly(self, rename(state, MMDET_KEYS))
