"""The settings and the recipe that all methods on SAM share."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from harness import Options, Pretrained, Recipe
from methods.parts.sam.variants import PATCH, VARIANTS

Count = Annotated[int, Field(ge=1, le=10_000)]
AnchorScales = Annotated[tuple[Annotated[float, Field(gt=0, le=64)], ...], Field(min_length=1)]

RECIPE = Recipe.model_validate(
    {
        "optimizer": "adamw",
        "lr": 1e-4,
        "weight_decay": 0.05,
        "batch": 12,
        "micro_batch": 2,
        "epochs": 24,
        "validations": 8,
        "schedule": "step",
        "milestones": (15 / 24, 21 / 24),
        "warmup": 50,
        "size": "1024x1024",
        "resize": "fit",
        "pad": "size",
        "scale": (0.1, 2.0),
    }
)

SMOKE = {"encoder": "tiny", "size": "96x96", "train_size": "96x96", "rois": 32, "proposals": 50, "detections": 10}

QUICK = {
    "encoder": "vit-b",
    "size": "224x224",  # Exactly one attention window.
    "scale": (1.0, 1.4),
    "steps": 300,
    "batch": 2,
    "micro_batch": 2,
    "validations": 1,
    "lr": 5e-4,
    "schedule": "cosine",
    "warmup": 20,
    "anchor_scales": (3, 4.5),
    "rois": 64,
    "proposals": 200,
    "detections": 20,
}
GUIDED = {
    "guided_prompts": True,
    "param_rules": ({"match": r"^(adapter|mask_head\.point_emb\.[48]|.*shared_fcs\.0)\.", "lr": 0.2},),
}


class SamOptions(Options):
    encoder: Literal["vit-b", "vit-l", "vit-h", "tiny"] = "vit-h"
    """`tiny` is for tests: it has no pretrained weights, and narrows the rest of the network too."""
    anchor_scales: AnchorScales = (8,)
    """Anchor sides, in strides."""
    rois: Annotated[Count, Field(ge=4)] = 512
    """Sampled from each training image, a quarter of them at most positive."""
    proposals: Count = 1000
    detections: Count = 100

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        repo = VARIANTS[self.encoder].repo
        return {"sam": Pretrained(repo)} if repo else {}

    def check(self, recipe: Recipe) -> None:
        if recipe.pad != "size":
            raise ValueError("SAM attends to its padding, so every batch needs the same; set pad=size")
        for size in (recipe.size, recipe.train_size or recipe.size):
            if size.width % PATCH or size.height % PATCH:
                raise ValueError(f"SAM needs sides that are multiples of {PATCH}, not {size}")


class PrompterOptions(SamOptions):
    anchor_scales: AnchorScales = (4, 8)
    rois: Annotated[Count, Field(ge=4)] = 256
    guided_prompts: bool = False
    """For short schedules: the same head starts as a reader of box corners, and one more loss term teaches it those."""
