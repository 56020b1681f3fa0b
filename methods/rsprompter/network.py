"""RSPrompter-anchor, and SAM+Mask: the same detector with Mask R-CNN's mask head in place of SAM's decoder."""

from typing import TYPE_CHECKING

from torch import Tensor

from harness import Setup
from harness.nn import Detections, Images, Objects
from methods.parts.detection.mask_branch import FCNMaskHead
from methods.parts.sam.detector import Joiner, SamDetector
from methods.parts.sam.neck import feature_enhancer
from methods.parts.sam.prompter import Prompter
from methods.parts.sam.variants import VARIANTS

if TYPE_CHECKING:
    from methods.parts.sam.options import PrompterOptions, SamOptions


def _odd_states(options: "SamOptions") -> Joiner:
    variant = VARIANTS[options.encoder]
    taps = range(1, variant.depth, 2)
    return taps, feature_enhancer(variant.width, len(taps), variant.channels)


def rsprompter(options: "PrompterOptions", setup: Setup) -> Prompter:
    return Prompter(options, setup, _odd_states(options))


class SamMask(SamDetector):
    def __init__(self, options: "SamOptions", setup: Setup) -> None:
        super().__init__(options, setup, _odd_states(options), decoder=False)
        self.mask_head = FCNMaskHead(setup.classes, VARIANTS[options.encoder].channels)

    def loss(self, images: Images, targets: list[Objects]) -> dict[str, Tensor]:
        _, pyramid = self.features(images)
        losses, positives = self.boxes.loss(pyramid, images, targets)
        return losses | self.mask_head.loss(pyramid, positives, targets)

    def predict(self, images: Images) -> list[Detections]:
        _, pyramid = self.features(images)
        return self.mask_head.predict(pyramid, self.boxes.detect(pyramid, images), images)
