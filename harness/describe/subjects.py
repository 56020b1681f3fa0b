"""The datasets that a suite describes, checked."""

from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from harness.data.catalog import OFFICIAL
from harness.describe.schema import CLASSES_FOR, Described
from harness.errors import InputError
from harness.settings import explain
from harness.suite.document import Document
from harness.suite.schema import DatasetName, SuiteFile

_KEYS = {"title", "source", "include", "describe", "show", "notes"}


@dataclass(frozen=True)
class Subject:
    """One dataset in one table or figure."""

    suite: str
    spec: SuiteFile
    entry: Described
    label: str

    @property
    def names(self) -> dict[str, str]:
        """What `--only` may call it, by kind."""
        return {"dataset": self.entry.dataset or "", "method": "", "row": "", "column": self.label}


def make_subjects(name: str, spec: SuiteFile, document: Document) -> list[Subject]:
    for key in sorted(spec.model_fields_set - _KEYS):
        raise InputError(
            f"{document.place(key)}: '{key}' does not go with `describe:`. "
            "Give methods their own suite, and join the two with `include:`."
        )
    subjects: list[Subject] = []
    for index, entry in enumerate(spec.describe):
        label = entry.label or (OFFICIAL[entry.dataset].title if entry.dataset in OFFICIAL else entry.dataset)
        place = document.place("describe", index)
        if not label:
            raise InputError(f"{place}: give a `dataset:`, or a `label:` for published numbers alone.")
        if any(label == each.label for each in subjects):
            raise InputError(f"{place}: two datasets are labelled '{label}'. Give each its own `label:`.")
        official = OFFICIAL.get(entry.dataset or "")
        for key, task in (("task", entry.task), ("classes", CLASSES_FOR.get(entry.classes))):
            if official and task not in (None, official.task):
                raise InputError(f"{place}: {official.title} is for {official.task} segmentation. Leave out `{key}:`.")
        try:
            TypeAdapter(DatasetName).validate_python(entry.dataset or "none")
        except ValidationError as error:
            raise InputError(f"{place}: dataset: {explain(error.errors()[0])}") from None
        subjects.append(Subject(name, spec, entry, label))
    return subjects
