"""An entry's folder: finding it, reading it, and the faults that show without the truth."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from harness.errors import InputError, some
from harness.files import read_text
from harness.leaderboard.archive import read_header
from harness.leaderboard.entry import FORMAT, NEARLY_TRUTH, Entry
from harness.scoring.scores import HEADLINE
from harness.settings import explain
from harness.stats.estimate import Estimate

USUAL = Path("leaderboard")
DESCRIPTION, PREDICTIONS = "entry.json", "predictions.bz2"
MAX_DESCRIPTION_BYTES, MAX_PREDICTION_BYTES = 1 << 16, 40 << 20
SEALED = ("data", "training", "costs", "scores")
_CLUTTER = (".DS_Store", "Thumbs.db")


def validated[M: BaseModel](model: type[M], values: Any, place: object) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        causes = {"missing": "it is missing; add it", "extra_forbidden": "there is no such key; remove it"}
        key = ".".join(str(part) for part in first["loc"] if part != "[key]")
        raise InputError(f"{place}: {key}{': ' * bool(key)}{causes.get(first['type']) or explain(first)}.") from None


def hashes(record: dict[str, Any], predictions: Path) -> dict[str, str]:
    """They do not depend on how the JSON is laid out."""
    with predictions.open("rb") as file:
        found = {"predictions": hashlib.file_digest(file, "sha256").hexdigest()}
    for part in SEALED:
        plain = json.loads(json.dumps(record[part]), parse_int=float)
        found[part] = hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()
    return found


@dataclass(frozen=True)
class StoredEntry:
    folder: Path
    entry: Entry
    estimate: Estimate
    faults: list[str]
    """Signs that it was changed since it was submitted."""

    @cached_property
    def id(self) -> str:
        return self.folder.resolve().name

    @property
    def predictions(self) -> Path:
        return self.folder / PREDICTIONS

    def sound(self) -> "StoredEntry":
        if self.faults:
            raise InputError(f"{self.folder}: {'; '.join(self.faults)}. Restore the entry, or submit it again.")
        return self


def _check_files(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give an entry's folder, as `harness submit` made it.")
    files = {path.name: path for path in folder.iterdir() if path.name not in _CLUTTER}
    if links := [path for path in (folder, *files.values()) if path.is_symlink()]:
        raise InputError(f"{links[0]} is a link. Put the file itself there.")
    if missing := [name for name in (DESCRIPTION, PREDICTIONS) if not (folder / name).is_file()]:
        raise InputError(f"{folder} has no {' or '.join(missing)}. Make an entry with `harness submit`.")
    if extra := sorted(files.keys() - {DESCRIPTION, PREDICTIONS}):
        raise InputError(f"{folder} holds {some(extra)}. Remove that: an entry is {DESCRIPTION} and {PREDICTIONS}.")
    if files[PREDICTIONS].stat().st_size > MAX_PREDICTION_BYTES:
        raise InputError(
            f"{folder}: the predictions take more than the limit of {MAX_PREDICTION_BYTES:,} bytes. "
            "Keep fewer detections an image."
        )


def _read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(read_text(path, MAX_DESCRIPTION_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Mend it, or submit the entry again.") from None
    version = record.get("format") if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} names no format, so it is not an entry. Make one with `harness submit`.")
    if version != FORMAT:
        raise InputError(f"{path} has format {version}, and this release reads format {FORMAT}. Upgrade harness.")
    return record


def open_entry(folder: Path) -> StoredEntry:
    """Raises InputError for one that cannot be read. One that was edited opens, with its faults."""
    _check_files(folder)
    path = folder / DESCRIPTION
    record = _read_record(path)
    entry = validated(Entry, record, path)
    estimate, data = Estimate.read(entry.scores.estimate, str(path)), entry.data
    changed = [part for part, now in hashes(record, folder / PREDICTIONS).items() if now != getattr(entry.hashes, part)]
    faults = [
        f"{PREDICTIONS} was altered: it does not match its hash"
        if part == "predictions"
        else f"'{part}' was edited: it does not match its hash"
        for part in changed
    ]
    if "predictions" not in changed and read_header(folder / PREDICTIONS) != record["data"]:
        faults.append("its predictions were made for other data than it names")
    if (estimate.truth, estimate.protocol) != (data.truth, data.protocol):
        faults.append("its scores are of other data than it names")
    headline = HEADLINE[data.task]
    stated = entry.scores.metrics.get(headline)
    if stated is None or abs(stated - estimate.value) > 1e-4:
        faults.append(f"its {headline} is stated as {stated}, and its resamples are of a score of {estimate.value}")
    if estimate.value >= NEARLY_TRUTH and not data.generated:
        faults.append(f"it scores {estimate.value:.2f}, as only the true masks do, and an entry may not hold those")
    return StoredEntry(folder, entry, estimate, faults)


def entry_folders(leaderboard: Path | None) -> list[Path]:
    """None is `leaderboard`, which need not exist."""
    if leaderboard and not leaderboard.is_dir():
        raise InputError(f"{leaderboard} is not a folder. Give the folder that holds the entries as --leaderboard.")
    if leaderboard and (leaderboard / DESCRIPTION).exists():
        raise InputError(f"{leaderboard} is one entry. Give the folder that holds the entries as --leaderboard.")
    inside = (leaderboard or USUAL).glob("*")
    return sorted(path for path in inside if path.is_dir() and not path.name.startswith("."))
