"""Whole networks in float32, where the CPU's own orders apply, against float64, where only torch's layers do."""

import copy

import pytest
import torch

from methods.parts import convolution, resizing, winograd
from tests.methods.mmseg_parity import build, train_without_dropout

NARROW = {"width_factor": 0.1}
METHODS = {**dict.fromkeys(["segformer", "lvt", "fcn", "deeplabv3plus"], NARROW), "ddrnet": {"width": 0.25}}


@pytest.mark.parametrize("name", METHODS)
def test_gradients_and_the_predictions_between_steps(name, monkeypatch):
    monkeypatch.setattr(convolution, "LEAST_CHANNELS", 2)
    monkeypatch.setattr(convolution, "LEAST_TILES", 4)
    monkeypatch.setattr(resizing, "LEAST_CHANNELS", 2)
    monkeypatch.setattr(winograd, "BAND_TILES", 16)
    torch.manual_seed(0)
    network = build(name, **METHODS[name]).to(memory_format=torch.channels_last)
    images = torch.randn(4, 3, 64, 72).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(6, (4, 64, 72))
    optimiser = torch.optim.AdamW(network.parameters(), 0.01, fused=True)

    def gradient(model, x):
        sum(train_without_dropout(model).loss(x, labels).values()).backward()
        return torch.cat([each.grad.flatten() for each in model.parameters()])

    for _ in range(2):
        exact = copy.deepcopy(network).double()
        with torch.no_grad():
            ours, expected = network.eval()(images), exact.eval()(images.double())
        assert (ours - expected).norm() < 1e-4 * expected.norm()
        ours, expected = gradient(network, images), gradient(exact, images.double())
        # Rounding moves a few values across a ReLU's corner, which is most of this difference.
        assert (ours - expected).norm() < 0.03 * expected.norm()
        optimiser.step()
        optimiser.zero_grad()
