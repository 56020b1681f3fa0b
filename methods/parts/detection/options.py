"""What Mask R-CNN, PointRend and WaterMask share in their descriptions. No torch is imported here."""

from typing import Literal

from pydantic import Field

from harness import Recipe
from methods.parts.resnet_options import ResNetOptions


class DetectorOptions(ResNetOptions):
    backbone: Literal["resnet18", "resnet50", "resnet101"] = "resnet101"
    pyramid_width: int = Field(256, ge=8, le=1024, multiple_of=8)
    """Channels of the pyramid, the proposal network and the mask branch."""
    fc_width: int = Field(1024, ge=8, le=4096)
    """Of the fully connected layers."""
    anchor_scale: float = Field(8, ge=1, le=32)
    """An anchor's side, in strides."""
    proposals: int = Field(1000, ge=1, le=10_000)
    """Kept for each image."""
    rois: int = Field(512, ge=4, le=4096)
    """Sampled from each training image."""
    detections: int = Field(100, ge=1, le=1000)
    """The most that one image gets."""


UIIS_CLASSES = ("fish", "reefs", "aquatic plants", "wrecks/ruins", "human divers", "robots", "sea-floor")

UIIS_RECIPE = Recipe.model_validate(
    {
        "optimizer": "sgd",
        "lr": 0.0025,
        "weight_decay": 1e-4,
        "batch": 2,
        "epochs": 36,
        "schedule": "step",
        "milestones": (27 / 36, 33 / 36),
        "warmup": 500,
        "size": "1333x800",
        "resize": "fit",
        "pad": 32,
        "mean": (81.236, 113.761, 117.095),
        "std": (60.598, 58.471, 62.821),
        "augment": "short-side",
        "scale": (0.8, 1.0),
    }
)
"""Mask R-CNN's in the WaterMask release."""

SMOKE = {"backbone_width": 0.125, "pyramid_width": 16, "fc_width": 32, "proposals": 50, "rois": 32, "detections": 10}

QUICK = {
    "size": "320x256",
    "optimizer": "adamw",
    "lr": 2e-4,
    "steps": 100,
    "batch": 2,
    "micro_batch": 2,
    "warmup": 10,
    "proposals": 300,
    "rois": 64,
    "detections": 20,
}
