from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import Dinov2WithRegistersModel

import harness
from harness import Setup, Size
from harness.nn import IGNORE
from methods.dino_detail import DinoDetailOptions
from methods.dino_detail.network import DinoDetail
from tests.methods.mmseg_parity import build


def tokens_of(reference, image):
    """After blocks 3, 6, 9 and 12, without the class token and the four registers."""
    states = reference(image, output_hidden_states=True).hidden_states
    joined = torch.cat([reference.layernorm(states[depth])[:, 5:] for depth in (3, 6, 9, 12)], -1)
    return joined.mT.unflatten(2, [side // 14 for side in image.shape[-2:]])


@pytest.mark.long
@torch.no_grad()
def test_the_encoder_with_its_real_weights_is_that_of_transformers():
    file = DinoDetailOptions().pretrained_files()["encoder"]
    network = build("dino-detail").eval()
    network.load_pretrained("encoder", load_file(hf_hub_download(file.repo, file.filename)))
    reference = Dinov2WithRegistersModel.from_pretrained("facebook/dinov2-with-registers-small").eval()
    image = F.interpolate(torch.randn(2, 3, 9, 12), (140, 196), mode="bilinear")
    expected = tokens_of(reference, image)
    assert expected.std() > 0.3
    torch.testing.assert_close(network.encoder(image), expected, atol=1e-3, rtol=0)


def trained_blocks(network):
    names = [name for name, parameter in network.encoder.named_parameters() if parameter.requires_grad]
    return {int(name.split(".")[1]) if name.startswith("blocks.") else name.split(".")[0] for name in names}


def test_the_last_blocks_train_and_from_random_weights_all_does():
    with torch.device("meta"):
        assert trained_blocks(build("dino-detail", tuned_blocks=2)) == {10, 11, "norm"}
        assert trained_blocks(build("dino-detail", tuned_blocks=0)) == {"norm"}
        scratch = DinoDetail(DinoDetailOptions(), Setup(6, Size(64, 64), pretrained=False))
    assert all(parameter.requires_grad for parameter in scratch.parameters())


@pytest.mark.parametrize(("size", "cells"), [((48, 64), (3, 4)), ((49, 63), (4, 4)), ((5, 17), (1, 2))])
@pytest.mark.parametrize(("detail", "factor"), [(True, 4), (False, 1)])
def test_any_size_gives_logits_for_whole_tokens(size, cells, detail, factor):
    network = build("dino-detail", encoder="tiny", decoder_width=32, detail=detail).eval()
    assert network(torch.randn(1, 3, *size)).shape == (1, 6, factor * cells[0], factor * cells[1])


def test_the_size_of_prediction_leaves_the_weights_alone(tmp_path):
    suite = Path(__file__).parents[2] / "suites/leaderboard/dino-detail.yaml"
    for size in ("64x48", "96x80"):
        settings = {"size": size, "train_size": "48x32", "validations": 0}
        assert list(harness.run(suite, preset="smoke", settings=settings, device="cpu", out=tmp_path).status) == [
            "done"
        ]
    first, second = map(load_file, tmp_path.glob("dino-detail-*/weights.safetensors"))
    torch.testing.assert_close(first, second, atol=0, rtol=0)


def test_losses_of_even_logits_by_hand():
    network = build("dino-detail", encoder="tiny", decoder_width=32, dice_weight=2)
    for classifier in (network.decoder.classifier, network.decoder.detail.classifier):
        torch.nn.init.zeros_(classifier.weight)
    labels = torch.zeros(2, 32, 32, dtype=torch.int64)
    labels[:, 16:] = IGNORE
    terms = {name: term.item() for name, term in network.loss(torch.randn(2, 3, 32, 32), labels).items()}
    entropy, dice = torch.tensor(6.0).log().item() / 2, 2 * (1 / 6) / (1 / 6 + 1)
    assert terms == pytest.approx({"mask": entropy, "dice": 2 * (1 - dice / 6), "coarse": 0.4 * entropy}, abs=1e-5)
