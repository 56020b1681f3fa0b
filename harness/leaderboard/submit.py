"""From predictions and their truth to an entry."""

import json
import tempfile
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from harness.data.catalog import OFFICIAL
from harness.data.model import FOREGROUND, Dataset
from harness.errors import InputError
from harness.files import atomic, digest
from harness.leaderboard.archive import extract, write_archive
from harness.leaderboard.entry import FORMAT, NEARLY_TRUTH, Costs, Data, Description, Training
from harness.leaderboard.folder import DESCRIPTION, PREDICTIONS, StoredEntry, hashes, open_entry, validated
from harness.leaderboard.names import known, slug, title_and_about
from harness.scoring.scores import HEADLINE
from harness.stats.estimate import Estimate
from harness.stats.summary import summarise


@dataclass(frozen=True)
class Submission:
    description: Description
    dataset: Dataset
    classes: str
    predictions: Path
    training: Training
    costs: Costs = field(default_factory=Costs)
    smoke: bool = False


def stated_training(dataset: Dataset, pretrained: bool, trained_on: str | None) -> dict[str, Any]:
    """For predictions made elsewhere, which count as trained on the dataset's training split unless told otherwise."""
    data = trained_on or f"{len(dataset.splits['train']):,} training images"
    content = digest(trained_on or [dataset.fingerprint("train"), False])
    return {"kind": "rescored", "pretrained": pretrained, "data": data, "digest": content}


def scores_of(dataset: Dataset, predictions: Path) -> dict[str, Any]:
    summary, headline = summarise(dataset, predictions), HEADLINE[dataset.task]
    if summary["metrics"][headline] is None:
        raise InputError(f"the test split of {dataset.name} has no labels, so there is no {headline}. Check the data.")
    kept = {part: summary[part] for part in ("metrics", "per_class", "protocols")}
    return {**kept, "estimate": summary["estimates"][headline]}


def rescore(archive: Path, dataset: Dataset) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        return scores_of(dataset, extract(archive, dataset, Path(folder)))


def has_official_test_split(dataset: Dataset) -> bool:
    if dataset.name not in OFFICIAL or dataset.generated:
        return False
    sizes = OFFICIAL[dataset.name].sizes
    images = len(dataset.splits["test"]) if "test" in sizes else sum(map(len, dataset.splits.values()))
    same_classes = not any("other classes" in each for each in dataset.departures)
    return same_classes and images == sizes.get("test", sizes.get("all"))


def submit(submission: Submission, leaderboard: Path) -> tuple[StoredEntry, bool]:
    """The entry, and whether it is new. One that is there already is left as it is."""
    dataset = submission.dataset
    scores = scores_of(dataset, submission.predictions)
    estimate = Estimate.read(scores["estimate"], str(submission.predictions))
    if scores["metrics"][HEADLINE[dataset.task]] >= NEARLY_TRUTH and not dataset.generated:
        raise InputError(
            f"{submission.predictions} scores {estimate.value:.2f}, as only the true masks do, and an entry may not "
            "hold those. Give a method's predictions."
        )
    listed = known(estimate.truth)
    facts = {
        "name": listed.name if listed else dataset.name,
        "task": dataset.task,
        "classes": "agnostic" if dataset.classes == (FOREGROUND,) else submission.classes,
        "protocol": estimate.protocol,
        "truth": estimate.truth,
        "images": len(dataset.splits["test"]),
        "official": has_official_test_split(dataset),
        "generated": dataset.generated,
        "smoke": submission.smoke,
    }
    data = validated(Data, facts, "the dataset")
    parts = {"data": data, "training": submission.training, "costs": submission.costs}
    record = {
        "format": FORMAT,
        **submission.description.model_dump(),
        "date": date.today().isoformat(),
        **{name: part.model_dump(mode="json") for name, part in parts.items()},
        "scores": scores,
    }
    name = f"{slug(title_and_about(data)[0])}-{slug(submission.description.name)}"
    folder = leaderboard / f"{name}-{digest([record[part] for part in (*parts, 'scores')])[:8]}"
    if folder.exists():
        return open_entry(folder).sound(), False
    with atomic(folder) as draft:
        draft.mkdir()
        write_archive(draft / PREDICTIONS, record["data"], dataset, submission.predictions)
        record["hashes"] = hashes(record, draft / PREDICTIONS)
        (draft / DESCRIPTION).write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
        try:
            open_entry(draft).sound()
        except InputError as error:
            raise InputError(str(error).replace(str(draft), str(submission.predictions))) from None
    return open_entry(folder), True
