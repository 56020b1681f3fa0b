"""Mask2Former: queries that attend within their own masks, over a deformable-attention pixel decoder."""

from typing import Literal

from pydantic import Field

from harness import Method, ParamRule, Recipe, Size
from methods.parts.resnet_options import ResNetOptions


class Mask2FormerOptions(ResNetOptions):
    backbone: Literal["resnet18", "resnet50", "resnet101"] = "resnet101"
    queries: int = Field(100, ge=1, le=1000)
    encoder_layers: int = Field(6, ge=1, le=12)
    decoder_layers: int = Field(9, ge=1, le=18)
    head_width: float = Field(1.0, ge=1 / 4, le=2)
    """A factor on the 256 channels of both decoders."""
    points: int = Field(12_544, ge=4, le=2**16)
    """At how many points of a mask the matching and the losses look."""


METHODS = [
    Method(
        name="mask2former",
        task="instance",
        citation="Cheng et al., Masked-attention Mask Transformer for Universal Image Segmentation, CVPR 2022",
        build="methods.mask2former.network:Mask2Former",
        options=Mask2FormerOptions(),
        recipe=Recipe(
            lr=1e-4,
            weight_decay=0.05,
            param_rules=(
                ParamRule(match=r"^backbone\.", lr=0.1),
                ParamRule(match=r"norm\d?\.|\.gn\.|query_embed|query_feat|level_embed", decay=0),
            ),
            clip=0.01,
            batch=16,
            micro_batch=2,
            epochs=36,
            schedule="step",
            milestones=(8 / 9, 26 / 27),
            size=Size(1333, 800),
            resize="fit",
            pad=32,
            train_size=Size(1024, 1024),
            scale=(0.1, 2.0),
        ),
        quick={
            "size": "256x192",
            "train_size": "256x192",
            "scale": (0.8, 1.25),
            "points": 1024,
            "steps": 150,
            "batch": 2,
        },
        smoke={
            "backbone_width": 0.125,
            "head_width": 0.25,
            "encoder_layers": 1,
            "decoder_layers": 3,
            "queries": 20,
            "points": 256,
        },
    )
]
