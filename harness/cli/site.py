"""`harness site`."""

import json as jsonlib
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from harness.cli import flags
from harness.cli.submit import Leaderboard
from harness.errors import InputError


def site(
    out: Annotated[Path, Option(metavar="DIR", help="Where the pages go.")] = Path("site"),
    leaderboard: Leaderboard = None,
    json: flags.Json = False,
) -> None:
    """Build the static leaderboard from its entries and the published numbers."""
    from harness.leaderboard.boards import make_site
    from harness.leaderboard.folder import USUAL, entry_folders, open_entry
    from harness.leaderboard.output import write_site
    from reports.site.pages import site_files

    if out.resolve().is_relative_to((leaderboard or USUAL).resolve()):
        raise InputError(f"{out} is within the folder of entries, where only entries belong. Choose another --out.")
    entries = [open_entry(folder).sound() for folder in entry_folders(leaderboard)]
    made = make_site(entries)
    write_site(out, dict(site_files(made)))
    published = sum(len(board.rows) for board in made.boards if board.section == "published")
    facts = {
        "site": str(out / "index.html"),
        "boards": len(made.boards),
        "entries": len(entries),
        "published": published,
    }
    summary = "{site}: {boards:,} boards, {entries:,} submitted entries and {published:,} published scores"
    print(jsonlib.dumps(facts, indent=1) if json else summary.format(**facts))


def register(app: Typer) -> None:
    app.command()(site)
