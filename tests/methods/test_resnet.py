import pytest
import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from harness import InputError
from methods.parts.resnet import ResNet
from methods.parts.resnet_options import IMAGENET


def count(parameters):
    return sum(parameter.numel() for parameter in parameters)


@torch.no_grad()
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_imagenet_weights_give_timms_features(name):
    source = IMAGENET[name]
    ours = ResNet(name, pretrained=True)
    ours.load_imagenet(load_file(hf_hub_download(source.repo, source.filename)))
    theirs = timm.create_model(source.repo.removeprefix("timm/"), pretrained=True, features_only=True).eval()
    pixels = torch.randn(2, 3, 90, 130, generator=torch.Generator().manual_seed(0))
    for own, other in zip(ours.train()(pixels), theirs(pixels)[1:], strict=True):
        assert other.std() > 0.01
        torch.testing.assert_close(own, other, atol=2e-4, rtol=1e-4)


@torch.no_grad()
def test_resnet101_takes_torchvisions_layout():
    torch.manual_seed(0)
    theirs, ours = torchvision.models.resnet101().eval(), ResNet("resnet101", pretrained=True, norm="fixed")
    ours.load_imagenet(theirs.state_dict())
    pixels = torch.randn(1, 3, 64, 64)
    wanted = torch.nn.Sequential(*list(theirs.children())[:-2])(pixels)
    assert (ours(pixels)[-1] - wanted).abs().max() < 1e-4 * wanted.std()


@pytest.mark.parametrize(
    ("settings", "parameters", "trained"),
    [
        ({"pretrained": True}, 23_508_032, 23_282_688),
        ({"pretrained": True, "norm": "fixed"}, 23_454_912, 23_232_512),
        ({"pretrained": True, "norm": "fixed", "frozen_stages": 0}, 23_454_912, 23_454_912),
        ({"pretrained": False, "norm": "fixed"}, 23_508_032, 23_508_032),
    ],
)
def test_what_is_frozen(settings, parameters, trained):
    with torch.device("meta"):
        network = ResNet("resnet50", **settings)
    assert count(network.parameters()) == parameters
    assert count(p for p in network.parameters() if p.requires_grad) == trained


@pytest.mark.parametrize("pretrained", [True, False])
def test_statistics_move_only_from_scratch(pretrained):
    network = ResNet("resnet18", 0.125, pretrained=pretrained).train()
    network(torch.randn(2, 3, 64, 64) + 1)
    assert network.get_buffer("layer3.0.bn1.running_mean").any() != pretrained


def test_a_narrow_network_refuses_pretrained_weights_with_the_remedy():
    with pytest.raises(InputError, match="backbone_width=1"):
        ResNet("resnet18", 0.5, pretrained=True).load_imagenet({})
