"""UWSegFormer and the baselines that are an encoder and a decoder. Options combine their parts freely."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from harness import Method, Options, ParamRule, Pretrained, Recipe
from harness.errors import unknown
from methods.parts.recipes import ADAMW_BASELINE, SGD_BASELINE, UWSEGFORMER_DATASETS, require_two_images

ENCODER_WEIGHTS = {
    "mit-b0": Pretrained("nvidia/mit-b0", "pytorch_model.bin"),
    "mobilenet-v2-d8": Pretrained("timm/mobilenetv2_100.ra_in1k"),
    "swin-t": Pretrained("timm/swin_tiny_patch4_window7_224.ms_in1k"),
    "lvt": Pretrained(
        url="https://livejohnshopkins-my.sharepoint.com/:u:/g/personal/cyang76_jh_edu/"
        "EWY2UcHaAPlLkRi7MQvXNWQBAXA8tc_y5No_rCjXnzw97Q?e=YEp3zj"
    ),
}


class ComposedOptions(Options):
    encoder: str = "mit-b0"
    """mit-b0, mobilenet-v2-d8, swin-t, lvt, or timm:NAME for a timm model with four stages."""
    decoder: Literal["segformer", "maa", "fcn", "psp", "aspp", "uper"] = "segformer"
    decoder_width: int | None = Field(default=None, ge=8, le=4096)
    """MAA's C. By default the decoder's published width."""
    segformer_variant: Literal["nvlabs", "mmseg"] = "nvlabs"
    """mmsegmentation's SegFormer adds BatchNorm and ReLU to each scale of the decoder, and has other epsilons."""

    uiqa: bool = False
    """Underwater Image Quality Attention between encoder and decoder."""
    uiqa_layers: int = Field(default=4, ge=1, le=32)
    """N_M."""
    uiqa_heads: int = Field(default=4, ge=1, le=32)
    """N_C."""

    edge: Literal["none", "scharr", "sobel", "prewitt", "roberts", "laplacian"] = "none"
    """The operator of the Edge Learning Loss."""
    edge_weight: PositiveFloat = 1.0
    mask_weight: PositiveFloat | None = None
    """Of the cross-entropy. By default 3 with the edge loss and 1 without."""
    auxiliary_weight: NonNegativeFloat = 0.0
    """Of a training-only head on the encoder's third map. 0 builds none."""
    weigh_classes: bool = False
    """For short schedules, which would not reach a rare class: its pixels count more in the cross-entropy."""

    width_factor: float = Field(default=1.0, ge=0.1, le=1)
    """Narrows every part but a timm encoder, for tests. Below 1 no pretrained file fits."""

    @field_validator("encoder")
    @classmethod
    def _known_encoder(cls, name: str) -> str:
        if name not in ENCODER_WEIGHTS and not re.fullmatch(r"timm:\w[\w.-]*", name):
            raise ValueError(f"{unknown('encoder', name, ENCODER_WEIGHTS)} Write a timm model as timm:NAME.")
        return name

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        if self.encoder in ENCODER_WEIGHTS:
            return {"encoder": ENCODER_WEIGHTS[self.encoder]}
        from methods.composed.timm_encoder import hub_weights  # Only rows with a timm encoder wait for torch.

        return {"encoder": hub_weights(self.encoder.removeprefix("timm:"))}

    def check(self, recipe: Recipe) -> None:
        if self.decoder in ("psp", "aspp", "uper"):
            require_two_images(recipe, f"The {self.decoder} decoder")
        if self.encoder not in ENCODER_WEIGHTS:
            from methods.composed.timm_encoder import check_encoder

            check_encoder(self.encoder.removeprefix("timm:"), recipe)


_SEGFORMER_RECIPE = ADAMW_BASELINE.but(
    param_rules=(ParamRule(match="norm", decay=0), ParamRule(match=r"^(decoder|auxiliary)\.", lr=10))
)
_SWIN_RECIPE = ADAMW_BASELINE.but(param_rules=(ParamRule(match="norm|position_bias", decay=0),))
_SEGFORMER_DATASETS = {"dut": {**UWSEGFORMER_DATASETS["dut"], "lr": 6e-4}}

_QUICK = {"batch": 8, "micro_batch": 8, "scale": (1.0, 1.3), "photometric": False, "max_class_share": 1.0, "warmup": 30}
_QUICK_LIGHT = {**_QUICK, "size": "256x192", "steps": 400, "lr": 3e-4}
_QUICK_SWIN = {**_QUICK, "size": "160x128", "batch": 4, "micro_batch": 4, "lr": 1.5e-4}
_QUICK_MOBILENET = {
    **_QUICK,
    "size": "160x128",
    "optimizer": "adamw",
    "balance": 0.7,
    "weigh_classes": True,
    "lr": 4e-3,  # The pretrained weights are large, and must adapt to the dilated strides.
    "param_rules": (
        ParamRule(match=r"^(decoder|auxiliary)\.(?!classifier).*conv\.", lr=0.2),
        ParamRule(match=r"classifier\.bias", lr=12),
    ),
    "weight_decay": 0.01,
    "min_lr": 0.0,
}

_UWSEGFORMER_PAPER = (
    "Improving Underwater Semantic Segmentation with Underwater Image Quality Attention and Muti-scale "
    "Aggregation Attention, arXiv:2503.23422, 2025"
)


def _method(name: str, citation: str, options: ComposedOptions, recipe: Recipe, quick: Mapping[str, Any]) -> Method:
    return Method(
        name=name,
        task="semantic",
        citation=citation,
        build="methods.composed.network:EncoderDecoder",
        recipe=recipe,
        options=options,
        quick=quick,
        smoke={"width_factor": 0.25},
        datasets=_SEGFORMER_DATASETS if recipe is _SEGFORMER_RECIPE else UWSEGFORMER_DATASETS,
    )


METHODS = [
    _method(
        "uwsegformer",
        _UWSEGFORMER_PAPER,
        ComposedOptions(decoder="maa", uiqa=True, edge="scharr"),
        _SEGFORMER_RECIPE,
        _QUICK_LIGHT,
    ),
    _method(
        "segformer",
        "Xie et al., SegFormer: Simple and Efficient Design for Semantic Segmentation with Transformers, NeurIPS 2021",
        ComposedOptions(),
        _SEGFORMER_RECIPE,
        _QUICK_LIGHT,
    ),
    _method(
        "fcn",
        "Long et al., Fully Convolutional Networks for Semantic Segmentation, CVPR 2015",
        ComposedOptions(encoder="mobilenet-v2-d8", decoder="fcn", auxiliary_weight=0.4),
        SGD_BASELINE,
        {**_QUICK_MOBILENET, "steps": 1300},
    ),
    _method(
        "pspnet",
        "Zhao et al., Pyramid Scene Parsing Network, CVPR 2017",
        ComposedOptions(encoder="mobilenet-v2-d8", decoder="psp", auxiliary_weight=0.4),
        SGD_BASELINE,
        {**_QUICK_MOBILENET, "steps": 500},
    ),
    _method(
        "deeplabv3plus",
        "Chen et al., Encoder-Decoder with Atrous Separable Convolution for Semantic Image Segmentation, ECCV 2018",
        ComposedOptions(encoder="mobilenet-v2-d8", decoder="aspp", auxiliary_weight=0.4),
        SGD_BASELINE,
        {**_QUICK_MOBILENET, "steps": 180},
    ),
    _method(
        "swin-upernet",
        "Liu et al., Swin Transformer: Hierarchical Vision Transformer using Shifted Windows, ICCV 2021",
        ComposedOptions(encoder="swin-t", decoder="uper", auxiliary_weight=0.4),
        _SWIN_RECIPE,
        {**_QUICK_SWIN, "steps": 200},
    ),
    _method(
        "swin-maa",
        _UWSEGFORMER_PAPER,
        ComposedOptions(encoder="swin-t", decoder="maa", decoder_width=512),
        _SWIN_RECIPE,
        {**_QUICK_SWIN, "steps": 500},
    ),
    _method(
        "lvt",
        "Yang et al., Lite Vision Transformer with Enhanced Self-Attention, CVPR 2022",
        ComposedOptions(encoder="lvt"),
        _SEGFORMER_RECIPE,
        _QUICK_LIGHT,
    ),
    _method(
        "lvt-maa",
        _UWSEGFORMER_PAPER,
        ComposedOptions(encoder="lvt", decoder="maa"),
        _SEGFORMER_RECIPE,
        _QUICK_LIGHT,
    ),
]
