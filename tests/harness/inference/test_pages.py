"""The examples of docs/predict.md and docs/api.md, and what the Python API promises."""

import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import harness
from tests.harness.conftest import TOY
from tests.harness.inference.known import discs, store_run, write_video
from tests.manual import DOCS, blocks, follow


def test_the_page_on_using_a_run(cli, blobs, scenes, capsys):
    Path("photos").mkdir()
    image = discs((1400, 1000), 60, [(700, 500, 1, 255)])
    Image.fromarray(image).save("survey.jpg")
    Image.fromarray(image[::10, ::10]).save("photos/reef.jpg")
    write_video("dive.mp4", [image[::10, ::10]] * 6)
    swaps = {
        "runs/segformer-suim-3f0c9a1b22de": store_run(Path("toy"), TOY, ["fish", "kelp"]),
        "runs/mask-rcnn-uiis-91d2c07e55aa": blobs,
        "method: segformer": "method: toy",
        "path/to/reef": scenes,
        "steps=2000": "steps=2",
    }
    *_, tuned = follow("predict.md", cli, swaps).values()
    assert "classes that it has: fish" in tuned.err
    assert len(Path("dive/counts.csv").read_text().splitlines()) == 3
    exec(*blocks("predict.md", "python"), {})
    assert capsys.readouterr().out in ("fish\n", "kelp\n")


def test_the_page_on_the_api_gives_what_the_commands_give(cli):
    names = {}
    for code in blocks("api.md", "python"):
        exec(code, names)
    table = names["table"]
    flags = "--preset", "smoke", "--only", "uwsegformer", "--set", "steps=8", "--json"
    [row] = cli("run", "suites/demo.yaml", *flags).rows
    assert (table.status[0], row["status"], row["run"]) == ("done", "cached", table.run[0])
    assert table["measured.mIoU"][0] == row["measured"]["mIoU"] == names["scores"]["metrics"]["mIoU"]
    assert (
        cli("score", "--truth", names["scenes"], "--predictions", row["predictions"], "--json").json == names["scores"]
    )
    costs = cli("profile", "segformer", "--size", "160x128", "--classes", "4", "--seconds", "0", "--json").json
    assert (costs["params"], costs["gflops"]) == (names["costs"]["params"], names["costs"]["gflops"])
    assert (names["prediction"].mask != Image.open(Path(row["predictions"], "test_00000.png"))).sum() <= 8


@pytest.mark.parametrize("name", ["run", "score", "profile", "load_run"])
def test_the_page_lists_every_argument(name):
    listed = (DOCS / "api.md").read_text().split(f"`{name}(")[1].partition(")")[0].replace("*, ", "")
    assert listed.split(", ") == list(inspect.signature(getattr(harness, name)).parameters)


def test_every_export_exists_and_no_module_hides_one():
    assert [getattr(harness, name).__name__ for name in harness.__all__] == harness.__all__
    assert not {module.name for module in pkgutil.iter_modules(harness.__path__)} & set(harness.__all__)


def test_importing_the_functions_loads_neither_torch_nor_pandas():
    code = "import sys; from harness import run, load_run; sys.exit(bool({'torch', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_blocked_row_is_a_row(cli):
    table = harness.run("suites/uwsegformer/table6.yaml", only=["fcn", "dut"])
    assert (list(table.status), table["published.mIoU"].notna().all()) == (["blocked"], True)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: harness.run("suites/demo.yaml", preset="smok"), "Did you mean 'smoke'"),
        (lambda: harness.run("suites/demo.yaml", seeds=0), "seeds cannot be 0"),
        (lambda: harness.run("suites/demo.yaml", settings={"lr": -1}), "lr cannot be -1"),
        (lambda: harness.profile("fcn", classes=0), "classes cannot be 0"),
        (lambda: harness.load_run("."), "is not a run"),
        (lambda: harness.load_run("blobs").predict(np.zeros((4, 4, 3))), "float64 of shape"),
        (lambda: harness.load_run("blobs").predict(np.zeros((4, 4, 3), np.uint8), threshold=50), "from 0 to 1"),
    ],
)
def test_bad_arguments_are_input_errors(cli, blobs, call, cause):
    with pytest.raises(harness.InputError, match=cause):
        call()


def test_a_model_takes_views_of_arrays_and_leaves_the_callers_state_alone(brightest):
    torch.manual_seed(7)
    state, frame = torch.get_rng_state(), np.full((50, 70, 3), (200, 0, 0), np.uint8)
    model = harness.load_run(brightest)
    prediction = model.predict(frame[..., ::-1], tile=(32, 32))
    assert (prediction.cover["blue"], prediction.tiles) == (100, 6)
    assert model.overlay(frame, prediction).shape == frame.shape
    assert torch.equal(torch.get_rng_state(), state) and (frame == (200, 0, 0)).all()
