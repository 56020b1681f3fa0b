"""USIS-SAM: frozen SAM with underwater adapters and a generator of salient prompts."""

from typing import Literal, Self

from pydantic import model_validator

from harness import Method
from methods.parts.sam.options import GUIDED, QUICK, RECIPE, SMOKE, PrompterOptions


class UsisSamOptions(PrompterOptions):
    adapters: bool = True
    """UA-ViT's two bottleneck adapters, after attention and beside the MLP."""
    channel_adapter: bool = True
    """UA-ViT's channel gate."""
    aggregator: Literal["sffm", "rsprompter", "none"] = "sffm"
    """What joins the hidden states. With `none` the pyramid starts from SAM's image embedding."""
    multi_conv: bool = True
    """SFFM's parallel 3x3, 5x5 and 7x7 convolutions, or the 3x3 alone."""
    identity_start: bool = False
    """For short schedules: initial weights with which the adapters leave SAM's features as they are."""

    @model_validator(mode="after")
    def _multi_conv_is_part_of_sffm(self) -> Self:
        if not self.multi_conv and self.aggregator != "sffm":
            raise ValueError("multi_conv=false changes SFFM, so it needs aggregator=sffm")
        return self


METHODS = [
    Method(
        name="usis-sam",
        task="instance",
        citation="Lian et al., Diving into Underwater: Segment Anything Model Guided Underwater Salient Instance "
        "Segmentation and A Large-scale Dataset, ICML 2024",
        build="methods.usis_sam.network:UsisSam",
        recipe=RECIPE,
        options=UsisSamOptions(),
        quick={**QUICK, **GUIDED, "steps": 600, "identity_start": True},
        smoke=SMOKE,
        checkpoint_classes={
            1: ("foreground",),
            7: ("wrecks/ruins", "fish", "reefs", "aquatic plants", "human divers", "robots", "sea-floor"),
        },
    )
]
