"""WaterMask."""

from pydantic import Field

from harness import Method
from methods.parts.detection.options import QUICK, SMOKE, UIIS_CLASSES, UIIS_RECIPE, DetectorOptions


class WaterMaskOptions(DetectorOptions):
    graph_heads: int = Field(2, ge=1, le=16)
    """The authors' 36-epoch models have 2, their 12-epoch models 1."""


METHODS = [
    Method(
        name="watermask",
        task="instance",
        citation="Lian et al., WaterMask: Instance Segmentation for Underwater Imagery, ICCV 2023",
        build="methods.watermask.network:WaterMask",
        recipe=UIIS_RECIPE.but(scale=(0.6, 1.0), clip=35),
        options=WaterMaskOptions(),
        quick=QUICK | {"steps": 70},
        smoke=SMOKE,
        checkpoint_classes={7: UIIS_CLASSES},
    )
]
