"""A two-stage detector: backbone, neck, box stages and a mask branch."""

from collections.abc import Mapping

from torch import Tensor, nn

from harness.nn import Detections, Images, InstanceNetwork, Objects, State, load_strictly, rename
from methods.parts.detection.box_stage import BoxStages, Found
from methods.parts.detection.fpn import MMDET_FPN_KEYS
from methods.parts.detection.mask_branch import MaskBranch
from methods.parts.detection.pyramid import Pyramid

MMDET_HEAD_KEYS = [
    (r"^rpn_head\.", "boxes.rpn_head."),
    (r"^roi_head\.bbox_head\.", "boxes.bbox_head."),
    (r"^roi_head\.mask_head\.", "mask_head."),
    (r"^(mask_head\.convs\.\d)\.conv\.", r"\1."),
]


class TwoStage(InstanceNetwork):
    """`neck(backbone(pixels))` gives five maps at strides 4 to 64. Without a mask branch it has `detect` only."""

    checkpoint_keys: tuple[tuple[str, str], ...] = (*MMDET_FPN_KEYS, *MMDET_HEAD_KEYS)
    """The renaming from MMDetection's layout."""

    def __init__(self, backbone: nn.Module, neck: nn.Module, boxes: BoxStages, mask_head: MaskBranch | None) -> None:
        super().__init__()
        self.backbone, self.neck, self.boxes, self.mask_head = backbone, neck, boxes, mask_head

    def pyramid(self, images: Images) -> Pyramid:
        return Pyramid(self.neck(self.backbone(images.pixels)))

    def loss(self, images: Images, targets: list[Objects]) -> dict[str, Tensor]:
        pyramid = self.pyramid(images)
        losses, positives = self.boxes.loss(pyramid, images, targets)
        return losses if self.mask_head is None else losses | self.mask_head.loss(pyramid, positives, targets)

    def detect(self, images: Images) -> list[Found]:
        return self.boxes.detect(self.pyramid(images), images)

    def predict(self, images: Images) -> list[Detections]:
        assert self.mask_head is not None
        pyramid = self.pyramid(images)
        return self.mask_head.predict(pyramid, self.boxes.detect(pyramid, images), images)

    def import_checkpoint(self, state: State) -> None:
        load_strictly(self, rename(state, self.checkpoint_keys))

    def components(self) -> Mapping[str, nn.Module]:
        parts = {"backbone": self.backbone, "neck": self.neck, **dict(self.boxes.named_children())}
        return parts if self.mask_head is None else parts | {"mask_head": self.mask_head}
