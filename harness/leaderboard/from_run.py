"""What a run says of its data, training and costs, without anything of the machine's folders."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from harness.data.model import Dataset
from harness.engine.scored import run_dataset
from harness.errors import InputError
from harness.files import digest, read_record
from harness.leaderboard.entry import LOCAL_PATH, each_text
from harness.registry import methods
from harness.runs import StoredRun
from harness.settings import PATH_KEYS, preset_layers, resolve

_NOT_REPEATED = ("track_test", "test_batch", "hide_test")


def _file_name(path: str) -> str:
    """Of a path of any system."""
    return PureWindowsPath(path).name


def _without_folders(text: str) -> str:
    if text.startswith("/") or PureWindowsPath(text).is_absolute():
        return _file_name(text)
    return LOCAL_PATH.sub(lambda found: found[0].removesuffix(found[1]) + _file_name(found[1]), text)


def truth_of(run: StoredRun, folders: Mapping[str, Path]) -> Dataset:
    """Generated scenes lie beside their runs. What was generated for the run stays so, even without its mark."""
    data = run.scored()[1]["data"]
    if not data["generated"]:
        return run_dataset(run, folders)
    for folder in () if data["name"] in folders else run.folder.resolve().parent.glob(f"generated/{data['name']}-*"):
        with suppress(InputError):
            return replace(run_dataset(run, {data["name"]: folder}), generated=True)
    return replace(run_dataset(run, folders), generated=True)


def _defaults(run: StoredRun, preset: Any) -> dict[str, Any]:
    """Empty for a method that is not installed: submitting never loads a run's own code."""
    method = methods().get(run.method)
    if not method or method.adapter:
        return {}
    return resolve(method, preset_layers(method, preset), run.method).plain()


def is_smoke(run: StoredRun) -> bool:
    """A run of format 1 does not name its preset, but has most of the settings that only that preset gives."""
    settings = run.facts["settings"]
    paper, quick, smoke = (_defaults(run, preset) for preset in ("paper", "quick", "smoke"))
    marks = [key for key in smoke if smoke[key] not in (paper[key], quick[key], None, False)]
    return run.facts.get("preset") == "smoke" or 2 * sum(settings.get(key) == smoke[key] for key in marks) > len(marks)


def training_facts(run: StoredRun) -> dict[str, Any]:
    """A run that only scored weights from elsewhere knows nothing of their training."""
    facts, history = run.facts, read_record(run.history) or {}
    settings = {
        key: each_text(value, _file_name if key in PATH_KEYS else _without_folders)
        for key, value in facts["settings"].items()
        if key not in _NOT_REPEATED
    }
    if "test_precision" in settings:  # The run may have been predicted again since it began.
        settings["test_precision"] = "bf16" if "-bf16" in run.scored()[0].parent.name else "fp32"
    method, defaults = methods().get(run.method), _defaults(run, "paper")
    options = [*type(method.options).model_fields, "enhancer"] if method and defaults else []
    variant = [f"{key}={settings[key]}" for key in options if settings.get(key, defaults[key]) != defaults[key]]
    common = {
        "size": settings.get("size"),
        "variant": ", ".join(variant).replace("=True", "=true").replace("=False", "=false"),
        "method": _file_name(facts["method_file"]["entry"]) if "method_file" in facts else run.method,
        "settings": settings,
        "hardware": facts["hardware"],
        "versions": facts["versions"],
    }
    if settings.get("weights"):
        return common
    data = f"{facts['data']['images']['train']:,} training images"
    return {
        **common,
        "kind": "measured",
        "pretrained": bool(facts["identity"]["files"] or settings.get("init")),
        "data": data + " after an earlier run" * bool(settings.get("init")),
        "digest": digest([facts["identity"]["data"]["train"], bool(settings.get("init"))]),
        "samples": history.get("step", 0) * facts["identity"]["settings"].get("batch", 0) or None,
        "seed": settings["seed"],
        "seconds": history.get("seconds"),
    }


def cost_facts(run: StoredRun) -> dict[str, Any]:
    """Empty for a run of format 1, which does not hold its profile."""
    profile = read_record(run.folder / "profile.json") or {}
    return {key: profile[key] for key in ("params", "gflops", "fps", "device") if key in profile}
