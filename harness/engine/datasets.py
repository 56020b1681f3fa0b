"""Finding the data that jobs need."""

from pathlib import Path

from harness.data.catalog import GENERATED, official_labels
from harness.data.check import check_dataset
from harness.data.generate import SMOKE_SPLITS, SPLITS, generated_folder
from harness.data.load import data_folder, load_dataset, with_holdout
from harness.data.model import Dataset
from harness.errors import BlockedError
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
        self._loaded: dict[tuple[str, Task, str, float], Dataset] = {}
        self._checked: set[int] = set()

    def generated(self, name: str, smoke: bool) -> Path | None:
        """A dry run draws nothing, so it gets None where the scenes are not there yet."""
        splits, parent = SMOKE_SPLITS if smoke else SPLITS, self.request.out / "generated"
        return generated_folder(parent, name, splits, draw=not self.request.dry_run)

    def _stand_in(self, name: str) -> bool:
        return name not in self.request.data and (name == GENERATED or self.request.preset == "smoke")

    def get(self, job: Job) -> Dataset:
        name, task, run = job.dataset, job.settings.method.task, job.settings.run
        key = (name, task, run.classes, run.holdout)
        if key not in self._loaded:
            smoke = self.request.preset == "smoke"
            folder = self.generated(name, smoke) if self._stand_in(name) else data_folder(name, self.request.data)
            if not folder:
                raise BlockedError("its scenes will be generated.")
            self._loaded[key] = with_holdout(load_dataset(name, task, folder, run.classes), run.holdout)
        return self._loaded[key]

    def class_count(self, job: Job) -> int:
        name = GENERATED if self._stand_in(job.dataset) else job.dataset
        known = known_class_count(name, job.settings.method.task, job.settings.run.classes)
        return known if known and job.dataset not in self.request.data else len(self.get(job).classes)

    def check(self, dataset: Dataset) -> None:
        if id(dataset) not in self._checked:
            check_dataset(dataset)
            self._checked.add(id(dataset))
