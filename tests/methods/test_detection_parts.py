import math

import pytest
import torch
import torch.nn.functional as F
from torchvision.ops import box_iou, roi_align

from harness.nn import Objects
from methods.parts.detection import masks
from methods.parts.detection.boxes import decode, encode, overlaps
from methods.parts.detection.options import SMOKE
from methods.parts.detection.pyramid import STRIDES, Pyramid
from methods.parts.detection.rpn import RPN, grid_anchors
from methods.parts.detection.sampling import IGNORED, NEGATIVE, assign, sample
from methods.parts.detection.settings import DetectorSettings
from tests.methods.mmdet_parity import batch, build

NAMES = ["mask-rcnn", "pointrend", "watermask"]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random_boxes(count, reach):
    corners = torch.rand(count, 2) * reach - 0.1 * reach
    return torch.cat([corners, corners + 1 + torch.rand(count, 2) ** 2 * reach], 1)


def random_levels(height, width):
    return [torch.randn(2, 3, math.ceil(height / s), math.ceil(width / s), requires_grad=True) for s in STRIDES]


def test_box_deltas_by_hand():
    prior, box = torch.tensor([[0.0, 0, 10, 20]]), torch.tensor([[0.0, 0, 20, 10]])
    deltas = encode(box, prior, (0.1, 0.2))
    assert deltas[0].tolist() == pytest.approx([5, -2.5, 5 * math.log(2), -5 * math.log(2)])
    torch.testing.assert_close(decode(deltas, prior, (0.1, 0.2)), box)
    assert decode(torch.tensor([[0, 0, 99.0, 0]]), prior)[0].tolist() == pytest.approx([5 - 312.5, 0, 5 + 312.5, 20])


def test_overlaps_are_torchvisions():
    few, many = random_boxes(5, 100), random_boxes(200, 100)
    torch.testing.assert_close(overlaps(few, many), box_iou(few, many))


def test_anchors_have_the_ratio_outside_and_are_not_rounded():
    anchors = grid_anchors(torch.empty(1, 1, 2, 3), 4, (4, 8))[1, 2]
    root = math.sqrt(2)
    sides = [[16 * root, 16 / root], [32 * root, 32 / root], [16, 16], [32, 32], [16 / root, 16 * root]]
    torch.testing.assert_close(anchors[:5, 2:] - anchors[:5, :2], torch.tensor(sides))
    torch.testing.assert_close(anchors[:, 2:] + anchors[:, :2], torch.tensor([[16.0, 8]] * 6))


def test_assignment_by_hand():
    def strips(*spans):
        return torch.tensor([[left, 0.0, right, 1] for left, right in spans])

    truth, priors = strips((0, 10), (20, 30), (40, 50)), strips((0, 8), (0, 5), (0, 2), (20, 24), (40, 42))
    assert assign(priors, truth, 0.7, 0.3).tolist() == [0, IGNORED, NEGATIVE, IGNORED, NEGATIVE]
    assert assign(priors, truth, 0.7, 0.3, low_quality=0.3).tolist() == [0, IGNORED, NEGATIVE, 1, NEGATIVE]
    assert assign(priors[:1], strips((0, 8), (0, 10)), 0.5, 0.5, low_quality=0.5).tolist() == [1]
    assert assign(priors, truth[:0], 0.7, 0.3, low_quality=0.3).tolist() == [NEGATIVE] * 5


@pytest.mark.parametrize(("offered", "drawn"), [((50, 50), (4, 12)), ((1, 50), (1, 15)), ((50, 2), (4, 2))])
def test_sampling_keeps_the_share_of_positives(offered, drawn):
    matches = torch.tensor([IGNORED] * 20 + [3] * offered[0] + [NEGATIVE] * offered[1])
    chosen, kinds = sample(matches, 16, 0.25)
    assert kinds.tolist() == [3] * drawn[0] + [NEGATIVE] * drawn[1] + [IGNORED] * (16 - sum(drawn))
    assert torch.equal(matches[chosen][: sum(drawn)], kinds[: sum(drawn)])
    assert len(chosen.unique()) == 16
    assert not torch.equal(sample(matches, 16, 0.25)[0], chosen)


@pytest.mark.parametrize("ratio", [0, 1, 2])
@pytest.mark.parametrize("path", ["_align_by_table", "_align_by_kernel"])
def test_both_paths_of_roi_align_equal_torchvisions_level_by_level(path, ratio, monkeypatch):
    monkeypatch.setattr(Pyramid, "_align_by_table", getattr(Pyramid, path))
    levels = random_levels(600, 800)
    boxes = torch.cat([random_boxes(80, 800), torch.tensor([[9.0, 9, 9, 9], [0, 0, 800, 600], [0, 5, 800, 6]])])
    rois = torch.cat([torch.randint(2, (len(boxes), 1)), boxes], 1)
    sides = (boxes[:, 2:] - boxes[:, :2]).prod(1).sqrt()
    chosen = [sum(side >= bound for bound in (112, 224, 448)) for side in sides.tolist()]
    assert set(chosen) == {0, 1, 2, 3}
    wanted = torch.cat(
        [roi_align(levels[i], roi[None], 7, 1 / STRIDES[i], ratio, True) for roi, i in zip(rois, chosen, strict=True)]
    )
    ours, upstream = Pyramid(levels).align(rois, 7, ratio), torch.randn_like(wanted)
    torch.testing.assert_close(ours, wanted, atol=2e-4, rtol=0)
    gradients = [torch.autograd.grad(out, levels[:4], upstream) for out in (ours, wanted)]
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=0)


def test_autocast_does_not_round_coordinates():
    levels = [level.bfloat16() for level in random_levels(600, 800)]
    rois, points = F.pad(random_boxes(20, 600), (1, 0)), torch.rand(2, 9, 2) * 600

    def read(pyramid):
        return pyramid.align(rois, 7), pyramid.at_points(torch.arange(2), points)

    with torch.autocast("cpu"):
        ours = read(Pyramid(levels))
    torch.testing.assert_close(ours, read(Pyramid([level.float() for level in levels])), atol=0, rtol=0)


def test_neighbourhoods_are_the_windows_of_a_padded_convolution():
    levels = random_levels(40, 70)
    wanted = torch.cat([F.unfold(level, 3, padding=1)[1].unflatten(0, (3, 9)).permute(2, 1, 0) for level in levels])
    cells = torch.arange(len(wanted))
    assert torch.equal(Pyramid(levels).neighbourhoods(torch.ones_like(cells), cells), wanted)


@pytest.mark.parametrize(("padding", "cells"), [(32, 8 * 16 + 4 * 8 + 2 * 4 + 2 + 1), (None, 1024 + 256 + 64 + 16 + 4)])
def test_anchors_train_on_an_images_own_padding_only(padding, cells):
    rpn, pyramid = RPN(DetectorSettings(width=3, anchor_padding=padding)), Pyramid(random_levels(128, 128))
    assert rpn._on_image(rpn.anchors(pyramid), pyramid.strides, (30, 40)).sum() == 3 * cells


def test_pasting_windows_equals_sampling_the_whole_image():
    probabilities, boxes = torch.rand(30, 28, 28), random_boxes(30, 100)
    centres = torch.stack(torch.meshgrid(torch.arange(90), torch.arange(70), indexing="xy"), -1) + 0.5
    grid = (centres - boxes[:, None, None, :2]) / (boxes[:, 2:] - boxes[:, :2])[:, None, None] * 2 - 1
    wanted = F.grid_sample(probabilities[:, None], grid, align_corners=False)[:, 0]
    assert (wanted >= 0.5).sum() > 2000
    with torch.autocast("cpu"):
        windows = masks.paste_masks(probabilities, boxes, (70, 90))
    for pasted in (windows, masks._paste_window(probabilities, boxes, range(70), range(90))):
        assert ((pasted == (wanted >= 0.5)) | ((wanted - 0.5).abs() < 1e-5)).all()


@pytest.mark.parametrize(
    ("name", "backbone", "classes", "parameters"),
    [
        ("mask-rcnn", "resnet101", 7, 62_995_578),
        ("mask-rcnn", "resnet50", 7, 44_003_450),
        ("pointrend", "resnet101", 7, 75_085_314),
        ("watermask", "resnet101", 7, 66_777_344),
        ("watermask", "resnet101", 1, 66_744_278),
        ("watermask", "resnet50", 7, 47_785_216),
        ("watermask", "resnet50", 1, 47_752_150),
    ],
)
def test_parameter_counts(name, backbone, classes, parameters):
    with torch.device("meta"):
        network = build(name, classes, backbone=backbone)
    assert sum(p.numel() for part in network.components().values() for p in part.parameters()) == parameters


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("empty", [0, 1, 2])
def test_every_parameter_gets_a_gradient_with_or_without_objects(name, empty):
    network, (images, targets) = build(name, pretrained=False, backbone="resnet18", **SMOKE), batch()
    targets[:empty] = [Objects(own.boxes[:0], own.labels[:0], own.masks[:0]) for own in targets[:empty]]
    with torch.autocast("cpu", enabled=empty == 1):
        losses = network.loss(images, targets)
    assert {term.dtype for term in losses.values()} == {torch.float32}
    assert (losses["box"] == 0) == (empty == 2)
    sum(losses.values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@torch.inference_mode()
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("background", "count"), [(0, 10), (20, 0)])
def test_prediction_under_autocast_with_or_without_detections(name, background, count):
    network, (images, _) = build(name, pretrained=False, backbone="resnet18", **SMOKE).eval(), batch()
    network.boxes.bbox_head.fc_cls.bias[-1] = background
    with torch.autocast("cpu"):
        found = network.predict(images)
    assert [own.masks.shape for own in found] == [(count, *original) for original in images.originals]
    assert found[0].scores.dtype == torch.float32
