"""Mask R-CNN and PointRend against mmdet, with the same weights and input."""

import pytest
import torch

from harness.nn import rename
from methods.parts.detection.boxes import rescale
from tests.methods.mmdet_parity import (
    assert_same_detections,
    batch,
    build,
    fixed_draws,
    mmdet_reference,
    planted_change,
)

# Fewer regions than published, to save time, and smaller anchors, which put more of them on these small objects.
OPTIONS = {"backbone": "resnet50", "proposals": 150, "rois": 32, "detections": 12, "anchor_scale": 6}
OVERRIDES = {
    "rpn_head.anchor_generator.scales": [6],
    "train_cfg.rpn_proposal.nms_pre": 300,
    "train_cfg.rpn_proposal.max_per_img": 150,
    "train_cfg.rcnn.sampler.num": 32,
    "test_cfg.rpn.nms_pre": 150,
    "test_cfg.rpn.max_per_img": 150,
    "test_cfg.rcnn.max_per_img": 12,
}
SPREADS = {"rpn_cls": 1.0, "rpn_reg": 0.2, "fc_cls": 1.5, "fc_reg": 0.7, "(conv|fc)_logits": 2.0}
CASES = {
    "mask-rcnn": ("mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py", {"train_cfg.rcnn.assigner.match_low_quality": False}, {}),
    "pointrend": ("point_rend/point-rend_r50-caffe_fpn_ms-1x_coco.py", {}, {"caffe": True}),
}
LOSSES = {
    "rpn_class": "loss_rpn_cls",
    "rpn_box": "loss_rpn_bbox",
    "class": "loss_cls",
    "box": "loss_bbox",
    "mask": "loss_mask",
    "point": "loss_point",
}


@pytest.fixture(scope="module", params=CASES)
def case(request, openmmlab, tmp_path_factory):
    config, overrides, options = CASES[request.param]
    reference = mmdet_reference(openmmlab, tmp_path_factory.mktemp("mmdet"), config, SPREADS, OVERRIDES | overrides)
    network = build(request.param, **OPTIONS, **options)
    network.import_checkpoint(reference["state"])
    images, targets = batch()
    if options.get("caffe"):  # mmdet's network took the channels as BGR.
        images.pixels.copy_(images.pixels.flip(1))
    return network.to(memory_format=torch.channels_last), reference, images, targets


def test_the_same_parameters_train(case):
    network, reference, *_ = case
    assert sum(parameter.numel() for parameter in network.parameters()) == reference["parameters"]
    assert sum(p.numel() for p in network.parameters() if p.requires_grad) == reference["trainable"]


@torch.no_grad()
def test_detections_and_masks(case):
    network, reference, images, _ = case
    assert_same_detections(network.eval().predict(images), reference["detections"])
    for found, theirs, size, original in zip(
        network.detect(images), reference["detections"], images.sizes, images.originals, strict=True
    ):
        torch.testing.assert_close(rescale(found.boxes, size, original), theirs["bboxes"], atol=0.01, rtol=0)


@torch.no_grad()
@pytest.mark.parametrize(("part", "factor"), [("backbone", 1.05), ("mask_head", -1)])
def test_a_planted_change_in_one_channel_is_noticed(case, part, factor):
    network, reference, images, _ = case
    with planted_change(next(network.get_submodule(part).parameters()), factor):
        found = network.eval().predict(images)
    with pytest.raises(AssertionError):
        assert_same_detections(found, reference["detections"])


def test_losses_and_gradients(case):
    network, reference, images, targets = case
    with fixed_draws():
        losses = network.train().loss(images, targets)
    assert min(reference["losses"].values()) > 0.01
    assert {LOSSES[name]: term.item() for name, term in losses.items()} == pytest.approx(reference["losses"], rel=2e-5)
    sum(losses.values()).backward()
    norms = {name: p.grad.norm() for name, p in network.named_parameters() if p.grad is not None}
    # ReLUs that rounding tips over: noise of 1e-6 on the input alone moves the backbone's norms by up to 0.25%.
    torch.testing.assert_close(norms, rename(reference["gradient_norms"], network.checkpoint_keys), rtol=0.01, atol=0)
