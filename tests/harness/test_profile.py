import pytest
import torch
import torch.nn.functional as F

from harness.engine.costs import profile_identity
from harness.nn import declare_macs
from harness.nn.cost import count_macs
from harness.registry import find_method
from harness.settings import layer, resolve


def test_layers_and_attention_are_counted_apart():
    tokens = torch.ones(2, 4, 5, 8)
    with count_macs() as macs:
        F.conv2d(torch.ones(1, 4, 6, 6), torch.ones(8, 2, 3, 3), groups=2)
        F.conv_transpose2d(torch.ones(1, 4, 3, 3), torch.ones(4, 5, 2, 2), stride=2)
        F.linear(tokens.transpose(1, 2), torch.ones(3, 8))
        declare_macs(7)
        F.scaled_dot_product_attention(tokens, tokens[:, :, :3], tokens[:, :, :3])
        torch.einsum("bhqd,bhkd->bhqk", tokens, tokens)
    assert macs.layers == 16 * 8 * 18 + 9 * 4 * 20 + 40 * 8 * 3 + 7
    assert macs.products == 2 * (8 * 5 * 3 * 8) + 8 * 5 * 5 * 8


def test_a_profile_by_hand(cli, offered):
    costs = cli("profile", "toy", "--size", "200x100", "--classes", 3, "--seconds", 0.01, "--json").json
    assert costs["components"] == {"stem": 27 * 8 + 8, "noise": 16, "head": 8 * 3 + 3}
    assert costs["params"] == costs["trainable_params"] == 267
    assert costs["gflops"] * 1e9 == pytest.approx(100 * 50 * (27 * 8 + 8 * 3))
    assert costs["fps_quartiles"][0] <= costs["fps"] <= costs["fps_quartiles"][1]
    # The resized logits, and the largest of each pixel with its index.
    assert costs["peak_memory_mb"] * 2**20 == pytest.approx(200 * 100 * (3 * 4 + 4 + 8), rel=0.01)


@pytest.mark.parametrize(("method", "count"), [("uwsegformer", 21_778_662), ("segformer", 3_715_686)])
def test_published_networks_have_their_exact_size(cli, method, count):
    costs = cli("profile", method, "--seconds", 0, "--json").json
    assert (costs["params"], costs["fps"]) == (count, None)
    assert costs["gflops"] < costs["gflops_full"]


def test_only_a_compiled_network_has_another_profile():
    settings = (resolve(find_method("fcn"), [layer({"compile": each}, "")], "") for each in ("auto", False, True))
    auto, eager, compiled = (profile_identity(each, 2)["network"] for each in settings)
    assert auto == eager != compiled
