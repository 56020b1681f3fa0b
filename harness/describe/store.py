"""Statistics as files, named by the data and the code that gave them."""

from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from harness.data.model import Dataset
from harness.errors import InputError
from harness.files import digest, read_record, write_record
from harness.source import source_digests
from reports.datasets.model import Statistics
from reports.datasets.names import file_stem


@dataclass(frozen=True)
class Shelf:
    """Where the statistics of one request are kept. Earlier ones stay when its data or the code changes."""

    folder: Path

    @classmethod
    def under(cls, out: Path, name: str, classes: str, stand_in: bool = False) -> "Shelf":
        """With `stand_in`, generated scenes take the dataset's place."""
        return cls(
            out / "datasets" / f"{file_stem(name)}-{digest(name)[:4]}" / (f"{classes}-smoke" if stand_in else classes)
        )

    def _file(self, dataset: Dataset) -> Path:
        content = {split: dataset.fingerprint(split) for split in dataset.splits}
        origin = [dataset.generated, dataset.departures, dataset.drawn, dataset.tests_on_val]
        decisive = [content, origin, source_digests("harness.describe.measure")]
        return self.folder / f"{dataset.task}-{digest(decisive)[:12]}.json"

    def find(self, dataset: Dataset) -> Statistics | None:
        return _read(self._file(dataset))

    def latest(self, task: str | None) -> Statistics | None:
        files = sorted(self.folder.glob(f"{task or '[a-z]*'}-*.json"), key=lambda path: (path.stat().st_mtime, path))
        return _read(files[-1]) if files else None

    def measure(self, dataset: Dataset) -> Statistics:
        from harness.describe.measure import measure

        self.folder.mkdir(parents=True, exist_ok=True)  # A place that cannot be written fails before the work.
        statistics = measure(dataset)
        write_record(self._file(dataset), asdict(statistics))
        return statistics


def _read(path: Path) -> Statistics | None:
    record = read_record(path)
    try:
        return None if record is None else TypeAdapter(Statistics).validate_python(record)
    except ValidationError:
        raise InputError(f"{path} is damaged. Delete it, and it will be made again.") from None
