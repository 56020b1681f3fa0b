"""What a suite states as data: claims to test, and notes on its published numbers."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from harness.errors import InputError, unknown
from harness.recipe import Strict
from harness.suite.document import Document, Location

TESTABLE = ("mIoU", "mAcc", "aAcc", "mAP", "AP50", "AP75", "params", "trainable_params", "gflops", "gflops_full", "fps")
"""Scores that have an interval, and costs."""


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Names = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=str | list[str])]
Text = Annotated[str, Field(min_length=1)]


class Claim(Strict):
    """That one row does better than others: a higher score or FPS, or a lower cost."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: Text
    where: str = ""
    """The place in the paper that makes the claim."""
    row: str
    beats: Names = []
    reaches: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """A fixed figure to do better than, in place of other rows."""
    metric: str | None = None
    """By default mIoU or mAP."""
    columns: Names = []
    """By default every column. Each gets its own verdict."""
    within: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    """The row may fall behind by less than this, in the metric's unit."""


class PublishedNote(Strict):
    """A fact about published numbers. It concerns every row, column or metric where it names none."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: Text
    source: Text
    rows: Names = []
    columns: Names = []
    metrics: Names = []

    def concerns(self, row: str, column: str, metric: str | None = None) -> bool:
        pairs = ((row, self.rows), (column, self.columns), (metric, self.metrics))
        return all(name is None or not names or name in names for name, names in pairs)


def check_statements(
    claims: Sequence[Claim],
    notes: Sequence[PublishedNote],
    rows: Sequence[str],
    columns: Sequence[str],
    metrics: Sequence[str],
    document: Document,
) -> None:
    """Every name must be one of the table's."""

    def names() -> Iterator[tuple[Location, str, Sequence[str], Sequence[str]]]:
        for index, claim in enumerate(claims):
            yield ("claims", index, "row"), "row", [claim.row], rows
            yield ("claims", index, "beats"), "row", claim.beats, rows
            yield ("claims", index, "columns"), "column", claim.columns, columns
            testable = [each for each in metrics if each in TESTABLE]
            yield ("claims", index, "metric"), "metric for a claim", [claim.metric] if claim.metric else [], testable
        for index, note in enumerate(notes):
            yield ("published_notes", index, "rows"), "row", note.rows, rows
            yield ("published_notes", index, "columns"), "column", note.columns, columns
            yield ("published_notes", index, "metrics"), "metric", note.metrics, metrics

    for location, kind, given, valid in names():
        for name in given:
            if name not in valid:
                raise InputError(f"{document.place(*location)}: {unknown(kind, name, valid)}")
    for index, claim in enumerate(claims):
        place = document.place("claims", index, "beats")
        if bool(claim.beats) == (claim.reaches is not None):
            raise InputError(f"{place}: give a claim either rows under `beats:` or a figure under `reaches:`.")
        if claim.row in claim.beats:
            raise InputError(f"{place}: '{claim.row}' cannot beat itself. Name other rows under `beats:`.")
