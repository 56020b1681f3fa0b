"""What each test image adds to a result: enough to score any resample exactly, without truth or predictions."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import InputError
from harness.files import atomic
from harness.scoring.precision import MATCH, Matches
from harness.scoring.semantic import Pixels

FORMAT = 1
MAX_BYTES = 2 << 30
Evidence = Matches | Pixels


def save_evidence(path: Path, evidence: Evidence) -> None:
    """A NumPy archive of arrays and a JSON header, with no pickle."""
    arrays = {name: each for name, each in vars(evidence).items() if isinstance(each, np.ndarray)}
    header = {"format": FORMAT, **{name: each for name, each in vars(evidence).items() if name not in arrays}}
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)  # type: ignore[arg-type]


def _fits(evidence: Evidence) -> bool:
    classes = len(evidence.classes)
    if isinstance(evidence, Pixels):
        shape = (len(evidence.protocols), 3, evidence.images, classes)
        return (
            evidence.counts.shape == shape and evidence.counts.dtype.kind == "i" and len(evidence.per_image) == shape[0]
        )
    found = evidence.detections
    if found.dtype != MATCH or found.ndim != 1 or evidence.objects.shape[1:] != (classes,):
        return False
    return evidence.objects.dtype.kind == "i" and bool(
        ((found["image"] >= 0) & (found["image"] < evidence.images)).all()
    )


def load_evidence(path: Path) -> Evidence:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            if sum(each.file_size for each in archive.zip.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES:,} bytes. Delete it.")
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").tobytes())
        if (version := header.pop("format")) != FORMAT:
            raise InputError(f"{path} has format {version}, and this release reads format {FORMAT}. Upgrade harness.")
        fields: dict[str, Any] = {
            name: tuple(each) if isinstance(each, list) else each for name, each in header.items()
        } | arrays
        evidence = Pixels(**fields) if "counts" in fields else Matches(**fields)
        if evidence.images and _fits(evidence):
            return evidence
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error):
        pass
    raise InputError(f"{path} is damaged. Delete it, and it will be made again from the predictions.")
