"""The galleries of a page as the data of its script, with each distinct picture embedded once."""

import re
import shlex
from typing import Any

from reports.comparison import headline, results_of, row_name
from reports.model import Column, Gallery, Order, Table
from reports.numbers import number
from reports.shapes import data_uri


class Album:
    def __init__(self) -> None:
        self._places: dict[bytes, int] = {}
        self._galleries: list[dict[str, Any]] = []

    @property
    def data(self) -> dict[str, Any]:
        return {"pictures": list(map(data_uri, self._places)), "galleries": self._galleries}

    def add(self, table: Table, column: Column, gallery: Gallery) -> int:
        """Gives its number on the page. The script knows rows by their index."""
        rows, names = gallery.rows, {row.label: row_name(table, row) for row in table.rows}
        scores = {row.label: each.measured.get(headline(table, column)) or 0 for row, each in results_of(table, column)}
        scenes = [
            {
                "name": scene.name.encode(errors="replace").decode(),  # An old file name may be no text.
                "flag": shlex.join(["--image", scene.name]),
                "size": scene.size,
                "image": self._place(scene.image),
                "truth": self._place(scene.truth),
                "predictions": [self._place(scene.predictions.get(row, b"")) for row in rows],
                "scores": [number("AP50", scene.scores.get(row)) for row in rows],
                "features": [
                    [(name, self._place(each)) for name, each in scene.features.get(row, {}).items()] for row in rows
                ],
            }
            for scene in gallery.scenes
        ]
        pairs = {
            "-".join(str(at) for at in sorted(map(rows.index, pair))): each for pair, each in gallery.disputed.items()
        }
        self._galleries.append(
            {
                "rows": [{"name": names[row], "flag": shlex.join(["--only", row])} for row in rows],
                "leading": sorted(range(len(rows)), key=lambda row: -scores[rows[row]]),
                "scenes": scenes,
                "total": gallery.total,
                "metric": gallery.metric,
                "worst": [_rounded(gallery.worst.get(row, [])) for row in rows],
                "disputed": {pair: _rounded(order) for pair, order in pairs.items()},
            }
        )
        return len(self._galleries) - 1

    def _place(self, picture: bytes) -> int | None:
        return self._places.setdefault(picture, len(self._places)) if picture else None


def _rounded(order: Order) -> Order:
    return [(index, place, round(value, 1)) for index, place, value in order]


def legend(gallery: Gallery) -> dict[str, str]:
    """The class colours that are painted, and are safe to write into a style attribute."""
    safe = {name: colour for name, colour in gallery.colours.items() if re.fullmatch(r"#[0-9a-fA-F]{6}", colour)}
    return {name: colour for name, colour in safe.items() if colour != "#000000" and len(safe) > 1}
