"""Finding and making the environment that OpenMMLab runs in."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from harness.errors import BlockedError, InputError
from harness.files import user_path
from harness.progress import console

VARIABLE, FOLDER = "HARNESS_OPENMMLAB", Path(".openmmlab")
INSTALLING = "harness-installing"
"""A file that marks an environment as not yet whole."""
_MANAGERS = ("micromamba", "mamba", "conda")
_CONDA = ("python=3.10", "torchvision", "numpy<2", "pip", "setuptools<80")
_PIP = ("numpy<2", "opencv-python-headless<4.11", "mmdet==3.3.0", "mmsegmentation==1.2.2", "ftfy", "regex")
_PROOF = "import mmcv.ops, mmdet.models, mmseg.models, torch; print(torch.version.cuda or '')"


def usual_folder() -> Path:
    return user_path(os.environ.get(VARIABLE) or FOLDER).absolute()


def find_python(named: Path | None) -> Path:
    """`named` is an environment's folder, or its interpreter."""
    place = named or usual_folder()
    python = place if place.is_file() else place / "bin" / "python"
    if not python.is_file() or (place / INSTALLING).exists():
        command = shlex.join(["harness", "openmmlab", "install", *([str(named)] if named else [])])
        raise BlockedError(
            f"there is no OpenMMLab environment at {place}. Make it with `{command}`, "
            f"or name yours with {VARIABLE}=FOLDER or in the row's setting openmmlab."
        )
    return python


def variables() -> dict[str, str]:
    """This process's, without those that would show the other interpreter this one's packages."""
    kept = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    return {**kept, "PYTHONNOUSERSITE": "1"}


def _run(command: list[str]) -> None:
    console.print(shlex.join(command), style="bold")
    if code := subprocess.run(command, stdout=sys.__stderr__, env=variables()).returncode:
        raise BlockedError(f"that command failed with status {code}. Mend what it reports, and install again.")


def _prove(python: Path, cuda: bool, remedy: str) -> None:
    done = subprocess.run([python, "-I", "-c", _PROOF], capture_output=True, text=True, env=variables())
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise BlockedError(f"{python} cannot import mmsegmentation and mmdet ({cause}). {remedy}")
    if cuda and not done.stdout.strip():
        raise BlockedError(f"{python} has a PyTorch without CUDA. {remedy}")


def install(folder: Path, cuda: bool) -> bool:
    """False if it was there already. Nothing is changed in a folder that this did not make."""
    python, mark = folder / "bin" / "python", folder / INSTALLING
    if not mark.exists():
        if python.is_file():
            _prove(python, cuda, "Name another folder, or delete that environment first.")
            return False
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} exists and is no environment. Name a new or empty folder.")
        if not (manager := next(filter(None, map(shutil.which, _MANAGERS)), None)):
            raise BlockedError(
                "mmcv comes from conda-forge, and none of micromamba, mamba and conda is on the PATH. "
                "Install one: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
            )
        if folder.is_dir() and not folder.is_symlink():
            folder.rmdir()  # micromamba refuses one that exists, even empty.
        mmcv = f"mmcv=2.1.0={'cuda' if cuda else 'cpu'}*"
        try:
            _run(
                [
                    manager,
                    "create",
                    "--yes",
                    "--prefix",
                    str(folder),
                    "--override-channels",
                    "--channel",
                    "conda-forge",
                    mmcv,
                    *_CONDA,
                ]
            )
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        mark.touch()
    _run([str(python), "-m", "pip", "install", "--quiet", *_PIP])
    _prove(python, cuda, f"Delete {folder}, and install again.")
    mark.unlink()
    return True
