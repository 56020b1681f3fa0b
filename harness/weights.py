"""What a run's `weights.safetensors` says of itself, and the files that go with it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open

from harness.errors import BlockedError, InputError
from harness.files import FORMAT, digest, file_digest

WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class WeightsInfo:
    method: str
    classes: list[str]
    """In the order of the network's outputs."""
    pretrained: bool
    """As the network was built."""
    frozen: dict[str, str]
    """The digest, by role, of each pretrained file that holds what this file leaves out."""

    def metadata(self) -> dict[str, str]:
        return {"harness": json.dumps({"format": FORMAT, **asdict(self)})}


def read_info(path: Path) -> WeightsInfo | None:
    """None for a file that harness did not write."""
    try:
        with safe_open(path, "numpy") as file:
            record = json.loads((file.metadata() or {})["harness"])
    except (SafetensorError, KeyError):
        return None
    if record.pop("format") != FORMAT:
        raise InputError(f"{path} was written by a later release. Upgrade harness.")
    return WeightsInfo(**record)


def bundle_path(weights: Path, expected: str) -> Path:
    """Where a bundle keeps the frozen file with this digest."""
    return weights.with_name("frozen") / f"{digest(expected)[:12]}.weights"


def bundled_files(weights: Path, info: WeightsInfo | None) -> dict[str, Path]:
    """The frozen files that lie beside these weights, by role."""
    paths = {role: bundle_path(weights, expected) for role, expected in (info.frozen if info else {}).items()}
    return {role: path for role, path in paths.items() if path.is_file()}


def check_frozen(weights: Path, frozen: Mapping[str, str], files: Mapping[str, Path]) -> None:
    for role, expected in frozen.items():
        if role not in files or file_digest(files[role]) != expected:
            raise InputError(
                f"{weights} was trained on another '{role}' file. Give that one with --set pretrained=FILE."
            )


def initial_weights(run: Path, method: str) -> Path:
    """Those of the run that `init` names."""
    path = run / WEIGHTS
    if not path.is_file() or not (info := read_info(path)):
        raise BlockedError(f"{run}, given as init, has no whole {WEIGHTS}. Give the folder of a finished run.")
    if info.method != method:
        raise BlockedError(
            f"{run}, given as init, is a run of {info.method}, so {method} cannot start from it. "
            f"Add --only {info.method}, or give a run of {method}."
        )
    return path
