"""What each release stored opens in every command, with the numbers that it had."""

import json
import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "stored"
RELEASES = sorted(path.parent.name for path in STORED.glob("*/stored.yaml"))


@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_runs_open_whole(cli, release):
    shutil.copytree(STORED / release, Path.cwd(), dirs_exist_ok=True)
    [scenes] = (STORED / "format-1/runs/generated").iterdir()
    runs = {path.parent.name.split("-")[0]: path.parent for path in Path("runs").glob("*/run.json")}
    stored = {
        name: json.loads(next(run.glob("test-*/result.json")).read_text())["metrics"] for name, run in runs.items()
    }
    assert stored.keys() == {"segformer", "s4net"}

    for row in cli("report", "stored.yaml", "--preset", "smoke", "--json").rows:
        assert row["measured"].items() >= stored[row["method"]].items()
        assert row["measured"]["params"] > 10_000
    for name, run in runs.items():
        assert cli("predict", run, scenes / "test/images", "--out", name).code == 0
        assert cli("compare", run, run, "--data", f"generated={scenes}").code == 0
        [entry] = cli("submit", run, "--data", f"generated={scenes}", "--json").json["entries"]
        assert entry["metrics"] == stored[name]
    assert cli("check", "--only", "entries", "--require-truth", "--data", f"generated={scenes}").code == 0
