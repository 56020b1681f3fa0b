"""A file's method as an ordinary `Method`, whose options carry its code and can be pickled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar

from pydantic import create_model

from harness.filemethod.sources import Sources
from harness.method import Options, Pretrained, Task

BUILD = "harness.nn.plain:build"
UNREADABLE = "is read without running the file. Assign it once there, with plain values."


@dataclass(frozen=True)
class MethodFile:
    task: Task
    network: str
    """The name of its class or function."""
    defaults: dict[str, Any] = field(hash=False)
    """Of its options."""
    pretrained: dict[str, Pretrained] = field(hash=False)
    sources: Sources | str
    """Or the reason why its code may not run."""
    given: tuple[str, ...] = ()
    """The parameters that the engine fills: `size`, and one for the number of classes."""
    constants: dict[str, Any] = field(hash=False, default_factory=dict)
    """As they were read, with None for those that it lacks."""


class FileOptions(Options):
    __file__: ClassVar[MethodFile]

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        return self.__file__.pretrained

    def __reduce__(self) -> tuple[Any, ...]:
        return file_options, (self.__file__, dict(self))


def _kind(default: Any) -> Any:
    """`dropout=0` may be set to 0.1."""
    return Any if default is None else int | float if type(default) is int else type(default)


@cache
def _options_class(file: MethodFile) -> type[FileOptions]:
    fields: dict[str, Any] = {name: (_kind(default), default) for name, default in file.defaults.items()}
    kind = create_model("FileOptions", __base__=FileOptions, **fields)
    kind.__file__ = file
    return kind


def file_options(file: MethodFile, values: Mapping[str, Any] | None = None) -> FileOptions:
    return _options_class(file).model_validate(values or {})


def sources_of(options: Options) -> Sources | None:
    """None for an installed method, and for a stored run whose file has not been named."""
    sources = options.__file__.sources if isinstance(options, FileOptions) else None
    return sources if isinstance(sources, Sources) else None
