"""The pages on methods and suites work as written, at the smoke preset's size."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness.recipe import Recipe
from harness.settings import RunOptions
from harness.suite.schema import Row, SuiteFile
from tests.manual import DOCS, blocks, follow


def test_add_a_method(cli, offered, scenes):
    smaller = {"--preset quick": "--preset smoke", "run reefnet.yaml": "run reefnet.yaml --preset smoke"}
    smaller["--size 640x480"] = "--size 640x480 --seconds 0"
    follow("add-a-method.md", cli, {**smaller, "path/to/SUIM": scenes, "path/to/images": scenes / "val/images"})
    [table] = Path().rglob("*.tex")
    assert "ReefNet (ours)" in table.read_text()
    assert "Added to the published table" in table.read_text()


@pytest.mark.long
def test_reproduce_a_table(cli, offered, scenes):
    smaller = {"--preset quick": "--preset smoke", "--seeds 3": "--seeds 2 --preset smoke", "path/to/SUIM": scenes}
    follow("reproduce.md", cli, smaller)
    [table] = Path().rglob("*.tex")
    assert "82.12" in table.read_text()


def test_suites(cli, offered, scenes):
    done = follow("suites.md", cli, {"path/to/reef": f"{scenes} --dry-run"})
    jobs = [result.out.splitlines()[-1].split()[0] for line, result in done.items() if " run " in line]
    assert jobs == ["2", "28", "6"]


def test_every_key_and_setting_is_documented():
    page = (DOCS / "suites.md").read_text()
    keys = [key for model in (Recipe, RunOptions, SuiteFile, Row) for key in model.model_fields]
    assert [key for key in keys if f"`{key}`" not in page] == []


def write_examples():
    for code in blocks("methods.md", "python"):
        Path(code.split()[1]).parent.mkdir(exist_ok=True)
        Path(code.split()[1]).write_text(code)


@pytest.mark.long
def test_the_file_with_pretrained_weights_trains_from_them(cli, scenes):
    write_examples()
    Path("suite.yaml").write_text("dataset: own\nrows: [{method: resnet_fcn.py}]")
    flags = "--preset", "smoke", "--set", "pretrained=true", "--data", f"own={scenes}", "--json"
    [row] = cli("run", "suite.yaml", *flags).rows
    assert '"encoder"' in (Path(row["run"]) / "run.json").read_text().partition('"files"')[2][:40]


def test_the_package_is_found_through_its_entry_point_and_runs(cli):
    write_examples()
    Path("reefnet-1.dist-info").mkdir()
    Path("reefnet-1.dist-info/METADATA").write_text("Name: reefnet\nVersion: 1\n")
    Path("reefnet-1.dist-info/entry_points.txt").write_text("[harness.methods]\nreefnet = reefnet:METHOD\n")
    Path("suite.yaml").write_text("dataset: suim\nrows: [{method: reefnet}]")
    command = [sys.executable, "-m", "harness", "run", "suite.yaml", "--preset", "smoke"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "1 distinct job: 1 done" in done.stdout, done.stderr
