"""RDPNet, a salient instance segmenter built on FCOS."""

from pydantic import Field

from harness import Method, ParamRule, Recipe
from methods.parts.resnet_options import ResNetOptions


class RDPNetOptions(ResNetOptions):
    width: int = Field(256, ge=16, le=1024, multiple_of=8)
    """Channels of the pyramids. Both heads have half as many."""
    nms_iou: float = Field(0.6, gt=0, le=1)
    """The authors' checkpoint for the SOC dataset is meant for 0.8."""


METHODS = [
    Method(
        name="rdpnet",
        task="instance",
        citation="Wu et al., Regularized Densely-Connected Pyramid Network for Salient Instance Segmentation, TIP 2021",
        build="methods.rdpnet.network:RDPNet",
        options=RDPNetOptions(),
        recipe=Recipe(
            optimizer="sgd",
            lr=0.0025,
            weight_decay=1e-4,
            param_rules=(ParamRule(match=r"\.bias$", lr=2, decay=0),),
            batch=4,
            epochs=50,
            schedule="step",
            milestones=(2 / 3,),
            warmup=500,
            warmup_start=1 / 3,
            warmup_shape="constant",
            size="480x320",
            resize="fit",
            pad=32,
            mean=(122.7717, 115.9465, 102.9801),
            scale=(0.5, 1.5),
        ),
        quick={"size": "256x192", "steps": 250, "batch": 2, "micro_batch": 2, "warmup": 25},
        smoke={"backbone_width": 0.125, "width": 16},
        checkpoint_classes={1: ("foreground",)},
    )
]
