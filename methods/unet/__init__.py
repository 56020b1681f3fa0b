"""U-Net, trained from random weights."""

from pydantic import Field

from harness import Method, Options
from methods.parts.recipes import SGD_BASELINE, UWSEGFORMER_DATASETS


class UNetOptions(Options):
    width: float = Field(1.0, gt=0, le=4)
    """A factor on every layer's channels."""


METHODS = [
    Method(
        name="unet",
        task="semantic",
        citation="Ronneberger et al., U-Net: Convolutional Networks for Biomedical Image Segmentation, MICCAI 2015",
        build="methods.unet.network:UNet",
        options=UNetOptions(),
        recipe=SGD_BASELINE,
        datasets=UWSEGFORMER_DATASETS,
        quick={"size": "128x96", "scale": (1.0, 1.5), "steps": 180, "batch": 4, "micro_batch": 4},
        smoke={"width": 0.125},
    )
]
