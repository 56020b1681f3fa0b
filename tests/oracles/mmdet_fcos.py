"""Runs MMDetection's FCOS head, set up like RDPNet's, on the weights, maps and objects of a file.

Usage: mmdet_fcos.py CASE.pt RESULT.pt
"""

import sys

import torch
from mmdet.models.dense_heads import FCOSHead
from mmdet.utils import register_all_modules
from mmengine.structures import InstanceData

register_all_modules()
case = torch.load(sys.argv[1])
state = case["state"]
classes, width = state["cls_logits.weight"].shape[:2]
head = FCOSHead(
    num_classes=classes,
    in_channels=case["levels"][0].shape[1],
    feat_channels=width,
    strides=[8, 16, 32, 64, 128],
    conv_bias=True,
    norm_cfg={"type": "GN", "num_groups": width // 4},
)
own = {f"scales.{level}.scale": state["scales"][level] for level in range(5)}
for kind in ("weight", "bias"):
    for theirs, ours in (("conv_cls", "cls_logits"), ("conv_reg", "bbox_pred"), ("conv_centerness", "centerness")):
        own[f"{theirs}.{kind}"] = state[f"{ours}.{kind}"]
    for theirs, ours in (("cls_convs", "cls_tower"), ("reg_convs", "bbox_tower")):
        for layer in range(4):
            own[f"{theirs}.{layer}.conv.{kind}"] = state[f"{ours}.{3 * layer}.{kind}"]
            own[f"{theirs}.{layer}.gn.{kind}"] = state[f"{ours}.{3 * layer + 1}.{kind}"]
head.load_state_dict(own)

levels = [level.requires_grad_() for level in case["levels"]]
objects = [InstanceData(bboxes=boxes, labels=labels) for boxes, labels in case["objects"]]
labels, distances = head.get_targets(
    head.prior_generator.grid_priors([level.shape[2:] for level in levels], device="cpu"), objects
)
losses = head.loss_by_feat(*head(levels), objects, [{} for _ in objects])
result = {
    "labels": torch.cat([level.view(len(objects), -1) for level in labels], 1),
    "distances": torch.cat([level.view(len(objects), -1, 4) for level in distances], 1),
    "losses": {name: loss.detach() for name, loss in losses.items()},
    "gradients": torch.autograd.grad(losses["loss_bbox"] + losses["loss_centerness"], levels),
}
torch.save(result, sys.argv[2])
