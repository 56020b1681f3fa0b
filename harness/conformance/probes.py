"""Calling an untrained network as the engine does, and looking at what comes back."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from harness.compute.backend import autocast, open_device, place
from harness.compute.models import build_network
from harness.compute.train import make_batches
from harness.conformance.findings import Breach, describe, require
from harness.data.model import Dataset
from harness.errors import some
from harness.nn import IGNORE, Detections, Images, InstanceNetwork, Network, Objects, SemanticNetwork
from harness.nn.plain import Plain
from harness.nn.rules import check_rules
from harness.settings import Settings

ORIGINAL = (75, 113)
"""A height and width that no network's input has."""


def _shown(value: Any) -> str:
    return f"{value.dtype} {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"


def _leaves(loss: Tensor) -> Iterator[Tensor]:
    """The tensors that its gradient reaches."""
    seen, waiting = set(), [loss.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [each for each, _ in node.next_functions]
            if hasattr(node, "variable"):
                yield node.variable


def _agree(one: Tensor, other: Tensor) -> bool:
    if one.shape != other.shape or not one.numel():
        return one.shape == other.shape
    return bool((one - other).abs().max() <= 1e-3 * one.abs().max())


class Probes:
    def __init__(self, settings: Settings, dataset: Dataset, device: str) -> None:
        self.settings, self.dataset, self.device = settings, dataset, open_device(device)
        self.classes, self.semantic = len(dataset.classes), dataset.task == "semantic"

    def network(self) -> Any:
        return build_network(self.settings, self.classes, False)

    @cached_property
    def arguments(self) -> tuple[Any, Any]:
        batches = make_batches(self.settings, self.dataset)
        if isinstance(batch := batches[0], Exception):
            raise batch
        return batches.arguments(batch, self.device)

    def building(self) -> None:
        network, base = self.network(), SemanticNetwork if self.semantic else InstanceNetwork
        require(isinstance(network, base), f"it builds {_shown(network)}. Derive it from harness.nn.{base.__name__}.")
        require(
            any(each.requires_grad for each in network.parameters()),
            "it has no parameter to train. Assign layers to `self`, and keep lists of them in an nn.ModuleList.",
        )
        state = network.state_dict()
        odd = [key for key, each in state.items() if not isinstance(each, Tensor) or nn.parameter.is_lazy(each)]
        require(not odd, f"{some(odd)} cannot be saved. Keep state in tensors whose shapes are known when it is built.")
        again = self.network().state_dict()
        odd = [key for key in state if not torch.equal(state[key], again[key])]
        require(not odd, f"one seed gives two values for {some(odd)}. Draw random numbers with torch alone.")
        parts = dict(network.named_modules())
        for kind in ("training_only", "frozen"):
            odd = [name for name in getattr(network, kind) if name not in parts]
            require(not odd, f"`{kind}` names {some(odd)}, and there is no such submodule. List submodules' names.")
        odd = [name for name in network.frozen if any(each.requires_grad for each in parts[name].parameters())]
        require(not odd, f"{some(odd)} is `frozen`, so not saved, yet it trains. Call requires_grad_(False) on it.")
        if type(network).load_pretrained in (Network.load_pretrained, Plain.load_pretrained):
            roles = self.settings.options.pretrained_files()
            odd = [role for role in roles if "net." * isinstance(network, Plain) + role not in parts]
            require(not odd, f"the pretrained file '{some(odd)}' has no place. Name it after the submodule it fills.")
        check_rules(network, self.settings)

    def _loss(self, network: Any, targets: Any, precision: str = "fp32") -> Tensor:
        torch.manual_seed(0)
        with autocast(self.device, precision):
            terms = network.loss(self.arguments[0], targets)
        require(
            isinstance(terms, dict) and terms,
            f"`loss` gives {_shown(terms)}. Return a dict of one or more named terms, such as {{'mask': loss}}.",
        )
        for name, term in terms.items():
            require(isinstance(term, Tensor) and not term.ndim, f"'{name}' is {_shown(term)}. Give a scalar tensor.")
            require(term.isfinite(), f"'{name}' is {term.item()}. Guard its divisions, means and logarithms.")
        total = torch.stack([term.float() for term in terms.values()]).sum()
        require(total.requires_grad, "the loss has no gradient. Compute it without detach, argmax or no_grad.")
        return total

    def loss(self) -> str:
        network, targets = place(self.network(), self.device).train(), self.arguments[1]
        loss, names = self._loss(network, targets), {id(each): name for name, each in network.named_parameters()}
        odd = [_shown(each) for each in _leaves(loss) if isinstance(each, nn.Parameter) and id(each) not in names]
        require(
            not odd,
            f"it uses weights that it does not own, which would be neither trained nor saved: {some(odd, 3)}. "
            "Make layers in __init__, and keep lists of them in an nn.ModuleList.",
        )
        loss.backward()
        trained = {name: each.grad for name, each in network.named_parameters() if each.requires_grad}
        odd = [name for name, gradient in trained.items() if gradient is not None and not gradient.isfinite().all()]
        require(not odd, f"the gradient of {some(odd, 3)} is not finite. Guard roots, norms and logarithms at zero.")
        require(
            _agree(loss, self._loss(place(self.network(), self.device).train(), targets)),
            "one seed gives two losses, so a run could not be repeated. Draw random numbers with torch alone.",
        )
        if self.semantic:
            nothing: Any = torch.full_like(targets, IGNORE)
        else:
            nothing = [Objects(each.boxes[:0], each.labels[:0], each.masks[:0]) for each in targets]
        cases = {"on images with nothing labelled": (nothing, "fp32"), "under bf16 autocast": (targets, "bf16")}
        for case, (given, precision) in cases.items():
            try:
                self._loss(network, given, precision).backward()
            except Exception as error:
                raise Breach(f"{case}: {describe(error)}") from None
        unused = [name for name, each in network.named_parameters() if each.requires_grad and each.grad is None]
        return f"no gradient reached {some(unused, 3)}" if unused else ""

    @torch.no_grad()
    def predicting(self) -> None:
        network = place(self.network(), self.device).eval()
        first, second = ((self._logits if self.semantic else self._scores)(network) for _ in range(2))
        require(
            _agree(first, second),
            "the same images give two results in evaluation mode. Let dropout and noise depend on self.training.",
        )
        require(
            not self.semantic or _agree(first[:1], network(self.arguments[0][:1])),
            "an image's logits depend on the others in its batch. Take no statistic over the batch in evaluation mode.",
        )

    def _logits(self, network: Any) -> Tensor:
        images = self.arguments[0]
        logits, labels, shape = network(images), network.predict(images, ORIGINAL), (len(images), self.classes)
        require(
            isinstance(logits, Tensor) and logits.ndim == 4 and logits.shape[:2] == shape,
            f"`forward` gives {_shown(logits)}. Return logits of the shape ({shape[0]}, {shape[1]}, height, width).",
        )
        require(logits.isfinite().all(), "the logits are not finite in evaluation mode. Guard its divisions.")
        require(
            isinstance(labels, Tensor) and labels.shape == (len(images), *ORIGINAL) and not labels.is_floating_point(),
            f"`predict` gives {_shown(labels)}. Return class indices of the shape {(len(images), *ORIGINAL)}.",
        )
        self._check_labels(labels)
        return logits

    def _scores(self, network: Any) -> Tensor:
        images: Images = replace(self.arguments[0], originals=[ORIGINAL] * len(self.arguments[0].sizes))
        found = network.predict(images)
        require(
            isinstance(found, list | tuple)
            and len(found) == len(images.sizes)
            and all(isinstance(each, Detections) for each in found),
            "`predict` must give a list with one harness.nn.Detections for each image.",
        )
        for each in found:
            require(
                isinstance(each.masks, Tensor) and each.masks.dtype == torch.bool and each.masks.shape[1:] == ORIGINAL,
                f"the masks are {_shown(each.masks)}. Give torch.bool masks of `images.originals`, here {ORIGINAL}.",
            )
            require(
                isinstance(each.scores, Tensor) and each.scores.ndim == 1 and each.scores.isfinite().all(),
                f"the scores are {_shown(each.scores)}. Give one finite number for each mask.",
            )
            require(
                isinstance(each.labels, Tensor) and each.labels.ndim == 1 and not each.labels.is_floating_point(),
                f"the labels are {_shown(each.labels)}. Give one int64 for each mask.",
            )
            self._check_labels(each.labels)
        return torch.cat([each.scores for each in found])

    def _check_labels(self, labels: Tensor) -> None:
        odd = labels[(labels < 0) | (labels >= self.classes)].unique().tolist()
        require(not odd, f"it predicts the label {some(odd)}. Labels run from 0 to {self.classes - 1}.")
