"""RSPrompter's anchor-based network (Chen et al., TGRS 2024): each region becomes prompts for SAM's decoder."""

from functools import partial
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from harness import Setup
from harness.nn import Detections, Images, Objects, State
from methods.parts.detection.boxes import as_rois
from methods.parts.detection.mask_branch import ROI_SIZE
from methods.parts.detection.pyramid import ROI_LEVELS, Pyramid
from methods.parts.layers import resize
from methods.parts.sam.detector import Joiner, SamDetector
from methods.parts.sam.masks import original_masks, summed_mask_loss
from methods.parts.sam.model import renamed
from methods.parts.sam.prompt_head import CORNERS, PromptHead, random_rois
from methods.parts.sam.variants import VARIANTS
from methods.parts.sine import sine_encoding

if TYPE_CHECKING:
    from methods.parts.sam.options import PrompterOptions

GUIDE_ROIS = 32
"""Random regions in each guided pass. They also steady the head's BatchNorm, which a few positives would not."""
GUIDE_WEIGHT = 5


def with_positions(pyramid: Pyramid) -> Pyramid:
    """The levels that regions are read from, plus a sine encoding that is made for the finest and resized."""
    _, channels, height, width = pyramid.levels[0].shape
    encoding = sine_encoding(height, width, channels, pyramid.levels[0].device)
    return Pyramid([level + resize(encoding, level.shape[2:]) for level in pyramid.levels[:ROI_LEVELS]])


class Prompter(SamDetector):
    """A mask covers the whole image, not its box, and is the same for every class."""

    checkpoint_keys = (
        (r"^roi_head\.mask_head\.mask_decoder\.", "sam."),
        (r"^roi_head\.mask_head\.no_mask_embed\.", "sam.prompt_encoder.no_mask_embed."),
        (r"^shared_image_embedding\.", "sam."),
        *SamDetector.checkpoint_keys,
    )

    def __init__(self, options: "PrompterOptions", setup: Setup, joiner: Joiner) -> None:
        super().__init__(options, setup, joiner, decoder=True)
        self.guided = options.guided_prompts
        self.mask_head = PromptHead(VARIANTS[options.encoder].channels)

    def load_pretrained(self, role: str, state: State) -> None:
        super().load_pretrained(role, state)
        if self.guided:
            self.mask_head.start_as_box_prompt(renamed(state))

    def loss(self, images: Images, targets: list[Objects]) -> dict[str, Tensor]:
        embedding, pyramid = self.features(images)
        regions = with_positions(pyramid)
        losses, positives = self.boxes.loss(pyramid, images, targets, regions)
        counts = torch.bincount(positives.rois[:, 0].long(), minlength=len(targets)).tolist()
        rois, size = positives.rois, images.pixels.shape[2:]
        if self.guided:
            rois = torch.cat([rois, random_rois(GUIDE_ROIS, len(targets), size, rois.device)])
            # The head wants positions alone, and its gradients would wipe out what the box stages learn.
            regions = Pyramid([level.detach() for level in regions.levels])
        hidden = self.mask_head.hidden(regions.align(rois, ROI_SIZE))
        if self.guided:
            losses["corners"] = GUIDE_WEIGHT * F.l1_loss(hidden[:, CORNERS].float(), rois[:, 1:] / max(size))
        prompts = self.mask_head.prompts(hidden[: sum(counts)]).split(counts)
        masks = torch.cat([own.masks for own in targets])
        sums = [
            summed_mask_loss(self.sam.decode(own_embedding, own_prompts), masks, matches)
            for own_embedding, own_prompts, matches in zip(
                embedding, prompts, positives.objects.split(counts), strict=True
            )
        ]
        return losses | {"mask": torch.stack(sums).sum() / max(sum(counts), 1)}

    def predict(self, images: Images) -> list[Detections]:
        embedding, pyramid = self.features(images)
        regions = with_positions(pyramid)
        found = self.boxes.detect(pyramid, images, regions)
        boxes = [own.boxes for own in found]
        prompts = self.mask_head(regions.align(as_rois(boxes), ROI_SIZE)).split([len(own) for own in boxes])
        detections = []
        for index, own in enumerate(found):
            field = partial(self._centred_probabilities, embedding[index])
            frames = images.sizes[index], images.originals[index]
            masks = original_masks(field, prompts[index], embedding.shape[2:], *frames)
            detections.append(Detections(own.scores, own.labels, masks))
        return detections

    def _centred_probabilities(self, embedding: Tensor, prompts: Tensor) -> Tensor:
        """This network resizes probabilities, where SAM itself resizes logits."""
        return self.sam.decode(embedding, prompts).float().sigmoid() - 0.5
