"""`harness.yaml`: what a user says of a dataset, where its files do not."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from harness.errors import InputError, unknown
from harness.method import Task
from harness.suite import document

FILE = "harness.yaml"
FOLDERS, NO_GROUPS = "folders", "none"
MAX_VALUE = 65535


def _written_colour(value: Any) -> Any:
    """`[255, 0, 0]` and `#FF0000` become `#ff0000`."""
    if value is None:
        raise ValueError('it is empty; a colour needs quotes, as in "#ff0000"')
    if isinstance(value, list) and len(value) == 3 and all(type(each) is int and 0 <= each <= 255 for each in value):
        return f"#{bytes(value).hex()}"
    if isinstance(value, str) and re.fullmatch(r"#[0-9a-fA-F]{6}", value):
        return value.lower()
    if isinstance(value, str) or (type(value) is int and 0 <= value <= MAX_VALUE):
        return value
    raise ValueError(f'it must be a value from 0 to {MAX_VALUE}, or a colour such as "#ff0000" or [255, 0, 0]')


def is_colour(code: int | str) -> bool:
    return isinstance(code, str) and bool(re.fullmatch(r"#[0-9a-f]{6}", code))


def _codes(classes: Any) -> Any:
    """A list of names stands for the values from 0."""
    if not isinstance(classes, list):
        return classes
    if len(set(map(str, classes))) < len(classes):
        raise ValueError("it names a class twice")
    return {name: index for index, name in enumerate(classes)}


def _one_kind(classes: dict[str, int | str]) -> dict[str, int | str]:
    codes = list(classes.values())
    if not (all(map(is_colour, codes)) or all(isinstance(code, int) for code in codes)):
        raise ValueError('it must give every class a value, or every class a colour such as "#ff0000"')
    if len(set(codes)) < len(codes):
        raise ValueError("it gives two classes the same value or colour")
    return classes


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"it must be {FOLDERS}, {NO_GROUPS} or a regular expression ({error})") from None
    return text


def _several(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Code = Annotated[int | str, BeforeValidator(_written_colour)]
Classes = Annotated[dict[str, Code], BeforeValidator(_codes), AfterValidator(_one_kind)]


class Declaration(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    format: Literal[1] = 1
    task: Task | None = None
    classes: Classes | None = None
    """The value or colour of each class in mask files."""
    unlabelled: Annotated[list[Code], BeforeValidator(_several)] = []
    """Values, colours or class names."""
    merge: dict[str, Annotated[list[Code], BeforeValidator(_several)]] = {}
    crowd: bool = True
    """False where `iscrowd` marks ordinary objects, as CVAT does to those drawn with its brush."""
    groups: Annotated[str, AfterValidator(_pattern)] | None = None
    val: Annotated[float, Field(ge=0)] = 0.15
    test: Annotated[float, Field(gt=0)] = 0.15
    seed: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _leaves_training(self) -> "Declaration":
        if self.val + self.test > 0.9:
            raise ValueError("val and test are fractions, which add up to 0.9 at most")
        return self


def declared(source: document.Document) -> Declaration:
    try:
        return Declaration.model_validate(source.data or {})
    except ValidationError as error:
        first = error.errors()[0]
        place, key = source.place(*first["loc"]), "".join(f"{part}: " for part in first["loc"][:1])
        if first["type"] == "extra_forbidden":
            raise InputError(f"{place}: {unknown('key', first['loc'][0], Declaration.model_fields)}") from None
        cause = "it must hold keys with values" if first["type"] == "model_type" else first["msg"]
        cause = cause.removeprefix("Value error, ").replace("Input should", "it must")
        raise InputError(f"{place}: {key}{cause}.") from None


def read_declaration(folder: Path) -> Declaration:
    return declared(document.read(folder / FILE)) if (folder / FILE).exists() else Declaration()
