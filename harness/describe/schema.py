"""What a suite file may hold under `describe:`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict

from harness.errors import unknown
from harness.method import Task
from harness.recipe import Strict
from reports.datasets.measures import MEASURES, Part

__all__ = ["CLASSES_FOR", "Described", "Part"]

CLASSES_FOR = {"agnostic": "instance", "all": "semantic"}
"""The task that each choice of classes applies to."""


def _measure(name: str) -> str:
    if name not in MEASURES:
        raise ValueError(unknown("measure", name, MEASURES))
    return name


def _whole(value: float) -> float:
    return int(value) if value.is_integer() else value


class Described(Strict):
    """A dataset to describe."""

    model_config = ConfigDict(coerce_numbers_to_str=True, use_attribute_docstrings=True)

    dataset: str | None = None
    """Without one, only the published numbers are shown."""
    label: str | None = None
    """By default the dataset's name."""
    task: Task | None = None
    """For a folder that has both kinds of label."""
    classes: Literal["default", "agnostic", "all"] = "default"
    about: dict[str, str] = {}
    """Descriptive cells, by heading."""
    published: dict[Annotated[str, AfterValidator(_measure)], Annotated[float, AfterValidator(_whole)]] = {}
    definitions: dict[str, str] = {}
    """What each class covers, by its name."""
