"""What is known of a config, kept until a file behind it changes, so that a cached run starts no interpreter."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.adapters.environment import find_python
from harness.adapters.options import ConfigOptions
from harness.adapters.process import config_job, given_recipe, options_of, scripts_digest, start
from harness.errors import InputError
from harness.files import cache_folder, digest, file_digest, read_record, write_record
from harness.recipe import Size
from harness.settings import Settings


@dataclass(frozen=True)
class Description:
    config: str
    """A digest of it, with its bases and overrides."""
    code: dict[str, str]
    """A digest of each package of a fork."""
    versions: dict[str, str]
    starts: dict[str, str]
    """The URL or path of each file of weights that it starts from, by the config's name for it."""
    batch: int
    micro_batch: int
    steps: int
    epochs: int
    """One of the two is zero."""
    size: Size
    sources: dict[str, str]
    """The digest of each file and package behind it, by its path."""

    def model(self) -> dict[str, str]:
        return {"config": self.config, "fork": digest(self.code)}

    def identity(self) -> dict[str, str]:
        """All of the framework's side that decides a result."""
        return {**self.model(), **self.versions, "adapter": scripts_digest()}


def _package_digest(root: Path) -> str:
    files = [root] if root.is_file() else sorted(path for path in root.rglob("*") if path.suffix in (".py", ".so"))
    return digest([(str(path.relative_to(root)), file_digest(path)) for path in files if path.is_file()])


def _digests(paths: Iterable[str]) -> dict[str, str]:
    return {path: _package_digest(Path(path)) for path in paths}


def _folder() -> Path:
    return cache_folder() / "openmmlab"


def _place(settings: Settings) -> Path:
    options = options_of(settings)
    python, job = find_python(options.openmmlab), config_job(settings)
    shadows = [(options.fork / name).exists() for name in ("mmseg", "mmdet", "mmcv", "mmengine") if options.fork]
    return _folder() / f"{digest([python, job, list(job['overrides']), shadows])}.json"


def known_options(config: str) -> Iterator[ConfigOptions]:
    """Those with which this user has read a config of this digest, the latest first."""
    for path in sorted(_folder().glob("[!.]*.json"), key=lambda path: -path.stat().st_mtime):
        with suppress(InputError):
            if (record := read_record(path)) and record["config"] == config:
                yield ConfigOptions(**record["options"])


def describe(settings: Settings) -> Description:
    path, record = _place(settings), None
    with suppress(InputError):
        record = read_record(path)
    current = record and record["scripts"] == scripts_digest() and _digests(record["digests"]) == record["digests"]
    if not record or not current or record["variable"]:
        with start(settings) as worker:
            record = worker.call("describe")
        record |= {"digests": _digests([*record.pop("files"), *record["code"]]), "scripts": scripts_digest()}
        record["options"] = settings.options.model_dump(mode="json")
        with suppress(OSError):  # A home folder may be read-only, as on some clusters.
            write_record(path, record)
    code = {Path(root).name: record["digests"][root] for root in record["code"]}
    facts = {key: record["digests" if key == "sources" else key] for key in Description.__dataclass_fields__}
    return Description(**{**facts, "code": code, "size": Size(*record["size"])})


def training_plan(settings: Settings, images: int) -> dict[str, Any]:
    """The batch, the micro-batch and the steps. No steps: the config's epochs, over the images that it keeps."""
    config, given = describe(settings), given_recipe(settings)
    batch = given.get("batch", config.batch)
    micro_batch = min(batch, given.get("micro_batch", batch if "batch" in given else config.micro_batch))
    if batch % micro_batch:
        raise InputError(
            f"the config's batch of {batch} is not a multiple of micro_batch {micro_batch}. Change either."
        )
    steps = max(1, round(given["epochs"] * images / batch)) if "epochs" in given else given.get("steps", config.steps)
    return {"batch": batch, "micro_batch": micro_batch, "steps": steps}


def input_size(settings: Settings) -> Size:
    return settings.recipe.size if "size" in settings.given else describe(settings).size
