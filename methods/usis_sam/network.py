"""USIS-SAM: RSPrompter with adapters inside the encoder and another aggregator."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from torch import nn

from harness import Setup
from harness.nn import State, rename
from methods.parts.sam.detector import Joiner
from methods.parts.sam.neck import feature_enhancer
from methods.parts.sam.prompter import Prompter
from methods.parts.sam.variants import VARIANTS, Variant
from methods.usis_sam.adapters import AdapterSet
from methods.usis_sam.sffm import Sffm

if TYPE_CHECKING:
    from methods.usis_sam import UsisSamOptions


def _joiner(options: "UsisSamOptions", variant: Variant, taps: range) -> Joiner:
    if options.aggregator == "sffm":
        return taps, Sffm(variant.width, len(taps), variant.channels, options.multi_conv)
    if options.aggregator == "rsprompter":
        return taps, feature_enhancer(variant.width, len(taps), variant.channels)
    return (), None


class UsisSam(Prompter):
    """Adapters sit in every second block from a quarter of the depth, and the inputs of those blocks are tapped.

    So is the encoder's last state if the count ends there, as it does for ViT-L and ViT-H.
    """

    def __init__(self, options: "UsisSamOptions", setup: Setup) -> None:
        variant = VARIANTS[options.encoder]
        places = range(variant.depth // 4, variant.depth + 1, 2)
        super().__init__(options, setup, _joiner(options, variant, places))
        self.adapter = nn.ModuleDict(
            {
                str(block): AdapterSet(variant.width, options.adapters, options.channel_adapter, options.identity_start)
                for block in places
                if block < variant.depth and (options.adapters or options.channel_adapter)
            }
        )

    def block_adapters(self) -> Mapping[int, nn.Module]:
        return {int(block): adapter for block, adapter in self.adapter.items()}

    def import_checkpoint(self, state: State) -> None:
        """The authors build one more adapter set than there are blocks for. It never runs, and is dropped."""
        depth = len(self.sam.image_encoder.blocks)
        state = rename(state, [(rf"^adapter\.adapter_{depth}\.", None), (r"^adapter\.adapter_", "adapter.")])
        gates = [key for key in state if ".color_adapter." in key or ".ca_adapter." in key]
        super().import_checkpoint(state | {key: state[key].squeeze() for key in gates})  # Theirs are 1x1 convolutions.

    def feature_maps(self) -> Mapping[str, nn.Module]:
        """The paper's Figure 7: the encoder's embedding, and the fused map that takes its place in the generator."""
        fused = {} if self.aggregator is None else {"after SFPG": self.aggregator}
        return {"before SFPG": self.sam.image_encoder, **fused}

    def components(self) -> Mapping[str, nn.Module]:
        generator = nn.ModuleList(child for child in self.children() if child not in (self.sam, self.adapter))
        return {"SAM": self.sam, "UA-ViT": self.adapter, "SFPG": generator}
