"""PIDNet-S."""

from collections.abc import Mapping

from pydantic import Field

from harness import Method, Options, Pretrained, Recipe
from methods.parts.recipes import SGD_BASELINE, UWSEGFORMER_DATASETS, require_two_images

IMAGENET = Pretrained(
    url="https://download.openmmlab.com/mmsegmentation/v0.5/pretrain/pidnet/pidnet-s_imagenet1k_20230306-715e6273.pth"
)


class PIDNetOptions(Options):
    width: float = Field(1.0, gt=0, le=4)
    """A factor on every layer's channels. The pretrained weights need 1."""

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        return {"backbone": IMAGENET}

    def check(self, recipe: Recipe) -> None:
        require_two_images(recipe, "PIDNet")


METHODS = [
    Method(
        name="pidnet",
        task="semantic",
        citation="Xu et al., PIDNet: A Real-time Semantic Segmentation Network Inspired by PID Controllers, CVPR 2023",
        build="methods.pidnet.network:PIDNet",
        options=PIDNetOptions(),
        recipe=SGD_BASELINE.but(min_lr=0),
        datasets=UWSEGFORMER_DATASETS,
        quick={"size": "320x240", "scale": (1.0, 1.5), "steps": 250, "batch": 8, "micro_batch": 8},
        smoke={"width": 0.25},
    )
]
