"""The settings of a row that OpenMMLab runs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, JsonValue

from harness.files import user_path
from harness.method import Options, Pretrained

PLACES = ("config", "fork", "openmmlab")
"""The options that say where something is. A run is named by what is found there."""


def _config(value: Any) -> Any:
    name = str(value) if isinstance(value, Path) else value
    return str(user_path(name).absolute()) if isinstance(name, str) and name.endswith(".py") else name


Folder = Annotated[Path, AfterValidator(lambda path: user_path(path).absolute())]


class ConfigOptions(Options):
    config: Annotated[str, BeforeValidator(_config)]
    """A name among the fork's configs or the installed package's, or a path that ends in `.py`."""
    overrides: dict[str, JsonValue] = {}
    """Values by their dotted place in the config."""
    fork: Folder | None = None
    """A folder of source that goes first on the interpreter's path."""
    imports: Annotated[tuple[str, ...], BeforeValidator(lambda each: [each] if isinstance(each, str) else each)] = ()
    """Modules that register the config's classes, besides its own `custom_imports`."""
    openmmlab: Folder | None = None
    """The environment, in place of the usual one."""

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        return {"backbone": Pretrained()}

    def is_path(self, key: str, value: Any) -> bool:
        return key in PLACES and (key != "config" or str(value).endswith(".py"))
