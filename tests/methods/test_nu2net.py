import pytest
import torch
import torch.nn.functional as F

from harness import InputError
from methods.nu2net.network import NU2Net, stretch_into_range


def released_file(decoder_numbers=(4, 3, 2, 1)):
    layers = {"encoder.e_stage1.0": (64, 3, 3, 3), "decoder.output.0": (3, 16, 1, 1)}
    for number, widths in enumerate([(64, 64), (128, 64), (256, 128), (512, 256)], 1):
        layers[f"encoder.e_stage{number}.1.out.0"] = (*widths, 3, 3)
    for number, widths in zip(decoder_numbers, [(256, 512), (128, 256), (64, 128), (16, 64)], strict=True):
        layers[f"decoder.d_stage{number}.0.out.0"] = (*widths, 3, 3)
    state = {f"{name}.weight": 0.05 * torch.randn(shape) for name, shape in layers.items()}
    return state | {f"{name}.bias": 0.05 * torch.randn(shape[0]) for name, shape in layers.items()}


def transcription(state, image, decoder_numbers):
    def conv(name, x, padding=1):
        return F.conv2d(x, state[f"{name}.weight"], state[f"{name}.bias"], padding=padding)

    def block(name, x):
        x = conv(f"{name}.out.0", x)
        return F.elu((x - x.mean((2, 3), keepdim=True)) / (x.var((2, 3), correction=0, keepdim=True) + 1e-5).sqrt())

    def up(x):
        return F.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)

    e1 = block("encoder.e_stage1.1", conv("encoder.e_stage1.0", image))
    e2 = block("encoder.e_stage2.1", F.max_pool2d(e1, 2))
    e3 = block("encoder.e_stage3.1", F.max_pool2d(e2, 2))
    e4 = block("encoder.e_stage4.1", F.max_pool2d(e3, 2))
    first, second, third, last = (f"decoder.d_stage{number}.0" for number in decoder_numbers)
    x = up(block(third, up(block(second, up(block(first, e4)) + e3)) + e2)) + e1
    x = image + conv("decoder.output.0", block(last, x), padding=0).tanh()
    assert x.min() < 0
    return torch.stack([(channel - channel.min()) / (channel.max() - channel.min() + 1e-7) for channel in x[0]])[None]


def test_parameter_count():
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in NU2Net().parameters()) == 3_145_923


@pytest.mark.parametrize("decoder_numbers", [(4, 3, 2, 1), (1, 2, 3, 4)])
@torch.no_grad()
def test_imported_weights_give_the_published_function(decoder_numbers):
    torch.manual_seed(0)
    state, image, network = released_file(decoder_numbers), torch.rand(1, 3, 32, 48), NU2Net()
    network.import_checkpoint(state)
    expected = transcription(state, image, decoder_numbers)
    assert (expected - image).std() > 0.05
    torch.testing.assert_close(network.predict(image), expected, atol=1e-5, rtol=0)


def test_import_names_what_does_not_fit():
    state = released_file()
    state["ranker.weight"] = state.pop("decoder.output.0.bias")
    with pytest.raises(InputError, match=r"missing: output\.bias.*left over: ranker\.weight"):
        NU2Net().import_checkpoint(state)


def test_one_value_out_of_range_stretches_every_channel():
    images = torch.tensor([[0.2, 0.3, 0.6], [0.5, 0.75, 1.0], [0.4, 0.4, 0.4]]).view(1, 3, 1, 3)
    assert torch.equal(stretch_into_range(images), images)
    images[0, 1, 0, 2] = 1.5
    expected = torch.tensor([[0, 0.25, 1], [0, 0.25, 1], [0, 0, 0]]).view(1, 3, 1, 3)
    torch.testing.assert_close(stretch_into_range(images), expected)


@pytest.mark.parametrize("size", [(37, 50), (5, 3)])
@torch.no_grad()
def test_any_size_comes_back_at_that_size_and_in_range(size):
    enhanced = NU2Net().predict(torch.rand(1, 3, *size))
    assert enhanced.shape == (1, 3, *size)
    assert 0 <= enhanced.min() < enhanced.max() <= 1


def test_it_learns_to_undo_a_colour_cast():
    torch.manual_seed(0)
    reference = F.interpolate(torch.rand(2, 3, 4, 4), (16, 16), mode="bilinear")
    raw = 0.2 + reference * torch.tensor([0.2, 0.6, 0.7]).view(3, 1, 1)
    network, losses = NU2Net(), []
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(15):
        optimizer.zero_grad()
        loss = network.loss(raw, reference)["l1"]
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2
    assert losses[-1] < F.l1_loss(raw, reference)
