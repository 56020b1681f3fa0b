"""PointRend's mask branch: a coarse mask, corrected point by point where it is least certain.

Points are (R, P, 2) x, y, as fractions of their RoI.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import Objects
from methods.parts.derived import plain_cpu
from methods.parts.detection.box_stage import Positives
from methods.parts.detection.mask_branch import MaskBranch, own_class
from methods.parts.detection.masks import mask_loss, mask_targets
from methods.parts.detection.pyramid import Pyramid, bilinear_taps
from methods.parts.points import sample_points, uncertain_points

ROI_SIZE, COARSE_SIZE = 14, 7
REFINED_SIZES = (28, 56, 112, 224)
TRAINING_POINTS, TEST_POINTS = 14**2, 28**2
REGIONS_AT_ONCE = 5
"""So few that their points' features stay in a CPU's cache."""


def _centres(cells: Tensor, size: int) -> Tensor:
    """The points of (R, P) flat cells in a square grid."""
    return (torch.stack([cells % size, cells // size], -1) + 0.5) / size


def _in_image(points: Tensor, rois: Tensor) -> Tensor:
    return rois[:, None, 1:3] + points * (rois[:, None, 3:] - rois[:, None, 1:3])


def _doubled(logits: Tensor) -> Tensor:
    return F.interpolate(logits[:, None], scale_factor=2, mode="bilinear")[:, 0]


class CoarseHead(nn.Module):
    """Maps (R, C, 14, 14) to float32 (R, K, 7, 7) logits."""

    class_slots = {"fc_logits": (1, 0)}

    def __init__(self, classes: int, width: int, fc_width: int) -> None:
        super().__init__()
        self.downsample_conv = nn.Conv2d(width, width, 2, 2)
        self.fcs = nn.ModuleList([nn.Linear(width * COARSE_SIZE**2, fc_width), nn.Linear(fc_width, fc_width)])
        self.fc_logits = nn.Linear(fc_width, classes * COARSE_SIZE**2)
        for name, parameter in self.named_parameters():
            (nn.init.xavier_normal_ if name.endswith("weight") else nn.init.zeros_)(parameter)
        nn.init.constant_(self.fc_logits.weight, 0.001)

    def forward(self, regions: Tensor) -> Tensor:
        x = self.downsample_conv(regions).relu_().flatten(1)
        for layer in self.fcs:
            x = layer(x).relu_()
        return self.fc_logits(x).float().unflatten(1, (-1, COARSE_SIZE, COARSE_SIZE))


class PointHead(nn.Module):
    """Maps (R, P, C) features and (R, P, K) coarse logits to (R, P, K) logits."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.fcs = nn.ModuleList(nn.Linear(width + classes, width) for _ in range(3))
        self.fc_logits = nn.Linear(width + classes, classes)
        self.class_slots = dict.fromkeys(("fcs.0", "fcs.1", "fcs.2", "fc_logits"), (1, width))
        for name, parameter in self.named_parameters():
            (nn.init.kaiming_normal_ if name.endswith("weight") else nn.init.zeros_)(parameter)
        nn.init.normal_(self.fc_logits.weight, std=0.001)

    def forward(self, x: Tensor, coarse: Tensor) -> Tensor:
        for layer in self.fcs:
            x = layer(torch.cat([x, coarse.to(x.dtype)], -1)).relu_()
        return self.fc_logits(torch.cat([x, coarse.to(x.dtype)], -1))

    def project(self, level: Tensor) -> Tensor:
        """The first layer's product with a (B, C, h, w) map. It commutes with sampling, and cells are the fewer."""
        return F.linear(level.permute(0, 2, 3, 1), self.get_parameter("fcs.0.weight")[:, : level.shape[1]]).permute(
            0, 3, 1, 2
        )

    def own_logits(self, projected: Tensor, coarse: Tensor, labels: Tensor) -> Tensor:
        """`forward` for the (R,) labels alone and without gradients, from samples of `project`, which it overwrites."""
        width, x = projected.shape[2], projected.flatten(0, 1)
        extra = F.pad(coarse.flatten(0, 1), (0, 1), value=1)
        for index, layer in enumerate(self.fcs):
            weight, bias = layer.parameters()
            x = F.linear(x, weight[:, :width]) if index else x
            x.addmm_(extra, torch.column_stack([weight[:, width:], bias]).T).relu_()
        own = self.fc_logits.weight[labels, None]
        logits = own[..., :width] @ x.view(projected.shape).mT + own[..., width:] @ coarse.mT
        return logits[:, 0] + self.fc_logits.bias[labels, None]


class PointRendHead(MaskBranch):
    def __init__(self, classes: int, width: int, fc_width: int) -> None:
        super().__init__()
        self.coarse = CoarseHead(classes, width, fc_width)
        self.point = PointHead(classes, width)

    def _coarse_logits(self, pyramid: Pyramid, rois: Tensor) -> Tensor:
        grid = _centres(torch.arange(ROI_SIZE**2, device=rois.device)[None], ROI_SIZE)
        regions = pyramid.at_points(rois[:, 0].long(), _in_image(grid, rois))
        return self.coarse(regions.mT.unflatten(2, (ROI_SIZE, ROI_SIZE)))

    def _point_logits(self, pyramid: Pyramid, rois: Tensor, labels: Tensor, coarse: Tensor, points: Tensor) -> Tensor:
        fine = pyramid.at_points(rois[:, 0].long(), _in_image(points, rois))
        return own_class(self.point(fine, sample_points(coarse, points).mT).mT, labels)

    def _projected_logits(
        self, pyramid: Pyramid, rois: Tensor, labels: Tensor, coarse: Tensor, points: Tensor
    ) -> Tensor:
        """`_point_logits`, from a pyramid of the point head's projection."""
        whole = rois[:, 0].long(), _in_image(points, rois), sample_points(coarse, points).mT, labels
        pieces = zip(*(each.split(REGIONS_AT_ONCE) for each in whole), strict=True)
        return torch.cat([self.point.own_logits(pyramid.at_points(images, at), *rest) for images, at, *rest in pieces])

    def forward(self, pyramid: Pyramid, rois: Tensor, labels: Tensor) -> Tensor:
        """Only the detected class is refined. The first round replaces every cell, so it needs no coarser one."""
        coarse, point_logits = self._coarse_logits(pyramid, rois), self._point_logits
        finest, samples = pyramid.levels[0], len(rois) * TEST_POINTS * len(REFINED_SIZES)
        if plain_cpu(finest) and not torch.is_grad_enabled() and samples > finest[:, 0].numel():
            pyramid, point_logits = Pyramid([self.point.project(finest)], pyramid.strides), self._projected_logits
        size = REFINED_SIZES[0]
        points = _centres(torch.arange(size**2, device=rois.device).expand(len(rois), -1), size)
        logits = point_logits(pyramid, rois, labels, coarse, points).unflatten(1, (size, size))
        for size in REFINED_SIZES[1:]:
            flat = _doubled(logits).flatten(1)
            cells = flat.abs().topk(TEST_POINTS, largest=False, sorted=False).indices
            refined = point_logits(pyramid, rois, labels, coarse, _centres(cells, size))
            logits = flat.scatter_(1, cells, refined).unflatten(1, (size, size))
        return logits

    def loss(self, pyramid: Pyramid, positives: Positives, targets: list[Objects]) -> dict[str, Tensor]:
        rois, labels = positives.rois, positives.labels
        coarse = self._coarse_logits(pyramid, rois)
        own = own_class(coarse, labels)
        points = uncertain_points(own[:, None], TRAINING_POINTS)
        masks = torch.cat([objects.masks for objects in targets])
        cells, weights = bilinear_taps(_in_image(points, rois), *masks.shape[1:])
        wanted = (masks.flatten(1)[positives.objects[:, None, None], cells] * weights).sum(-1)
        return {
            "mask": mask_loss(own, mask_targets(targets, positives.objects, rois[:, 1:], COARSE_SIZE)),
            "point": mask_loss(self._point_logits(pyramid, rois, labels, coarse, points), wanted),
        }
