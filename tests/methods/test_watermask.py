import math

import pytest
import torch
import torch.nn.functional as F

from harness import InputError
from methods.watermask import graph
from methods.watermask.boundary import boundary, boundary_loss, merge
from tests.methods.mmdet_parity import build


def dense_layer(layer, nodes, adjacent):
    z = nodes @ layer.W
    pairs = torch.cat(torch.broadcast_tensors(z[:, None], z[None]), 2)
    scores = F.leaky_relu(pairs @ layer.a, 0.2)[..., 0]
    return F.elu(scores.masked_fill(~adjacent, -torch.inf).softmax(1) @ z)


def dense_module(module, x):
    """One (C, h, w) map, with matrices of all pairs of nodes."""
    patches = module.conv(x).relu()
    nodes = patches.flatten(1).T
    distances = (nodes[:, None] - nodes[None]).norm(dim=2)
    adjacent = distances >= distances.sort(1, descending=True).values[:, 10:11]
    nodes = torch.cat([dense_layer(head, nodes, adjacent) for head in module.heads], 1)
    restored = module.deconv(dense_layer(module.out_att, nodes, adjacent).T.reshape(patches.shape))
    return (x + F.interpolate(restored[None], x.shape[1:], mode="bilinear", align_corners=True)[0]).relu()


def test_the_graph_module_equals_a_dense_one(monkeypatch):
    monkeypatch.setattr(graph, "CPU_PAIRS", 1000)  # Several chunks.
    torch.manual_seed(0)
    module, x = graph.GraphModule(16, heads=2), torch.randn(2, 16, 20, 26, requires_grad=True)
    ours, wanted = module(x), torch.stack([dense_module(module, one) for one in x])
    torch.testing.assert_close(ours, wanted, atol=1e-5, rtol=0)
    upstream = torch.randn_like(x)
    gradients = [torch.autograd.grad(out, [x, *module.parameters()], upstream) for out in (ours, wanted)]
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=1e-4)
    monkeypatch.setattr(graph, "NEIGHBOURS", 10)
    assert (module(x) - wanted).abs().max() > 0.01


def test_backward_keeps_nothing_as_large_as_all_pairs():
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda kept: sizes.append(kept.numel()), lambda _: None):
        graph.GraphModule(8, heads=2)(torch.randn(1, 8, 90, 90))
    assert max(sizes) < 900**2 / 10


def test_a_node_is_not_its_own_neighbour_even_among_equals():
    neighbours = graph.farthest(torch.zeros(1, 4, 2), 3)[0]
    assert neighbours.sort().values.tolist() == [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]]


def left_half(size):
    return (torch.arange(size) < size // 2).expand(1, size, size).float()


@pytest.mark.parametrize(("width", "columns"), [(3, [0, 1, 12, 13, 14, 15]), (4, [0, 1, 2, 11, 12, 13, 14, 15, 16])])
def test_the_boundary_by_hand(width, columns):
    """One differing column of 7 or 9 is under 15% and two are over. The mask's edge at the box counts as well."""
    assert boundary(left_half(28) > 0, width)[0, 14].nonzero()[:, 0].tolist() == columns


def test_the_boundary_loss_by_hand():
    """Rows 12 to 15 of 28 become rows 24 to 31 of 56, where row i lies at i x 27 / 55."""
    wanted, nothing = left_half(28).mT, torch.full((1, 28, 28), -1.0)
    fine = torch.zeros(1, 56, 56, requires_grad=True)
    for coarse, target in ((nothing, wanted), (wanted - 0.5, 0 * wanted)):
        loss = boundary_loss(fine, torch.ones(1, 56, 56), coarse, target)
        assert loss.item() == pytest.approx(math.log(2))
        assert torch.autograd.grad(loss, fine)[0][0, :, 28].nonzero()[:, 0].tolist() == [0, 1, 2, 3, *range(24, 32)]
    assert boundary_loss(fine, torch.ones(1, 56, 56), nothing, 0 * wanted) == 0


def test_fine_logits_replace_coarse_ones_near_the_boundary_only():
    merged = merge(torch.full((1, 56, 56), 9.0), 2 * left_half(28) - 1)[0, 28]
    assert merged.tolist() == pytest.approx([9] * 6 + [1] * 16 + [9] * 12 + [-1] * 22)


def released_layout(width, classes):
    """Our name, the authors' name and the weight's shape for each layer of the mask head."""
    square = (width, width, 3, 3)
    for index in range(2):
        yield f"lcf_convs.{index}", f"lcf_convs.{index}.conv", square
        yield f"gff_convs.{index}", f"gff_convs.{index}.conv", square
    yield "graph.conv", "gff_convs.2.conv.conv", square
    yield "graph.deconv", "gff_convs.2.deconv", square
    for index, own in enumerate((width, width // 2)):
        for ours, theirs, shape in [
            ("gff_transform_in", "gff_transform_in", (own, width, 1, 1)),
            ("fuse", "fuse_conv.0", (own, 2 * own + 1, 1, 1)),
            *((f"dilated.{n}", f"fuse_conv.1.dilation_conv_{n}.conv", (own, own, 3, 3)) for n in (1, 2, 3)),
            ("merge", "fuse_conv.1.merge_conv.conv", (own, own, 1, 1)),
            ("fuse_transform_out", "fuse_transform_out", (own // 2 - 1, own, 1, 1)),
        ]:
            yield f"stages.{index}.{ours}", f"stages.{index}.{theirs}", shape
    for index, outputs in enumerate((classes, classes, 1)):
        yield f"stage_lcf_logits.{index}", f"stage_lcf_logits.{index}", (outputs, width >> index, 1, 1)


def test_a_checkpoint_of_the_authors_layout_is_imported_strictly():
    network = build("watermask", backbone_width=0.125, pyramid_width=16, fc_width=16)
    state, wanted = {}, {}

    def add(ours, theirs, shape):
        state[theirs] = wanted[ours] = torch.randn(shape)

    for key, tensor in network.state_dict().items():
        if key.startswith("neck."):
            add(key, ".conv.".join(key.rsplit(".", 1)), tensor.shape)
        elif not key.startswith("mask_head."):
            add(key, key.replace("boxes.rpn", "rpn").replace("boxes.", "roi_head."), tensor.shape)
    for ours, theirs, shape in released_layout(16, 7):
        add(f"mask_head.{ours}.weight", f"roi_head.mask_head.{theirs}.weight", shape)
        add(f"mask_head.{ours}.bias", f"roi_head.mask_head.{theirs}.bias", shape[:1])
    for ours, theirs, inputs in (
        ("heads.0", "attention_0", 16),
        ("heads.1", "attention_1", 16),
        ("out_att", "out_att", 32),
    ):
        add(f"mask_head.graph.{ours}.W", f"roi_head.mask_head.gff_convs.2.{theirs}.W", (inputs, 16))
        add(f"mask_head.graph.{ours}.a", f"roi_head.mask_head.gff_convs.2.{theirs}.a", (32, 1))

    network.import_checkpoint(state)
    torch.testing.assert_close(dict(network.state_dict()), wanted, atol=0, rtol=0)
    with pytest.raises(InputError, match=r"left over.*heads\.1"):
        build("watermask", backbone_width=0.125, pyramid_width=16, fc_width=16, graph_heads=1).import_checkpoint(state)
