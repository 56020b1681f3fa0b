"""WaterMask's mask branch: features of each RoI, refined twice with those of the whole image."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import Objects
from methods.parts.convolution import Conv2d
from methods.parts.detection.box_stage import Positives
from methods.parts.detection.mask_branch import ROI_SIZE, MaskBranch, own_class
from methods.parts.detection.masks import mask_loss, mask_targets
from methods.parts.detection.pyramid import Pyramid
from methods.parts.layers import init_convolutions
from methods.watermask.boundary import boundary_loss, doubled, merge
from methods.watermask.graph import GraphModule

DILATIONS = (1, 3, 5)
LOSS_WEIGHTS = (0.25, 0.65, 1.0)


class Stage(nn.Module):
    """Fuses (R, C, s, s) local features, their (R, s, s) logits and the global map into (R, C / 2, s, s)."""

    def __init__(self, global_width: int, width: int) -> None:
        super().__init__()
        self.gff_transform_in = Conv2d(global_width, width, 1)
        self.fuse = Conv2d(2 * width + 1, width, 1)
        self.dilated = nn.ModuleDict(
            {str(number): Conv2d(width, width, 3, 1, step, step) for number, step in enumerate(DILATIONS, 1)}
        )
        self.merge = Conv2d(width, width, 1)
        self.fuse_transform_out = Conv2d(width, width // 2 - 1, 1)

    def forward(self, local: Tensor, logits: Tensor, whole: Tensor, rois: Tensor) -> Tensor:
        context = Pyramid([self.gff_transform_in(whole).relu_()]).align(rois, local.shape[-1], ratio=1)
        probability = logits.sigmoid()[..., None].permute(0, 3, 1, 2).to(local.dtype)
        x = self.fuse(torch.cat([local, context.to(local.dtype), probability], 1)).relu_()
        x = sum((conv(x).relu_() for conv in self.dilated.values()), x.mean((2, 3), keepdim=True))
        return torch.cat([self.fuse_transform_out(self.merge(x).relu_()).relu_(), probability], 1)


class WaterMaskHead(MaskBranch):
    def __init__(self, classes: int, width: int, graph_heads: int) -> None:
        super().__init__()
        self.lcf_convs = nn.ModuleList(Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.gff_convs = nn.ModuleList(Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.graph = GraphModule(width, graph_heads)
        self.stages = nn.ModuleList([Stage(width, width), Stage(width, width // 2)])
        self.stage_lcf_logits = nn.ModuleList(
            [Conv2d(width, classes, 1), Conv2d(width // 2, classes, 1), Conv2d(width // 4, 1, 1)]
        )
        init_convolutions(self)
        for layer in self.stage_lcf_logits:
            nn.init.normal_(layer.get_parameter("weight"), std=0.01)

    def logits(self, pyramid: Pyramid, rois: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Float32 (R, s, s) for s of 14, 28 and 56."""
        local, whole = pyramid.align(rois, ROI_SIZE), pyramid.levels[0]
        for local_conv, global_conv in zip(self.lcf_convs, self.gff_convs, strict=True):
            local, whole = local_conv(local).relu_(), global_conv(whole).relu_()
        whole = self.graph(whole)
        first = own_class(self.stage_lcf_logits[0](local), labels)
        local = F.interpolate(self.stages[0](local, first, whole, rois), scale_factor=2, mode="bilinear")
        second = own_class(self.stage_lcf_logits[1](local), labels)
        third = self.stage_lcf_logits[2](self.stages[1](local, second, whole, rois))
        return first, second, doubled(third[:, 0])

    def forward(self, pyramid: Pyramid, rois: Tensor, labels: Tensor) -> Tensor:
        _, coarse, fine = self.logits(pyramid, rois, labels)
        return merge(fine, coarse)

    def loss(self, pyramid: Pyramid, positives: Positives, targets: list[Objects]) -> dict[str, Tensor]:
        logits = self.logits(pyramid, positives.rois, positives.labels)
        wanted = [mask_targets(targets, positives.objects, positives.rois[:, 1:], own.shape[-1]) for own in logits]
        return {
            "mask_14": LOSS_WEIGHTS[0] * mask_loss(logits[0], wanted[0]),
            "mask_28": LOSS_WEIGHTS[1] * mask_loss(logits[1], wanted[1]),
            "boundary": LOSS_WEIGHTS[2] * boundary_loss(logits[2], wanted[2], logits[1], wanted[1]),
        }
