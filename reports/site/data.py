"""The boards as JSON and CSV."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from reports.model import Interval
from reports.site.model import Board, Group, Row, Site
from reports.text import csv_text

FORMAT = 1
_BOARD = ("board", "section", "dataset", "task", "protocol", "group")
_ROW = ("rank", "name", "method", "kind", "metric")
_END = ("seeds", "spread", "detail", "source", "url")
_METRICS = ("mIoU", "mAcc", "aAcc", "mAP", "AP50", "AP75", "APs", "APm", "APl", "params", "gflops")


def _span(span: Interval | None) -> dict[str, Any] | None:
    return vars(span) if span else None


def _row(site: Site, board: Board, row: Row) -> dict[str, Any]:
    entry, published = row.entry, row.entry.kind == "published"
    return {
        "rank": row.rank,
        "name": entry.name,
        "method": site.methods[entry.method].title,
        "kind": entry.kind,
        "metric": board.metrics[0],
        "published": row.values if published else {},
        "measured": {} if published else row.values,
        "interval": _span(row.interval),
        "behind_best": _span(row.behind),
        "seeds": None if published else len(row.entries),
        "spread": row.spread,
        "costs_stated": published or entry.costs_stated,
        "detail": entry.detail,
        "source": entry.source,
        "url": entry.url,
        "notes": entry.notes,
        "entries": [each.id for each in row.entries],
    }


def as_json(site: Site, boards: Sequence[Board]) -> str:
    def group_of(board: Board, group: Group) -> dict[str, Any]:
        return {"title": group.title, "about": group.about, "rows": [_row(site, board, row) for row in group.rows]}

    keys = ("id", "section", "dataset", "task", "protocol", "about", "facts", "notes")
    plain = [
        {key: getattr(board, key) for key in keys} | {"groups": [group_of(board, each) for each in board.groups]}
        for board in boards
    ]
    return json.dumps({"format": FORMAT, "boards": plain}, allow_nan=False) + "\n"


def as_csv(site: Site, boards: Sequence[Board]) -> str:
    """Published and measured numbers have columns of their own."""
    numbers = [(origin, metric) for origin in ("measured", "published") for metric in _METRICS]
    used = {("published" if row.entry.kind == "published" else "measured", metric)
            for board in boards for row in board.rows for metric in row.values}  # fmt: skip
    numbers = [each for each in numbers if each in used]

    def lines() -> Iterator[list[Any]]:
        yield [*_BOARD, *_ROW, *map("_".join, numbers), "low", "high", *_END, "entries"]
        for board in boards:
            for group in board.groups:
                for row in (_row(site, board, each) for each in group.rows):
                    yield [
                        *(board.id, board.section, board.dataset, board.task, board.protocol, group.title),
                        *(row[key] for key in _ROW),
                        *(row[origin].get(metric) for origin, metric in numbers),
                        *((row["interval"] or {}).get(end) for end in ("low", "high")),
                        *(row[key] for key in _END),
                        " ".join(row["entries"]),
                    ]

    return csv_text(lines())
