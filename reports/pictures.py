"""Predictions over images, with each distinct file embedded once however often the page shows it."""

import base64
import io
import re
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from reports.comparison import results_of, row_name
from reports.model import Column, Table


@dataclass(frozen=True)
class Picture:
    id: str
    width: int
    height: int
    uri: str


class Album:
    """The pictures of one page."""

    def __init__(self) -> None:
        self._by_content: dict[bytes, Picture] = {}

    @property
    def pictures(self) -> list[Picture]:
        return list(self._by_content.values())

    def add(self, path: Path) -> Picture | None:
        """None if the file is gone or is no image: the numbers of a report outlive its pictures."""
        try:
            content = path.read_bytes()
            if content not in self._by_content:
                with Image.open(io.BytesIO(content)) as image:
                    uri = f"data:{image.get_format_mimetype()};base64,{base64.b64encode(content).decode()}"
                    self._by_content[content] = Picture(f"picture-{len(self._by_content)}", *image.size, uri)
        except OSError:
            return None
        return self._by_content[content]


@dataclass(frozen=True)
class Scene:
    name: str
    image: Picture | None
    truth: Picture | None
    predictions: list[tuple[str, Picture | None]]
    """With the name of each one's row."""


def scenes(table: Table, column: Column, album: Album) -> list[Scene]:
    found: dict[str, Scene] = {}
    for row, result in results_of(table, column):
        for example in result.examples:
            if example.name not in found:
                found[example.name] = Scene(example.name, album.add(example.image), album.add(example.truth), [])
            found[example.name].predictions.append((row_name(table, row), album.add(example.prediction)))
    return list(found.values())


def legend(column: Column) -> dict[str, str]:
    """The class colours that are safe to write into a style attribute."""
    return {name: colour for name, colour in column.colours.items() if re.fullmatch(r"#[0-9a-fA-F]{6}", colour)}
