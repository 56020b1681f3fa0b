"""Fitting a suite to the user's dataset: its name, its task and its size."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from harness.data.catalog import GENERATED, OFFICIAL
from harness.errors import BlockedError, InputError, some
from harness.method import Task
from harness.settings import explain
from harness.suite.load import Suite
from harness.suite.schema import YOURS, Column
from harness.suite.table import Table, column_for

Facts = tuple[Task | None, int | None]


@dataclass
class Sizes:
    """The task and the training images of datasets, each read once, and only where a suite depends on them."""

    data: Mapping[str, Path]
    known: dict[tuple[str, Task | None], Facts] = field(default_factory=dict)

    def of(self, name: str, task: Task | None) -> Facts:
        """None for what cannot be told yet."""
        from harness.data.find import open_dataset
        from harness.data.generate import SPLITS

        if (name, task) not in self.known:
            official = OFFICIAL.get(name)
            facts: Facts = (official.task, official.sizes.get("train")) if official else (None, None)
            if name == GENERATED and name not in self.data:
                facts = None, SPLITS["train"]
            elif not official or task in (None, official.task):
                with suppress(BlockedError):
                    dataset = open_dataset(name, task=task, data=self.data)
                    facts = dataset.task, len(dataset.splits["train"])
            self.known[name, task] = self.known[name, facts[0] or task] = facts
        return self.known[name, task]

    def epoch_scale(self, table: Table, column: Column) -> float:
        """Four times the images get half the epochs, and so twice the steps."""
        if not table.spec.epochs_at or not (images := self.of(column.dataset, table.task)[1]):
            return 1
        return math.sqrt(table.spec.epochs_at / images)


def _names(suite: Suite, only: Sequence[str], data: Mapping[str, Path], smoke: bool) -> list[str]:
    """From `--data` and `--only`, or else the one dataset that the user has added."""
    from harness.data.find import own_datasets

    added = own_datasets()
    others = {column.dataset for table in suite.tables for column in table.columns} - {YOURS}
    named = [*data, *(name for name in only if name in (*added, *OFFICIAL, GENERATED))]
    if named := [name for name in dict.fromkeys(named) if name not in others]:
        return named
    if len(added) > 1 and not smoke and YOURS not in added:
        raise InputError(f"you have the datasets {some(added)}. Choose one, as with --only {added[0]}.")
    return added if len(added) == 1 else [YOURS]


def on_your_data(suite: Suite, only: Sequence[str], sizes: Sizes, smoke: bool) -> Suite:
    """A table on `my-data` gets a column for each given dataset of its task, and is left out if there is none."""
    tasks = {table.task for table in suite.tables if table.spec.dataset == YOURS}
    if not tasks:
        return suite
    wanted = next(iter(tasks)) if len(tasks) == 1 else None
    found = {name: sizes.of(name, wanted)[0] for name in _names(suite, only, sizes.data, smoke)}
    for name, task in found.items():
        if task and task not in tasks:
            raise InputError(f"{name} is for {task} segmentation and this suite for {wanted}. Give another dataset.")
    tables = []
    for table in suite.tables:
        if table.spec.dataset != YOURS:
            tables.append(table)
        elif columns := [_column(name) for name, task in found.items() if task in (None, table.task)]:
            published: list[dict] = [{column.label: {} for column in columns} for _ in table.labels]
            tables.append(replace(table, columns=columns, published=published))
    return replace(suite, tables=tables)


def _column(name: str) -> Column:
    try:
        return column_for(name)
    except ValidationError as error:
        raise InputError(f"the dataset '{name}': {explain(error.errors()[0])}") from None
