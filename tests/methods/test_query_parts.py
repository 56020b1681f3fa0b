import math
from itertools import permutations

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torchvision.ops import generalized_box_iou, sigmoid_focal_loss

from harness import Setup, Size
from harness.nn import Images, Objects
from methods import mask2former, oqtr, queryinst
from methods.mask2former.deformable import DeformableAttention, Layout
from methods.mask2former.loss import sample_masks
from methods.mask2former.network import Mask2Former
from methods.oqtr.network import OQTR
from methods.parts.points import sample_points, uncertain_points
from methods.parts.queries.losses import focal, giou
from methods.parts.queries.matching import Truth, match
from methods.parts.sine import masked_sine_encoding, sine_encoding
from methods.queryinst.network import QueryInst


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def objects(count):
    masks = torch.zeros(count, 64, 96, dtype=torch.bool)
    masks[:, 10:30, 20:50] = True
    return Objects(torch.tensor([20.0, 10, 50, 30]).repeat(count, 1), torch.arange(count) % 3, masks)


def test_sine_encoding_by_hand():
    row, column = 2 * math.pi * 2 / 3, 2 * math.pi * 1 / 5
    expected = [wave(angle / period) for angle in (row, column) for period in (1, 100) for wave in (math.sin, math.cos)]
    assert_close(sine_encoding(3, 5, 8, torch.device("cpu"))[0, :, 1, 0], torch.tensor(expected))


def test_masked_sine_encoding_ignores_padding():
    valid = F.pad(torch.ones(1, 3, 5, dtype=torch.bool), (0, 2, 0, 4))
    assert_close(masked_sine_encoding(valid, 16)[..., :3, :5], sine_encoding(3, 5, 16, torch.device("cpu")))


def test_matching_finds_the_cheapest_pairs_with_no_few_and_too_many_objects():
    cost = torch.rand(2, 7, 4)
    matches = match(cost, Truth([objects(2), objects(0), objects(5)]))
    assert matches.counts == [2, 0, 4]
    assert matches.images.tolist() == [0, 0, 2, 2, 2, 2]
    for layer, queries, chosen in zip(cost, matches.queries, matches.objects, strict=True):
        few = min(layer[[0, 1], list(some)].sum() for some in permutations(range(4), 2))
        many = min(layer[list(some), [0, 1, 2, 3]].sum() for some in permutations(range(2, 7), 4))
        assert_close(layer[chosen, queries].sum(), few + many)


def test_giou_and_focal_loss_match_torchvision():
    corners = torch.rand(9, 2)
    boxes = torch.cat((corners, corners + torch.rand(9, 2) / 2), 1)
    assert_close(giou(boxes[:4, None], boxes[4:]), generalized_box_iou(boxes[:4], boxes[4:]))
    logits, positive = 8 * torch.randn(50), torch.rand(50) < 0.5
    assert_close(focal(logits, positive), sigmoid_focal_loss(logits, positive.float()))


def test_bool_masks_are_sampled_as_float_ones_are():
    masks, chosen, points = torch.rand(3, 5, 7) < 0.5, torch.tensor([2, 0, 2]), torch.rand(3, 200, 2)
    assert_close(sample_masks(masks, chosen, points), sample_points(masks[chosen, None].float(), points)[:, 0])


def test_three_quarters_of_the_points_gather_where_a_mask_is_uncertain():
    ramp = torch.linspace(-1, 1, 200).expand(1, 1, 200, 200)
    certainty = sample_points(ramp, uncertain_points(ramp, 400))[0, 0].abs()
    assert certainty[:300].max() < 0.3  # The lowest quarter of 1200 candidates.
    assert certainty[300:].max() > 0.9


def test_deformable_attention_and_its_gradients_match_grid_sample():
    shapes, attention = [(2, 3), (4, 5), (7, 9)], DeformableAttention(32)
    for parameter in attention.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    query, value = torch.randn(2, 2, 89, 32)
    offsets = attention.sampling_offsets(query).view(2, 89, 8, 3, 4, 2)
    weights = attention.attention_weights(query).view(2, 89, 8, 12).softmax(3).view(2, 89, 8, 3, 4)
    centres = torch.tensor([((x + 0.5) / w, (y + 0.5) / h) for h, w in shapes for y in range(h) for x in range(w)])
    total = 0
    for level, values in enumerate(attention.value_proj(value).split([6, 20, 63], 1)):
        height, width = shapes[level]
        where = centres[:, None, None] + offsets[:, :, :, level] / torch.tensor([width, height])
        samples = sample_points(values.mT.reshape(16, 4, height, width), where.transpose(1, 2).reshape(16, -1, 2))
        total = total + torch.einsum("bhcsp,bshp->bshc", samples.view(2, 8, 4, 89, 4), weights[:, :, :, level])
    expected, actual = attention.output_proj(total.flatten(2)), attention(query, value, Layout(2, shapes, query.device))
    assert_close(actual, expected, atol=1e-4, rtol=0)
    gradients = [torch.autograd.grad(out.square().mean(), attention.parameters()) for out in (actual, expected)]
    assert_close(*gradients, atol=1e-5, rtol=1e-4)


@pytest.fixture(params=[(oqtr, OQTR), (queryinst, QueryInst), (mask2former, Mask2Former)], ids=lambda p: p[1].__name__)
def small(request):
    family, network = request.param
    (method,) = family.METHODS
    return network(type(method.options)(**method.smoke), Setup(3, Size(96, 64), pretrained=False))


def images():
    return Images(torch.randn(2, 3, 64, 96), [(64, 96), (50, 70)], [(100, 150), (40, 56)])


@pytest.mark.parametrize("counts", [(0, 0), (0, 21)], ids=["none", "more than queries"])
def test_any_number_of_objects_trains_under_bf16(small, counts):
    with torch.autocast("cpu"):
        losses = small.loss(images(), [objects(count) for count in counts])
    assert all(loss.dtype == torch.float32 and loss.isfinite() for loss in losses.values())
    assert (losses["dice"] > 0) == any(counts)
    sum(losses.values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in small.parameters() if parameter.grad is not None)
    assert small.backbone.conv1.weight.grad.any()


def test_a_diverged_network_gives_a_loss_that_is_not_finite(small):
    torch.nn.init.constant_(small.backbone.conv1.weight, torch.nan)
    assert not sum(small.loss(images(), [objects(2), objects(1)]).values()).isfinite()
