"""The options of every method that stands on a ResNet. No torch is imported here."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from harness import Options, Pretrained

IMAGENET = {
    "resnet18": Pretrained("timm/resnet18.a1_in1k"),
    "resnet50": Pretrained("timm/resnet50.tv_in1k"),
    "resnet101": Pretrained("timm/resnet101.tv_in1k"),
}


class ResNetOptions(Options):
    backbone: Literal["resnet18", "resnet50", "resnet101"] = "resnet50"
    backbone_width: float = Field(1.0, ge=1 / 16, le=2)
    """A factor on the backbone's channels. Pretrained weights fit 1 only."""

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        return {"backbone": IMAGENET[self.backbone]}
