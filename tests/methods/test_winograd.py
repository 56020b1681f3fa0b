import pytest
import torch
import torch.nn.functional as F

from methods.parts import winograd


@pytest.mark.parametrize("size", [(8, 12), (7, 10), (1, 1), (14, 14)])
def test_values_and_gradients_are_those_of_the_direct_convolution(size, monkeypatch):
    monkeypatch.setattr(winograd, "LEAST_CHANNELS", 1)
    monkeypatch.setattr(winograd, "LEAST_PIXELS", 1)
    torch.manual_seed(0)
    conv, x = winograd.Conv2d(5, 7, 3, padding=1), torch.randn(3, 5, *size, requires_grad=True)
    ours, direct = conv(x), F.conv2d(x, conv.weight, conv.bias, padding=1)
    assert not torch.equal(ours, direct)
    torch.testing.assert_close(ours, direct, atol=3e-5, rtol=0)
    outer = torch.randn_like(direct)
    for one, other in zip(
        *(torch.autograd.grad(y, [x, *conv.parameters()], outer) for y in (ours, direct)), strict=True
    ):
        assert (one - other).abs().max() < 3e-5 * other.abs().max()
    assert torch.equal(conv.eval()(x), direct)


@pytest.mark.parametrize("shape", [{"stride": 2}, {"dilation": 2}, {"groups": 2}, {"padding_mode": "reflect"}])
def test_other_shapes_stay_direct(shape):
    conv, x = winograd.Conv2d(256, 256, 3, padding=1, **shape), torch.randn(1, 256, 32, 32)
    assert torch.equal(conv(x), torch.nn.Conv2d.forward(conv, x))
