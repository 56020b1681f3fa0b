"""The base classes of networks.

The engine owns the device, the memory layout and the precision: it may call `loss` and `predict` under bf16 autocast,
so they turn boxes, matching costs and losses into float32 themselves. It trains the parameters that require gradients.
"""

from collections.abc import Mapping

import torch.nn.functional as F
from torch import Tensor, nn

from harness.data.model import IGNORE
from harness.errors import InputError, unknown
from harness.nn.state import State, load_strictly
from harness.nn.structures import Detections, Images, Objects


class Network(nn.Module):
    """What networks of every task share."""

    training_only: tuple[str, ...] = ()
    """Submodules that prediction does not use. Parameter counts leave them out."""
    frozen: tuple[str, ...] = ()
    """Submodules that pretrained files fill and training never changes. Stored weights leave them out."""
    steady: tuple[str, ...] = ()
    """Submodules whose input always has one shape, which the engine may compile. A semantic network is compiled whole.
    """

    def load_pretrained(self, role: str, state: State) -> None:
        """Take in one of the files that `Options.pretrained_files` names.

        By default the role is a submodule's name, and what the file has beyond it, such as a classifier, is dropped.
        """
        parts = dict(self.named_modules())
        if role not in parts:
            raise InputError(f"it has no place in the network: {unknown('submodule', role, filter(None, parts))}")
        own = parts[role].state_dict()
        load_strictly(parts[role], {key: tensor for key, tensor in state.items() if key in own})

    def import_checkpoint(self, state: State) -> None:
        """Take in a whole trained model in its authors' layout."""
        raise InputError("this method has no importer for checkpoints made elsewhere")

    def components(self) -> Mapping[str, nn.Module]:
        """The parts whose parameters a profile lists."""
        return {name: child for name, child in self.named_children() if name not in self.training_only}

    def feature_maps(self) -> Mapping[str, nn.Module]:
        """Modules whose (B, C, h, w) output, or the first of several, the report shows as a heat map."""
        return {}


def cross_entropy(logits: Tensor, labels: Tensor, align_corners: bool = False, weight: Tensor | None = None) -> Tensor:
    """Of (B, K, h, w) logits resized to their (B, H, W) labels. Ignored pixels add zero but count in the mean."""
    resized = F.interpolate(logits.float(), labels.shape[-2:], mode="bilinear", align_corners=align_corners)
    return F.cross_entropy(resized, labels, weight, ignore_index=IGNORE, reduction="none").mean()


class SemanticNetwork(Network):
    """`forward` maps (B, 3, H, W) normalised images to (B, K, h, w) logits that cover them at any resolution."""

    align_corners = False
    """How the logits are resized."""

    def loss(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Weighted terms, which the engine adds up. Labels are (B, H, W) int64."""
        return {"mask": cross_entropy(self(images), labels, self.align_corners)}

    def predict(self, images: Tensor, size: tuple[int, int]) -> Tensor:
        """(B, height, width) class indices."""
        logits = F.interpolate(self(images).float(), size, mode="bilinear", align_corners=self.align_corners)
        return logits.max(1).indices


class InstanceNetwork(Network):
    detection_cap: int | None = None
    """The most detections that `predict` gives for an image, where no option `detections` says so."""

    def loss(self, images: Images, targets: list[Objects]) -> dict[str, Tensor]:
        """Weighted terms, which the engine adds up."""
        raise NotImplementedError

    def predict(self, images: Images) -> list[Detections]:
        """One result an image, which must not depend on the others in the batch."""
        raise NotImplementedError


class EnhancerNetwork(Network):
    """Images are (B, 3, H, W) RGB from 0 to 1."""

    def loss(self, raw: Tensor, reference: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def predict(self, image: Tensor) -> Tensor:
        """One image of any size, enhanced, at the same size."""
        raise NotImplementedError
