"""Mask R-CNN."""

from harness import Method
from methods.parts.detection.options import QUICK, SMOKE, UIIS_RECIPE, DetectorOptions

METHODS = [
    Method(
        name="mask-rcnn",
        task="instance",
        citation="He et al., Mask R-CNN, ICCV 2017",
        build="methods.mask_rcnn.network:build",
        recipe=UIIS_RECIPE,
        options=DetectorOptions(),
        quick=QUICK,
        smoke=SMOKE,
    )
]
