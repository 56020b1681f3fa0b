"""RDPNet: FCOS boxes and a multi-level mask decoder on a regularised dense pyramid."""

from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from harness import Setup
from harness.nn import Detections, Images, InstanceNetwork, Objects, State, load_strictly
from methods.parts.detection.box_stage import Found
from methods.parts.detection.boxes import as_rois, rescale
from methods.parts.detection.masks import mask_loss, mask_targets, paste_masks
from methods.parts.detection.sampling import assign
from methods.parts.resnet import ResNet
from methods.rdpnet.boxes import outer_edges, paste_regions
from methods.rdpnet.fcos import MAX_DETECTIONS, FCOSHead, detect, fcos_losses
from methods.rdpnet.mask_decoder import MASK_SIDE, MaskDecoder
from methods.rdpnet.pyramid import DensePyramid, TopDownPyramid
from methods.rdpnet.released import convert

if TYPE_CHECKING:
    from methods.rdpnet import RDPNetOptions

MASK_IOU = 0.5


def mask_examples(found: list[Found], targets: list[Objects]) -> tuple[Tensor, Tensor]:
    """The true boxes and the detections that cover one: (N, 5) RoIs, and (N,) indices into all images' objects."""
    boxes, matched, earlier = [], [], 0
    for own, objects in zip(found, targets, strict=True):
        boxes.append(torch.cat([own.boxes, objects.boxes]))
        matches = assign(outer_edges(boxes[-1]), outer_edges(objects.boxes), MASK_IOU, MASK_IOU)
        matched.append(torch.where(matches >= 0, matches + earlier, matches))
        earlier += len(objects.boxes)
    matches = torch.cat(matched)
    covering = (matches >= 0).nonzero()[:, 0]
    return as_rois(boxes)[covering], matches[covering]


class RDPNet(InstanceNetwork):
    stride_in_1x1: Tensor
    """Whether the backbone's weights are Caffe's. It is stored with them, since no shape tells."""
    detection_cap = MAX_DETECTIONS

    def __init__(self, options: "RDPNetOptions", setup: Setup) -> None:
        super().__init__()
        self.nms_iou = options.nms_iou
        self.backbone = ResNet(options.backbone, options.backbone_width, pretrained=setup.pretrained, norm="fixed")
        self.pyramid = TopDownPyramid(self.backbone.channels[1:], options.width)
        self.dense_pyramid = DensePyramid(options.width)
        self.detector = FCOSHead(options.width, options.width // 2, setup.classes)
        self.mask_decoder = MaskDecoder(options.width, options.width // 2, setup.classes)
        self.register_buffer("stride_in_1x1", torch.tensor(False))
        self.register_load_state_dict_post_hook(RDPNet._place_strides)

    def _place_strides(self, _incompatible_keys: object) -> None:
        strides = ((2, 2), (1, 1)) if self.stride_in_1x1 else ((1, 1), (2, 2))
        for stage in self.backbone.stages()[1:]:
            first, second = (stage.get_submodule(f"0.conv{number}") for number in (1, 2))
            if first.kernel_size == (1, 1):  # ResNet-18 has no bottlenecks.
                first.stride, second.stride = strides  # type: ignore[assignment]

    def levels(self, images: Images) -> list[Tensor]:
        """N3 to N7, which both heads read."""
        return self.dense_pyramid(self.pyramid(self.backbone(images.pixels)[1:]))

    def loss(self, images: Images, targets: list[Objects]) -> dict[str, Tensor]:
        levels = self.levels(images)
        outputs = self.detector(levels)
        rois, objects = mask_examples(detect(outputs, images.sizes, self.nms_iou), targets)
        logits = self.mask_decoder(levels, rois, torch.cat([own.labels for own in targets])[objects])
        wanted = mask_targets(targets, objects, rois[:, 1:], MASK_SIDE)
        return fcos_losses(outputs, targets) | {"mask": mask_loss(logits, wanted)}

    def predict(self, images: Images) -> list[Detections]:
        levels = self.levels(images)
        found = detect(self.detector(levels), images.sizes, self.nms_iou)
        rois, labels = as_rois([own.boxes for own in found]), torch.cat([own.labels for own in found])
        bordered = F.pad(self.mask_decoder(levels, rois, labels).sigmoid(), (1, 1, 1, 1))
        detections = []
        for own, probabilities, size, original in zip(
            found, bordered.split([len(own.boxes) for own in found]), images.sizes, images.originals, strict=True
        ):
            regions = paste_regions(rescale(own.boxes, size, original), MASK_SIDE)
            detections.append(Detections(own.scores, own.labels, paste_masks(probabilities, regions, original)))
        return detections

    def load_pretrained(self, role: str, state: State) -> None:
        self.backbone.load_imagenet(state)

    def import_checkpoint(self, state: State) -> None:
        load_strictly(self, convert(state))
