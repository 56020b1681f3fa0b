"""The CPU's own ways to convolve, against torch's layers in float64."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from harness.nn.cost import count_macs
from methods.parts import convolution, winograd
from methods.parts.convolution import conv_norm, relu6_
from methods.parts.layers import ConvBN


@pytest.fixture(autouse=True)
def small_thresholds(monkeypatch):
    torch.manual_seed(0)
    for name in ("LEAST_CHANNELS", "LEAST_TILES", "LEAST_LEARNING_TILES"):
        monkeypatch.setattr(convolution, name, 1)
    monkeypatch.setattr(winograd, "BAND_TILES", 8)


def assert_close(ours, exact):
    assert ours.shape == exact.shape
    assert (ours - exact).abs().max() <= 1e-5 * exact.abs().max()


def layer(inputs=6, outputs=12, kernel=3, **shape):
    made = ConvBN(inputs, outputs, kernel, **shape)
    for tensor in (made.bn.weight, made.bn.bias, made.bn.running_mean, made.bn.running_var):
        nn.init.uniform_(tensor, 0.5, 1.5)
    return made.to(memory_format=torch.channels_last)


def exactly(made, x):
    return copy.deepcopy(made).double()(x.double())


@pytest.mark.parametrize("size", [(8, 12), (7, 10), (3, 3), (5, 8), (14, 14), (33, 9), (4, 70)])
def test_winograd_has_the_values_and_gradients_of_the_direct_convolution(size):
    given = [torch.randn(shape, requires_grad=True) for shape in ((3, 5, *size), (7, 5, 3, 3), (7,))]
    ours, direct = winograd.winograd(*given), F.conv2d(*(each.double() for each in given), padding=1)
    assert_close(ours, direct)
    outer = torch.randn_like(ours)
    for pair in zip(*(torch.autograd.grad(y, given, outer.to(y)) for y in (ours, direct)), strict=True):
        assert_close(*pair)


SHAPES = [{}, {"kernel": 1}, {"stride": 2}, {"dilation": 2}, {"groups": 2}, {"groups": 6, "outputs": 6}, {"bias": True}]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("activation", [None, F.relu_, relu6_, F.gelu, torch.sigmoid])
@pytest.mark.parametrize("mode", ["predicts", "fixed norm", "learns"])
def test_every_order_is_the_same_function(shape, activation, mode):
    ours, x = layer(**shape).train(mode == "learns"), 3 * torch.randn(2, 6, 11, 14)
    exact = copy.deepcopy(ours).double()
    for add in (None, torch.randn_like(exactly(ours, x)).float()):
        expected = exact.bn(nn.Conv2d.forward(exact.conv, x.double())) + (0 if add is None else add)
        expected = activation(expected) if activation else expected
        with torch.set_grad_enabled(mode != "predicts"):
            found = conv_norm(x, ours.conv, ours.bn, add=add, activation=activation)
        assert_close(found, expected)
        if mode != "predicts":
            outer = torch.randn_like(found)
            sides = ((found, ours), (expected, exact))
            grads = (torch.autograd.grad(y, [m.conv.weight, m.bn.weight], outer.to(y)) for y, m in sides)
            for pair in zip(*grads, strict=True):
                assert_close(*pair)


def fused_step(made, x):
    made.conv.weight.grad = torch.ones_like(made.conv.weight)
    torch.optim.AdamW([made.conv.weight], 0.1, fused=True).step()


CHANGES = {
    "a fused optimiser": fused_step,
    "new statistics": lambda made, x: made.train()(x),
    "loading": lambda made, x: made.load_state_dict(layer(kernel=made.conv.kernel_size[0]).state_dict()),
    "assigning": lambda made, x: made.load_state_dict(layer(kernel=made.conv.kernel_size[0]).state_dict(), assign=True),
    "a write": lambda made, x: made.bn.bias[0].add_(1),
    "new memory": lambda made, x: setattr(made.conv.weight, "data", 2 * made.conv.weight),
}


@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize("change", CHANGES)
@torch.no_grad()
def test_a_prediction_follows_the_weights(change, kernel):
    made, x = layer(kernel=kernel).eval(), torch.randn(2, 6, 8, 8)
    with torch.inference_mode():
        before = made(x)
    CHANGES[change](made, x)
    after = made.eval()(x)
    assert (after - before).abs().max() > 0.01
    assert_close(after, exactly(made, x))


def test_a_count_sees_the_published_layer():
    with count_macs() as macs:
        layer().eval()(torch.randn(1, 6, 8, 8))
    assert (macs.layers, macs.products) == (8 * 8 * 6 * 12 * 9, 0)


def test_other_padding_is_left_to_torch():
    conv, x = convolution.Conv2d(6, 6, 3, padding=1, padding_mode="reflect"), torch.randn(1, 6, 8, 8)
    assert torch.equal(conv(x), nn.Conv2d.forward(conv, x))
