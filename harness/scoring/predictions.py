"""A COCO results file, read a piece at a time, so that its size does not matter."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NotRequired

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from harness.data.coco import Finite, Id, Segmentation, json_fault
from harness.errors import InputError

PIECE_BYTES = 1 << 20
MAX_PREDICTION_BYTES = 64 << 20
_WHAT = "a JSON list of image_id, category_id, segmentation and score"
_SEAM = re.compile(rb"\}\s*,(?=\s*\{)")
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|\{|\}(\s*,(?=\s*\{))?', re.DOTALL)


class Prediction(TypedDict):
    image_id: Id
    category_id: NotRequired[int]
    segmentation: Segmentation
    score: Finite


_LIST = TypeAdapter(list[Prediction])


def _likely_seam(text: bytes) -> re.Match[bytes] | None:
    """The last comma between two objects. They are predictions unless a key of the user's holds a list of objects."""
    end = len(text)
    while (end := text.rfind(b"}", 0, end)) >= 0:
        if seam := _SEAM.match(text, end):
            return seam
    return None


def _certain_seam(text: bytes) -> re.Match[bytes] | None:
    seam, depth = None, 0
    for token in _TOKEN.finditer(text):
        depth += {b"{": 1, b"}": -1}.get(token[0][:1], 0)
        seam = token if token[1] and not depth else seam
    return seam


def _whole_ones(text: bytes) -> tuple[list[Prediction], bytes]:
    """The whole predictions at the start of an open list, and an open list of the rest."""
    for find in (_likely_seam, _certain_seam):
        if not (seam := find(text)):
            break
        try:
            return _LIST.validate_json(text[: seam.start() + 1] + b"]"), b"[" + text[seam.end() :]
        except ValidationError as error:
            if find is _certain_seam or "EOF while parsing" not in error.errors()[0]["msg"]:
                raise
    return [], text


def read_pieces(path: Path) -> Iterator[list[Prediction]]:
    """A blank file has none, and any other at least one."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    with path.open("rb") as file:
        text, count = file.read(PIECE_BYTES).removeprefix(codecs.BOM_UTF8), 0
        if not text.strip() and not file.peek():
            return
        if not text.lstrip().startswith(b"["):
            raise InputError(f"{path} does not start with a list. It must be {_WHAT}, saved as UTF-8.")
        try:
            while more := file.read(max(PIECE_BYTES, len(text) // 4)):
                piece, text = _whole_ones(text)
                if len(text) > MAX_PREDICTION_BYTES:
                    raise InputError(
                        f"{path}: prediction {count} is longer than the limit of {MAX_PREDICTION_BYTES:,} bytes. "
                        f"The file must be {_WHAT}."
                    )
                text, count = text + more, count + len(piece)
                yield piece
            yield _LIST.validate_json(text)
        except ValidationError as error:
            raise json_fault(error, path, _WHAT, count) from None


def read_predictions(path: Path) -> Iterator[Prediction]:
    return chain.from_iterable(read_pieces(path))
