"""Each method can fit eight generated images. `-s` shows the figures.

A file in `learning/` sizes each run for a few minutes of one CPU core.
"""

import json
import shutil
from pathlib import Path

import pytest

from harness import Size
from harness.data.generate import write_scenes
from harness.registry import methods
from harness.suite.document import read

TARGETS = {"semantic": ("mIoU", 85), "instance": ("AP50", 80)}
SHARED = {
    **{"optimizer": "adamw", "weight_decay": 0, "schedule": "cosine", "min_lr": 0, "micro_batch": None},
    **{"warmup": 20, "warmup_shape": "linear", "warmup_start": 0.01},
    **{"augment": "crop", "scale": [1, 1], "flip": 0, "photometric": False},
}


@pytest.mark.long
@pytest.mark.parametrize("name", sorted(name for name, method in methods().items() if not method.adapter))
def test_method_fits_eight_images(name, cli, tmp_path):
    data = tmp_path / "eight"
    write_scenes(data, {"train": 8}, seed=0, size=Size(192, 192))
    shutil.copytree(data / "train", data / "test")
    shutil.copy(data / "annotations/train.json", data / "annotations/test.json")
    settings = {**SHARED, **read(Path(__file__).parent / "learning" / f"{name}.yaml").data}
    Path("suite.yaml").write_text(json.dumps({"dataset": "eight", "rows": [{"method": name, "set": settings}]}))

    [row] = cli("run", "suite.yaml", "--data", f"eight={data}", "--json").rows

    metric, target = TARGETS[methods()[name].task]
    training = json.loads((Path(row["run"]) / "training.json").read_text())
    print(
        f"{name}: {metric} {row['measured'][metric]:.1f} after {training['step']} steps in {training['seconds']:.0f} s"
    )
    assert row["measured"][metric] >= target
