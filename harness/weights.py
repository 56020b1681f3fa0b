"""What a run's `weights.safetensors` says of itself."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open

from harness.errors import InputError
from harness.files import FORMAT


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
