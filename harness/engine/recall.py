"""Finding what is stored of each job, without torch, and without the data or weights where those are gone.

A run counts for a job only if its settings, data and weight files are the job's. Its code may be older, which is said.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.data.model import Dataset
from harness.engine.datasets import Datasets
from harness.engine.matching import Match, Matcher, RecordedData, recorded_data
from harness.engine.outcome import Outcome
from harness.engine.profiles import labelling, recall_profiles
from harness.engine.scored import scoring_code, stored_result
from harness.engine.store import KEY_LENGTH, prediction_key
from harness.errors import BlockedError, HarnessError, some
from harness.files import read_record
from harness.locks import BusyError, locked
from harness.method import Task
from harness.progress import console
from harness.runs import StoredRun
from harness.settings import PATH_KEYS
from harness.suite.plan import Cell, Job, Request, distinct_jobs
from harness.suite.yours import Facts, Sizes


@dataclass
class Recalled(Outcome):
    stale: list[str] = field(default_factory=list)
    """Each way in which running the job today could give another result."""


@dataclass(frozen=True)
class _Candidate:
    run: StoredRun
    match: Match
    test: Path
    data: Dataset
    predicted_now: bool
    """By today's code."""

    @property
    def merit(self) -> tuple[bool, bool, float, Path]:
        return not self.match.stale, self.predicted_now, self.test.stat().st_mtime, self.test


def recall(cells: Sequence[Cell], request: Request) -> dict[str, Outcome]:
    """By job id. A job with no stored result is `planned`, and says what stands in its place."""
    jobs = {key: job for key, (job, _) in distinct_jobs(cells).items()}
    datasets = Datasets(replace(request, dry_run=True))
    runs: dict[tuple[str, str], list[StoredRun]] = defaultdict(list)
    for path in sorted(request.out.glob("*/run.json")):
        if "identity" in (facts := _record(path)):
            runs[facts["identity"]["method"], facts["data"]["name"]].append(StoredRun(path.parent, facts))
    outcomes = {key: Recalled(dataset=_at_hand(job, datasets)) for key, job in jobs.items()}
    found, misses = {}, {}
    for key, job in jobs.items():
        if not job.cost_only:
            its = runs[job.settings.method.name, job.dataset]
            found[key], misses[key] = _candidates(Matcher(job, datasets), its, outcomes[key].dataset)
    taken = {each.run.folder for candidates in found.values() for each in candidates}
    for key, nearest in misses.items():
        others = [f"{folder.name} {why}" for _, folder, why in sorted(nearest) if folder not in taken]
        outcomes[key].messages += [] if found[key] else others[:1]
    for split, group in (("test", labelling), ("train", _trained_alike)):
        _keep_one_data(found, split, {key: group(jobs[key]) for key in found}, outcomes)
    scoring = scoring_code()
    for key, candidates in found.items():
        if candidates:
            _load(max(candidates, key=lambda each: each.merit), outcomes[key], scoring)
    for key, (profile, current) in recall_profiles(jobs, outcomes, datasets).items():
        outcomes[key].profile = profile
        outcomes[key].stale += [] if current else ["profiled by older code"]
        if jobs[key].cost_only:
            outcomes[key].status = "cached"
    return dict(outcomes)


@dataclass
class RecordedSizes(Sizes):
    """A suite that is fitted to the user's data is planned from the latest run on it, where the data is gone."""

    out: Path = Path()

    def of(self, name: str, task: Task | None) -> Facts:
        gone = name in self.data and not self.data[name].exists()
        found = (None, None) if gone else super().of(name, task)
        paths = [] if found[1] else self.out.glob("*/run.json")
        for path in sorted(paths, key=lambda path: -path.stat().st_mtime):
            if (data := _record(path).get("data")) and data["name"] == name and not data["generated"]:
                held_out = any("held out" in each for each in data["departures"])
                return found[0], data["images"]["train"] + (data["images"]["val"] if held_out else 0)
        return found


def _record(path: Path) -> dict[str, Any]:
    """One unreadable run must not cost the report of the others."""
    try:
        return read_record(path) or {}
    except HarnessError as error:
        console.print(f"Left out: {error}", style="yellow")
        return {}


def _at_hand(job: Job, datasets: Datasets) -> Dataset | None:
    given = datasets.request.data.get(job.dataset)
    if not job.cost_only and not (given and not given.exists()):
        with suppress(BlockedError):
            return datasets.get(job)
    return None


def _candidates(
    matcher: Matcher, runs: list[StoredRun], at_hand: Dataset | None
) -> tuple[list[_Candidate], list[tuple[int, Path, str]]]:
    """And the other runs, each with the number of settings in which it differs and why it does not count."""
    job, found, misses = matcher.job, [], []
    for run in runs:
        match = matcher.match(run, at_hand or recorded_data(run, job))
        if match.differences:
            distance = len(set(match.differences) - {"data", *PATH_KEYS})
            misses.append((distance, run.folder, f"differs in {some(match.differences, 3)}"))
        elif not run.history.exists():
            misses.append((0, run.folder, "has not finished training"))
        elif tests := _tests(run, job, at_hand):
            found += [_Candidate(run, match, *test) for test in tests]
        else:
            misses.append((0, run.folder, "has no result on this test split with these test settings"))
    return found, misses


def _tests(run: StoredRun, job: Job, at_hand: Dataset | None) -> list[tuple[Path, Dataset, bool]]:
    """Each folder of predictions that may be the job's, with its data, and whether today's code names it so."""
    tests = []
    for folder in sorted(run.folder.glob("test-*")):
        result = _record(folder / "result.json")
        data = at_hand or (recorded_data(run, job, result) if result else None)
        if data:
            today = run.predictions(prediction_key(job.settings, data), data.task)
            current = today.parent == folder
            if not current and _manner(folder, run) != _manner(today.parent):
                continue
            if result["data"]["test_fingerprint"] == data.fingerprint("test") if result else current and today.exists():
                tests.append((folder, data, current))
    return tests


def _manner(test: Path, run: StoredRun | None = None) -> str:
    """The precision, batch and compilation that a folder's name ends in. Release 0.1.0 named none of them."""
    settings = run.facts["settings"] if run else {}
    batch = 1 if "test_precision" in settings else settings.get("test_batch", 1)
    return test.name.removeprefix("test-")[KEY_LENGTH:] or f"-batch{batch}" * (batch > 1)


def _trained_alike(job: Job) -> Hashable:
    run = job.settings.run
    return labelling(job), run.holdout, run.drop_test_copies, bool(run.weights)


def _keep_one_data(
    found: dict[str, list[_Candidate]], split: str, groups: dict[str, Hashable], outcomes: dict[str, Recalled]
) -> None:
    """Without the data, several contents may bear its name. A table takes one: that of most jobs, then the latest."""
    for group in set(groups.values()):
        keys = [key for key in found if groups[key] == group and not outcomes[key].dataset]
        users: dict[str, dict[str, float]] = defaultdict(dict)
        for key in keys:
            for each in sorted(found[key], key=lambda each: each.merit[2]):
                users[each.data.fingerprint(split)][key] = each.merit[2]
        if len(users) < 2:
            continue
        chosen = max(users, key=lambda each: (len(users[each]), max(users[each].values()), each))
        for key in keys:
            kept = [each for each in found[key] if each.data.fingerprint(split) == chosen]
            if len(kept) < len(found[key]):
                data, other = found[key][0].data.name, next(each for each in found[key] if each not in kept)
                name = other.run.folder.name
                outcomes[key].messages.append(f"{name} has other data named {data}. Choose with --data {data}=FOLDER.")
            found[key] = kept


def _load(chosen: _Candidate, outcome: Recalled, scoring: str) -> None:
    """With the data at hand, a result is scored again if `run` would do so, and if its predictions are there."""
    name = "predictions" if chosen.data.task == "semantic" else "predictions.json"
    outcome.run, outcome.predictions, outcome.dataset = chosen.run.folder, chosen.test / name, chosen.data
    if not isinstance(chosen.data, RecordedData) and outcome.predictions.exists():
        with suppress(HarnessError, OSError, BusyError), locked(chosen.run.folder, wait=False):
            outcome.result = stored_result(chosen.data, outcome.predictions)
    outcome.result = outcome.result or _record(chosen.test / "result.json")
    outcome.history = _record(chosen.run.history)
    if outcome.result:
        outcome.status = "cached"
        outcome.stale += chosen.match.stale
        outcome.stale += [] if chosen.predicted_now else ["predicted by older code"]
        outcome.stale += [] if outcome.result.get("code") == scoring else ["scored by older code"]
