"""Recipes that several families share. Like the descriptions that use them, they import no torch."""

from typing import Any

from harness import Recipe, Size

UWSEGFORMER_PIPELINE = Recipe(
    batch=8,
    steps=160_000,
    validations=40,
    size=Size(640, 480),
    # The authors scale the shorter side to between 320 and 1280 pixels, and cut a 640x480 window from that.
    scale=(320 / 480, 1280 / 480),
    max_class_share=0.75,
    photometric=True,
)
"""The data, batch and length with which the UWSegFormer paper trains on SUIM. A method adds its own optimiser."""

UWSEGFORMER_DATASETS: dict[str, dict[str, Any]] = {"dut": {"steps": 40_000, "validations": 10}}
"""Where that pipeline differs by dataset."""

SGD_BASELINE = UWSEGFORMER_PIPELINE.but(optimizer="sgd", lr=0.01, weight_decay=5e-4, power=0.9, min_lr=1e-4)
"""With mmsegmentation's default optimiser for convolutional networks."""

ADAMW_BASELINE = UWSEGFORMER_PIPELINE.but(lr=6e-5, weight_decay=0.01, warmup=1500, warmup_start=1e-6)
"""With its optimiser for transformers. A method adds the rules that name its own parameters."""


def require_two_images(recipe: Recipe, network: str) -> None:
    """For `Options.check` of a network that applies BatchNorm to a map of one pixel, such as a global mean."""
    if recipe.images_per_pass < 2:
        raise ValueError(
            f"{network} applies BatchNorm to a map of one pixel, so it cannot train on one image at a time; "
            "set batch and micro_batch to 2 or more"
        )
