"""S4Net, a single-stage salient instance segmenter."""

from pydantic import Field

from harness import Method, Recipe
from methods.parts.resnet_options import ResNetOptions


class S4NetOptions(ResNetOptions):
    width: int = Field(256, ge=16, le=1024, multiple_of=8)
    """Channels of the pyramid. The detector has twice as many, the segmentation branch a half and then a quarter."""
    clip_band: bool = False
    """Keep the part of RoIMasking's band that lies on the map where it crosses the top or left edge."""


METHODS = [
    Method(
        name="s4net",
        task="instance",
        citation="Fan et al., S4Net: Single Stage Salient-Instance Segmentation, CVPR 2019",
        build="methods.s4net.network:S4Net",
        options=S4NetOptions(),
        recipe=Recipe(
            optimizer="sgd",
            lr=0.002,
            weight_decay=1e-4,
            batch=1,
            epochs=60,
            schedule="step",
            milestones=(0.5, 0.75),
            size="320x320",
            pad=32,
            scale=(0.5, 1.5),
        ),
        quick={"size": "192x192", "steps": 600, "optimizer": "adamw", "lr": 1e-4, "warmup": 25},
        smoke={"backbone_width": 0.125, "width": 16},
    )
]
