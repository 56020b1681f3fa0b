"""The scoring stage, whose result is stored beside the predictions."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness.data.model import Dataset
from harness.data.record import data_record
from harness.engine.examples import draw_examples
from harness.engine.store import SCORING_CODE
from harness.files import digest, file_digest, read_record, write_record
from harness.scoring.score import score
from harness.source import source_digests


def scoring_key(dataset: Dataset, predictions: Path) -> str:
    files = sorted(predictions.iterdir()) if predictions.is_dir() else [predictions]
    content = [(file.name, file_digest(file)) for file in files if file.is_file()]
    protocols = [vars(protocol) for protocol in dataset.protocols]
    code = source_digests(SCORING_CODE, "harness.engine.examples")
    return digest([content, dataset.fingerprint("test"), protocols, code])


def stored_result(dataset: Dataset, predictions: Path) -> dict[str, Any]:
    """From the prediction files alone."""
    path, key = predictions.with_name("result.json"), scoring_key(dataset, predictions)
    result = read_record(path)
    if not result or result["key"] != key:
        result = {
            "key": key,
            **asdict(score(dataset, "test", predictions)),
            "data": data_record(dataset),
            "examples": draw_examples(dataset, predictions),
        }
        write_record(path, result)
    return result
