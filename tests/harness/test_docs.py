"""The examples in the docs work, and the reference is complete."""

import re
import subprocess
import sys
from pathlib import Path

from harness.recipe import Recipe
from harness.settings import RunOptions

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_example_suite_plans(cli):
    Path("suite.yaml").write_text(blocks("suites.md", "yaml")[0])
    assert cli("run", "suite.yaml", "--dry-run", "--json").json["jobs"] == 2


def test_the_example_method_is_found_through_its_entry_point_and_runs(tmp_path):
    (tmp_path / "reefnet").mkdir()
    for code in blocks("methods.md", "python"):
        (tmp_path / code.split()[1]).write_text(code)
    (tmp_path / "reefnet-1.dist-info").mkdir()
    (tmp_path / "reefnet-1.dist-info/METADATA").write_text("Name: reefnet\nVersion: 1\n")
    (tmp_path / "reefnet-1.dist-info/entry_points.txt").write_text("[harness.methods]\nreefnet = reefnet:METHOD\n")
    (tmp_path / "suite.yaml").write_text("dataset: suim\nrows: [{method: reefnet}]")
    command = [sys.executable, "-m", "harness", "run", "suite.yaml", "--preset", "smoke"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 distinct job: 1 done" in done.stdout, done.stderr


def test_every_setting_is_documented():
    page = (ROOT / "docs/suites.md").read_text()
    assert [key for key in (*Recipe.model_fields, *RunOptions.model_fields) if f"`{key}`" not in page] == []


def test_links_lead_to_files():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())]
    assert len(links) > 30
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
