"""Downloading from the Hugging Face hub and Google Drive. What a stopped command had received is kept."""

import os
from pathlib import Path
from typing import Any

import gdown
from huggingface_hub import HfApi, hf_hub_url
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn, TransferSpeedColumn

from harness.data.archive import ARCHIVE_SUFFIXES, inner_path, room
from harness.data.catalog import Source
from harness.data.listing import IMAGE_SUFFIXES, is_clutter
from harness.errors import BlockedError
from harness.progress import console

CONNECT_SECONDS, READ_SECONDS = 5.0, 30.0
_TIMEOUT = CONNECT_SECONDS, READ_SECONDS
_DRIVE = "https://drive.google.com/uc?id="
_REPORTED_BYTES = 50 << 20
"""Without a terminal, a line is printed for each of these."""


def _place(folder: Path, name: str) -> Path:
    if not (inner := inner_path(name)):
        raise BlockedError(f"it lists the file {name!r}, which would lie outside the download")
    return folder / inner


def _hub_files(repo: str, folder: Path) -> tuple[dict[Path, str], list[Path]]:
    """The address of each file, and the paths to add: the archives with any annotations, or else the whole tree.

    The hub's client lists them. It would start a cut-off file anew in each command, so gdown transfers them.
    """
    api = HfApi(endpoint=os.environ.get("HF_ENDPOINT"), token=False)
    info = api.dataset_info(repo, timeout=CONNECT_SECONDS)
    folder = _place(folder, str(info.sha))  # Halves of two revisions never meet.
    names = [each.rfilename for each in info.siblings or () if not is_clutter(Path(each.rfilename).name)]
    packed = any(name.lower().endswith(ARCHIVE_SUFFIXES) for name in names)
    wanted = (*ARCHIVE_SUFFIXES, ".json") if packed else (*IMAGE_SUFFIXES, ".json")
    files = {
        _place(folder, name): hf_hub_url(repo, name, repo_type="dataset", revision=info.sha, endpoint=api.endpoint)
        for name in names
        if name.lower().endswith(wanted)
    }
    if not files:
        raise BlockedError("it holds no archive and no image")
    return files, list(files) if packed else [folder]


def _drive_files(source: Source, folder: Path) -> tuple[dict[Path, str], list[Path]]:
    files = {folder / source.drive: _DRIVE + source.drive}
    if source.drive_folder:
        listed: list[Any] = gdown.download_folder(
            id=source.drive_folder, skip_download=True, quiet=True, use_cookies=False, timeout=_TIMEOUT
        )
        for each in listed:
            if each.path.lower().endswith((*ARCHIVE_SUFFIXES, ".json")):
                files[_place(folder, each.path)] = _DRIVE + each.id
    return files, list(files)


def _transfer(url: str, path: Path, title: str, bar: Progress) -> None:
    """A broken connection is made again for as long as each one brings more."""
    task, received = bar.add_task(title, total=None), 0

    def update(done: int, total: int | None) -> None:
        nonlocal received
        if (total or done) - done > room(path.parent):
            raise BlockedError(f"the disk of {path.parent} has no room for it")
        if not console.is_terminal and done // _REPORTED_BYTES > received // _REPORTED_BYTES:
            console.print(f"  {title}: {done / 1e6:,.0f}{f' of {total / 1e6:,.0f}' if total else ''} MB")
        received = max(received, done)
        bar.update(task, completed=done, total=total)

    path.parent.mkdir(parents=True, exist_ok=True)
    while not path.exists():
        before = received
        try:
            gdown.download(
                url, str(path), quiet=True, use_cookies=False, resume=True, progress=update, timeout=_TIMEOUT
            )
        except (OSError, gdown.exceptions.DownloadError):
            if received == before:
                raise
    bar.remove_task(task)


def download(source: Source, folder: Path) -> list[Path]:
    """What `add_dataset` takes. BlockedError gives the cause as a clause."""
    columns = TextColumn("  {task.description}", markup=False), BarColumn(24), DownloadColumn(), TransferSpeedColumn()
    try:
        files, paths = _hub_files(source.hub, folder) if source.hub else _drive_files(source, folder)
        with Progress(
            *columns, TimeRemainingColumn(), console=console, transient=True, disable=not console.is_terminal
        ) as bar:
            for number, (path, url) in enumerate(files.items(), 1):
                _transfer(url, path, f"file {number:,} of {len(files):,}", bar)
                if not console.is_terminal and number % 500 == 0:
                    console.print(f"  {number:,} of {len(files):,} files")
    except BlockedError:
        raise
    except Exception as error:  # Two clients, their HTTP libraries and the disk each have errors of their own.
        raise BlockedError(_cause(error)) from None
    return paths


def _cause(error: Exception) -> str:
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return f"it answered with HTTP {status}"
    if isinstance(error, gdown.exceptions.DownloadError):
        return " ".join(str(error).split())[:200].rstrip(".")
    return getattr(error, "strerror", None) or f"it could not be reached: {type(error).__name__}"
