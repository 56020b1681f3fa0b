import pytest
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torchvision.models import resnet50
from torchvision.models.feature_extraction import create_feature_extractor

from harness.nn.cost import count_macs
from methods.uiss_net.network import RefinedSkip
from tests.methods.mmseg_parity import build, described


@torch.no_grad()
def test_the_trunk_is_torchvisions_with_an_unpadded_pool():
    file = described("uiss-net").options.pretrained_files()["backbone"]
    state = load_file(hf_hub_download(file.repo, file.filename))
    network, reference = build("uiss-net").eval(), resnet50().eval()
    network.load_pretrained("backbone", state)
    reference.load_state_dict(state)
    reference.maxpool = torch.nn.MaxPool2d(3, 2, ceil_mode=True)
    image = torch.randn(1, 3, 64, 96)

    expected = create_feature_extractor(reference, ["relu", "layer1", "layer2", "layer3", "layer4"])(image)

    for ours, theirs in zip(network.encoder.trunk(image), expected.values(), strict=True):
        assert theirs.std() > 0.05
        torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


@pytest.mark.parametrize("deep_channels", [8, 16])
def test_a_refined_skip_gives_and_declares_what_the_published_order_does(deep_channels):
    layer = RefinedSkip(8, deep_channels)
    skip, deep = torch.randn(2, 8, 6, 10), torch.randn(2, deep_channels, 3, 5)
    with count_macs() as published:
        enlarged = F.interpolate(deep, scale_factor=2, mode="bilinear")
        narrowed = layer.reduce(enlarged).relu() if deep_channels > 8 else enlarged
        expected = layer.merge(torch.cat([narrowed, skip], 1)).relu()
    with count_macs() as declared:
        refined = layer(skip, deep)
    torch.testing.assert_close(refined, expected)
    assert declared == published


def test_parameters_of_each_part():
    with torch.device("meta"):
        network = build("uiss-net")
    parts = [*network.encoder.children(), network.decoder]
    counts = [sum(parameter.numel() for parameter in part.parameters()) for part in parts]
    assert counts == [23_508_032, 2_787_328, 3_172_320, 24_851_904, 21_097_734]


@torch.no_grad()
def test_every_level_reaches_the_logits_from_the_start():
    """With torch's default weights, the deepest map moves them a three-hundredth as much as the finest."""
    torch.manual_seed(0)
    network = build("uiss-net", backbone_width=0.25)
    maps = [torch.randn(2, width, 32 >> level, 32 >> level) for level, width in enumerate(network.encoder.channels)]
    logits = network.decoder(maps)
    redrawn = [[torch.randn_like(x) if x is level else x for x in maps] for level in maps]
    moved = [(network.decoder(each) - logits).std() for each in redrawn]
    assert min(moved) > max(moved) / 10
