"""SeaFormer against a slow, literal form of its layers that reads weights in the authors' layout."""

import re

import pytest
import torch
import torch.nn.functional as F

from harness import InputError
from tests.methods.mmseg_parity import build, described

HEADS = 8
CONVOLUTIONS = {
    "smb1": [(3, 3, 32, 1), (3, 4, 64, 2), (3, 4, 64, 1)],
    "smb2": [(5, 4, 128, 2), (5, 4, 128, 1)],
    "smb3": [(3, 4, 192, 2), (3, 4, 192, 1)],
    "smb4": [(5, 4, 256, 2)],
    "smb5": [(3, 6, 320, 2)],
}
ATTENTION = {"smb3": ("trans1", 16, 2), "smb4": ("trans2", 20, 4), "smb5": ("trans3", 24, 6)}


def hard_sigmoid(x):
    return F.relu6(x + 3) / 6


class Literal:
    """Draws each weight as it is needed, so that after one pass `state` is a file of the authors' layout."""

    def __init__(self):
        self.state = {"linear.weight": torch.zeros(1000, 320)}

    def keep(self, name, tensor):
        self.state[name] = tensor
        return tensor

    def conv_bn(self, name, x, outputs, kernel=1, stride=1, groups=1, gain=1.0):
        weight = torch.randn(outputs, x.shape[1] // groups, kernel, kernel)
        weight = self.keep(f"{name}.c.weight", weight / weight[0].numel() ** 0.5)
        x = F.conv2d(x, weight, None, stride, kernel // 2, 1, groups)
        self.keep(f"{name}.bn.num_batches_tracked", torch.tensor(7))
        return F.batch_norm(
            x,
            self.keep(f"{name}.bn.running_mean", 0.2 * torch.randn(outputs)),
            self.keep(f"{name}.bn.running_var", x.var() * (0.5 + torch.rand(outputs))),
            self.keep(f"{name}.bn.weight", gain * (0.5 + torch.rand(outputs))),
            self.keep(f"{name}.bn.bias", 0.2 * torch.randn(outputs)),
        )

    def axis(self, name, axis, q, k, v, key_size):
        """Of (C, N) queries, keys and values."""
        q, k = (
            x + F.interpolate(table, x.shape[1], mode="linear", align_corners=False)[0]
            for x, part in ((q, "q"), (k, "k"))
            for table in [self.keep(f"{name}.pos_emb_{axis}{part}.pos_embed", torch.randn(1, len(x), 16))]
        )
        heads = []
        for head_q, head_k, head_v in zip(q.chunk(HEADS), k.chunk(HEADS), v.chunk(HEADS), strict=True):
            weights = (head_q.T @ head_k / key_size**0.5).softmax(1)
            heads.append(head_v @ weights.T)
        attended = F.relu6(torch.cat(heads))[None, :, :, None]
        return self.conv_bn(f"{name}.proj_encode_{axis}.1", attended, len(v))[0, :, :, 0]

    def attention(self, name, x, key_size):
        m, width = HEADS * key_size, x.shape[1]
        q, k, v = (self.conv_bn(f"{name}.to_{part}", x, size) for part, size in (("q", m), ("k", m), ("v", 2 * m)))
        detail = F.relu6(self.conv_bn(f"{name}.dwconv", torch.cat([q, k, v], 1), 4 * m, 3, groups=4 * m))
        detail = self.conv_bn(f"{name}.pwconv", detail, width)
        rows = self.axis(name, "row", q[0].mean(2), k[0].mean(2), v[0].mean(2), key_size)
        columns = self.axis(name, "column", q[0].mean(1), k[0].mean(1), v[0].mean(1), key_size)
        context = F.relu6(v + rows[:, :, None] + columns[:, None, :])
        return hard_sigmoid(self.conv_bn(f"{name}.proj.1", context, width)) * detail

    def feed_forward(self, name, x, expansion):
        hidden = expansion * x.shape[1]
        weight = self.keep(f"{name}.dwconv.weight", torch.randn(hidden, 1, 3, 3))
        bias = self.keep(f"{name}.dwconv.bias", torch.randn(hidden))
        y = F.relu6(F.conv2d(self.conv_bn(f"{name}.fc1", x, hidden), weight, bias, padding=1, groups=hidden))
        return self.conv_bn(f"{name}.fc2", y, x.shape[1], gain=0.5)

    def backbone(self, image):
        x, maps = self.conv_bn("smb1.stem_block.0", image, 32, 3, 2).relu(), []
        for stage, layers in CONVOLUTIONS.items():
            for number, (kernel, expansion, width, stride) in enumerate(layers, 1):
                name, hidden = f"{stage}.layer{number}.conv", expansion * x.shape[1]
                y = self.conv_bn(f"{name}.0", x, hidden).relu()
                y = self.conv_bn(f"{name}.2", y, hidden, kernel, stride, hidden).relu()
                y = self.conv_bn(f"{name}.4", y, width)
                x = x + y if x.shape == y.shape else y
            if stage in ATTENTION:
                prefix, key_size, expansion = ATTENTION[stage]
                for block in range(3):
                    x = x + self.attention(f"{prefix}.transformer_blocks.{block}.attn", x, key_size)
                    x = x + self.feed_forward(f"{prefix}.transformer_blocks.{block}.mlp", x, expansion)
            maps.append(x)
        return maps[1:]


@pytest.fixture(scope="module")
def literal():
    torch.manual_seed(0)
    image, network = torch.randn(1, 3, 136, 200), Literal()
    return image, network.backbone(image), network.state


@torch.no_grad()
def largest_error(image, expected, state):
    network = build("seaformer")
    network.load_pretrained("backbone", state)
    network.to(memory_format=torch.channels_last).eval()
    maps = network.backbone(image.contiguous(memory_format=torch.channels_last))
    return max((ours - theirs).abs().max() for ours, theirs in zip(maps, expected, strict=True))


def test_the_backbone_matches_its_literal_form(literal):
    assert min(x.std((2, 3)).mean() for x in literal[1]) > 0.1
    assert largest_error(*literal) < 1e-3


def test_a_swap_of_position_tables_would_be_noticed(literal):
    image, expected, state = literal
    rows, columns = (f"trans3.transformer_blocks.2.attn.pos_emb_{axis}k.pos_embed" for axis in ("row", "column"))
    assert largest_error(image, expected, {**state, rows: state[columns], columns: state[rows]}) > 1e-2


@pytest.mark.parametrize("lost", ["to_q.c.weight", "to_v.bn.bias", "pwconv.c.weight"])
def test_an_incomplete_file_is_refused(literal, lost):
    state = {key: value for key, value in literal[2].items() if key != f"trans1.transformer_blocks.0.attn.{lost}"}
    with pytest.raises(InputError, match="trans1"):
        build("seaformer", **described("seaformer").smoke).load_pretrained("backbone", state)


def test_the_recipe_names_the_head_and_the_position_tables():
    with torch.device("meta"):
        parameters = dict(build("seaformer").named_parameters())
    head, tables = (
        sum(value.numel() for name, value in parameters.items() if re.search(rule.match, name))
        for rule in described("seaformer").recipe.param_rules
    )
    assert (head, tables) == (198_214, 3 * 4 * 16 * HEADS * (16 + 20 + 24))
