"""Networks that hold a frozen SAM, and the detector on its hidden states."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from torch import Tensor, nn

from harness import Setup
from harness.nn import Images, InstanceNetwork, State, load_strictly, rename
from methods.parts.detection.box_stage import BoxStages
from methods.parts.detection.pyramid import Pyramid
from methods.parts.detection.settings import DetectorSettings
from methods.parts.detection.two_stage import MMDET_HEAD_KEYS
from methods.parts.sam.model import Sam
from methods.parts.sam.neck import SimplePyramid
from methods.parts.sam.variants import VARIANTS, Variant

if TYPE_CHECKING:
    from methods.parts.sam.options import SamOptions

Rules = Sequence[tuple[str, str | None]]
Joiner = tuple[Sequence[int], nn.Module | None]
"""The hidden states to tap, and their aggregator. With neither, the pyramid starts from the image embedding."""


def detector_settings(options: "SamOptions") -> DetectorSettings:
    channels = VARIANTS[options.encoder].channels
    return DetectorSettings(
        width=channels,
        fc_width=4 * channels,
        anchor_scales=options.anchor_scales,
        anchor_padding=None,
        proposals=options.proposals,
        rois=options.rois,
        box_beta=1.0,
        detections=options.detections,
    )


class SamNetwork(InstanceNetwork):
    """SAM never trains. It is left out of stored weights whenever a pretrained file can fill it again."""

    steady = ("sam.image_encoder",)
    checkpoint_keys: Rules = ()
    """The renaming from the authors' layout. It leaves SAM's tensors under `sam.`, with the names of transformers."""

    def __init__(self, variant: Variant, setup: Setup, decoder: bool = True, boxes: bool = False) -> None:
        super().__init__()
        self.sam = Sam(variant, decoder, boxes)
        self.frozen = ("sam",) if setup.pretrained and variant.repo else ()

    def load_pretrained(self, role: str, state: State) -> None:
        self.sam.load(state)

    def import_checkpoint(self, state: State) -> None:
        state = rename(state, self.checkpoint_keys)
        sam = {key.removeprefix("sam."): state.pop(key) for key in list(state) if key.startswith("sam.")}
        load_strictly(self, state | {f"sam.{key}": tensor for key, tensor in self.sam.own_names(sam).items()})


class SamDetector(SamNetwork):
    """SAM's encoder, an aggregator of its hidden states, a pyramid and the two box stages."""

    checkpoint_keys: Rules = (
        (r"^backbone\.", "sam."),
        (r"^neck\.feature_aggregator\.", "aggregator."),
        (r"^neck\.feature_spliter\.", "pyramid."),
        *MMDET_HEAD_KEYS,
    )

    def __init__(self, options: "SamOptions", setup: Setup, joiner: Joiner, decoder: bool) -> None:
        variant = VARIANTS[options.encoder]
        super().__init__(variant, setup, decoder)
        self.taps, self.aggregator = joiner
        self.pyramid = SimplePyramid(variant.channels)
        self.boxes = BoxStages(setup.classes, replace(detector_settings(options), low_quality=True))

    def block_adapters(self) -> Mapping[int, nn.Module]:
        return {}

    def features(self, images: Images) -> tuple[Tensor, Pyramid]:
        """SAM's (B, C, H/16, W/16) image embedding, and five levels at strides 4 to 64."""
        embedding, states = self.sam.image_encoder(images.pixels, self.taps, self.block_adapters())
        return embedding, Pyramid(self.pyramid(embedding if self.aggregator is None else self.aggregator(states)))
