"""UISS-Net, which the UWSegFormer paper calls USS-Net."""

from collections.abc import Mapping

from pydantic import Field

from harness import Method, Options, Pretrained, Recipe, Size
from methods.parts.recipes import require_two_images
from methods.parts.resnet_options import IMAGENET


class UISSNetOptions(Options):
    backbone_width: float = Field(1.0, gt=0, le=4)
    """A factor on the trunk's channels, which all other widths follow. The pretrained weights need 1."""

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        return {"backbone": IMAGENET["resnet50"]}

    def check(self, recipe: Recipe) -> None:
        if max(recipe.train_size or recipe.size) <= 32:
            require_two_images(recipe, "at this size UISS-Net")


METHODS = [
    Method(
        name="uiss-net",
        task="semantic",
        citation="He et al., UISS-Net: Underwater Image Semantic Segmentation Network for improving boundary "
        "segmentation accuracy of underwater images, Aquaculture International 2024",
        build="methods.uiss_net.network:UISSNet",
        options=UISSNetOptions(),
        recipe=Recipe(
            optimizer="adam",
            lr=1e-4,
            schedule="cosine",
            min_lr=1e-6,
            epochs=100,
            batch=6,
            size=Size(512, 512),
            mean=(0, 0, 0),
            std=(255, 255, 255),
            scale=(0.5, 2.0),
            photometric=True,
        ),
        quick={"size": "128x96", "scale": (1.0, 1.5), "steps": 180, "batch": 4, "micro_batch": 4, "lr": 2e-4},
        smoke={"backbone_width": 0.125},
    )
]
