"""The CPU's own ways to convolve, against torch's layers in float64."""

import copy
import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from harness.nn.cost import count_macs
from methods.parts import convolution, winograd
from methods.parts.convolution import Geometry, Linear, conv_norm, relu6_
from methods.parts.direct import direct
from methods.parts.layers import ConvBN
from methods.parts.resizing import sum_resized


@pytest.fixture(autouse=True)
def small_thresholds(monkeypatch):
    torch.manual_seed(0)
    for name in ("LEAST_CHANNELS", "LEAST_TILES"):
        monkeypatch.setattr(convolution, name, 1)
    monkeypatch.setattr(winograd, "BAND_TILES", 8)


def assert_close(ours, exact):
    assert ours.shape == exact.shape
    assert (ours - exact).abs().max() <= 1e-5 * exact.abs().max()


def assert_same_function(ours, exact, given):
    assert_close(ours, exact)
    outer = torch.randn_like(ours)
    for pair in zip(*(torch.autograd.grad(y, given, outer.to(y)) for y in (ours, exact)), strict=True):
        assert_close(*pair)


def layer(inputs=6, outputs=12, kernel=3, **shape):
    made = ConvBN(inputs, outputs, kernel, **shape)
    for tensor in (made.bn.weight, made.bn.bias, made.bn.running_mean, made.bn.running_var):
        nn.init.uniform_(tensor, 0.5, 1.5)
    return made.to(memory_format=torch.channels_last)


def exactly(made, x):
    return copy.deepcopy(made).double()(x.double())


@pytest.mark.parametrize("size", [(8, 12), (7, 10), (3, 3), (5, 8), (14, 14), (33, 9), (4, 70)])
@pytest.mark.parametrize("tile", [2, 4])
def test_winograd_has_the_values_and_gradients_of_the_direct_convolution(size, tile):
    given = [torch.randn(shape, requires_grad=True) for shape in ((3, 5, *size), (7, 5, 3, 3), (7,))]
    exact = F.conv2d(*(each.double() for each in given), padding=1)
    assert_same_function(winograd.winograd(*given, tile), exact, given)


DENSE = [(1, 0, 1, 1, 1), (1, 0, 2, 1, 1), (3, 1, 2, 1, 1), (7, 3, 4, 1, 1), (3, 2, 1, 2, 1), (3, 1, 1, 1, 2)]
DEPTHWISE = [(3, 1, 2, 1, 6), (3, 1, 1, 1, 6), (5, 2, 1, 1, 6), (3, 4, 1, 4, 6), (3, 12, 1, 12, 6), (3, 2, 1, 1, 6)]


@pytest.mark.parametrize("size", [(13, 10), (1, 1), (5, 30)])
@pytest.mark.parametrize(("kernel", "padding", "stride", "dilation", "groups"), [*DENSE, *DEPTHWISE])
def test_direct_has_torchs_values_and_gradients(size, kernel, padding, stride, dilation, groups):
    given = [torch.randn(shape, requires_grad=True) for shape in ((2, 6, *size), (6, 6 // groups, kernel, kernel), 6)]
    ours = direct(*given, Geometry((padding,) * 2, (stride,) * 2, (dilation,) * 2, groups))
    assert_same_function(ours, F.conv2d(*(each.double() for each in given), stride, padding, dilation, groups), given)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("size", [(12, 17), (1, 1), (3, 4)])
def test_summed_resizing_has_torchs_values_and_gradients(size, align_corners):
    maps = [torch.randn(2, *each, 64).permute(0, 3, 1, 2).requires_grad_() for each in ((1, 1), (3, 4), (6, 9))]
    exact = sum(F.interpolate(x.double(), size, mode="bilinear", align_corners=align_corners) for x in maps)
    assert_same_function(sum_resized(maps, size, align_corners), exact, maps)


@pytest.mark.parametrize("align_corners", [False, True])
def test_resizing_planes_has_torchs_values_and_gradients(align_corners):
    x = torch.randn(2, 3, 7, 9, requires_grad=True)
    exact = F.interpolate(x.double(), (45, 70), mode="bilinear", align_corners=align_corners)
    assert_same_function(sum_resized([x], (45, 70), align_corners), exact, [x])


def test_linear_is_torchs():
    linear, tokens = Linear(5, 7), torch.randn(2, 3, 4, 5, requires_grad=True)
    exact = F.gelu(F.linear(tokens, linear.weight, linear.bias))
    assert_same_function(linear(tokens, F.gelu), exact, [tokens, *linear.parameters()])
    with torch.no_grad():
        assert_close(linear(tokens, F.gelu), exact)


SHAPES = [{}, {"kernel": 1}, {"stride": 2}, {"dilation": 2}, {"groups": 2}, {"groups": 6, "outputs": 6}, {"bias": True}]
SHAPES.append({"groups": 6, "outputs": 6, "dilation": 9})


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


@torch.no_grad()
def test_what_is_derived_goes_with_its_layer():
    layers = [layer().eval(), layer(kernel=1).eval(), convolution.Conv2d(6, 6, 3, padding=1), Linear(8, 8)]
    assert all(made(torch.randn(1, 6, 8, 8)).numel() for made in layers)
    weights = [weakref.ref(next(made.parameters())) for made in layers]
    layers.clear()
    gc.collect()
    assert [each() for each in weights] == [None] * 4


@pytest.mark.parametrize("norm", [nn.InstanceNorm2d(12), nn.GroupNorm(2, 12), nn.BatchNorm2d(12, affine=False)])
@torch.no_grad()
def test_other_norms_are_not_folded(norm):
    conv, x = nn.Conv2d(6, 12, 3), torch.randn(2, 6, 8, 8)
    assert_close(conv_norm(x, conv, norm.eval()), norm(conv(x)))


def test_a_count_sees_the_published_layer():
    with count_macs() as macs:
        layer().eval()(torch.randn(1, 6, 8, 8))
    assert (macs.layers, macs.products) == (8 * 8 * 6 * 12 * 9, 0)


def test_other_padding_is_left_to_torch():
    conv, x = convolution.Conv2d(6, 6, 3, padding=1, padding_mode="reflect"), torch.randn(1, 6, 8, 8)
    assert torch.equal(conv(x), nn.Conv2d.forward(conv, x))
