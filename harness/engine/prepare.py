"""Gathering what a job needs, or naming all that it lacks."""

from collections.abc import Callable
from pathlib import Path

from harness.data.catalog import OFFICIAL
from harness.data.model import Dataset
from harness.engine.datasets import Datasets
from harness.engine.enhancement import find_enhancement
from harness.engine.outcome import Outcome
from harness.engine.pretrained import pretrained_files
from harness.engine.stages import Stages
from harness.errors import BlockedError
from harness.hardware import Device
from harness.suite.plan import Job

NO_GPU = "there is no GPU"
CPU_PIXELS = 2e9
"""Training on more pixels than this takes hours on a CPU with the smallest network, and weeks with the largest."""
CPU_SECONDS = 2 * 3600.0


def training_images(job: Job, dataset: Dataset | None) -> int:
    """Without the data, as many as the official dataset has."""
    official = OFFICIAL.get(job.dataset)
    return len(dataset.splits["train"]) if dataset else max(official.sizes.values()) if official else 0


def _pixels(job: Job, dataset: Dataset | None) -> float:
    settings, recipe, images = job.settings, job.settings.recipe, training_images(job, dataset)
    if settings.run.weights:
        return 0
    if settings.method.adapter:
        return settings.method.adapter.pixels(settings, images)
    size = recipe.train_size or recipe.size
    return recipe.total_steps(images) * recipe.batch * size.width * size.height


def prepare(job: Job, datasets: Datasets, device: Device, outcome: Outcome) -> Stages | None:
    """Downloads no weights for a job that cannot start. None only in a dry run."""
    settings, request, lacking = job.settings, datasets.request, []

    def find[T](source: Callable[[], T]) -> T | None:
        try:
            return source()
        except BlockedError as error:
            lacking.append(str(error))
            return None

    dataset = outcome.dataset = find(lambda: datasets.get(job))
    enhancement = find(lambda: find_enhancement(settings.run, datasets))
    files = find(lambda: pretrained_files(settings, download=False))

    def stages_with(files: dict[str, Path]) -> Stages:
        assert dataset
        kind = settings.method.adapter.stages() if settings.method.adapter else Stages
        patience = CPU_SECONDS if device.fallback else None
        manner = request.preset, request.checkpoint_seconds, request.tensorboard
        return kind(settings, dataset, files, enhancement, request.out, device, patience, *manner)

    stages = stages_with(files) if files is not None and not lacking else None
    finished = stages and (stages.predicted or stages.run.trained)
    if device.fallback and not finished and _pixels(job, dataset) > CPU_PIXELS:
        lacking.append(f"{NO_GPU}, and on a CPU this training takes from hours to months.")
    if request.dry_run:
        outcome.messages += lacking or ([] if stages else ["its pretrained weights will be downloaded"])
        return stages
    if lacking:
        outcome.messages += lacking[:-1]
        raise BlockedError(lacking[-1])
    return stages or stages_with(pretrained_files(settings, download=True) or {})
