"""Finding the data that jobs need."""

from pathlib import Path

from harness.data.catalog import GENERATED, OFFICIAL, official_labels
from harness.data.check import check_dataset
from harness.data.declaration import FILE
from harness.data.fetch import fetch_dataset
from harness.data.generate import SMOKE_SPLITS, SPLITS, generated_folder
from harness.data.home import data_folder, data_home
from harness.data.load import load_dataset
from harness.data.model import Dataset
from harness.data.splits import record_split, with_hidden_test, with_holdout, without_test_copies
from harness.engine.store import KEY_LENGTH
from harness.errors import BlockedError
from harness.files import digest
from harness.method import Task
from harness.suite.plan import Job, Request


def known_class_count(name: str, task: Task, classes: str) -> int | None:
    """Without reading any data."""
    if classes == "agnostic" or name == "sis10k":
        return 1
    if name == GENERATED:
        from harness.data.scenes import CLASSES, THINGS

        return len(CLASSES if task == "semantic" else THINGS)
    return len(official_labels(name, classes).classes) or None


class Datasets:
    """Reads and checks each once."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self._loaded: dict[tuple[object, ...], Dataset] = {}
        self._blocked: dict[str, str] = {}
        self._checked: set[int] = set()

    def generated(self, name: str, smoke: bool) -> Path | None:
        """A dry run draws nothing, so it gets None where the scenes are not there yet."""
        splits, parent = SMOKE_SPLITS if smoke else SPLITS, self.request.out / "generated"
        return generated_folder(parent, name, splits, draw=not self.request.dry_run)

    def is_generated(self, name: str) -> bool:
        return name not in self.request.data and (name == GENERATED or self.request.preset == "smoke")

    def _folder(self, name: str) -> Path:
        """A download that failed is not tried again for each row."""
        if self.is_generated(name):
            if folder := self.generated(name, self.request.preset == "smoke"):
                return folder
            raise BlockedError("its scenes will be generated.")
        if name not in self._blocked:
            try:
                return (data_folder if self.request.dry_run else fetch_dataset)(name, self.request.data)
            except BlockedError as error:
                self._blocked[name] = str(error)
        raise BlockedError(self._blocked[name])

    def _record(self, dataset: Dataset) -> None:
        """A split that was drawn here is listed under the output folder."""
        if not self.request.dry_run:
            key = digest([dataset.fingerprint(split) for split in dataset.splits])[:KEY_LENGTH]
            if not (path := self.request.out / "splits" / f"{dataset.name}-{key}.json").exists():
                record_split(dataset, path)

    def named(self, name: str, task: Task | None = None, classes: str = "default") -> Dataset:
        """Downloads it if it must and can. Under the `smoke` preset, generated scenes stand in."""
        task = task or (OFFICIAL[name].task if name in OFFICIAL else None)
        if (key := (name, task, classes)) not in self._loaded:
            self._loaded[key] = load_dataset(name, task, self._folder(name), classes)
        return self._loaded[key]

    def get(self, job: Job) -> Dataset:
        task, run = job.settings.method.task, job.settings.run
        key = job.dataset, task, run.classes, run.holdout, run.drop_test_copies, run.hide_test
        if key not in self._loaded:
            whole = self.named(job.dataset, task, run.classes)
            dataset = with_holdout(without_test_copies(whole) if run.drop_test_copies else whole, run.holdout)
            if dataset.drawn or dataset is not whole:
                self._record(dataset)
            self._loaded[key] = with_hidden_test(dataset) if run.hide_test else dataset
        return self._loaded[key]

    def class_count(self, job: Job) -> int:
        name = GENERATED if self.is_generated(job.dataset) else job.dataset
        known = known_class_count(name, job.settings.method.task, job.settings.run.classes)
        own = job.dataset in self.request.data or (data_home() / name / FILE).exists()
        return known if known and not own else len(self.get(job).classes)

    def check(self, dataset: Dataset) -> None:
        if id(dataset) not in self._checked:
            check_dataset(dataset)
            self._checked.add(id(dataset))
