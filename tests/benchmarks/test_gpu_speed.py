"""Full-size networks with random weights on generated 640x480 scenes, through the command line. Needs no network."""

import json
import time
from pathlib import Path

import pytest
import torch

from harness import Size
from harness.data.generate import write_scenes
from harness.registry import methods

pytestmark = [pytest.mark.benchmark, pytest.mark.gpu]
WARM_UP = 10


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    write_scenes(folder, {"train": 24, "test": 2}, seed=0, size=Size(640, 480))
    return folder


@pytest.mark.parametrize("name", sorted(name for name, method in methods().items() if not method.adapter))
def test_training_and_inference(name, frames, cli, monkeypatch):
    """Training is timed with its data loading, in steps of one micro-batch of the recipe."""
    from harness.compute.loop import Training

    batch, steps = methods()[name].recipe.images_per_pass, 200 if methods()[name].task == "semantic" else 50
    marks, step = [], Training.step

    def marked(self, micro_batches):
        step(self, micro_batches)
        if self.history.step in (WARM_UP, steps):
            torch.cuda.synchronize()
            marks.append(time.perf_counter())

    monkeypatch.setattr(Training, "step", marked)
    settings = {"pretrained": False, "steps": steps, "batch": batch, "lr": 1e-5}
    Path("suite.yaml").write_text(json.dumps({"dataset": "own", "rows": [{"method": name, "set": settings}]}))
    torch.cuda.reset_peak_memory_stats()
    [row] = cli("run", "suite.yaml", "--data", f"own={frames}", "--device", "cuda", "--json").rows

    rate = (steps - WARM_UP) * batch / (marks[1] - marks[0])
    memory = torch.cuda.max_memory_allocated() / 2**30
    print(
        f"\n{name}: trains {rate:.1f} images/s at batch {batch} in {memory:.1f} GiB; {row['measured']['fps']:.1f} FPS"
    )
    assert row["status"] == "done"
