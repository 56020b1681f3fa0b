"""RSPrompter, and the two plainer uses of SAM that its authors compare it with."""

from collections.abc import Mapping

from harness import Method, Pretrained
from methods.parts.resnet_options import ResNetOptions
from methods.parts.sam.options import GUIDED, QUICK, RECIPE, SMOKE, PrompterOptions, SamOptions

CITATION = (
    "Chen et al., RSPrompter: Learning to Prompt for Remote Sensing Instance Segmentation Based on Visual Foundation "
    "Model, IEEE TGRS 2024"
)


class SamBBoxOptions(SamOptions, ResNetOptions):
    def pretrained_files(self) -> Mapping[str, Pretrained]:
        return {**SamOptions.pretrained_files(self), **ResNetOptions.pretrained_files(self)}


METHODS = [
    Method(
        name="rsprompter",
        task="instance",
        citation=CITATION,
        build="methods.rsprompter.network:rsprompter",
        recipe=RECIPE,
        options=PrompterOptions(),
        quick={**QUICK, **GUIDED, "steps": 600},
        smoke=SMOKE,
    ),
    Method(
        name="sam-mask",
        task="instance",
        citation=CITATION,
        build="methods.rsprompter.network:SamMask",
        recipe=RECIPE,
        options=SamOptions(),
        quick={**QUICK, "steps": 250, "rois": 32},
        smoke=SMOKE,
    ),
    Method(
        name="sam-bbox",
        task="instance",
        citation=CITATION,
        build="methods.rsprompter.sam_bbox:SamBBox",
        recipe=RECIPE,
        options=SamBBoxOptions(),
        quick={**QUICK, "steps": 350, "lr": 2e-4},
        smoke={**SMOKE, "backbone_width": 0.125},
    ),
]
