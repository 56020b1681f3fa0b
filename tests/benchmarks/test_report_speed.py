"""Reports of a whole table, and of a test split as large as USIS10K's."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from harness.cli.conduct import command_line
from harness.cli.reporting import build_report
from harness.data.generate import write_scenes
from harness.engine.recall import recall
from harness.recipe import Size
from harness.suite.load import load_suite
from harness.suite.plan import Request, make_plan
from reports.page import render
from tests.reports.stored import store

pytestmark = pytest.mark.benchmark

TABLE = "suites/table2.yaml"


@pytest.fixture(scope="module")
def table_runs(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")
    store(TABLE, Request("smoke", out=out))
    return out


@pytest.mark.parametrize("command", ["run", "report"])
def test_a_stored_table_of_26_rows(benchmark, table_runs, command):
    words = [sys.executable, "-m", "harness", command, TABLE, "--preset", "smoke", "--out", table_runs, "--json"]
    printed = benchmark.pedantic(subprocess.check_output, (words,), rounds=3)
    assert [row["status"] for row in json.loads(printed)["rows"]] == ["cached"] * 26


def test_a_page_of_13_rows_on_1596_images(benchmark, tmp_path):
    """The split repeats twelve scenes, and the rows two runs."""
    data, suite = tmp_path / "data", tmp_path / "suite.yaml"
    data.mkdir()
    write_scenes(data, {"train": 2, "test": 12}, seed=1, size=Size(320, 240))
    for kind in ("images", "masks"):
        scenes = sorted(Path(data, "test", kind).iterdir())
        for index in range(12, 1596):
            scenes[index % 12].with_stem(f"more_{index}").hardlink_to(scenes[index % 12])
    rows = [{"label": f"Row {index}", "method": "unet", "set": {"seed": index % 2}} for index in range(13)]
    suite.write_text(json.dumps({"dataset": "own", "rows": rows}))
    request = Request(data={"own": data}, out=tmp_path / "runs")
    store(suite, replace(request, only=["Row 0", "Row 1"]))
    loaded = load_suite(suite)
    cells = make_plan(loaded, request)
    outcomes = recall(cells, request)

    def page():
        return render(build_report(loaded, request, cells, outcomes, ["run", str(suite)], command_line))

    html = benchmark.pedantic(page, rounds=3)
    benchmark.extra_info["bytes"] = len(html)
    assert "of the 1,596 test images" in html
    assert len(html) < 7_000_000
