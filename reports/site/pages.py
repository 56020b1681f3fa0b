"""Every file of the site. Links are relative, so it works from a disk and from any path of a server."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from reports.numbers import MINUS, heading, number
from reports.site.data import as_csv, as_json
from reports.site.figures import cost_charts, scale_of
from reports.site.model import Site
from reports.templating import environment

KINDS = {
    "measured": "Trained and scored by harness. Its predictions are here for anyone to rescore.",
    "rescored": "Predicted by other code, and scored by harness. How it was trained is its submitter's word.",
    "published": "Copied from its source. There are no predictions, so it has no interval and is not verified.",
}
SECTIONS = {
    "submitted": (
        "Measured and rescored",
        "Scored from predictions, with 95% intervals. Rows that the test set cannot tell apart share a rank.",
    ),
    "published": ("Published", "As the authors state them. Whether a small margin is real cannot be told from these."),
    "trial": ("Trials", "Smoke runs and generated scenes. They show that the tools work, and nothing about a method."),
}


def _signed(value: float) -> str:
    return f"{value:+.2f}".replace("-", MINUS)


def site_files(site: Site) -> Iterator[tuple[str, str | Path]]:
    """By relative path: a text, or a file to copy."""
    templates = environment("reports.site")
    templates.filters["signed"] = _signed
    scales = {board.id: scale_of(board) for board in site.boards}
    templates.globals.update(site=site, scales=scales, KINDS=KINDS, SECTIONS=SECTIONS)
    templates.globals.update(number=number, heading=heading, scale_of=scale_of)

    def page(name: str, root: str = "../", **values: object) -> str:
        return templates.get_template(name).render(root=root, **values)

    placed = [(board, group, row) for board in site.boards for group in board.groups for row in group.rows]
    by_method = defaultdict(list)
    for board, group, row in placed:
        by_method[row.entry.method].append((board, group, row))
    counts = Counter(each.kind for board, _, row in placed if board.section != "trial" for each in row.entries)
    yield "index.html", page("home.html", "", counts=counts)
    yield "methods.html", page("methods.html", "", by_method=by_method)
    for asset in ("site.css", "site.js"):
        yield asset, page(asset)
    for name, boards in {"leaderboard": site.boards, **{f"boards/{each.id}": [each] for each in site.boards}}.items():
        yield f"data/{name}.json", as_json(site, boards)
        yield f"data/{name}.csv", as_csv(site, boards)
    for board in site.boards:
        yield f"boards/{board.id}.html", page("board.html", board=board, charts=cost_charts(board))
    for id, method in site.methods.items():
        yield f"methods/{id}.html", page("method.html", method=method, placed=by_method[id])
    for board, group, row in placed:
        for entry in row.entries:
            yield f"entries/{entry.id}.html", page("entry.html", board=board, group=group, row=row, entry=entry)
            yield from ((f"data/entries/{entry.id}/{file.name}", file) for file in entry.files)
