import math

import cv2
import pytest
import torch
import torch.nn.functional as F

from harness import Setup
from harness.nn import Images, Objects
from methods.s4net import METHODS, S4NetOptions
from methods.s4net.detector import AnchorHead, Anchors, TopDownPyramid, detect, detector_losses
from methods.s4net.network import S4Net
from methods.s4net.segmentation import SegmentationBranch, full_masks, mask_loss, roi_signs


def build(classes=1, pretrained=True, **options):
    return S4Net(S4NetOptions(**options), Setup(classes, METHODS[0].recipe.size, pretrained))


def objects(boxes):
    masks = torch.zeros(len(boxes), 64, 96, dtype=torch.bool)
    for mask, (x1, y1, x2, y2) in zip(masks, boxes, strict=True):
        mask[y1:y2, x1 : (x1 + x2) // 2] = True
    return Objects(torch.tensor(boxes).view(-1, 4).float(), torch.arange(len(boxes)), masks)


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


# Each further class adds three 3x3 kernels on 512 channels, with their biases.
@pytest.mark.parametrize(("classes", "added"), [(1, 0), (7, 6 * 3 * (9 * 512 + 1))])
def test_parameter_count(classes, added):
    with torch.device("meta"):
        network = build(classes)
    parts = [count(part) for part in (network.pyramid, network.detector, network.segmentation)]
    assert parts == [2_754_304, 1_263_122 + added, 739_010]
    assert count(network) == 28_211_348 + added
    assert all(parameter.requires_grad for parameter in network.parameters())


def picture(signs):
    return ["".join(".+-"[int(sign)] for sign in row) for row in signs]


def test_roi_masking_marks_the_box_and_a_band_of_a_third():
    expected = [
        "............",
        ".----------.",
        ".--++++++--.",
        ".--++++++--.",
        ".--++++++--.",
        ".----------.",
    ]
    assert picture(roi_signs(torch.tensor([[24.0, 16, 72, 40]]), (6, 12), clip_band=False)[0]) == expected


@pytest.mark.parametrize(
    ("clip_band", "expected"),
    [(False, ["......", "+++...", "+++...", "......"]), (True, ["----..", "+++-..", "+++-..", "----.."])],
)
def test_a_band_that_crosses_the_left_edge(clip_band, expected):
    assert picture(roi_signs(torch.tensor([[0.0, 8, 24, 24]]), (4, 6), clip_band)[0]) == expected


def test_roi_masking_equals_slicing_with_negative_indices():
    corners = 320 * torch.rand(200, 2, 2, generator=torch.Generator().manual_seed(0))
    boxes = corners.sort(1).values.flatten(1)
    for signs, (x1, y1, x2, y2) in zip(roi_signs(boxes, (40, 40), False), (boxes / 8).tolist(), strict=True):
        expected, dx, dy = torch.zeros(40, 40), (x2 - x1) / 3, (y2 - y1) / 3
        expected[int(y1 - dy) : math.ceil(y2 + dy), int(x1 - dx) : math.ceil(x2 + dx)] = -1
        expected[int(y1) : math.ceil(y2), int(x1) : math.ceil(x2)] = 1
        assert torch.equal(signs, expected)


@torch.no_grad()
def test_segmentation_branch_against_a_transcription():
    torch.manual_seed(0)
    branch, level, signs = SegmentationBranch(8, 16), 20 * torch.randn(2, 8, 9, 11), torch.randint(-1, 2, (3, 9, 11))
    layers = [layer for layer in branch.modules() if isinstance(layer, torch.nn.Conv2d)]

    def conv(index, x, dilation=1):
        return F.conv2d(x, layers[index].weight, layers[index].bias, padding="same", dilation=dilation).relu()

    ours = branch(level, signs, torch.tensor([1, 0, 1])).sigmoid()
    assert ours.std() > 0.05
    for probability, image, sign in zip(ours, (1, 0, 1), signs, strict=True):
        x = F.max_pool2d(conv(0, level[image]) * sign, 3, 1, 1)
        x = conv(3, F.max_pool2d(x + conv(2, conv(1, x)), 3, 1, 1), dilation=2)
        torch.testing.assert_close(probability, conv(6, x + conv(5, conv(4, x))).softmax(0)[1])


@torch.no_grad()
def test_pyramid_against_a_transcription():
    torch.manual_seed(0)
    pyramid = TopDownPyramid([2, 3, 4, 5], 6)
    maps = [torch.randn(1, channels, side, side) for channels, side in ((2, 32), (3, 16), (4, 8), (5, 4))]
    expected = {5: pyramid.laterals[3](maps[3])}
    expected[6] = expected[5].view(1, 6, 2, 2, 2, 2).mean((3, 5))
    for level in (4, 3, 2):
        above = F.interpolate(expected[level + 1], scale_factor=2, mode="bilinear")
        expected[level] = pyramid.outputs[level - 2](pyramid.laterals[level - 2](maps[level - 2]) + above)
    torch.testing.assert_close(pyramid(maps), [expected[level] for level in range(2, 7)])


@torch.no_grad()
def test_each_output_belongs_to_the_anchor_of_its_cell():
    levels = [torch.zeros(1, 1, 320 // stride, 320 // stride) for stride in (4, 8, 16, 32, 64)]
    anchors, head = Anchors.of(levels), AnchorHead(1, 1, classes=1)
    assert anchors.counts == [19200, 4800, 1200, 300, 75]
    assert [level[1, 2].item() * 2 for level in anchors.boxes.split(anchors.counts)] == [16, 32, 64, 128, 256]
    for parameter in head.parameters():
        parameter.zero_()
    head.hidden.weight[0, 0, 1, 1] = head.logits.weight[3, 0, 1, 1] = head.deltas.weight[6, 0, 1, 1] = 1
    levels[1][0, 0, 5, 9] = 1
    logits, deltas = head(levels)
    ((_, anchor, label),) = logits.nonzero().tolist()
    assert label == 1
    assert deltas.nonzero().tolist() == [[0, anchor, 2]]
    assert anchors.boxes[anchor].tolist() == [72 - 16, 40 - 16, 72 + 16, 40 + 16]


def test_detector_losses_by_hand():
    # IoUs with the true box: 1, 0.5 and 0.39 on the first level, 0.4 on the second. 300 more anchors lie far off.
    near = [[0.0, 0, 10, 10], [0, 0, 20, 10], [0, 0, 3.9, 10], [0, 0, 10, 25]]
    anchors = Anchors(torch.tensor(near + [[90, 90, 99, 99]] * 300), [3, 301])
    probabilities = torch.tensor(
        [[0.1, 0.1, 0.8], [0.25, 0.25, 0.5], [0.2, 0.4, 0.4], [0.5, 0.25, 0.25]]
        + [[0.9, 0.05, 0.05]] * 200
        + [[0.5, 0.25, 0.25]] * 100
    )
    deltas = torch.zeros(304, 4)
    deltas[0, 0], deltas[2] = 0.1, 5
    losses = detector_losses(probabilities.log(), deltas, anchors, torch.tensor([[0.0, 0, 10, 10]]), torch.tensor([1]))

    assert losses["positives"].item() == pytest.approx(-0.3 * math.log(0.8 * 0.5 * 0.25) / 3)
    hardest = math.log(0.2) + 100 * math.log(0.5) + 155 * math.log(0.9)
    assert losses["negatives"].item() == pytest.approx(-0.3 * hardest / 256, rel=1e-5)
    first_level = (4.5 * 0.1**2 + (0.25 - 1 / 18) + (math.log(2) - 1 / 18)) / 2
    second_level = (0.3 - 1 / 18) + (math.log(2.5) - 1 / 18)
    assert losses["box"].item() == pytest.approx((first_level + second_level) / 4)


def test_mask_loss_counts_only_cells_inside_the_box():
    masks = torch.zeros(1, 8, 24, dtype=torch.bool)
    masks[0, 2:, 2:10] = True
    log_odds = torch.tensor([[[0.8, 0.4, 0.99]]]).logit()
    loss = mask_loss(log_odds, torch.tensor([[[True, True, False]]]), masks)
    assert loss.item() == pytest.approx(-(math.log(0.8) + math.log(0.6)) / 2)


def test_detection_suppresses_within_a_class_and_keeps_twenty_however_unlikely():
    apart = [[20.0 * index, 50, 20 * index + 10, 60] for index in range(30)]
    anchors = Anchors(torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 5], [0, 200, 10, 210], *apart]), [33])
    probabilities = torch.tensor([[0.1, 0.9, 0], [0.1, 0.6, 0.3], [0, 1, 0]] + [[0.999, 0.001, 0]] * 30)
    found = detect(probabilities.log(), torch.zeros(33, 4), anchors, (100, 600))
    assert found.scores.tolist() == pytest.approx([0.9, 0.3] + [0.001] * 18, rel=1e-4)
    assert found.labels.tolist() == [0, 1] + [0] * 18


def test_masks_are_opencv_s_lanczos_within_the_box():
    probabilities = torch.rand(1, 40, 40, generator=torch.Generator().manual_seed(0))
    (mask,) = full_masks(probabilities, torch.tensor([[0.0, 64, 160, 320]]), (320, 320), (480, 650))
    resized = torch.from_numpy(cv2.resize(probabilities[0].numpy(), (650, 480), interpolation=cv2.INTER_LANCZOS4))
    expected = torch.zeros(480, 650, dtype=torch.bool)
    expected[96:, :325] = resized[96:, :325] > 0.5
    assert ((resized - 0.5).abs()[mask != expected] < 1e-5).all()
    assert not mask[:96].any() and not mask[:, 325:].any()


def test_masks_leave_out_the_padding():
    probabilities = torch.zeros(1, 8, 12)
    probabilities[0, :3, :5] = 1
    (mask,) = full_masks(probabilities, torch.tensor([[0.0, 0, 80, 48]]), (48, 80), (96, 160))
    assert (mask[:, 0].sum(), mask[0].sum()) == (48, 80)


def test_tied_logits_are_background():
    assert not full_masks(torch.full((1, 8, 8), 0.5), torch.tensor([[0.0, 0, 64, 64]]), (64, 64), (211, 333)).any()


def test_the_rectified_mask_logits_outlive_images_that_pull_them_in_turn():
    torch.manual_seed(0)
    branch = build(**METHODS[0].smoke).segmentation
    optimizer = torch.optim.SGD(branch.parameters(), lr=0.002, momentum=0.9)
    level, signs = torch.randn(1, 16, 4, 4), torch.ones(1, 4, 4)
    for foreground in [True] * 10 + [False] * 30 + [True] * 60:
        optimizer.zero_grad()
        loss = mask_loss(branch(level, signs, torch.tensor([0])), signs > 0, torch.full((1, 32, 32), foreground))
        loss.backward()
        optimizer.step()
    assert loss < 0.95 * math.log(2)


def test_a_batch_s_loss_is_the_mean_of_its_images():
    torch.manual_seed(0)
    network, pixels = build(2, **METHODS[0].smoke), torch.randn(2, 3, 64, 96)
    for parameter in network.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    targets = [objects([[8, 8, 50, 40], [60, 20, 90, 60]]), objects([[30, 10, 70, 50]])]

    def loss(part):
        sizes = [(64, 96)] * len(targets[part])
        return network.loss(Images(pixels[part], sizes, sizes), targets[part])

    first, second = loss(slice(0, 1)), loss(slice(1, 2))
    torch.testing.assert_close(loss(slice(0, 2)), {name: (first[name] + second[name]) / 2 for name in first})


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("boxes", [[], [[8, 8, 50, 40]]])
def test_every_parameter_has_a_finite_gradient(boxes, bf16):
    network = build(2, pretrained=False, **METHODS[0].smoke)
    images = Images(torch.randn(2, 3, 64, 96), [(64, 96), (50, 70)], [(64, 96), (100, 140)])
    with torch.autocast("cpu", enabled=bf16):
        losses = network.loss(images, [objects(boxes), objects([])])
    sum(losses.values()).backward()
    assert all(loss.dtype == torch.float32 for loss in losses.values())
    assert all((losses[name] > 0) == bool(boxes) for name in ("positives", "box", "mask"))
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
    with torch.no_grad(), torch.autocast("cpu", enabled=bf16):
        assert [found.masks.shape[1:] for found in network.eval().predict(images)] == images.originals
