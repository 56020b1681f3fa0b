"""The files of weights that a row starts from. The other interpreter gets only their tensors."""

import os
import shutil
import urllib.request
from http.client import HTTPException
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from harness.adapters.description import describe
from harness.adapters.process import options_of
from harness.engine.pretrained import existing, kept_path
from harness.errors import BlockedError, InputError
from harness.files import atomic, user_path
from harness.method import Pretrained
from harness.progress import console
from harness.settings import Settings
from harness.weights import initial_weights, read_info

INIT = "init"


def _download(url: str, path: Path) -> None:
    if os.environ.get("HARNESS_OFFLINE"):
        raise OSError("HARNESS_OFFLINE is set")
    console.print(f"  downloading {url}")
    with urllib.request.urlopen(url, timeout=30) as response, atomic(path) as draft:
        with draft.open("wb") as file:
            shutil.copyfileobj(response, file)
        if response.length:
            raise OSError("the connection closed early")


def roles(settings: Settings) -> dict[str, str]:
    """The config's name for each file that it starts from, by role. `pretrained=FILE` replaces the first."""
    names = enumerate(describe(settings).starts, 1)
    return {"backbone" if number == 1 else f"file {number}": name for number, name in names}


def pretrained_files(settings: Settings, download: bool) -> dict[str, Path] | None:
    run, addresses = settings.run, describe(settings).starts
    given = run.pretrained.get("backbone", True) if isinstance(run.pretrained, dict) else run.pretrained
    if run.weights:
        existing(run.weights, "weights")
        return {}
    if run.init:
        return {INIT: run.init if run.init.is_file() else initial_weights(run.init, settings.method.name)}
    if given is False:
        return {}
    if given is not True and not addresses:
        raise InputError("the config starts from no pretrained file. Leave out pretrained, or give the file as init.")
    files = {}
    for role, name in roles(settings).items():
        address = addresses[name]
        remote = address.startswith(("http://", "https://"))
        path = (
            kept_path(Pretrained(url=address)) if remote else (options_of(settings).fork or Path()) / user_path(address)
        )
        if role == "backbone" and given is not True:
            path = existing(given, "pretrained")
        ways = "name your copy with --set pretrained=FILE, " * (role == "backbone")
        remedy = f"{ways}or start from random weights with --set pretrained=false."
        if not path.is_file():
            if not remote:
                raise BlockedError(f"the config starts from {path}, which is not a file. Put it there, {remedy}")
            if not download:
                return None
            try:
                _download(address, path)
            except (OSError, HTTPException) as error:
                raise BlockedError(
                    f"the pretrained weights could not be downloaded ({error}). "
                    f"Fetch {address} and save it as {path}, {remedy}"
                ) from None
        files[role] = path
    return files


def hand_over(path: Path, archive: Path) -> tuple[str, ...]:
    """Write a checkpoint's tensors as a NumPy archive, without running its code. Gives the classes that it names."""
    if info := read_info(path):
        arrays, classes = load_file(path), tuple(info.classes)
    else:
        from harness.compute.checkpoints import read_checkpoint

        checkpoint = read_checkpoint(path)
        tensors = {key: each.float() if each.is_floating_point() else each for key, each in checkpoint.state.items()}
        arrays, classes = {key: each.detach().numpy() for key, each in tensors.items()}, checkpoint.classes
    np.savez(archive, **arrays)  # type: ignore[arg-type]
    return classes
