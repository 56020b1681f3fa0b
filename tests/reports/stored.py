"""Writes run folders as the engine does, without training: each prediction is the truth, moved by some pixels."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.data.coco import decode, encode, object_rles
from harness.data.masks import palette, read_truth, write_labels
from harness.data.record import data_record
from harness.engine import costs
from harness.engine.datasets import Datasets
from harness.engine.enhancement import find_enhancement
from harness.engine.scored import stored_result
from harness.engine.store import Run, prediction_key, training_identity
from harness.files import write_record
from harness.hardware import choose_device, versions
from harness.suite.load import load_suite
from harness.suite.plan import make_plan


def _predict(dataset, path, shift):
    split, results = dataset.splits["test"], []
    (path if dataset.task == "semantic" else path.parent).mkdir(parents=True, exist_ok=True)
    for index, sample in enumerate(split.samples):
        if dataset.task == "semantic":
            labels = np.roll(read_truth(sample, dataset), shift(index), 1)
            write_labels(path / f"{sample.name}.png", labels, palette(dataset))
            continue
        for place, (each, mask) in enumerate(zip(sample.objects, object_rles(sample), strict=True)):
            found = {"segmentation": encode(np.roll(decode(mask), shift(index), 1)), "score": 0.99 ** (index + place)}
            results.append({"image_id": sample.id, "category_id": split.category_ids[each.label], **found})
    if dataset.task == "instance":
        path.write_text(json.dumps(results))


def _profile(job, classes, request, gflops, device):
    device = replace(choose_device("cpu"), name=device) if device else choose_device("cpu")
    seconds = costs.SMOKE_TIMING_SECONDS if request.preset == "smoke" else costs.TIMING_SECONDS
    counts = {"params": round(1e6 * gflops), "trainable_params": 1, "gflops": gflops, "gflops_full": gflops}
    timing = {"fps": 100 / gflops, "fps_quartiles": None, "passes": 1, "precision": "fp32", "batch": 1, "size": "8x8"}
    profile = counts | timing | {"detections": None, "device": device.name}
    path = costs.profile_path(request.out, job.settings, classes, device, seconds)
    write_record(path, profile | costs.profile_identity(job.settings, classes))


def store(suite, request, shift=2, gflops=1.0, device=None):
    """Every job of the request, whose folders it gives. `shift` may be a function of the test image's index."""
    datasets, folders = Datasets(request), []
    for job in (job for cell in make_plan(load_suite(Path(suite)), request) for job in cell.jobs):
        dataset, settings = datasets.get(job), job.settings
        enhancement = find_enhancement(settings.run, datasets)
        identity = training_identity(settings, dataset, {}, enhancement and enhancement.folder.name)
        run, machine = Run.of(request.out, dataset.name, identity), {"hardware": "a test", "versions": versions()}
        record = {"settings": settings.plain(), "data": data_record(dataset), "identity": identity}
        write_record(run.record, record | machine)
        predictions = run.predictions(prediction_key(settings, dataset), dataset.task)
        _predict(dataset, predictions, shift if callable(shift) else lambda _, seed=settings.run.seed: shift + seed)
        result = stored_result(dataset, predictions)
        scores = {"validation": [[2, 100 - next(iter(result["metrics"].values()))]]}  # The reverse of the test's order.
        history = {"step": 2, "seconds": 1, "precision": "fp32", "kept_step": None, "scores": scores}
        write_record(run.history, history | machine | {"losses": {"loss": [[1, 2.0], [2, 1.0]]}})
        _profile(job, len(dataset.classes), request, gflops, device)
        folders.append(run.folder)
    return folders
