"""The region proposal network (Ren et al., NeurIPS 2015)."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import batched_nms

from harness.nn import Images, Objects
from methods.parts.convolution import Conv2d, conv_norm
from methods.parts.detection.boxes import clip, constant, decode, encode
from methods.parts.detection.pyramid import Pyramid
from methods.parts.detection.sampling import IGNORED, assign, sample
from methods.parts.detection.settings import DetectorSettings

RATIOS = (0.5, 1.0, 2.0)
SAMPLES = 256
NMS_IOU = 0.7


def grid_anchors(level: Tensor, stride: int, scales: Sequence[float]) -> Tensor:
    """(h, w, A, 4) anchors centred on the top left corners of a (B, C, h, w) map's cells; ratio outer, scale inner."""
    tall, sides = constant(RATIOS, level.device).sqrt()[:, None], constant(scales, level.device)
    halves = torch.stack([stride * (1 / tall) * sides, stride * tall * sides], -1).flatten(0, 1) / 2
    y, x = torch.meshgrid(*(torch.arange(n, device=level.device) * stride for n in level.shape[2:]), indexing="ij")
    return torch.stack([x, y, x, y], -1)[:, :, None] + torch.cat([-halves, halves], 1)


class RPN(nn.Module):
    def __init__(self, settings: DetectorSettings) -> None:
        super().__init__()
        self.settings = settings
        self.shapes = len(RATIOS) * len(settings.anchor_scales)
        self.rpn_conv = Conv2d(settings.width, settings.width, 3, padding=1)
        self.rpn_cls = Conv2d(settings.width, self.shapes, 1)
        self.rpn_reg = Conv2d(settings.width, 4 * self.shapes, 1)
        for name, parameter in self.named_parameters():
            nn.init.normal_(parameter, std=0.01 if name.endswith("weight") else 0)

    def anchors(self, pyramid: Pyramid) -> list[Tensor]:
        levels = zip(pyramid.levels, pyramid.strides, strict=True)
        return [grid_anchors(level, stride, self.settings.anchor_scales) for level, stride in levels]

    @torch.no_grad()
    def forward(self, pyramid: Pyramid, anchors: list[Tensor], images: Images) -> list[Tensor]:
        """Each image's (N, 4) proposals in the input frame, best first."""
        candidates = self.settings.proposals * (2 if self.training else 1)
        level_scores, level_boxes = [], []
        for level, grid in zip(pyramid.levels, anchors, strict=True):
            hidden = conv_norm(level, self.rpn_conv, activation=F.relu_)
            logits = self.rpn_cls(hidden).permute(0, 2, 3, 1).flatten(1)
            deltas = self.rpn_reg(hidden).permute(0, 2, 3, 1).reshape(len(level), -1, 4)
            logits, best = logits.float().topk(min(candidates, logits.shape[1]))
            level_scores.append(logits)
            level_boxes.append(decode(deltas.take_along_dim(best[..., None], 1), grid.view(-1, 4)[best]))
        levels = torch.cat([torch.full_like(own[0], index) for index, own in enumerate(level_scores)])
        proposals = []
        for scores, boxes, size in zip(
            torch.cat(level_scores, 1), torch.cat(level_boxes, 1), images.sizes, strict=True
        ):
            boxes = clip(boxes, size)
            real = (boxes[:, 2:] > boxes[:, :2]).all(1).nonzero()[:, 0]
            kept = batched_nms(boxes[real], scores[real], levels[real], NMS_IOU)[: self.settings.proposals]
            proposals.append(boxes[real[kept]])
        return proposals

    def loss(
        self, pyramid: Pyramid, anchors: list[Tensor], images: Images, targets: list[Objects]
    ) -> dict[str, Tensor]:
        """Only sampled anchors have a gradient, so the head runs again on their cells alone, not on whole maps."""
        priors = torch.cat([grid.view(-1, 4) for grid in anchors])
        drawn = [
            self._draw(priors, self._on_image(anchors, pyramid.strides, size), objects.boxes)
            for size, objects in zip(images.sizes, targets, strict=True)
        ]
        chosen, matches, wanted = (torch.cat(parts) for parts in zip(*drawn, strict=True))
        row = torch.arange(len(chosen), device=chosen.device)
        windows = pyramid.neighbourhoods(row // (len(chosen) // len(targets)), chosen // self.shapes)
        kernel = self.rpn_conv.weight.permute(0, 2, 3, 1).flatten(1)
        hidden = F.linear(windows.flatten(1), kernel, self.rpn_conv.bias).relu_()
        logits, deltas = (
            F.linear(hidden, conv.weight.flatten(1), conv.bias).float().view(len(row), self.shapes, -1)
            for conv in (self.rpn_cls, self.rpn_reg)
        )
        logits, deltas = logits[row, chosen % self.shapes, 0], deltas[row, chosen % self.shapes]
        positive, counted = (matches >= 0).float(), (matches != IGNORED).float()
        objectness = F.binary_cross_entropy_with_logits(logits, positive, counted, reduction="sum")
        box = F.smooth_l1_loss(deltas, wanted, reduction="none", beta=self.settings.box_beta) * positive[:, None]
        count = counted.sum().clamp(min=1)
        return {"rpn_class": objectness / count, "rpn_box": box.sum() / count}

    def _on_image(self, anchors: list[Tensor], strides: list[int], size: tuple[int, int]) -> Tensor:
        """Which anchors belong to an image of this (height, width), and not to the batch's further padding."""
        multiple = self.settings.anchor_padding
        flags = [torch.ones_like(grid[..., 0], dtype=torch.bool) for grid in anchors]
        if multiple:
            for own, stride in zip(flags, strides, strict=True):
                rows, columns = (math.ceil(math.ceil(side / multiple) * multiple / stride) for side in size)
                own[rows:] = own[:, columns:] = False
        return torch.cat([own.flatten() for own in flags])

    @staticmethod
    def _draw(priors: Tensor, usable: Tensor, truth: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One image's sampled anchors: their indices, matches and wanted deltas."""
        matches = assign(priors * usable[:, None], truth, positive=0.7, negative=0.3, low_quality=0.3)
        chosen, matches = sample(matches.masked_fill(~usable, IGNORED), SAMPLES, 0.5)
        own = priors[chosen]
        wanted = truth[matches.clamp(min=0)].where(matches[:, None] >= 0, own) if len(truth) else own
        return chosen, matches, encode(wanted, own)
