"""QueryInst (Fang et al., ICCV 2021), as MMDetection builds it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from harness.nn import Detections, Images, InstanceNetwork, Objects, State, load_strictly, rename
from methods.parts.detection.boxes import clip, decode, rescale
from methods.parts.detection.fpn import FPN, MMDET_FPN_KEYS
from methods.parts.detection.masks import mask_targets, paste_masks
from methods.parts.detection.pyramid import Pyramid
from methods.parts.layers import narrow
from methods.parts.queries.losses import box_scales, focal, focal_cost, giou, l1
from methods.parts.queries.matching import Matches, Truth, match
from methods.parts.queries.repeats import without_repeats
from methods.parts.resnet import ResNet
from methods.queryinst.heads import BOX_ROI, MASK_ROI, BoxHead, MaskHead

if TYPE_CHECKING:
    from harness import Setup
    from methods.queryinst import QueryInstOptions

CLASS_WEIGHT, L1_WEIGHT, GIOU_WEIGHT, DICE_WEIGHT = 2.0, 5.0, 2.0, 8.0
DICE_EPS = 1e-5
DELTA_STD = (0.5, 1.0)
ROI_SAMPLES = 2

MMDET_KEYS = [
    *MMDET_FPN_KEYS,
    (r"^rpn_head\.init_proposal_bboxes\.weight", "first_boxes"),
    (r"^rpn_head\.init_proposal_features\.weight", "first_queries"),
    (r"^roi_head\.bbox_head", "box_heads"),
    (r"^roi_head\.mask_head", "mask_heads"),
    (r"instance_interactive_conv\.fc_", "fc_"),
    (r"instance_interactive_conv", "dynamic"),
    (r"attention\.attn\.", "attention."),
    (r"ffn\.layers\.0\.0", "ffn.0"),
    (r"ffn\.layers\.1", "ffn.2"),
]


class Stages(NamedTuple):
    """What each of L box stages gave for B images and Q queries."""

    logits: Tensor
    """(L, B, Q, classes)"""
    boxes: Tensor
    """(L, B, Q, 4) in the input frame, not clipped."""
    queries: Tensor
    """(L, B, Q, C) for the mask heads."""


def _regions(pyramid: Pyramid, boxes: Tensor, owners: Tensor, side: int) -> Tensor:
    return pyramid.align(torch.cat((owners[:, None].float(), boxes), 1), side, ROI_SAMPLES)


class QueryInst(InstanceNetwork):
    def __init__(self, options: "QueryInstOptions", setup: "Setup") -> None:
        super().__init__()
        self.detections, self.detection_cap = options.detections, min(options.detections, options.queries)
        channels = narrow(256, options.head_width, 32)
        self.backbone = ResNet(options.backbone, options.backbone_width, pretrained=setup.pretrained)
        self.neck = FPN(self.backbone.channels, channels, extra_level=False)
        # Centre and size as fractions of the image: every box starts as the whole of it.
        self.first_boxes = nn.Parameter(torch.tensor([0.5, 0.5, 1.0, 1.0]).repeat(options.queries, 1))
        self.first_queries = nn.Parameter(torch.randn(options.queries, channels))
        self.box_heads = nn.ModuleList(BoxHead(setup.classes, channels) for _ in range(options.stages))
        self.mask_heads = nn.ModuleList(MaskHead(setup.classes, channels) for _ in range(options.stages))

    def forward(self, images: Images) -> tuple[Pyramid, Stages]:
        pyramid = Pyramid(self.neck(self.backbone(images.pixels)))
        boxes = box_convert(self.first_boxes, "cxcywh", "xyxy") * box_scales(images)[:, None]
        queries = self.first_queries.expand(len(boxes), -1, -1)
        owners = torch.arange(len(boxes), device=boxes.device).repeat_interleave(boxes.shape[1])
        outputs = []
        for head in self.box_heads:
            attended, queries, logits, deltas = head(queries, _regions(pyramid, boxes.flatten(0, 1), owners, BOX_ROI))
            refined = decode(deltas, boxes, DELTA_STD)
            outputs.append((logits, refined, attended))
            boxes = refined.detach()
        return pyramid, Stages(*(torch.stack(parts) for parts in zip(*outputs, strict=True)))

    def loss(self, images: Images, targets: list[Objects]) -> dict[str, Tensor]:
        """No box stage depends on a matching, so all run first and are matched together."""
        pyramid, stages = self(images)
        truth, scales = Truth(targets), box_scales(images)
        with torch.no_grad():
            boxes, wanted, scale = stages.boxes[:, truth.images], truth.boxes[:, None], scales[truth.images, None]
            cost = CLASS_WEIGHT * truth.of_class(focal_cost(stages.logits))
            cost += L1_WEIGHT * l1(boxes / scale, wanted / scale) - GIOU_WEIGHT * giou(boxes, wanted)
        matches = match(cost, truth)
        classes = matches.classes(truth, stages.logits, no_object=-1)
        positive = classes[..., None] == torch.arange(stages.logits.shape[3], device=classes.device)
        boxes, wanted, scale = stages.boxes[matches.index], truth.boxes[matches.objects], scales[matches.images]
        sums = {
            "class": CLASS_WEIGHT * focal(stages.logits, positive).sum(),
            "box": L1_WEIGHT * l1(boxes / scale, wanted / scale).sum(),
            "giou": GIOU_WEIGHT * (1 - giou(boxes, wanted)).sum(),
            "dice": DICE_WEIGHT * self._dice(pyramid, stages, matches, targets, truth.labels[matches.objects]),
        }
        return {name: total / max(len(matches), 1) for name, total in sums.items()}

    def _dice(
        self, pyramid: Pyramid, stages: Stages, matches: Matches, targets: list[Objects], labels: Tensor
    ) -> Tensor:
        """The Dice loss with squared sums, added up over stages and matches."""
        if not len(matches):
            return stages.logits.new_zeros(())
        boxes, layers = stages.boxes[matches.index].detach().flatten(0, 1), len(labels)
        regions = _regions(pyramid, boxes, matches.images.repeat(layers), MASK_ROI).chunk(layers)
        inputs = zip(self.mask_heads, stages.queries[matches.index], regions, labels, strict=True)
        predicted = torch.cat([head(*own) for head, *own in inputs]).sigmoid()
        _, height, width = targets[0].masks.shape
        # As in MMDetection, a target is cut from the box's part inside the image, and the features from all of it.
        wanted = mask_targets(
            targets, matches.objects.flatten(), clip(boxes.nan_to_num(), (height, width)), 2 * MASK_ROI
        )
        squares = (predicted.square() + wanted).sum((1, 2)) + 2 * DICE_EPS
        return (1 - 2 * (predicted * wanted).sum((1, 2)) / squares).sum()

    def predict(self, images: Images) -> list[Detections]:
        pyramid, stages = self(images)
        batch, queries, classes = stages.logits.shape[1:]
        count = min(self.detections, queries * classes)
        scores, pairs = stages.logits[-1].sigmoid().flatten(1).topk(count)
        owners = torch.arange(batch, device=pairs.device).repeat_interleave(count)
        chosen, labels = pairs.flatten() // classes, pairs % classes
        boxes = stages.boxes[-1, owners, chosen]
        distinct, sources = without_repeats(owners * queries + chosen)
        attended, own_boxes = (each[-1].flatten(0, 1)[distinct] for each in (stages.queries, stages.boxes))
        regions = _regions(pyramid, own_boxes, distinct // queries, MASK_ROI)
        masks = self.mask_heads[-1](attended, regions, labels.flatten(), sources).sigmoid().split(count)
        return [
            Detections(scores[i], labels[i], paste_masks(masks[i], rescale(own, size, original), original))
            for i, (own, size, original) in enumerate(
                zip(boxes.split(count), images.sizes, images.originals, strict=True)
            )
        ]

    def components(self) -> Mapping[str, nn.Module]:
        return {"queries": nn.ParameterList([self.first_boxes, self.first_queries]), **super().components()}

    def load_pretrained(self, role: str, state: State) -> None:
        self.backbone.load_imagenet(state)

    def import_checkpoint(self, state: State) -> None:
        load_strictly(self, rename(state, MMDET_KEYS))
