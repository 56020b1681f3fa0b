"""The cheaper orders of computing that instance networks take on a CPU, against the plain ones."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close
from torchvision.ops import roi_align

from harness.nn import Objects
from harness.nn.cost import count_macs
from methods.mask2former import loss
from methods.parts.detection.bags import weighted_rows
from methods.parts.detection.mask_branch import doubled_logits
from methods.parts.detection.masks import mask_targets
from methods.parts.detection.pyramid import Pyramid
from methods.parts.points import sample_points
from methods.parts.queries.losses import mask_dice
from methods.parts.queries.repeats import without_repeats
from methods.pointrend.head import PointRendHead


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def assert_same_with_gradients(ours, wanted, inputs):
    outer = torch.randn_like(wanted)
    results = [(out, *torch.autograd.grad(out, inputs, outer)) for out in (ours, wanted)]
    assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_weighted_rows_that_repeat(dtype):
    table, weights = torch.randn(9, 5, requires_grad=True), torch.randn(300, 12, requires_grad=True)
    rows = torch.randint(8, (300, 12), dtype=dtype)
    wanted = (table[rows] * weights[..., None]).sum(1)
    assert_same_with_gradients(weighted_rows(table, rows, weights), wanted, (table, weights))


def test_doubling_for_the_own_class_alone():
    upsample, classifier = nn.ConvTranspose2d(6, 6, 2, 2), nn.Conv2d(6, 3, 1)
    x, labels = torch.randn(23, 6, 4, 5, requires_grad=True), torch.randint(3, (23,))
    wanted = classifier(upsample(x).relu())[range(23), labels]
    inputs = (x, *upsample.parameters(), *classifier.parameters())
    assert_same_with_gradients(doubled_logits(x, upsample, classifier, labels), wanted, inputs)


def test_targets_cut_object_by_object_equal_those_of_whole_float_masks():
    masks, objects = torch.rand(30, 40, 50) < 0.5, torch.randint(30, (60,))
    corners = torch.rand(60, 2) * 60 - 10
    boxes = torch.cat([corners, corners + torch.rand(60, 2) * 30], 1)
    targets = [Objects(torch.zeros(len(own), 4), torch.zeros(len(own)).long(), own) for own in masks.split(20)]
    wanted = roi_align(masks[:, None].float(), torch.column_stack([objects, boxes]), 14, aligned=True)[:, 0] >= 0.5
    assert torch.equal(mask_targets(targets, objects, boxes, 14), wanted.float())


def test_points_of_the_projected_map_give_the_point_head_s_logits():
    head, pyramid = PointRendHead(3, 8, 16), Pyramid([torch.randn(2, 8, 10, 12)])
    for parameter in head.point.parameters():
        nn.init.normal_(parameter, std=0.3)
    rois = torch.column_stack([torch.arange(7) % 2, torch.rand(7, 2) * 20 - 5, torch.rand(7, 2) * 30 + 25])
    given = rois, torch.arange(7) % 3, torch.randn(7, 3, 7, 7), torch.rand(7, 50, 2)
    with torch.no_grad():
        ours = head._projected_logits(Pyramid([head.point.project(pyramid.levels[0])]), *given)
        assert_close(ours, head._point_logits(pyramid, *given))


@pytest.mark.parametrize("count", [20, 200], ids=["at the points", "at the cells"])
def test_the_matching_cost_is_that_of_sampled_masks(count):
    kernels, features, masks = torch.randn(2, 5, 4), torch.randn(4, 6, 9), torch.rand(3, 24, 36) < 0.5
    with torch.random.fork_rng([]):
        points = torch.rand(1, count, 2)
    logits = sample_points(torch.einsum("lqc,chw->lqhw", kernels, features), points.expand(2, -1, -1))
    logits, wanted = torch.broadcast_tensors(logits[:, None], sample_points(masks[None].float(), points)[:, :, None])
    entropy = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none").mean(3)
    assert_close(loss._mask_cost(kernels, features, masks, count), 5 * entropy + 5 * mask_dice(logits, wanted))


def test_true_masks_are_sampled_in_pieces(monkeypatch):
    monkeypatch.setattr(loss, "CPU_POINTS", 100)
    masks, chosen, points = torch.rand(3, 5, 7) < 0.5, torch.tensor([2, 0, 2, 1, 1]), torch.rand(5, 40, 2)
    assert_close(loss.sample_masks(masks, chosen, points), sample_points(masks[chosen, None].float(), points)[:, 0])


def test_repeated_queries_are_computed_once_and_counted_each_time():
    queries = torch.tensor([4, 1, 4, 4, 0])
    distinct, sources = without_repeats(queries)
    assert len(distinct) == 3 and torch.equal(distinct[sources], queries)
    with count_macs():
        distinct, sources = without_repeats(queries)
    assert len(distinct) == 5 and torch.equal(distinct[sources], queries)
