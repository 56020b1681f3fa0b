"""RSPrompter's anchor-based network (Chen et al., TGRS 2024): each region becomes prompts for SAM's decoder."""

from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from harness import Setup
from harness.nn import Detections, Images, Objects
from methods.parts.detection.boxes import as_rois
from methods.parts.detection.mask_branch import ROI_SIZE
from methods.parts.detection.pyramid import ROI_LEVELS, Pyramid
from methods.parts.layers import resize
from methods.parts.sam.detector import Joiner, SamDetector
from methods.parts.sam.masks import original_masks, summed_mask_loss
from methods.parts.sam.variants import VARIANTS
from methods.parts.sine import sine_encoding

if TYPE_CHECKING:
    from methods.parts.sam.options import PrompterOptions

PROMPTS = 5


class PromptHead(nn.Module):
    """(R, C, 14, 14) region features to (R, 5, C) sparse prompts."""

    def __init__(self, channels: int, start_at_zero: bool) -> None:
        super().__init__()
        last = nn.Linear(channels, PROMPTS * channels * 2)
        self.point_emb = nn.Sequential(
            nn.Conv2d(channels, channels, 3, stride=2, padding=1),
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
            nn.Flatten(),
            nn.Linear(channels * (ROI_SIZE // 2) ** 2, channels),
            nn.ReLU(inplace=True),
            nn.Linear(channels, channels),
            nn.ReLU(inplace=True),
            last,
        )
        if start_at_zero:
            nn.init.zeros_(last.weight)
            nn.init.zeros_(last.bias)

    def forward(self, regions: Tensor) -> Tensor:
        pairs = self.point_emb(regions).float().unflatten(1, (PROMPTS, -1, 2))
        return pairs[..., 0].sin() + pairs[..., 1]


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
        super().__init__(options, setup, joiner, decoder=True, boxes=options.box_prompts)
        self.box_prompts = options.box_prompts
        self.mask_head = PromptHead(VARIANTS[options.encoder].channels, start_at_zero=options.box_prompts)

    def prompts(self, embedding: Tensor, regions: Pyramid, rois: Tensor) -> Tensor:
        """(R, 5, C) for (R, 5) RoIs in the input frame."""
        prompts = self.mask_head(regions.align(rois, ROI_SIZE))
        if self.box_prompts:
            prompts = torch.cat([prompts[:, :2] + self.sam.box_prompts(rois[:, 1:], embedding), prompts[:, 2:]], 1)
        return prompts

    def loss(self, images: Images, targets: list[Objects]) -> dict[str, Tensor]:
        embedding, pyramid = self.features(images)
        regions = with_positions(pyramid)
        losses, positives = self.boxes.loss(pyramid, images, targets, regions)
        counts = torch.bincount(positives.rois[:, 0].long(), minlength=len(targets)).tolist()
        prompts = self.prompts(embedding, regions, positives.rois).split(counts)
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
        prompts = self.prompts(embedding, regions, as_rois(boxes)).split([len(own) for own in boxes])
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
