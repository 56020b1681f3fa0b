"""Training a method on a dataset."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from harness.compute.backend import open_device, training_precision
from harness.compute.batches import Batches, InstanceBatches, SemanticBatches
from harness.compute.loop import Session, Training
from harness.compute.models import Model
from harness.data.model import Dataset

if TYPE_CHECKING:
    from harness.settings import Settings


def make_batches(settings: Settings, dataset: Dataset) -> Batches:
    common = dataset.splits["train"].samples, settings.recipe, settings.run.seed
    return SemanticBatches(*common, dataset) if dataset.task == "semantic" else InstanceBatches(*common)


def train(model: Model, batches: Batches, device: str, precision: str, session: Session) -> dict[str, Any]:
    """Gives the history as plain data."""
    target = open_device(device)
    precision = training_precision(precision, target)
    # Trying cuDNN's algorithms repays only where every batch has the same shapes.
    torch.backends.cudnn.benchmark = isinstance(batches, SemanticBatches) and batches.recipe.resize == "stretch"
    history = Training(model, batches, target, precision, session).run()
    return {"precision": precision, "processes": session.team.size, **vars(history)}
