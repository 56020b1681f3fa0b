"""Predicting with a config's own test pipeline, into the harness's files."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS
from PIL import Image

from . import state
from .config import Node, nodes
from .fit import fitted, set_weights, test_pipeline
from .link import RefusalError


class Predictor:
    def __init__(self, model: Any, config: Node) -> None:
        self.model = model
        self.pipeline = Compose(Config({"steps": test_pipeline(config)}).steps)
        limits = (
            node.get(key)
            for _, node in nodes(config["model"].get("test_cfg"))
            for key in ("max_per_img", "max_per_image")
        )
        self.cap = min(filter(None, limits), default=100)

    def prepare(self, image: str, scored_size: list[int] | None = None) -> Node:
        item = self.pipeline({"img_path": image, "img_id": 0})
        if scored_size:  # Logits are then resized once, to the size that is scored.
            item["data_samples"].set_metainfo({"ori_shape": tuple(scored_size[::-1])})
        return item

    @torch.no_grad()
    def results(self, items: Iterable[Node], batch: int = 1) -> Iterator[Any]:
        """Only neighbours of the same shapes are batched, so that no image's padding depends on another."""
        self.model.eval()
        for _, alike in itertools.groupby(items, lambda item: (item["inputs"].shape, item["data_samples"].ori_shape)):
            while group := list(itertools.islice(alike, batch)):
                yield from self.model.test_step(pseudo_collate(group))

    def write(self, split: Node, path: Path, update: Callable[[int], Any]) -> None:
        """Label PNGs or COCO results. `labels` has the class index, or category id, of each of the model's outputs."""
        items = (self.prepare(each["image"], split["size"]) for each in split["samples"])
        labels, found = np.array(split["labels"]), []
        results = zip(split["samples"], self.results(items, split["batch"]), strict=True)
        for done, (sample, result) in enumerate(results, 1):
            if split["palette"]:
                image = Image.fromarray(labels.astype(np.uint8)[result.pred_sem_seg.data[0].long().cpu().numpy()])
                image.putpalette(split["palette"])
                path.mkdir(exist_ok=True)
                image.save(path / f"{sample['name']}.png", compress_level=3)
            else:
                found += _coco_results(sample, _instances(result), labels)
            update(done)
        if not split["palette"]:
            path.write_text(json.dumps(found), encoding="utf-8")


def _instances(result: Any) -> dict[str, np.ndarray]:
    found = result.pred_instances
    if "masks" not in found:
        raise RefusalError("the config's model gives no masks. Choose a config for instance segmentation.")
    scores = found.get("mask_scores", found.scores)  # As mmdet's own evaluator chooses.
    if not scores.isfinite().all():
        raise RefusalError("the model gives scores that are not finite. Train with a lower lr.")
    masks = torch.as_tensor(found.masks).bool().cpu().numpy()
    return {
        "scores": scores.float().cpu().numpy(),
        "labels": found.labels.long().cpu().numpy(),
        "masks": _framed(masks, *result.ori_shape[:2]),
    }


def _framed(masks: np.ndarray, height: int, width: int) -> np.ndarray:
    """Some heads round the image's size a pixel up or down."""
    if masks.shape[1:] == (height, width):
        return masks
    framed = np.zeros((len(masks), height, width), bool)
    if len(masks):
        framed[:, : masks.shape[1], : masks.shape[2]] = masks[:, :height, :width]
    return framed


def _coco_results(sample: Node, found: dict[str, np.ndarray], ids: np.ndarray) -> Iterator[Node]:
    from pycocotools import mask as rle

    for score, label, mask in zip(found["scores"].tolist(), found["labels"], found["masks"], strict=True):
        encoded = rle.encode(np.asfortranarray(mask.view(np.uint8)))
        encoded["counts"] = encoded["counts"].decode("ascii")
        yield {"image_id": sample["id"], "category_id": int(ids[label]), "segmentation": encoded, "score": score}


def build(config: Node, device: str) -> Any:
    """The model without any file of weights."""
    set_weights(config, {})
    return revert_sync_batchnorm(MODELS.build(Config(config).model)).to(device)


def load(session: Any, file: str, name: str, classes: int) -> None:
    config = fitted(session.job, classes)
    model = build(config, session.job["device"])
    state.load_exactly(model, state.read_weights(file), name)
    session.predictor = Predictor(model, config)


def write(session: Any, split: Node, path: str) -> None:
    session.predictor.write(split, Path(path), lambda done: session.link.ask("step", done=done))


def predict(session: Any, image: str, path: str) -> None:
    """One image's arrays, as an archive."""
    predictor = session.predictor
    [result] = predictor.results([predictor.prepare(image)])
    if session.job["framework"] == "mmdet":
        np.savez(path, **_instances(result), cap=predictor.cap)
        return
    logits = result.seg_logits.data.float().cpu().numpy()
    if len(logits) == 1:  # A head with one output gives the chance of the second class.
        logits = np.concatenate([np.full_like(logits, predictor.model.decode_head.threshold), logits])
    np.savez(path, logits=logits)
