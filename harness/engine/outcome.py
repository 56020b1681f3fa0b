"""How far a job got, and what it gave."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.data.model import Dataset
from harness.engine.estimates import Estimate
from reports.model import Status


@dataclass
class Outcome:
    status: Status = "planned"
    messages: list[str] = field(default_factory=list)
    dataset: Dataset | None = None
    run: Path | None = None
    predictions: Path | None = None
    result: dict[str, Any] = field(default_factory=dict)
    history: dict[str, Any] = field(default_factory=dict)
    profile: dict[str, Any] = field(default_factory=dict)
    estimate: Estimate | None = None
    """Only in a dry run."""
