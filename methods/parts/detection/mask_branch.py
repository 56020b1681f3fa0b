"""Mask branches that predict within each box, and Mask R-CNN's own (He et al., ICCV 2017)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import Detections, Images, Objects
from methods.parts.convolution import Conv2d
from methods.parts.derived import plain_cpu
from methods.parts.detection.box_stage import Found, Positives
from methods.parts.detection.boxes import as_rois, rescale
from methods.parts.detection.masks import mask_loss, mask_targets, paste_masks
from methods.parts.detection.pyramid import Pyramid
from methods.parts.layers import init_convolutions
from methods.parts.mixing import to_rows

ROI_SIZE = 14
REGIONS_AT_ONCE = 10
"""So few that their doubled features stay in a CPU's cache."""


def own_class(logits: Tensor, labels: Tensor) -> Tensor:
    """From (R, K, ...) the float32 (R, ...) of each region's label."""
    return logits[torch.arange(len(labels), device=labels.device), labels].float()


def doubled_logits(x: Tensor, upsample: nn.ConvTranspose2d, classifier: nn.Conv2d, labels: Tensor) -> Tensor:
    """`own_class(classifier(relu(upsample(x))), labels)`, for a 2x2 doubling and a 1x1 classifier.

    On a CPU the doubling is a product, and only each region's own logits are put in the order of their pixels.
    """
    if not plain_cpu(x):
        return own_class(classifier(upsample(x).relu_()), labels)
    assert upsample.bias is not None and classifier.bias is not None
    count, channels, height, width = x.shape
    kernel, bias = upsample.weight.permute(0, 2, 3, 1).flatten(1), upsample.bias.repeat(4)
    pieces = zip(
        to_rows(x).split(REGIONS_AT_ONCE * height * width),
        F.embedding(labels, classifier.weight.flatten(1))[:, None].split(REGIONS_AT_ONCE),
        strict=True,
    )
    logits = torch.cat([own @ bias.addmm(rows, kernel).relu_().view(len(own), -1, channels).mT for rows, own in pieces])
    logits = logits.view(count, height, width, 2, 2).transpose(2, 3).reshape(count, 2 * height, 2 * width)
    return logits + classifier.bias[labels, None, None]


class MaskBranch(nn.Module):
    """`forward` maps a pyramid, (R, 5) RoIs and (R,) labels to float32 (R, h, w) logits that span each RoI."""

    def loss(self, pyramid: Pyramid, positives: Positives, targets: list[Objects]) -> dict[str, Tensor]:
        logits = self(pyramid, positives.rois, positives.labels)
        wanted = mask_targets(targets, positives.objects, positives.rois[:, 1:], logits.shape[-1])
        return {"mask": mask_loss(logits, wanted)}

    def predict(self, pyramid: Pyramid, found: list[Found], images: Images) -> list[Detections]:
        logits = self(pyramid, as_rois([own.boxes for own in found]), torch.cat([own.labels for own in found]))
        probabilities = logits.sigmoid().split([len(own.boxes) for own in found])
        return [
            Detections(own.scores, own.labels, paste_masks(masks, rescale(own.boxes, size, original), original))
            for own, masks, size, original in zip(found, probabilities, images.sizes, images.originals, strict=True)
        ]


class FCNMaskHead(MaskBranch):
    """Four convolutions on 14x14 features and a doubling to 28x28."""

    def __init__(self, classes: int, width: int = 256) -> None:
        super().__init__()
        self.convs = nn.ModuleList(Conv2d(width, width, 3, padding=1) for _ in range(4))
        self.upsample = nn.ConvTranspose2d(width, width, 2, 2)
        self.conv_logits = nn.Conv2d(width, classes, 1)
        init_convolutions(self)

    def forward(self, pyramid: Pyramid, rois: Tensor, labels: Tensor) -> Tensor:
        x = pyramid.align(rois, ROI_SIZE)
        for conv in self.convs:
            x = conv(x).relu_()
        return doubled_logits(x, self.upsample, self.conv_logits, labels)
