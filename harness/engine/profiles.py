"""Finding the stored profile of each job's network, whichever device it was timed on."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from harness.engine import costs
from harness.engine.datasets import Datasets
from harness.engine.outcome import Outcome
from harness.engine.store import KEY_LENGTH, Run
from harness.errors import HarnessError
from harness.files import digest, read_record
from harness.suite.plan import Job

Profile = dict[str, Any]

# The profiles of release 0.1.0 say what they are of in their names alone, which hash the code and timing of that day.
_FIRST_SECONDS = (2.0, 0.05)
_FIRST_CODE = {
    "harness.compute.profile": "556a287489412c98e141764d5a0450b5",
    "harness.data.scenes": "10ef9fb2664f5b9e72a3d2c3f9059efb",
}
_FIRST_SHARED = (
    *("harness.nn", "harness.recipe"),
    *(f"harness.compute.{name}" for name in ("backend", "batches", "checkpoints", "models")),
    *(f"harness.data.{name}" for name in ("augment", "coco", "images", "masks", "model")),
)


def recall_profiles(
    jobs: Mapping[str, Job], outcomes: Mapping[str, Outcome], datasets: Datasets
) -> dict[str, tuple[Profile, bool]]:
    """By job id, each with whether today's code made it. The device that timed most of the jobs is preferred."""

    @cache
    def stored(method: str) -> dict[Path, Profile]:
        found = {}
        for path in sorted((datasets.request.out / "profiles").glob(f"{method}-{'?' * KEY_LENGTH}.json")):
            with suppress(HarnessError):
                found[path] = read_record(path) or {}
        return found

    counts = {labelling(jobs[key]): len(each.dataset.classes) for key, each in outcomes.items() if each.dataset}
    options: dict[str, list[tuple[Path, Profile, bool]]] = {}
    for key, job in jobs.items():
        outcome, profiles = outcomes[key], stored(job.settings.method.name)
        with suppress(HarnessError):
            classes = counts.get(labelling(job)) or datasets.class_count(job)
            if outcome.run and (own := read_record(copy := outcome.run / "profile.json")):
                # The method's code may since have come to build another network than the one that was scored.
                alike = {path: each for path, each in profiles.items() if _counts(each) == _counts(own)}
                profiles = {copy: own, **alike}
            wanted = costs.profile_identity(job.settings, classes) if profiles else {}
            facts = read_record(Run(outcome.run).record) if outcome.run else None
            options[key] = [
                (path, each, each.get("code") == wanted["code"])
                for path, each in profiles.items()
                if each.get("network") == wanted["network"]
                or (job.settings.method.adapter and path.parent == outcome.run)  # Its config may have moved.
                or (facts and path.stem in _first_names(each, facts, job))
            ]
    devices = Counter(device for found in options.values() for device in {each["device"] for _, each, _ in found})

    def merit(option: tuple[Path, Profile, bool]) -> tuple[bool, int, str, float]:
        path, profile, current = option
        return current, devices[profile["device"]], profile["device"], path.stat().st_mtime

    return {key: max(found, key=merit)[1:] for key, found in options.items() if found}


def _counts(profile: Profile) -> list[Any]:
    return [profile.get(key) for key in ("params", "gflops")]


def labelling(job: Job) -> tuple[object, ...]:
    """Equal for jobs that are scored on the same labels."""
    return job.dataset, job.settings.method.task, job.settings.run.classes, job.settings.run.scored_images


def _first_names(profile: Profile, facts: dict[str, Any], job: Job) -> list[str]:
    """What release 0.1.0 would have called this profile, were it of that run's network."""
    if "network" in profile:
        return []
    identity, settings = facts["identity"], facts["settings"]
    code = {
        module: content
        for module, content in identity["code"].items()
        if module in _FIRST_SHARED or module.startswith("harness.nn.") or not module.startswith(("harness.", "build"))
    }
    options = {key: value for key, value in settings.items() if key in type(job.settings.options).model_fields}
    inputs = {key: settings.get(key) for key in ("size", "pad", "mean", "std")}
    network = [identity["code"]["build"], options, inputs, len(identity["data"]["classes"])]
    rest = [code | _FIRST_CODE, profile["device"], profile["versions"]]
    keys = (digest([[*network, seconds, settings["pretrained"] is not False], *rest]) for seconds in _FIRST_SECONDS)
    return [f"{identity['method']}-{key[:KEY_LENGTH]}" for key in keys]
