"""QueryInst: six stages that refine learned boxes and queries, each with a dynamic mask head."""

from typing import Literal

from pydantic import Field

from harness import Method, ParamRule, Recipe, Size
from methods.parts.resnet_options import ResNetOptions


class QueryInstOptions(ResNetOptions):
    backbone: Literal["resnet18", "resnet50", "resnet101"] = "resnet101"
    queries: int = Field(100, ge=1, le=1000)
    detections: int = Field(100, ge=1, le=1000)
    """The most that one image gets."""
    stages: int = Field(6, ge=1, le=12)
    head_width: float = Field(1.0, ge=1 / 8, le=2)
    """A factor on the 256 channels of the pyramid and the heads."""


METHODS = [
    Method(
        name="queryinst",
        task="instance",
        citation="Fang et al., Instances as Queries, ICCV 2021",
        build="methods.queryinst.network:QueryInst",
        options=QueryInstOptions(),
        recipe=Recipe(
            lr=1e-4,
            weight_decay=1e-4,
            param_rules=(ParamRule(match=r"^backbone\.", lr=0.1),),
            clip=0.1,
            batch=16,
            micro_batch=2,
            epochs=36,
            schedule="step",
            milestones=(27 / 36, 33 / 36),
            warmup=1000,
            size=Size(1333, 800),
            resize="fit",
            pad=32,
            augment="short-side",
            scale=(480 / 800, 1.0),
        ),
        quick={"size": "256x192", "scale": (1.0, 1.0), "steps": 80, "batch": 2, "warmup": 10, "detections": 20},
        smoke={"backbone_width": 0.125, "head_width": 0.125, "stages": 2, "queries": 20, "detections": 20},
    )
]
