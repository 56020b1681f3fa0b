"""DDRNet-23-slim."""

from collections.abc import Mapping

from pydantic import Field

from harness import Method, Options, Pretrained, Recipe
from methods.parts.recipes import SGD_BASELINE, UWSEGFORMER_DATASETS, require_two_images

IMAGENET = Pretrained(
    url="https://download.openmmlab.com/mmsegmentation/v0.5/ddrnet/pretrain/ddrnet23s-in1kpre_3rdparty-1ccac5b1.pth"
)


class DDRNetOptions(Options):
    width: float = Field(1.0, gt=0, le=4)
    """A factor on every layer's channels. The pretrained weights need 1."""

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        return {"backbone": IMAGENET}

    def check(self, recipe: Recipe) -> None:
        require_two_images(recipe, "DDRNet")


METHODS = [
    Method(
        name="ddrnet",
        task="semantic",
        citation="Pan et al., Deep Dual-Resolution Networks for Real-Time and Accurate Semantic Segmentation of "
        "Traffic Scenes, IEEE T-ITS 2022",
        build="methods.ddrnet.network:DDRNet",
        options=DDRNetOptions(),
        recipe=SGD_BASELINE.but(min_lr=0),
        datasets=UWSEGFORMER_DATASETS,
        quick={"size": "320x240", "scale": (1.0, 1.5), "steps": 250, "batch": 8, "micro_batch": 8},
        smoke={"width": 0.25},
    )
]
