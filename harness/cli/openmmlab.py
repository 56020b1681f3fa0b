"""`harness openmmlab`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer


def install(
    folder: Annotated[Path | None, Argument(help="By default $HARNESS_OPENMMLAB, or else .openmmlab.")] = None,
    cuda: Annotated[bool, Option("--cuda", help="For an NVIDIA GPU, in place of the CPU.")] = False,
) -> None:
    """Make the environment that the methods mmseg and mmdet run in. It needs micromamba, mamba or conda."""
    from harness.adapters import environment
    from harness.files import user_path

    usual = environment.usual_folder()
    place = user_path(folder).absolute() if folder else usual
    print(f"{place} is ready." if environment.install(place, cuda) else f"{place} is there already, and works.")
    if place != usual:
        print(f"Name it with {environment.VARIABLE}={place}")


def register(app: Typer) -> None:
    group = Typer(help="The environment of mmsegmentation and mmdet.", no_args_is_help=True, rich_markup_mode=None)
    group.command()(install)
    app.add_typer(group, name="openmmlab")
