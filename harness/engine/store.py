"""A run's folder, and the identity that names it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.data.model import Dataset
from harness.errors import some
from harness.files import digest, file_digest, read_record
from harness.method import Method
from harness.settings import PATH_KEYS, Settings
from harness.source import method_digests, source_digests
from harness.weights import WEIGHTS

KEY_LENGTH = 12
TRAINING_CODE, PREDICTION_CODE, SCORING_CODE = (
    "harness.compute.train",
    "harness.compute.predict",
    "harness.scoring.score",
)
_NOT_TRAINING = (*PATH_KEYS, "test_batch", "test_precision", "compile", "holdout", "drop_test_copies")
"""Files and splits count by their content."""
_PARTS = {"settings": "settings", "data": "data", "files": "weight files", "enhancer": "the enhancer", "code": "code"}


def running_code(method: Method) -> dict[str, str]:
    """Digests of all the code that trains and predicts it."""
    return method_digests(method, TRAINING_CODE, PREDICTION_CODE)


def watched_splits(settings: Settings, dataset: Dataset) -> list[str]:
    """Those that are scored during training."""
    wanted = {"val": "val" in dataset.splits, "test": settings.tracks_test}
    return [split for split in wanted if wanted[split] and settings.validates]


def training_identity(
    settings: Settings, dataset: Dataset, files: Mapping[str, Path], enhancer: str | None
) -> dict[str, Any]:
    """All that decides a run's weights."""
    watched, imported = watched_splits(settings, dataset), settings.run.weights
    path = [TRAINING_CODE, *([PREDICTION_CODE, SCORING_CODE] if watched else [])]
    splits = [] if imported else ["train", *watched]
    recipe = settings.recipe
    effective = {"micro_batch": recipe.images_per_pass, "validations": recipe.validations if watched else 0}
    # No run that was tried on the validation split stands for a final one, though their training may be the same.
    unused = _NOT_TRAINING if settings.run.hide_test else (*_NOT_TRAINING, "hide_test")
    starts = {**files, "weights": imported, "init": settings.run.init and settings.run.init / WEIGHTS}
    return {
        "method": settings.method.name,
        "settings": {key: value for key, value in (settings.plain() | effective).items() if key not in unused},
        "data": {"classes": list(dataset.classes), **{split: dataset.fingerprint(split) for split in splits}},
        "files": {role: file_digest(file) for role, file in starts.items() if file},
        "enhancer": enhancer,
        "code": {"build": settings.method.build, **method_digests(settings.method, *path)},
    }


def prediction_key(settings: Settings, dataset: Dataset) -> str:
    """All that decides a run's predictions, beyond the run itself. Unusual settings show, whatever code made them."""
    run, inputs = settings.run, [dataset.fingerprint("test"), dataset.protocols[0].size, settings.run.test_batch]
    manner = "-bf16" * (run.test_precision == "bf16") + f"-batch{run.test_batch}" * (run.test_batch > 1)
    return digest([inputs, source_digests(PREDICTION_CODE)])[:KEY_LENGTH] + manner + "-compiled" * (run.compile is True)


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def of(cls, out: Path, dataset: str, identity: dict[str, Any]) -> "Run":
        return cls(out / f"{identity['method']}-{dataset}-{digest(identity)[:KEY_LENGTH]}")

    @property
    def record(self) -> Path:
        return self.folder / "run.json"

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    @property
    def history(self) -> Path:
        return self.folder / "training.json"

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def progress(self) -> Path:
        return self.checkpoints / "progress.json"

    @property
    def tensorboard(self) -> Path:
        return self.folder / "tensorboard"

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    @property
    def trained(self) -> bool:
        return self.history.exists() and self.weights.exists()

    def predictions(self, key: str, task: str) -> Path:
        return self.folder / f"test-{key}" / ("predictions" if task == "semantic" else "predictions.json")

    def resumption(self) -> str:
        progress = read_record(self.progress)
        return "it resumes from step {step:,} of {total:,}".format(**progress) if progress else ""

    def why_new(self, identity: dict[str, Any]) -> str:
        """How the identity differs from that of the nearest earlier run of the same method and dataset."""
        prefix = self.folder.name[:-KEY_LENGTH]
        others = (path for path in self.folder.parent.glob("*/run.json") if path.parent.name[:-KEY_LENGTH] == prefix)
        changes = {
            path.parent.name: _changes(identity, record["identity"])
            for path in others
            if path != self.record and (record := read_record(path))
        }
        if not changes:
            return ""
        name = min(changes, key=lambda name: (len(changes[name].get("settings", ())), len(changes[name])))
        parts = " and ".join(
            _PARTS[part] + (f" ({some(keys, 3)})" if keys else "") for part, keys in changes[name].items()
        )
        return f"{name} has other {parts}" if "settings" in changes[name] else f"{name} is stale: {parts} changed"


def _changes(new: dict[str, Any], old: dict[str, Any]) -> dict[str, list[str]]:
    """The differing keys in each part that differs."""
    return {
        part: [key for key in {**new[part], **old[part]} if new[part].get(key) != old[part].get(key)]
        if isinstance(new[part], dict)
        else []
        for part in _PARTS
        if new[part] != old[part]
    }
