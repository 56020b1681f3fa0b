"""Fitting a config to the job: its classes, input size, starting weights and data."""

import functools
import inspect
import math
from typing import Any

from .config import Node, innermost, kind, nodes, read
from .link import RefusalError

IGNORE = 255
_WEIGHT_FILES = (".pth", ".pt", ".pkl", ".ckpt", ".bin", ".safetensors")
_EVEN_SIDES = ("PIDNet", "DDRNet", "BiSeNetV2", "ERFNet", "UNet")
"""These backbones fail on sides that do not halve evenly, which their own datasets never have."""
_WINDOWS = ("crop_size", "size", "img_scale")


def weight_places(config: Node) -> list[tuple[Node, str]]:
    """Wherever the model names a file of weights."""
    return [
        (node, key)
        for _, node in nodes(config["model"])
        for key, value in node.items()
        if isinstance(value, str) and (key in ("checkpoint", "pretrained") or value.endswith(_WEIGHT_FILES))
    ]


def set_weights(config: Node, files: dict[str, str]) -> None:
    """Put these files in place of those that the config names, and leave the others out."""
    for node, key in weight_places(config):
        node[key] = files.get(node[key])
    for _, node in nodes(config["model"]):
        stated = node.get("init_cfg")
        rules = stated if isinstance(stated, list) else [stated]
        kept = [rule for rule in rules if not (rule and kind(rule) == "Pretrained" and not rule.get("checkpoint"))]
        if kept != rules:
            node["init_cfg"] = kept or None


def _thaw(backbone: Node) -> None:
    """Frozen layers and statistics make no sense on random weights."""
    backbone.update({key: value for key, value in (("frozen_stages", -1), ("norm_eval", False)) if key in backbone})
    if "requires_grad" in (backbone.get("norm_cfg") or {}):
        backbone["norm_cfg"]["requires_grad"] = True


def _set_classes(model: Node, count: int) -> None:
    heads = [
        node
        for path, node in nodes(model)
        if not {"backbone", "rpn_head"} & set(path) and kind(node) != "STDCHead"  # These count something else.
    ]
    for head in heads:
        if "num_things_classes" in head:
            head.update(num_things_classes=count, num_stuff_classes=0)
        if "num_classes" in head:
            head["num_classes"] = count
        weights = head.get("class_weight")
        if isinstance(weights, list | tuple) and len(set(weights[:-1])) == 1 and weights[-1] < weights[0]:
            head["class_weight"] = [weights[0]] * count + [weights[-1]]  # The last is that of "no object".
        elif isinstance(weights, list | tuple) and len(weights) not in (count, count + 1):
            print(f"{kind(head)}: class_weight is left out, since it is for {len(weights)} classes")
            head["class_weight"] = None


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2 and all(isinstance(each, int) for each in value)


def test_pipeline(config: Node) -> list[Node]:
    """Without the step that reads labels, which prediction never gets."""
    return [step for step in innermost(config["test_dataloader"])["pipeline"] if "Annotation" not in kind(step)]


def test_resize(config: Node) -> Node | None:
    return next((node for _, node in nodes(test_pipeline(config)) if _is_pair(node.get("scale"))), None)


def input_size(config: Node, framework: str) -> list[int]:
    """Width and height as papers state them: the crop of a segmentor, the test scale of a detector."""
    crop, resize = (config["model"].get("data_preprocessor") or {}).get("size"), test_resize(config)
    if framework == "mmseg" and _is_pair(crop):
        return list(crop[::-1])
    return list(resize["scale"]) if resize else [640, 480]


def _set_size(config: Node, size: list[int]) -> None:
    """Test images are resized to it, and every other length changes in proportion."""
    if not (resize := test_resize(config)):
        raise RefusalError("size cannot be applied, since the config does not resize test images. Leave it out.")
    fits = resize.get("keep_ratio") or kind(resize) == "ResizeShortestEdge"
    order = sorted if fits else list
    factors = [new / old for new, old in zip(order(size), order(resize["scale"]), strict=True)]

    def scaled(value: Any) -> Any:
        if _is_pair(value):
            return tuple(max(1, round(side * factor)) for side, factor in zip(order(value), factors, strict=True))
        if isinstance(value, list | tuple):
            return type(value)(scaled(each) for each in value)
        return max(1, round(value * factors[0])) if isinstance(value, int) else value

    def window(value: Any) -> Any:
        if _is_pair(value):
            return tuple(map(window, value))
        return 32 * math.ceil(round(value * max(factors)) / 32) if isinstance(value, int) else value

    model = config["model"]
    crop, backbone = (model.get("data_preprocessor") or {}).get("size"), model.get("backbone") or {}
    if crop and backbone.get("img_size") in (crop, crop[0]):
        backbone["img_size"] = window(backbone["img_size"])
    parts = [config.get(key) for key in ("train_dataloader", "test_dataloader", "custom_hooks")]
    for _, node in nodes([*parts, model.get("data_preprocessor"), model.get("test_cfg")]):
        node.update({key: window(node[key]) for key in _WINDOWS if key in node})
        if _is_pair(node.get("stride")):
            node["stride"] = tuple(max(1, int(side * max(factors))) for side in node["stride"])
        if "Resize" in kind(node):
            if "scales" in node:
                node["scales"] = [scaled(each) for each in node["scales"]]
            if "scale" in node:
                node["scale"] = scaled(node["scale"])
            if node.get("max_size"):
                node["max_size"] = round(node["max_size"] * factors[1])
    resize["scale"] = tuple(size)


def set_data(config: Node, folder: str, framework: str, classes: list[str]) -> None:
    """Train on the folder that the harness wrote, through the config's own pipeline and wrappers."""
    loader = config["train_dataloader"]
    for _, wrapper in nodes(loader):
        if "datasets" in wrapper:
            wrapper["datasets"] = wrapper["datasets"][:1]
    dataset = innermost(loader)
    kept = {key: dataset[key] for key in ("pipeline", "filter_cfg") if key in dataset}
    dataset.clear()
    dataset.update(kept, data_root=folder, metainfo={"classes": tuple(classes)})
    if framework == "mmseg":
        prefix = {"img_path": "images", "seg_map_path": "masks"}
        dataset.update(type="BaseSegDataset", data_prefix=prefix, img_suffix=".image", seg_map_suffix=".png")
    else:
        dataset.update(type="CocoDataset", data_prefix={"img": "images"}, ann_file="objects.json")
    for _, step in nodes([loader, config.get("custom_hooks")]):
        step.pop("reduce_zero_label", None)
        step.pop("poly2mask", None)  # Objects that are no polygons would be passed over.
        if "ignore_index" in step:
            step["ignore_index"] = IGNORE


def _mend_pasting() -> None:
    """On a CPU, mmdet fails on a box outside the image, as QueryInst may give. Its way for a GPU does not."""
    from mmdet.models.roi_heads.mask_heads import fcn_mask_head

    paste = inspect.unwrap(fcn_mask_head._do_paste_mask)

    @functools.wraps(paste)
    def mended(masks: Any, boxes: Any, height: int, width: int, skip_empty: bool = True) -> Any:
        outside = (boxes[:, 2:] < 0).any() or (boxes[:, 0] > width).any() or (boxes[:, 1] > height).any()
        return paste(masks, boxes, height, width, skip_empty and not outside)

    fcn_mask_head._do_paste_mask = mended


def fitted(job: Node, classes: int) -> Node:
    """The job's config, with the framework's classes registered and its device chosen."""
    import torch
    from mmengine.registry import init_default_scope

    config = read(job)
    init_default_scope(config.setdefault("default_scope", job["framework"]))
    if job["device"] != "cpu":
        if not torch.cuda.is_available():
            raise RefusalError(
                "the OpenMMLab environment cannot use the GPU. Make one with `harness openmmlab install --cuda`, "
                "or add --device cpu."
            )
        torch.cuda.set_device(torch.device(job["device"]))
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    model = config["model"]
    if config.get("data_preprocessor"):
        model.setdefault("data_preprocessor", config["data_preprocessor"])
    _set_classes(model, classes)
    if job["framework"] == "mmseg":
        for _, node in nodes(model):
            keys = ["seg_pad_val", *(["ignore_index"] if "num_classes" in node else [])]
            node.update({key: IGNORE for key in keys if key in node})
        if kind(model.get("backbone") or {}) in _EVEN_SIDES and "data_preprocessor" in model:
            model["data_preprocessor"].setdefault("test_cfg", {"size_divisor": 32})
    else:
        _mend_pasting()
    if size := job["recipe"].get("size"):
        _set_size(config, size)
    if job["random"]:
        _thaw(model.get("backbone") or {})
    return config
