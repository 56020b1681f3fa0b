"""SAM+BBox: Faster R-CNN, trained on boxes alone, whose detections prompt an unchanged SAM."""

from functools import partial
from typing import TYPE_CHECKING

from torch import Tensor

from harness import Setup
from harness.nn import Detections, Images, Objects, State, rename
from methods.parts.detection.resnet_detector import ResNetDetector
from methods.parts.resnet import ResNet
from methods.parts.sam.detector import SamNetwork, detector_settings
from methods.parts.sam.masks import original_masks
from methods.parts.sam.variants import VARIANTS

if TYPE_CHECKING:
    from methods.rsprompter import SamBBoxOptions


class SamBBox(SamNetwork):
    checkpoint_keys = ((r"^segmentor\.sam_model\.", "sam."),)

    def __init__(self, options: "SamBBoxOptions", setup: Setup) -> None:
        super().__init__(VARIANTS[options.encoder], setup, boxes=True)
        backbone = ResNet(options.backbone, options.backbone_width, pretrained=setup.pretrained)
        self.detector = ResNetDetector(backbone, setup.classes, detector_settings(options))

    def load_pretrained(self, role: str, state: State) -> None:
        if role == "sam":
            self.sam.load(state)
        else:
            self.detector.load_pretrained(role, state)

    def import_checkpoint(self, state: State) -> None:
        prefix = "detector."
        own = {key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)}
        renamed = {prefix + key: tensor for key, tensor in rename(own, self.detector.checkpoint_keys).items()}
        super().import_checkpoint(renamed | {key: state[key] for key in state if not key.startswith(prefix)})

    def loss(self, images: Images, targets: list[Objects]) -> dict[str, Tensor]:
        return self.detector.loss(images, targets)

    def predict(self, images: Images) -> list[Detections]:
        found = self.detector.detect(images)
        masks = self.segment(images, [own.boxes for own in found])
        return [Detections(own.scores, own.labels, each) for own, each in zip(found, masks, strict=True)]

    def segment(self, images: Images, boxes: list[Tensor]) -> list[Tensor]:
        """Each image's (N, 4) boxes in the input frame to its (N, height, width) masks in the original frame."""
        embeddings, _ = self.sam.image_encoder(images.pixels)
        masks = []
        for embedding, own, size, original in zip(embeddings, boxes, images.sizes, images.originals, strict=True):
            prompts = self.sam.box_prompts(own, embedding)
            masks.append(
                original_masks(partial(self.sam.decode, embedding), prompts, embedding.shape[1:], size, original)
            )
        return masks
