"""QueryInst and Mask2Former against mmdet, with the same weights and input."""

import re

import pytest
import torch

from harness.nn import rename
from methods.mask2former import METHODS as MASK2FORMER
from methods.mask2former.network import MMDET_KEYS as MASK2FORMER_KEYS
from methods.queryinst.network import MMDET_KEYS as QUERYINST_KEYS
from tests.methods.mmdet_parity import (
    CLASSES,
    assert_same_detections,
    batch,
    build,
    fixed_draws,
    mmdet_reference,
    planted_change,
)

# Fewer queries and points than published, to save time.
CASES = {
    "queryinst": {
        "config": "queryinst/queryinst_r50_fpn_1x_coco.py",
        # A fresh `fc_reg` throws every box out of the image, where all regions are equal.
        # With larger steps than these, a change in the last bit of the pixels moves the masks past the tolerance.
        "spreads": {"fc_reg": 0.1, "fc_cls": 1.5, r"5\.conv_logits": 2.0},
        "overrides": {"rpn_head.num_proposals": 16, "test_cfg.rcnn.max_per_img": 16},
        "options": {"queries": 16, "detections": 16},
        "keys": QUERYINST_KEYS,
        "gradient_tolerance": 0.03,
        "losses": {"class": "loss_cls", "box": "loss_bbox", "giou": "loss_iou", "dice": "loss_mask"},
        "planted": ["box_heads.2.dynamic.norm_in.weight", "mask_heads.5.dynamic.norm_in.weight"],
    },
    "mask2former": {
        "config": "mask2former/mask2former_r50_8xb2-lsj-50e_coco.py",
        "spreads": {"sampling_offsets": 2.0, "attention_weights": 1.0, "cls_embed": 1.5, "mask_feature": 1.0},
        "overrides": {
            "panoptic_head.num_queries": 24,
            "panoptic_head.loss_cls.class_weight": [1.0] * CLASSES + [0.1],
            "train_cfg.num_points": 2000,
        },
        # With 30 queries, one logit of an attention mask is within rounding of zero.
        "options": {"queries": 24, "points": 2000},
        "keys": MASK2FORMER_KEYS,
        "gradient_tolerance": 0.002,
        "losses": {"class": "loss_cls", "mask": "loss_mask", "dice": "loss_dice"},
        "planted": ["pixel_decoder.layers.2.self_attn.sampling_offsets.weight", "decoder.layers.7.norm1.weight"],
    },
}


@pytest.mark.parametrize(("name", "expected"), [("queryinst", 191_455_804), ("mask2former", 62_996_744)])
def test_parameters_at_full_size(name, expected):
    with torch.device("meta"):
        network = build(name)
    assert sum(parameter.numel() for parameter in network.parameters()) == expected
    assert sum(p.numel() for part in network.components().values() for p in part.parameters()) == expected


def test_mask2former_decays_all_but_norms_and_the_decoder_s_embeddings():
    with torch.device("meta"):
        network = build("mask2former")
    (rule,) = (rule for rule in MASK2FORMER[0].recipe.param_rules if rule.decay == 0)
    kinds = torch.nn.LayerNorm | torch.nn.GroupNorm | torch.nn.Embedding
    expected = {
        f"{name}.{key}"
        for name, module in network.named_modules()
        for key, _ in module.named_parameters()
        if isinstance(module, kinds) and name != "pixel_decoder.level_encoding"
    }
    assert {name for name, _ in network.named_parameters() if re.search(rule.match, name)} == expected


@pytest.fixture(scope="module", params=CASES)
def pair(request, openmmlab, tmp_path_factory):
    case = CASES[request.param]
    folder = tmp_path_factory.mktemp("mmdet")
    reference = mmdet_reference(openmmlab, folder, case["config"], case["spreads"], case["overrides"])
    network = build(request.param, backbone="resnet50", **case["options"])
    network.import_checkpoint(reference.pop("state"))
    return network.to(memory_format=torch.channels_last), reference, case


def test_the_same_parameters_train(pair):
    network, reference, _ = pair
    assert sum(parameter.numel() for parameter in network.parameters()) == reference["parameters"]
    assert sum(p.numel() for p in network.parameters() if p.requires_grad) == reference["trainable"]


@torch.no_grad()
def test_detections_and_masks(pair):
    network, reference, _ = pair
    for found in reference["detections"]:
        assert len(found["masks"].sum((1, 2)).unique()) >= 10, "too few different masks to prove anything"
    assert_same_detections(network.eval().predict(batch()[0]), reference["detections"])


@torch.no_grad()
@pytest.mark.parametrize("place", [0, 1])
def test_a_planted_change_in_one_channel_is_noticed(pair, place):
    network, reference, case = pair
    with planted_change(network.get_parameter(case["planted"][place]), -1):
        found = network.eval().predict(batch()[0])
    with pytest.raises(AssertionError):
        assert_same_detections(found, reference["detections"])


def test_losses_and_gradients(pair):
    network, reference, case = pair
    buffers = {name: buffer.clone() for name, buffer in network.named_buffers()}
    with fixed_draws():
        losses = network.train().loss(*batch())
    sum(losses.values()).backward()
    norms = {name: p.grad.norm() for name, p in network.named_parameters() if p.grad is not None}
    network.zero_grad()
    network.load_state_dict(buffers, strict=False)

    assert min(reference["losses"].values()) > 0.01
    expected = {
        ours: sum(value for name, value in reference["losses"].items() if name.endswith(theirs))
        for ours, theirs in case["losses"].items()
    }
    assert sum(expected.values()) == pytest.approx(sum(reference["losses"].values()))
    assert {name: term.item() for name, term in losses.items()} == pytest.approx(expected, rel=1e-4)
    # Through QueryInst's six stages, changing the pixels' last bit alone moves single norms by up to 1.4%.
    theirs = rename(reference["gradient_norms"], case["keys"])
    torch.testing.assert_close(norms, theirs, rtol=case["gradient_tolerance"], atol=1e-6)
    assert torch.stack([(norms[name] / theirs[name] - 1).abs() for name in norms]).nanmedian() < 1e-3
