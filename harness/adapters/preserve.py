"""A copy of a row's own configs and fork, for a job that runs later."""

import shutil
from dataclasses import replace
from pathlib import Path

from harness.adapters.description import describe
from harness.adapters.environment import find_python
from harness.adapters.process import options_of
from harness.files import atomic, digest
from harness.settings import Settings


def preserve(settings: Settings, parent: Path) -> Settings:
    """Files keep their places among each other. What else a fork holds, such as weights, is linked."""
    options, description = options_of(settings), describe(settings)
    installed = find_python(options.openmmlab).parents[1].resolve()
    roots = [path for path in map(Path, description.sources) if not path.resolve().is_relative_to(installed)]
    files = {file.resolve() for root in roots for file in ([root] if root.is_file() else root.rglob("*.py"))}
    if not files:
        return settings
    fork = options.fork and options.fork.resolve()
    folder = parent.absolute() / digest([description.sources, str(fork)])[:12]

    def inside(root: Path, path: Path) -> Path:
        return root / path.relative_to(path.anchor)

    if not folder.exists():
        with atomic(folder) as draft:
            for file in files:
                inside(draft, file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, inside(draft, file))
            holders = {each for file in files for each in file.parents if fork and each.is_relative_to(fork)}
            for entry in (entry for holder in holders for entry in holder.iterdir()):
                if not inside(draft, entry).exists() and entry.name != "__pycache__":
                    inside(draft, entry).symlink_to(entry)
    places = {"fork": inside(folder, fork)} if fork and inside(folder, fork).exists() else {}
    config = (
        {"config": str(inside(folder, Path(options.config).resolve()))}
        if Path(options.config).resolve() in files
        else {}
    )
    return replace(settings, options=options.model_copy(update={**places, **config}))
