"""Holding a semantic method to mmsegmentation's numbers, which `tests/oracles/mmseg_reference.py` writes."""

import pkgutil

import pytest
import torch

import methods
from harness import Setup

CLASSES = 6
USUAL_LOSSES = {"mask": "decode.loss_ce", "auxiliary": "aux.loss_ce"}


def described(name):
    return next(method for method in methods.METHODS if method.name == name)


def build(name, **options):
    """The method's network for six classes, with random weights."""
    method = described(name)
    chosen = type(method.options)(**{**dict(method.options), **options})
    return pkgutil.resolve_name(method.build)(chosen, Setup(CLASSES, method.recipe.size))


def references(openmmlab, folder, names):
    """Runs the oracle once for all these methods, and gives a function that reads one method's reference."""
    openmmlab("mmseg_reference.py", folder, *names)
    return lambda name: torch.load(folder / f"{name}.pt", weights_only=True)


def train_without_dropout(network):
    network.train()
    for module in network.modules():
        if "Drop" in type(module).__name__ or "StochasticDepth" in type(module).__name__:
            module.eval()
    return network


@torch.no_grad()
def assert_matches_mmseg(name, reference, losses=USUAL_LOSSES, **options):
    """`losses` gives mmsegmentation's name for each of our terms, and `options` are the method's."""
    network = build(name, **options)
    network.import_checkpoint(reference["state"])
    network.to(memory_format=torch.channels_last)
    images = reference["images"].contiguous(memory_format=torch.channels_last)

    def logit_error():
        logits = network.eval()(images)
        assert logits.shape == reference["logits"].shape
        return (logits - reference["logits"]).abs().max().item()

    assert reference["logits"].std((2, 3)).min() > 0.1
    assert logit_error() < 1e-3

    # The first layer, so that the change also shows that the whole depth of the network reaches the logits.
    first = next(parameter for parameter in network.parameters() if parameter.ndim == 4)
    original = first.clone()
    first[0] *= 1.05
    assert logit_error() > 1e-3, "a planted change went unnoticed"
    first.copy_(original)

    ours = train_without_dropout(network).loss(images, reference["labels"])
    assert min(reference["losses"].values()) > 0.1
    assert {losses[term]: value.item() for term, value in ours.items()} == pytest.approx(reference["losses"], abs=1e-4)
