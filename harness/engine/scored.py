"""The scoring stage, whose result and evidence are stored beside the predictions."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.data.find import open_dataset
from harness.data.model import Dataset
from harness.data.record import data_record
from harness.engine.previews import store_previews
from harness.errors import InputError
from harness.files import digest, file_digest, read_record, write_record
from harness.scoring.evidence import save_evidence
from harness.source import source_digests

if TYPE_CHECKING:
    from harness.runs import StoredRun


def scoring_code() -> str:
    return digest(source_digests("harness.stats.analysis", "harness.engine.previews"))


def scoring_key(dataset: Dataset, predictions: Path) -> str:
    files = sorted(predictions.iterdir()) if predictions.is_dir() else [predictions]
    content = [(file.name, file_digest(file)) for file in files if file.is_file()]
    protocols = [vars(protocol) for protocol in dataset.protocols]
    return digest([content, dataset.fingerprint("test"), protocols, scoring_code()])


def evidence_file(predictions: Path) -> Path:
    return predictions.with_name("evidence.npz")


def stored_result(dataset: Dataset, predictions: Path) -> dict[str, Any]:
    """From the prediction files alone. An earlier result with other scores is kept beside the new one."""
    path, key = predictions.with_name("result.json"), scoring_key(dataset, predictions)
    result = read_record(path)
    if not result or result["key"] != key or not evidence_file(predictions).exists():
        from harness.stats.analysis import analyse  # A cached run need not load OpenCV.

        found, evidence = analyse(dataset, predictions)
        save_evidence(evidence_file(predictions), evidence)
        store_previews(dataset, predictions)
        if result and result["metrics"] != found["metrics"]:
            write_record(path.with_name(f"result-{digest(result)[:12]}.json"), result)
        result = {"key": key, "code": scoring_code(), **found, "data": data_record(dataset)}
        write_record(path, result)
    return result


def run_dataset(run: StoredRun, folders: Mapping[str, Path]) -> Dataset:
    """The data that a run was scored on. Raises BlockedError where it is not at hand."""
    if run.facts["settings"].get("hide_test"):
        raise InputError(f"{run.folder} was scored on the validation split alone. Run it again without hide_test.")
    predictions, result = run.scored()
    name, classes = result["data"]["name"], run.facts["settings"].get("classes", "default")
    dataset = open_dataset(name, None, "instance" if predictions.suffix == ".json" else "semantic", classes, folders)
    if dataset.fingerprint("test") != result["data"]["test_fingerprint"]:
        raise InputError(
            f"{run.folder} was scored on another test split than the one now found as {name}. "
            f"Give its own data with --data {name}=FOLDER."
        )
    return dataset
