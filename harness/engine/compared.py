"""The two sides of `harness compare`: runs, leaderboard entries or prediction files, each as its estimates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.data.model import Dataset
from harness.engine.scored import evidence_file, run_dataset
from harness.errors import BlockedError, InputError
from harness.files import digest
from harness.leaderboard.folder import DESCRIPTION, open_entry
from harness.runs import StoredRun, open_run
from harness.scoring.evidence import Evidence, load_evidence
from harness.scoring.score import score_with_evidence
from harness.scoring.scores import HEADLINE
from harness.stats.bootstrap import estimate
from harness.stats.estimate import Estimate, difference, mismatch, over_seeds


@dataclass(frozen=True)
class Side:
    name: str
    data: str
    """The dataset's name."""
    estimates: dict[str, Estimate]
    """The headline's comes first."""
    generated: bool = False
    run: StoredRun | None = None
    on_validation: bool = False


def _side(path: Path, data: str, evidence: Evidence, generated: bool, run: StoredRun | None = None) -> Side:
    if not (estimates := estimate(evidence)):
        raise InputError(f"{path} has no score, since the test data of {data} has no labels. Check the truth.")
    return Side(str(path), data, estimates, generated, run, bool(run and run.facts["settings"].get("hide_test")))


def _run_side(path: Path, folders: Mapping[str, Path]) -> Side:
    run = open_run(path)
    predictions, result = run.scored()
    name = result["data"]["name"]
    if evidence_file(predictions).exists():
        evidence = load_evidence(evidence_file(predictions))
    else:
        try:
            evidence = score_with_evidence(run_dataset(run, folders), "test", predictions)[1]
        except BlockedError:
            raise InputError(
                f"{path} has no per-image evidence, so it must be scored again. Add --data {name}=FOLDER."
            ) from None
    return _side(path, name, evidence, result["data"]["generated"], run)


def open_side(path: Path, truth: Callable[[bool], Dataset | None], folders: Mapping[str, Path]) -> Side:
    """`truth` is asked for only if the path holds predictions, and is told whether they are COCO results."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a run's folder, a leaderboard entry or predictions.")
    if (path / DESCRIPTION).exists():
        stored = open_entry(path).sound()
        data = stored.entry.data
        return Side(str(path), data.name, {HEADLINE[data.task]: stored.estimate}, data.generated)
    if (path / "run.json").exists() or any(path.glob("*/run.json")):
        return _run_side(path, folders)
    if not (dataset := truth(path.is_file())):
        raise InputError(
            f"{path} is neither a run nor a leaderboard entry. If it holds predictions, name their truth with "
            "--truth PATH or --dataset NAME."
        )
    return _side(path, dataset.name, score_with_evidence(dataset, "test", path)[1], dataset.generated)


def _require_paired(first: Side, second: Side) -> None:
    if cause := mismatch(*(next(iter(side.estimates.values())) for side in (first, second))):
        raise InputError(
            f"{first.name} (on {first.data}) and {second.name} (on {second.data}) cannot be compared: {cause}. "
            "Score both on one test set, in one way."
        )


def _seedless(run: StoredRun) -> str:
    identity = run.facts["identity"]
    return digest({**identity, "settings": {**identity["settings"], "seed": None}})


def join_seeds(sides: Sequence[Side]) -> Side:
    """Several trainings of one method as one side."""
    first = sides[0]
    for index, side in enumerate(sides[1:], 1):
        _require_paired(first, side)
        if first.run and side.run and _seedless(first.run) != _seedless(side.run):
            raise InputError(f"{first.name} and {side.name} differ in more than their seed. Compare them instead.")
        for earlier in sides[:index]:
            if all(
                each.agrees(earlier.estimates[name])
                for name, each in side.estimates.items()
                if name in earlier.estimates
            ):
                raise InputError(f"{earlier.name} and {side.name} are the same result. Give each seed once.")
    names = [name for name in first.estimates if all(name in side.estimates for side in sides)]
    estimates = {name: over_seeds([side.estimates[name] for side in sides]) for name in names}
    return replace(first, name=", ".join(side.name for side in sides), estimates=estimates, run=None)


def compare_sides(first: Side, second: Side) -> dict[str, Any]:
    """What `harness compare --json` prints."""
    _require_paired(first, second)
    names = [name for name in first.estimates if name in second.estimates]
    gaps = {name: difference(first.estimates[name], second.estimates[name]) for name in names}
    headline = names[0]

    def describe(side: Side) -> dict[str, Any]:
        estimates = {name: side.estimates[name] for name in names}
        return {
            "name": side.name,
            "seeds": len(estimates[headline].seeds),
            "metrics": {name: each.value for name, each in estimates.items()},
            "spread": {name: each.spread for name, each in estimates.items()},
            "intervals": {name: each.interval.ends for name, each in estimates.items()},
        }

    return {
        "a": describe(first),
        "b": describe(second),
        "protocol": first.estimates[headline].protocol,
        "generated": first.generated or second.generated,
        "on_validation": first.on_validation or second.on_validation,
        "metric": headline,
        "differences": {name: gap.value for name, gap in gaps.items()},
        "intervals": {name: gap.ends for name, gap in gaps.items()},
        "interval_covers": gaps[headline].covers,
        "better": {1: "a", -1: "b", 0: None}[gaps[headline].sign],
    }
