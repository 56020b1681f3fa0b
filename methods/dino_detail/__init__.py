"""DINO-Detail, this project's own method: a partly tuned DINOv2, and a decoder that takes its edges from the image."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field, NonNegativeFloat

from harness import Method, Options, ParamRule, Pretrained, Recipe, Size
from methods.dino_detail.variants import BLOCKS, VARIANTS


class DinoDetailOptions(Options):
    encoder: Literal["small", "base", "tiny"] = "small"
    """DINOv2 with registers. `tiny` is for tests, and has no pretrained weights."""
    tuned_blocks: int = Field(6, ge=0, le=BLOCKS)
    """How many of the last blocks train. From random weights the whole encoder does."""
    decoder_width: int = Field(192, ge=32, le=1024, multiple_of=32)
    """Channels at the tokens' resolution. Each of the two finer stages has half those of the one before."""
    detail: bool = True
    """The two finer stages. Without them the tokens' logits are the result."""
    dice_weight: NonNegativeFloat = 1.0

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        repo = VARIANTS[self.encoder].repo
        return {"encoder": Pretrained(repo)} if repo else {}


METHODS = [
    Method(
        name="dino-detail",
        task="semantic",
        citation="This project's own, on Oquab et al., DINOv2: Learning Robust Visual Features without Supervision, "
        "TMLR 2024",
        build="methods.dino_detail.network:DinoDetail",
        options=DinoDetailOptions(),
        recipe=Recipe(
            lr=5e-4,
            weight_decay=0.05,
            param_rules=(
                ParamRule(match=r"^encoder\.", lr=0.08),
                ParamRule(match=r"classifier\.", lr=3),
                ParamRule(match=r"norm|\.bn\.|\.bias$|\.gamma$", decay=0),
            ),
            clip=3,
            batch=4,
            steps=2600,
            warmup=50,
            balance=0.3,
            size=Size(704, 528),
            train_size=Size(320, 240),
            scale=(1.0, 1.6),
        ),
        quick={"steps": 250, "size": "448x336", "train_size": "320x240"},
        smoke={"encoder": "tiny", "decoder_width": 32},
    )
]
