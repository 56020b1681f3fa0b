import math

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load, save
from torchvision.models import resnet50
from torchvision.ops import roi_align

from harness import InputError, Setup
from harness.nn import Images, Objects, load_strictly
from methods.parts.detection.box_stage import Found
from methods.parts.detection.pyramid import Pyramid
from methods.rdpnet import METHODS, RDPNetOptions
from methods.rdpnet.boxes import as_half_pixel_rois
from methods.rdpnet.fcos import FCOSHead, PointOutputs, detect, fcos_losses, point_targets
from methods.rdpnet.network import RDPNet, mask_examples
from tests.methods import rdpnet_reference

RECIPE = METHODS[0].recipe


def build(classes=1, pretrained=True, **options):
    return RDPNet(RDPNetOptions(**options), Setup(classes, RECIPE.size, pretrained))


def objects(boxes, labels, size=(1, 1)):
    boxes = torch.tensor(boxes, dtype=torch.float32).view(-1, 4)
    masks = torch.zeros(len(boxes), *size, dtype=torch.bool)
    for mask, (x1, y1, x2, y2) in zip(masks, boxes.long().tolist(), strict=True):
        mask[y1:y2, x1:x2] = True
    return Objects(boxes, torch.tensor(labels, dtype=torch.int64), masks)


def as_the_engine_feeds(rgb, original):
    pixels = (rgb - torch.tensor(RECIPE.mean)[:, None, None]) / torch.tensor(RECIPE.std)[:, None, None]
    pixels = F.pad(pixels, (0, -rgb.shape[2] % RECIPE.pad, 0, -rgb.shape[1] % RECIPE.pad))
    return Images(pixels[None].contiguous(memory_format=torch.channels_last), [tuple(rgb.shape[1:])], [original])


@pytest.mark.parametrize(
    ("backbone", "classes", "count"),
    [
        ("resnet50", 1, 35_793_614),
        ("resnet50", 7, 35_801_306),
        ("resnet101", 1, 54_733_518),
        ("resnet101", 7, 54_741_210),
    ],
)
def test_parameter_count(backbone, classes, count):
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in build(classes, backbone=backbone).parameters()) == count


def test_fcos_head_targets_and_losses_match_mmdetection(openmmlab, tmp_path):
    torch.manual_seed(0)
    head = FCOSHead(8, 16, classes=3)
    for parameter in head.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    head.bbox_pred.bias.data += 3.5
    levels = [torch.randn(3, 8, 512 // stride, 768 // stride) for stride in (8, 16, 32, 64, 128)]
    targets = [
        objects([[3, 5, 760, 500], [100, 90, 330, 260], [120, 110, 300, 250], [400, 300, 441, 333]], [0, 1, 2, 1]),
        objects([], []),
        objects([[12, 12, 84, 76], [250, 40, 700, 410]], [2, 0]),
    ]
    case = {"state": head.state_dict(), "levels": levels, "objects": [(own.boxes, own.labels) for own in targets]}
    torch.save(case, tmp_path / "case.pt")
    openmmlab("mmdet_fcos.py", tmp_path / "case.pt", tmp_path / "result.pt")
    theirs = torch.load(tmp_path / "result.pt")

    outputs = head([level.requires_grad_() for level in levels])
    labels, distances = point_targets(outputs.points, targets)
    positive = labels >= 0
    assert outputs.class_logits.std() > 0.1
    assert all(level.any() for level in positive.split([len(points) for points in outputs.points], 1))
    assert torch.equal(labels.where(positive, 3), theirs["labels"])
    assert torch.equal(distances[positive], theirs["distances"][positive])

    losses, count = fcos_losses(outputs, targets), positive.sum()
    # MMDetection divides the focal loss by the positives alone.
    torch.testing.assert_close(losses["class"] * (count + len(targets)) / count, theirs["losses"]["loss_cls"])
    torch.testing.assert_close(losses["box"], theirs["losses"]["loss_bbox"])
    torch.testing.assert_close(losses["centreness"], theirs["losses"]["loss_centerness"])
    gradients = torch.autograd.grad(losses["box"] + losses["centreness"], levels)
    for ours, expected in zip(gradients, theirs["gradients"], strict=True):
        assert (ours - expected).norm() < 1e-3 * expected.norm()


def one_point_a_level(class_logits):
    points = [torch.tensor([[stride / 2, stride / 2]]) for stride in (8, 16, 32, 64, 128)]
    return PointOutputs(class_logits.view(1, 5, -1), torch.full((1, 5, 4), math.log(2)), torch.zeros(1, 5), points)


def test_fcos_losses_by_hand():
    # Only the point (4, 4) is positive. Its distances are 4, 2, 1 and 2; it predicts 2 for each.
    losses = fcos_losses(one_point_a_level(torch.zeros(5)), [objects([[0, 2, 5, 6]], [0])])
    assert losses["class"].item() == pytest.approx((0.25 + 4 * 0.75) * 0.5**2 * math.log(2) / (1 + 1))
    assert losses["box"].item() == pytest.approx(-math.log(12 / (20 + 16 - 12)))
    assert losses["centreness"].item() == pytest.approx(math.log(2))


def test_a_level_with_nothing_likely_keeps_its_best_point():
    probabilities = torch.tensor([[0.8, 0.6], [0.4, 0.04], [0.01, 0.03], [0.02, 0.01], [0.001, 0.01]])
    (found,) = detect(one_point_a_level(probabilities.logit()), [(66, 100)], nms_iou=0.6)
    assert found.scores.tolist() == pytest.approx([0.4, 0.3, 0.2, 0.015, 0.01, 0.005])
    assert found.labels.tolist() == [0, 1, 0, 1, 0, 1]
    assert found.boxes[-1].tolist() == pytest.approx([62, 62, 66, 65])


@pytest.mark.parametrize(("nms_iou", "kept"), [(0.58, 4), (0.62, 5)])
def test_suppression_counts_both_ends_of_a_box(nms_iou, kept):
    # The first two boxes span x from 2 to 7 and to 11: an IoU of 6 / 10 with both ends counted, and otherwise 5 / 9.
    outputs = one_point_a_level(torch.zeros(5))
    outputs.log_distances[0, :2] = torch.tensor([[2.0, 2, 3, 6], [6, 6, 3, 2]]).log()
    assert len(detect(outputs, [(100, 100)], nms_iou)[0].boxes) == kept


def test_masks_train_on_true_boxes_and_on_detections_that_cover_one():
    # With both ends counted, the first detection has an IoU of exactly 0.5 and the second of 0.4.
    detected = torch.tensor([[0.0, 0, 4, 9], [0, 0, 3, 9]])
    found = [Found(detected, torch.ones(2), torch.zeros(2))] * 3
    targets = [objects([[50, 50, 60, 60]], [0]), objects([], []), objects([[0, 0, 9, 9]], [0])]
    rois, matched = mask_examples(found, targets)
    assert rois.tolist() == [[0, 50, 50, 60, 60], [2, 0, 0, 4, 9], [2, 0, 0, 9, 9]]
    assert matched.tolist() == [0, 1, 1]


@pytest.mark.parametrize("stride", [8, 128])
def test_pooling_is_the_unaligned_roi_align(stride):
    level = torch.randn(2, 3, 256 // stride, 384 // stride, generator=torch.Generator().manual_seed(0))
    rois = torch.tensor([[0, 0, 0, 383, 255], [1, 30.5, 41.2, 33, 200], [1, 383, 255, 383, 255]])
    pooled = Pyramid([level], [stride]).align(as_half_pixel_rois(rois, stride), 4, ratio=2)
    torch.testing.assert_close(pooled, roi_align(level, rois, 4, 1 / stride, 2, aligned=False), atol=1e-4, rtol=0)


@pytest.fixture(scope="module")
def released():
    torch.manual_seed(0)
    state = rdpnet_reference.released_file(base=8, classes=2)
    rgb = F.interpolate(255 * torch.rand(1, 3, 12, 18), (90, 150), mode="bilinear")[0]
    return state, rgb


@pytest.mark.parametrize("pretrained", [True, False])
@torch.no_grad()
def test_imported_checkpoint_predicts_as_the_original(released, pretrained):
    state, rgb = released
    network = build(2, pretrained, backbone_width=0.125).eval()
    network.import_checkpoint(state)
    (ours,) = network.predict(as_the_engine_feeds(rgb, (201, 333)))
    scores, labels, masks = rdpnet_reference.predict(state, rgb, (201, 333))
    assert (masks.flatten(1).sum(1) > 100).sum() >= 10
    assert set(labels.tolist()) == {0, 1}
    torch.testing.assert_close(ours.scores, scores, atol=1e-5, rtol=0)
    assert torch.equal(ours.labels, labels)
    assert (ours.masks != masks).sum() < 1e-4 * masks.sum()


@torch.no_grad()
def test_stored_weights_remember_where_the_stride_is(released):
    state, rgb = released
    imported, reloaded = (build(2, backbone_width=0.125).eval() for _ in range(2))
    imported.import_checkpoint(state)
    stored = load(save(imported.state_dict()))
    images, expected = as_the_engine_feeds(rgb, (90, 150)), rdpnet_reference.levels(state, rgb)

    load_strictly(reloaded, stored)
    torch.testing.assert_close(reloaded.levels(images), expected, atol=1e-4, rtol=0)
    load_strictly(reloaded, stored | {"stride_in_1x1": torch.tensor(False)})
    assert (reloaded.levels(images)[0] - expected[0]).abs().max() > 0.1


def test_import_names_what_does_not_fit(released):
    state = dict(released[0])
    state["rpn.head.extra"] = state.pop("rpn.head.scales.5.scale")
    with pytest.raises(InputError, match=r"missing: detector\.scales;.*left over: .*another shape: .*cls_logits"):
        build(1, backbone_width=0.125).import_checkpoint(state)


@torch.no_grad()
def test_training_starts_from_torchvision_s_network():
    torch.manual_seed(0)
    theirs, network, pixels = resnet50().eval(), build(width=16), torch.randn(1, 3, 64, 64)
    load_strictly(network, network.state_dict())
    network.load_pretrained("backbone", theirs.state_dict())
    expected = torch.nn.Sequential(*list(theirs.children())[:-2])(pixels)
    assert (network.backbone(pixels)[-1] - expected).norm() < 1e-4 * expected.norm()
    fixed = {name.split(".")[1] for name, parameter in network.named_parameters() if not parameter.requires_grad}
    assert fixed == {"conv1", "layer1"}


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("boxes", [[], [[8, 8, 50, 40]]])
def test_every_parameter_has_a_finite_gradient(boxes, bf16):
    network = build(2, pretrained=False, **METHODS[0].smoke)
    images = Images(torch.randn(2, 3, 64, 96), [(64, 96), (50, 70)], [(64, 96), (100, 140)])
    with torch.autocast("cpu", enabled=bf16):
        losses = network.loss(images, [objects(boxes, [1] * len(boxes), (64, 96)), objects([], [], (64, 96))])
    sum(losses.values()).backward()
    assert all(loss.dtype == torch.float32 for loss in losses.values())
    assert all((losses[name] > 0) == bool(boxes) for name in ("box", "centreness", "mask"))
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
    with torch.no_grad(), torch.autocast("cpu", enabled=bf16):
        assert [found.masks.shape[1:] for found in network.eval().predict(images)] == images.originals
