"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import importlib
import io
import sys

import typer

from harness.errors import BlockedError, HarnessError
from harness.packages import use_ours

use_ours()


@atexit.register
def _skip_last_collection() -> None:
    """It would walk all of torch for most of a second. But without it, triton prints its own objects as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


app = typer.Typer(
    help="Train, score and profile underwater segmentation methods, and reproduce the papers' tables.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_MODULES = "run report compare score profile predict export data methods schema openmmlab fetch jobs submit site check"
for name in _MODULES.split():
    importlib.import_module(f"{__name__}.{name}").register(app)


def main(args: list[str] | None = None) -> None:
    """Exits with 0 when done, 1 when a job failed or is blocked, and 2 on bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a letter of a class's name.
        sys.stdout.reconfigure(errors="backslashreplace")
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
