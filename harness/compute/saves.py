"""The checkpoints of unfinished training. Each is named by its step and its content, so that damage shows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from harness.errors import HarnessError
from harness.files import FORMAT, atomic, file_digest
from harness.progress import Monitor

KEPT = 2


@dataclass(frozen=True)
class Saves:
    folder: Path

    def newest_first(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.pt"), reverse=True)

    def write(self, step: int, state: dict[str, Any]) -> None:
        """Older ones go only once this one is whole."""
        unnamed = self.folder / "unnamed"
        with atomic(unnamed) as draft, draft.open("wb") as file:
            torch.save({"format": FORMAT, **state}, file)
        path = unnamed.replace(self.folder / f"step-{step:09}-{file_digest(unnamed)}.pt")
        others = [each for each in self.newest_first() if each != path]
        earlier = [each for each in others if _step(each) < step]
        for each in set(others) - set(earlier[: KEPT - 1]):
            each.unlink()

    def read(self, monitor: Monitor) -> dict[str, Any] | None:
        """The newest that is whole, or None where there is none at all."""
        paths = self.newest_first()
        for path in paths:
            if path.stem.endswith(f"-{file_digest(path)}"):
                return torch.load(path, map_location="cpu", weights_only=True)
            monitor.say(f"{path} is damaged, and is passed over")
        if paths:
            raise HarnessError(
                f"every checkpoint in {self.folder} is damaged. Restore one, or delete them to train from the start."
            )
        return None


def _step(path: Path) -> int:
    return int(path.name.split("-")[1])
