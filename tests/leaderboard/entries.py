"""Making, editing and multiplying entries."""

import json
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from harness.data.coco import decode, encode
from harness.leaderboard.folder import DESCRIPTION, PREDICTIONS, hashes

STORED = Path(__file__).parents[1] / "stored"
RUN = {"training.kind": "measured", "training.method": "net", "training.samples": 4000, "training.size": "320x240"}


def write_predictions(data, task, shift, folder):
    folder.mkdir()
    if task == "semantic":
        for mask in (data / "test/masks").iterdir():
            Image.fromarray(np.roll(np.asarray(Image.open(mask)), shift, 1)).save(folder / mask.name)
        return folder
    results = [
        {
            "image_id": each["image_id"],
            "category_id": each["category_id"],
            "segmentation": encode(np.roll(decode(each["segmentation"]), shift, 1)),
            "score": 1 / (1 + each["id"]),
        }
        for each in json.loads((data / "annotations/test.json").read_text())["annotations"]
    ]
    (folder / "results.json").write_text(json.dumps(results))
    return folder / "results.json"


def edit(folder, changes, rehash=False):
    """`changes` are by dotted key. With `rehash`, the hashes are updated to match."""
    record = json.loads((folder / DESCRIPTION).read_text())
    for key, value in changes.items():
        *parents, last = key.split(".")
        part = record
        for parent in parents:
            part = part[parent]
        part[last] = value
    if rehash:
        record["hashes"] = hashes(record, folder / PREDICTIONS)
    (folder / DESCRIPTION).write_text(json.dumps(record))
    return folder


def copy(folder, name, changes):
    return edit(shutil.copytree(folder, folder.with_name(name)), changes, rehash=True)


def as_run(folder, id, seed=0, **changes):
    """A copy that passes for a measured entry."""
    return copy(folder, id, {**RUN, "training.seed": seed, "training.settings": {"seed": seed, "lr": 1}, **changes})


def multiply(folder, count):
    """Copies on one board, each with its own name, method, score and cost."""
    for number in range(count):
        score = 10 + 80 * (number * 7 % count) / count
        scores = {"scores.metrics.mIoU": score, "scores.estimate.seeds": [score], "costs.gflops": 1 + number}
        copy(folder, f"copy-{number}", {"name": f"Net {number}", "method": f"net-{number}", **scores})


def scored_boards(cli):
    """Builds the site, and gives the boards that are not of published numbers."""
    done = cli("site", "--out", "site")
    assert done.code == 0, done.err
    boards = json.loads(Path("site/data/leaderboard.json").read_text())["boards"]
    return [board for board in boards if board["section"] != "published"]


def names(board):
    return [[row["name"] for row in group["rows"]] for group in board["groups"]]
