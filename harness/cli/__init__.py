"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import sys

import typer

from harness.cli import measure, run
from harness.errors import BlockedError, HarnessError

app = typer.Typer(
    help="Train, score and profile underwater segmentation methods, and reproduce the papers' tables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (run.run, run.ablate, measure.score, measure.profile):
    app.command()(command)
methods = typer.Typer(help="The installed methods.", no_args_is_help=True, rich_markup_mode=None)
methods.command("list")(measure.list_methods)
app.add_typer(methods, name="methods")


def main(args: list[str] | None = None) -> None:
    """Exits with 0 when done, 1 when a job failed or is blocked, and 2 on bad input."""
    try:
        app(args, prog_name="harness")
    except HarnessError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, BlockedError) else 2)
    except OSError as error:
        print(
            f"error: {error.filename or ''}: {error.strerror or error}. Check the path and the disk.", file=sys.stderr
        )
        sys.exit(2)
