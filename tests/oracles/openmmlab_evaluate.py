"""Prints the scores of the framework's own evaluator for a run: on its own predictions, and on the run's files.

The framework reads the dataset itself. Arguments: the run's config.py, its weights as .npz, the dataset's folder,
the run's predictions, and where to save a checkpoint of MMEngine whose classes run backwards.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from mmengine.runner import Runner, save_checkpoint
from PIL import Image

config_file, weights, data, predictions, checkpoint = map(Path, sys.argv[1:])
config = Config.fromfile(config_file)
semantic = config.default_scope == "mmseg"
if semantic:
    from mmseg.evaluation import IoUMetric

    classes = (data / "classes.txt").read_text().splitlines()
    prefix = {"img_path": "test/images", "seg_map_path": "test/masks"}
    dataset = {"type": "BaseSegDataset", "data_prefix": prefix, "img_suffix": ".jpg"}
    evaluator = {"type": "IoUMetric"}
else:
    from mmdet.evaluation.metrics import CocoMetric, coco_metric
    from pycocotools import mask as rle
    from pycocotools.coco import COCO

    coco_metric.round = lambda value, _: value  # It would keep three digits.
    coco = COCO(str(data / "annotations/test.json"))
    for each in coco.dataset["annotations"]:  # mmdet insists on these.
        encoded = coco.annToRLE(each)
        each.update({"bbox": rle.toBbox(encoded).tolist(), "area": int(rle.area(encoded)), "iscrowd": 0, **each})
    truth = checkpoint.with_name("truth.json")
    truth.write_text(json.dumps(coco.dataset))
    classes = [each["name"] for each in coco.dataset["categories"]]
    dataset = {"type": "CocoDataset", "data_prefix": {"img": "test/images"}, "ann_file": str(truth)}
    evaluator = {"type": "CocoMetric", "ann_file": str(truth), "metric": "segm"}
pipeline = config.test_dataloader.dataset.pipeline
for step in pipeline:
    step.pop("reduce_zero_label", None)
dataset.update(data_root=str(data), metainfo={"classes": classes}, pipeline=pipeline, test_mode=True)
runner = Runner(
    config.model,
    str(checkpoint.with_name("work")),
    test_dataloader={"dataset": dataset, "sampler": {"type": "DefaultSampler", "shuffle": False}},
    test_cfg={},
    test_evaluator=evaluator,
    default_scope=config.default_scope,
    log_level="ERROR",
)
state = {key: torch.from_numpy(array) for key, array in np.load(weights).items()}
runner.model.load_state_dict(state)
own = runner.test()

if semantic:
    metric = IoUMetric()
    metric.dataset_meta = {"classes": classes}
    for mask in (data / "test/masks").iterdir():
        ours, true = (torch.tensor(np.array(Image.open(path)))[None] for path in (predictions / mask.name, mask))
        metric.process({}, [{"pred_sem_seg": {"data": ours}, "gt_sem_seg": {"data": true}}])
    scores = [{"mIoU": float(each["mIoU"])} for each in (own, metric.compute_metrics(metric.results))]
    backwards = {key: tensor.flip(0) if "decode_head.conv_seg" in key else tensor for key, tensor in state.items()}
    meta = {"dataset_meta": {"classes": classes[::-1]}}
    save_checkpoint(
        {"state_dict": backwards, "meta": meta, "message_hub": runner.message_hub.state_dict()}, str(checkpoint)
    )
else:
    metric = CocoMetric(str(truth), "segm")
    metric.dataset_meta = {"classes": classes}
    boxed = checkpoint.with_name("boxed.json")  # It removes each box before it scores masks.
    boxed.write_text(json.dumps([{**each, "bbox": None} for each in json.loads(predictions.read_text())]))
    metric.results2json = lambda *_: {"segm": str(boxed)}
    names = {"mAP": "mAP", "AP50": "mAP_50", "AP75": "mAP_75"}
    both = {key.removeprefix("coco/"): value for key, value in own.items()}, metric.compute_metrics([({}, {})])
    scores = [{ours: 100 * each[f"segm_{theirs}"] for ours, theirs in names.items()} for each in both]
print(json.dumps(scores))
