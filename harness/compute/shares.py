"""Predicting a split with a team: each member takes a share of the images, and each image is in one share."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from harness.compute.predict import Predictor
from harness.compute.team import Team
from harness.progress import Update


def write_together(team: Team, predictor: Predictor, split: str, path: Path, update: Update = lambda *_: None) -> None:
    """Leaves at the leader's `path` the very files that one process would write."""
    if team.size == 1:
        predictor.write(split, path, update)
        return
    dataset = predictor.dataset
    samples = dataset.splits[split].samples
    folder = Path(team.gather(tempfile.mkdtemp(prefix=".draft-", dir=path.parent) if team.leads else "")[0])
    if own := samples[len(samples) * team.rank // team.size : len(samples) * (team.rank + 1) // team.size]:
        share = replace(dataset, splits={split: replace(dataset.splits[split], samples=own)})
        replace(predictor, dataset=share).write(
            split, folder / str(team.rank), lambda done, remark: update(len(samples) * done // len(own), remark)
        )
    parts = [folder / str(rank) for rank, wrote in enumerate(team.gather(bool(own))) if wrote]
    if team.leads:
        (_join_folders if dataset.task == "semantic" else _join_lists)(parts, path)
        shutil.rmtree(folder)


def _join_folders(parts: list[Path], path: Path) -> None:
    path.mkdir()
    for file in [file for part in parts for file in part.iterdir()]:
        file.rename(path / file.name)


def _join_lists(parts: list[Path], path: Path) -> None:
    """Of JSON lists with one item a line."""
    with path.open("wb") as joined:
        opening = b"["
        for part in parts:
            with part.open("rb") as lines:
                for line in lines:
                    if line.startswith(b"{"):
                        joined.write(opening + b"\n" + line.rstrip(b",\r\n"))
                        opening = b","
        joined.write(b"[]\n" if opening == b"[" else b"\n]\n")
