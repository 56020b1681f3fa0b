"""PointRend."""

from collections.abc import Mapping

from harness import Method, Pretrained, Recipe
from methods.parts.detection.options import QUICK, SMOKE, UIIS_RECIPE, DetectorOptions

CAFFE_FILES = {"resnet50": "resnet50_msra-5891d200.pth", "resnet101": "resnet101_msra-6cc46731.pth"}


class PointRendOptions(DetectorOptions):
    caffe: bool = False
    """The Caffe-style ResNet of MMDetection's own config, in place of torchvision's."""

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        if not self.caffe or self.backbone not in CAFFE_FILES:
            return super().pretrained_files()
        name = CAFFE_FILES[self.backbone]
        return {
            "backbone": Pretrained(filename=name, url=f"https://download.openmmlab.com/pretrain/third_party/{name}")
        }

    def check(self, recipe: Recipe) -> None:
        if self.caffe and self.backbone not in CAFFE_FILES:
            raise ValueError("caffe=true needs backbone=resnet50 or resnet101")
        if self.caffe and recipe.std != (1, 1, 1):
            raise ValueError("Caffe's weights expect unscaled pixels; set std=[1,1,1]")


METHODS = [
    Method(
        name="pointrend",
        task="instance",
        citation="Kirillov et al., PointRend: Image Segmentation as Rendering, CVPR 2020",
        build="methods.pointrend.network:PointRend",
        recipe=UIIS_RECIPE.but(
            lr=0.02,
            batch=16,
            micro_batch=2,
            milestones=(28 / 36, 34 / 36),
            mean=(123.675, 116.28, 103.53),
            std=(58.395, 57.12, 57.375),
        ),
        options=PointRendOptions(),
        quick=QUICK,
        smoke=SMOKE,
    )
]
