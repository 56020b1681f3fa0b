"""What a run says of its training and its costs, without anything of the machine's folders."""

from pathlib import PureWindowsPath
from typing import Any

from harness.files import digest, read_record
from harness.registry import methods
from harness.runs import StoredRun
from harness.settings import PATH_KEYS, preset_layers, resolve

_NOT_REPEATED = ("track_test", "test_batch")


def _without_folders(value: Any, is_path: bool) -> Any:
    if isinstance(value, dict):
        return {key: _without_folders(each, is_path) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_folders(each, is_path) for each in value]
    if isinstance(value, str) and (is_path or value.startswith(("/", "~")) or PureWindowsPath(value).is_absolute()):
        return PureWindowsPath(value).name
    return value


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
        key: _without_folders(value, key in PATH_KEYS)
        for key, value in facts["settings"].items()
        if key not in _NOT_REPEATED
    }
    method, defaults = methods().get(run.method), _defaults(run, "paper")
    options = [*type(method.options).model_fields, "enhancer"] if method and defaults else []
    variant = [f"{key}={settings[key]}" for key in options if settings.get(key, defaults[key]) != defaults[key]]
    common = {
        "size": settings.get("size"),
        "variant": ", ".join(variant).replace("=True", "=true").replace("=False", "=false"),
        "method": run.method,
        "settings": settings,
        "hardware": facts["hardware"],
        "versions": facts["versions"],
    }
    if settings["weights"]:
        return common
    data = f"{facts['data']['images']['train']:,} training images"
    return {
        **common,
        "kind": "measured",
        "pretrained": bool(facts["identity"]["files"] or settings.get("init")),
        "data": data + " after an earlier run" * bool(settings.get("init")),
        "digest": digest([facts["identity"]["data"]["train"], bool(settings.get("init"))]),
        "samples": history.get("step", 0) * settings.get("batch", 0) or None,
        "seed": settings["seed"],
        "seconds": history.get("seconds"),
    }


def cost_facts(run: StoredRun) -> dict[str, Any]:
    """Empty for a run of format 1, which does not hold its profile."""
    profile = read_record(run.folder / "profile.json") or {}
    return {key: profile[key] for key in ("params", "gflops", "fps", "device") if key in profile}
