"""OQTR: a transformer for salient instance segmentation, built on DETR."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from harness import Method, Options, ParamRule, Pretrained, Recipe, Size


class OQTROptions(Options):
    queries: Literal[10, 20] = 20
    freeze: bool = True
    """Keep the pretrained backbone, input projection and encoder as they are, as the authors' command does."""
    backbone_width: float = Field(1.0, ge=1 / 16, le=2)
    """A factor on the backbone's channels. Pretrained weights fit the default of this and the next two only."""
    layers: Literal[2, 4, 6] = 6
    """Of the encoder and of the decoder. Cross fusion reads the middle and the last one."""
    hidden: int = Field(2048, ge=8, le=8192)
    """The width of their feed-forward blocks."""

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        return {"detr": Pretrained("facebook/detr-resnet-50")}


METHODS = [
    Method(
        name="oqtr",
        task="instance",
        citation="Pei et al., Transformer-based Efficient Salient Instance Segmentation Networks with Orientative "
        "Query, IEEE TMM 2022",
        build="methods.oqtr.network:OQTR",
        options=OQTROptions(),
        recipe=Recipe(
            lr=1e-4,
            weight_decay=1e-4,
            param_rules=(ParamRule(match=r"^backbone\.", lr=0.1),),
            clip=0.1,
            batch=4,
            micro_batch=2,
            epochs=120,
            schedule="step",
            milestones=(2 / 3,),
            size=Size(1333, 800),
            resize="fit",
            augment="detr",
            scale=(480 / 800, 1.0),
        ),
        quick={"size": "320x240", "scale": (0.85, 1.0), "steps": 400, "batch": 2, "lr": 2e-4, "milestones": (0.8,)},
        smoke={"backbone_width": 0.125, "layers": 2, "hidden": 64},
        checkpoint_classes={1: ("foreground",)},
    )
]
