"""What `entry.json` holds."""

import re
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from harness.method import Task
from harness.recipe import SizeSetting, Strict
from harness.suite.schema import DatasetName

FORMAT = 1
BUDGET_SLACK = 0.05
NEARLY_TRUTH = 99.9
"""Predictions that score this much would publish the labels."""
LOCAL_PATH = re.compile(r"""(?:^|[\s='"(\[,])((?:/[\w.-]+/|~\w*/|[A-Za-z]:[\\/]|\\\\\w|file://)\S*)""")
_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _public(text: str) -> str:
    if path := LOCAL_PATH.search(text):
        raise ValueError(f"{path[1]} is a path on one machine, and an entry is public; write FOLDER or a relative path")
    if _UNSHOWABLE.search(text):
        raise ValueError("it holds a control character; remove that")
    return text.strip()


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Plain data, with every text among its values changed."""
    if isinstance(value, dict):
        return {key: each_text(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [each_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def _filled(text: str) -> str:
    if not text:
        raise ValueError("it must not be empty")
    return text


def _web_address(text: str) -> str:
    if text and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", text):
        raise ValueError("it must be a web address that starts with https://, without a password")
    return text


Name = Annotated[str, Field(max_length=80), AfterValidator(_public), AfterValidator(_filled)]
Line = Annotated[str, Field(max_length=300), AfterValidator(_public)]
Paragraph = Annotated[str, Field(max_length=2000), AfterValidator(_public)]
Metric = Annotated[str, Field(pattern=r"^(mIoU|[ma]Acc|mAP|AP(50|75|[sml]))$")]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{8,64}$")]
Percent = Annotated[float, Field(ge=0, le=100.0001)] | None


class Data(Strict):
    """What the predictions were scored against. The file of predictions repeats it."""

    name: DatasetName
    task: Task
    classes: Literal["default", "agnostic", "all"]
    protocol: Line
    truth: Digest
    """Of the test labels, however their files are encoded."""
    images: PositiveInt
    official: bool
    """The test split has the size and the classes of the paper's dataset of this name."""
    generated: bool
    smoke: bool


class Budget(Strict):
    samples: PositiveInt
    size: SizeSetting | None = None

    def __str__(self) -> str:
        return f"{self.samples:,} samples" + (f" at {self.size}" if self.size else "")


class Training(Strict):
    """Recorded by a run if the kind is `measured`, and otherwise the submitter's word."""

    kind: Literal["measured", "rescored"]
    pretrained: bool
    data: Line
    """The training data, in words."""
    digest: Digest
    """Of the training data. Entries are ranked together only if it is the same."""
    budget: Budget | None = None
    samples: PositiveInt | None = None
    size: SizeSetting | None = None
    seed: int | None = None
    variant: Paragraph = ""
    """The options that differ from the method's own."""
    method: Line = ""
    """As the run names it, whatever the description says."""
    settings: Annotated[dict[str, Any], AfterValidator(lambda values: each_text(values, _public))] = {}
    seconds: NonNegativeFloat | None = None
    hardware: Line = ""
    versions: dict[Name, Line] = {}

    @model_validator(mode="after")
    def _recorded(self) -> Self:
        if self.kind == "measured" and not (self.method and self.settings):
            raise ValueError("it is called measured, and has no record of a run; submit it again")
        return self

    @model_validator(mode="after")
    def _within_budget(self) -> Self:
        if not self.budget:
            return self
        if self.kind != "measured" or not self.samples:
            raise ValueError("only a run that harness trained can show that it kept to a budget; leave the budget out")
        size = self.budget.size or self.size
        if abs(self.samples / self.budget.samples - 1) > BUDGET_SLACK or size != self.size:
            raise ValueError(
                f"the run saw {self.samples:,} samples at {self.size}, which is not the budget of {self.budget} "
                f"(within {BUDGET_SLACK:.0%}); train it to the budget, or leave the budget out"
            )
        return self

    @property
    def trained_at(self) -> str:
        """Which need not be `size`, at which it predicts."""
        return str(self.settings.get("train_size") or self.size or "")

    def budget_faults(self) -> list[str]:
        """They bar an entry from being submitted and from passing a check, but not from being opened."""
        if not (self.budget and self.budget.size) or self.trained_at == str(self.size):
            return []
        return [
            f"the run trained at {self.trained_at}, which is not the budget of {self.budget}; "
            "train it without train_size, or leave the budget's size out"
        ]

    @property
    def kept_budget(self) -> Budget | None:
        """That of the board on which it is ranked."""
        return None if self.budget_faults() else self.budget


class Costs(Strict):
    stated: bool = False
    """By the submitter, and not by a profile."""
    params: PositiveInt | None = None
    gflops: NonNegativeFloat | None = None
    fps: NonNegativeFloat | None = None
    device: Line = ""


class Scores(Strict):
    metrics: dict[Metric, Percent]
    per_class: dict[Line, Percent]
    protocols: dict[Line, Percent]
    estimate: dict[str, Any]
    """The headline score on each resample of the test images, which intervals and ranks need."""


class Hashes(Strict):
    """SHA-256 of the file of predictions, and of each part that is not for editing."""

    predictions: Digest
    data: Digest
    training: Digest
    costs: Digest
    scores: Digest


class Description(Strict):
    """The part that a person writes, and may edit."""

    name: Name
    method: Name
    """Entries of one method share a page."""
    authors: Line = ""
    url: Annotated[Line, AfterValidator(_web_address)] = ""
    notes: Paragraph = ""
    command: Paragraph = ""


class Entry(Description):
    format: int
    date: date
    data: Data
    training: Training
    costs: Costs
    scores: Scores
    hashes: Hashes
