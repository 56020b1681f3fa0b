"""What an entry's page says of it."""

import json
import shlex

from harness.leaderboard.entry import Training
from harness.leaderboard.folder import DESCRIPTION, StoredEntry
from harness.progress import duration
from harness.stats.estimate import Interval
from reports import model as common
from reports.site import model


def shown(interval: Interval) -> common.Interval:
    return common.Interval(**vars(interval))


def _facts(stored: StoredEntry) -> dict[str, str]:
    entry, training, costs = stored.entry, stored.entry.training, stored.entry.costs
    word = ", as the submitter states" * (training.kind == "rescored")
    facts = {
        "Submitted": entry.date.isoformat(),
        "Trained on": training.data + word,
        "Started from": ("pretrained weights" if training.pretrained else "random weights") + word,
        "Samples seen": training.samples and f"{training.samples:,}",
        "Input size in training": training.samples and training.trained_at,
        "Input size in prediction": training.size,
        "Training time": training.seconds and duration(training.seconds),
        "Hardware": training.hardware,
        "Speed": costs.fps and f"{costs.fps:.3g} FPS on {costs.device}",
        "Versions": ", ".join(f"{name} {version}" for name, version in training.versions.items()),
        "Test labels": entry.data.truth,
        "Predictions": f"SHA-256 {entry.hashes.predictions}",
    }
    return {name: str(fact) for name, fact in facts.items() if fact}


def _suite(stored: StoredEntry) -> str:
    """Each value is JSON, which is also YAML."""
    entry = stored.entry
    lines = [f"dataset: {json.dumps(entry.data.name)}", "rows:", f"  - method: {json.dumps(entry.training.method)}"]
    settings = (f"      {json.dumps(key)}: {json.dumps(value)}" for key, value in entry.training.settings.items())
    return "\n".join([*lines, "    set:", *settings]) if entry.training.settings else ""


def _amount(training: Training) -> str:
    """On an equal-budget board the heading says it, for an entry that kept to the budget."""
    if training.kept_budget or not training.samples:
        return ""
    apart = f", predicted at {training.size}" * (training.trained_at != str(training.size))
    return f"{training.samples:,} samples at {training.trained_at}{apart}"


def page_entry(stored: StoredEntry, id: str, method: str) -> model.Entry:
    entry, training = stored.entry, stored.entry.training
    data, suite = f"--data {shlex.quote(entry.data.name)}=FOLDER", _suite(stored)
    return model.Entry(
        id,
        entry.name,
        method,
        training.kind,
        {**entry.scores.metrics, "params": entry.costs.params, "gflops": entry.costs.gflops},
        detail=" · ".join(filter(None, [_amount(training), training.variant])),
        source=entry.authors,
        url=entry.url,
        notes=[entry.notes] if entry.notes else [],
        facts=_facts(stored),
        interval=shown(stored.estimate.interval),
        seed=training.seed,
        costs_stated=entry.costs.stated,
        per_class=entry.scores.per_class,
        protocols=entry.scores.protocols,
        verify=f"harness check entry {data} --require-truth",
        repeat=entry.command or (suite and f"harness run repeat.yaml {data}"),
        suite=suite,
        files=[stored.folder / DESCRIPTION, stored.predictions],
    )
