"""OQTR (Pei et al., IEEE TMM 2022): DETR with orientative queries, cross fusion and a light mask head."""

from typing import TYPE_CHECKING, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from torchvision.ops import box_convert

from harness.nn import Detections, Images, InstanceNetwork, Objects, State, load_strictly, rename
from methods.oqtr.detr import Decoder, Encoder, position_and_padding
from methods.oqtr.masks import CrossFusion, MaskHead
from methods.oqtr.queries import orientative_queries
from methods.oqtr.weights import AUTHORS_KEYS, from_hub
from methods.parts.layers import resize
from methods.parts.queries.losses import box_scales, class_loss, focal, giou, l1, mask_dice
from methods.parts.queries.matching import Truth, match
from methods.parts.resnet import ResNet
from methods.parts.sam.pieces import at_once

if TYPE_CHECKING:
    from harness import Setup
    from methods.oqtr import OQTROptions

L1_WEIGHT, GIOU_WEIGHT = 5.0, 2.0
FIRST_CLASS = 1
"""The class head is indexed by COCO category id: output 0 is unused, and the last one is "no object"."""


class Outputs(NamedTuple):
    logits: Tensor
    """(L, B, Q, classes + 2)"""
    boxes: Tensor
    """(L, B, Q, 4) centre and size, as fractions of the unpadded image."""
    gates: Tensor
    """(B, Q, h * w): where each query looks in the memory."""
    memory: Tensor
    """(B, h * w, 512)"""
    stages: list[Tensor]
    """The backbone's four maps."""


def _corners(boxes: Tensor) -> Tensor:
    return box_convert(boxes, "cxcywh", "xyxy")


def _mask_losses(logits: Tensor, masks: Tensor) -> Tensor:
    """The summed focal and Dice losses of (N, 1, h, w) logits against (N, H, W) bool masks."""
    logits, masks = resize(logits, masks.shape[1:]).flatten(1), masks.flatten(1)
    return torch.stack([focal(logits, masks).mean(1).sum(), mask_dice(logits, masks).sum()])


class OQTR(InstanceNetwork):
    content: Tensor
    class_slots = {"decoder.class_embed": (1, FIRST_CLASS)}

    def __init__(self, options: "OQTROptions", setup: "Setup") -> None:
        super().__init__()
        self.backbone = ResNet("resnet50", options.backbone_width, pretrained=setup.pretrained, norm="fixed")
        _, stride8, stride16, stride32 = self.backbone.channels
        self.encoder = Encoder(stride32, options.hidden, options.layers)
        self.decoder = Decoder(FIRST_CLASS + setup.classes + 1, options.queries, options.hidden, options.layers)
        self.detection_cap = options.queries
        self.fusion = CrossFusion()
        self.mask_head = MaskHead(stride8, stride16)
        self.register_buffer("content", orientative_queries(options.queries), persistent=False)
        # These are not declared `frozen`: an imported checkpoint's may differ from DETR's, so they must be stored.
        if setup.pretrained and options.freeze:
            self.backbone.requires_grad_(False)
            self.encoder.requires_grad_(False)

    def forward(self, images: Images) -> Outputs:
        stages = self.backbone(images.pixels)
        position, visible = position_and_padding(images, stages[-1].shape[2:])
        memories = self.encoder(stages[-1], position, visible)
        states = self.decoder(self.content, memories[-1], position, visible)
        middle = len(memories) // 2 - 1
        memory = torch.cat((memories[middle], memories[-1]), 2)
        gates = self.fusion.gates(torch.cat((states[middle], states[-1]), 2), memory, visible)
        return Outputs(self.decoder.logits(states), self.decoder.boxes(states), gates, memory, stages)

    def masks(self, outputs: Outputs, owners: Tensor, queries: Tensor) -> Tensor:
        """(N, 1, H/8, W/8) logits of (N,) queries of the (N,) images that own them."""
        _, stride8, stride16, stride32 = outputs.stages
        fused = self.fusion(outputs.gates[owners, queries], outputs.memory, stride32.shape[2:], owners)
        return self.mask_head(fused, stride8, stride16, owners)

    def loss(self, images: Images, targets: list[Objects]) -> dict[str, Tensor]:
        outputs, truth = self(images), Truth(targets)
        relative = box_convert(truth.boxes / box_scales(images)[truth.images], "xyxy", "cxcywh")
        with torch.no_grad():
            boxes, wanted = outputs.boxes[:, truth.images], relative[:, None]
            cost = L1_WEIGHT * l1(boxes, wanted) - GIOU_WEIGHT * giou(_corners(boxes), _corners(wanted))
            cost -= truth.of_class(outputs.logits.softmax(3)[..., FIRST_CLASS:])
        matches = match(cost, truth)
        no_object = outputs.logits.shape[3] - 1
        classes = FIRST_CLASS + matches.classes(truth, outputs.logits, no_object - FIRST_CLASS)
        boxes, wanted = outputs.boxes[matches.index], relative[matches.objects]
        sums = {
            "box": L1_WEIGHT * l1(boxes, wanted).sum(),
            "giou": GIOU_WEIGHT * (1 - giou(_corners(boxes), _corners(wanted))).sum(),
            "mask": boxes.new_zeros(()),
            "dice": boxes.new_zeros(()),
        }
        if len(matches):
            logits = self.masks(outputs, matches.images, matches.queries[-1])
            masks = torch.cat([own.masks for own in targets])[matches.objects[-1]]
            step = at_once(masks[0].numel(), masks.device)
            # Computed again for the gradient, so that only a few masks are ever floats at full size.
            terms = [
                checkpoint(_mask_losses, *piece, use_reentrant=False, preserve_rng_state=False)
                for piece in zip(logits.split(step), masks.split(step), strict=True)
            ]
            sums["mask"], sums["dice"] = torch.stack(terms).sum(0)
        objects = max(len(truth.labels), 1)
        return {"class": class_loss(outputs.logits, classes)} | {name: total / objects for name, total in sums.items()}

    def predict(self, images: Images) -> list[Detections]:
        outputs = self(images)
        scores, labels = outputs.logits[-1].softmax(2)[..., FIRST_CLASS:-1].max(2)
        batch, count = scores.shape
        pairs = torch.arange(batch * count, device=scores.device)
        small = self.masks(outputs, pairs // count, pairs % count).split(count)
        results = []
        for index, ((height, width), original) in enumerate(zip(images.sizes, images.originals, strict=True)):
            pieces = small[index].split(at_once(images.pixels[0, 0].numel(), scores.device))
            masks = torch.cat([resize(some, images.pixels.shape[2:])[..., :height, :width] > 0 for some in pieces])
            masks = F.interpolate(masks.view(torch.uint8), original)[:, 0].view(torch.bool)
            results.append(Detections(scores[index], labels[index], masks))
        return results

    def load_pretrained(self, role: str, state: State) -> None:
        """As the authors' command does, take DETR's backbone and encoder and leave the rest as initialised."""
        load_strictly(self, rename(from_hub(state), [(r"^decoder\.", None)]), ("decoder.", "fusion.", "mask_head."))

    def import_checkpoint(self, state: State) -> None:
        load_strictly(self, rename(state, AUTHORS_KEYS))
