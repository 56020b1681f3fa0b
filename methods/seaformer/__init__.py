"""SeaFormer-L."""

from collections.abc import Mapping

from pydantic import Field

from harness import Method, Options, ParamRule, Pretrained, Recipe
from methods.parts.recipes import ADAMW_BASELINE, UWSEGFORMER_DATASETS, require_two_images

IMAGENET = Pretrained(url="https://drive.google.com/file/d/1FYyCHV1deCs02ims2Y-NybAMlo_a5o2p")


class SeaFormerOptions(Options):
    width: float = Field(1.0, gt=0, le=4)
    """A factor on every layer's channels. The pretrained weights need 1."""

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        return {"backbone": IMAGENET}

    def check(self, recipe: Recipe) -> None:
        if min(recipe.train_size or recipe.size) <= 64:
            require_two_images(recipe, "with a side of 64 pixels or less SeaFormer")


METHODS = [
    Method(
        name="seaformer",
        task="semantic",
        citation="Wan et al., SeaFormer: Squeeze-enhanced Axial Transformer for Mobile Semantic Segmentation, "
        "ICLR 2023",
        build="methods.seaformer.network:SeaFormer",
        options=SeaFormerOptions(),
        recipe=ADAMW_BASELINE.but(
            lr=2.5e-4, param_rules=(ParamRule(match=r"^head\.", lr=10), ParamRule(match="_positions$", decay=0))
        ),
        datasets=UWSEGFORMER_DATASETS,
        quick={"size": "320x240", "scale": (1.0, 1.5), "steps": 250, "batch": 4, "micro_batch": 4, "warmup": 20},
        smoke={"width": 0.25},
    )
]
