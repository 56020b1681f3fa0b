"""Runs one of mmdet's own configs on a given batch: `python mmdet_reference.py REQUEST.pt REFERENCE.pt`.

`tests/methods/mmdet_parity.py` writes the request and describes both files.
"""

import math
import re
import sys
from pathlib import Path

import mmdet
import torch
from fixed_draws import fixed_rand, tickets
from mmdet.models.task_modules.samplers import RandomSampler
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.mask import BitmapMasks
from mmengine import Config, DefaultScope
from mmengine.structures import InstanceData
from torch import nn


def set_classes(node, classes):
    if isinstance(node, dict):
        for key in node.keys() & {"num_classes", "num_things_classes"}:
            node[key] = classes
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            set_classes(child, classes)


def build(request):
    config = Config.fromfile(Path(mmdet.__file__).parent / ".mim/configs" / request["config"]).model
    config = Config({"model": config})
    config.merge_from_dict({f"model.{key}": value for key, value in request["overrides"].items()})
    config.model.backbone.init_cfg = None
    set_classes(config.model, request["classes"])
    DefaultScope.get_instance("reference", scope_name="mmdet")
    model = MODELS.build(config.model)
    model.init_weights()
    return model


def samples(request):
    batch = []
    for (height, width), original, objects in zip(
        request["sizes"], request["originals"], request["targets"], strict=True
    ):
        sample = DetDataSample(
            metainfo={
                "img_shape": (height, width),
                "ori_shape": original,
                "scale_factor": (width / original[1], height / original[0]),
                "pad_shape": (math.ceil(height / 32) * 32, math.ceil(width / 32) * 32),
                "batch_input_shape": tuple(request["pixels"].shape[2:]),
            }
        )
        masks = BitmapMasks(objects["masks"].byte().numpy(), *objects["masks"].shape[1:])
        sample.gt_instances = InstanceData(bboxes=objects["boxes"], labels=objects["labels"], masks=masks)
        batch.append(sample)
    return batch


@torch.no_grad()
def enliven(model, request):
    """A fresh model has zero biases, dead residual branches and flat outputs, and so would agree with anything."""
    for name, parameter in model.named_parameters():
        if parameter.ndim == 1:
            parameter += 0.05 * torch.randn_like(parameter)
        if re.search(r"bn3\.weight", name):
            parameter.uniform_(0.1, 0.3)

    def calibrate(norm, inputs):
        norm.running_mean.copy_(inputs[0].mean((0, 2, 3)))
        norm.running_var.copy_(inputs[0].var((0, 2, 3)) + 0.01)

    def standardise(layer, spread):
        def on_first_call(layer, inputs):
            handle.remove()
            layer.weight.normal_()
            out = layer.forward(*inputs).movedim(-1 if isinstance(layer, nn.Linear) else 1, -1).flatten(0, -2)
            factor = spread / (out - out.mean(0)).std()
            layer.weight *= factor
            if layer.bias is not None:
                layer.bias.copy_((layer.bias - out.mean(0)) * factor)

        handle = layer.register_forward_pre_hook(on_first_call)

    hooks = [norm.register_forward_pre_hook(calibrate) for norm in model.modules() if isinstance(norm, nn.BatchNorm2d)]
    for pattern, spread in request["spreads"].items():
        layers = [layer for name, layer in model.named_modules() if re.search(f"({pattern})$", name)]
        assert layers, f"no layer matches {pattern}"
        for layer in layers:
            standardise(layer, spread)
    model.eval().predict(request["pixels"], samples(request))
    for hook in hooks:
        hook.remove()


def main(request_file, reference_file):
    request = torch.load(request_file)
    torch.manual_seed(0)
    model = build(request)
    enliven(model, request)
    state = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    with torch.no_grad():
        found = [sample.pred_instances for sample in model.predict(request["pixels"], samples(request))]

    torch.rand = fixed_rand
    RandomSampler.random_choice = lambda self, pool, count: pool[tickets(torch.arange(len(pool))).topk(count).indices]
    terms = model.train().loss(request["pixels"], samples(request))
    losses = {name: sum(term) if isinstance(term, list) else term for name, term in terms.items() if "loss" in name}
    sum(losses.values()).backward()
    reference = {
        "state": state,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "trainable": sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad),
        "detections": [{key: own[key] for key in ("bboxes", "scores", "labels", "masks")} for own in found],
        "losses": {name: value.item() for name, value in losses.items()},
        "gradient_norms": {name: p.grad.norm() for name, p in model.named_parameters() if p.grad is not None},
    }
    torch.save(reference, reference_file)


if __name__ == "__main__":
    main(*sys.argv[1:])
