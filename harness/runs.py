"""Opening a run folder by itself: without its suite or its data, wherever it has been moved."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.engine.store import Run
from harness.errors import InputError, some
from harness.filemethod.stored import stored_method
from harness.files import read_record, user_path
from harness.settings import Settings, layer, resolve


@dataclass(frozen=True)
class StoredRun(Run):
    facts: dict[str, Any]
    """The content of `run.json`."""
    trusted: Path | None = None
    """The file that the user named for a method of their own. Without it, no such code runs."""

    @property
    def method(self) -> str:
        return self.facts["identity"]["method"]

    @property
    def classes(self) -> list[str]:
        return self.facts["identity"]["data"]["classes"]

    @cached_property
    def settings(self) -> Settings:
        """A setting that the run's release did not have takes its default."""
        place = str(self.record)
        return resolve(
            stored_method(self.folder, self.facts, self.trusted), [layer(self.facts["settings"], place)], place
        )

    @property
    def test_folder(self) -> Path | None:
        """The one that was scored last."""
        results = sorted(self.folder.glob("test-*/result.json"), key=lambda path: (path.stat().st_mtime, path))
        return results[-1].parent if results else None

    def scored(self) -> tuple[Path, dict[str, Any]]:
        """The test predictions and their result."""
        if not (folder := self.test_folder) or not (result := read_record(folder / "result.json")):
            raise InputError(f"{self.folder} has not been scored yet. Finish it with the command that started it.")
        coco = folder / "predictions.json"
        return coco if coco.exists() else folder / "predictions", result


def open_run(path: str | Path, method: str | Path | None = None) -> StoredRun:
    folder = user_path(path)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a run's folder, such as runs/fcn-suim-3f0c9a1b22de.")
    if facts := read_record(folder / "run.json"):
        return StoredRun(folder, facts, user_path(method) if method else None)
    inner = sorted(each.parent for each in folder.glob("*/run.json"))
    remedy = f"Give one of the runs in it: {some(inner, 3)}." if inner else "Give a folder that `harness run` made."
    raise InputError(f"{folder} is not a run, since it has no run.json. {remedy}")
