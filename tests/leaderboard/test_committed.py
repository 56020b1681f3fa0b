"""The entries that this repository holds. `harness check` rescores them."""

import shlex
from pathlib import Path

import pytest

from harness.leaderboard.folder import entry_folders, open_entry
from harness.suite.load import load_suite
from harness.suite.plan import Request, make_plan, parse_changes

ROOT = Path(__file__).parents[2]
ENTRIES = [open_entry(folder).sound().entry for folder in entry_folders(ROOT / "leaderboard")]
OURS = [entry for entry in ENTRIES if entry.command.startswith("harness run suites/leaderboard/")]


def jobs_of(suite, only=(), changes=()):
    cells = make_plan(load_suite(ROOT / suite), Request(only=only, changes=parse_changes(changes)))
    return [job for cell in cells for job in cell.jobs]


@pytest.mark.parametrize("entry", OURS, ids=lambda entry: f"{entry.name}-{entry.training.seed}")
def test_an_entrys_command_is_one_job_with_its_settings(entry):
    _, _, suite, *words = shlex.split(entry.command)
    flags = list(zip(words[::2], words[1::2], strict=True))
    [job] = jobs_of(suite, *([value for flag, value in flags if flag == name] for name in ("--only", "--set")))
    assert (job.settings.method.name, job.dataset) == (entry.training.method, entry.data.name)
    assert job.settings.plain().items() >= entry.training.settings.items()


@pytest.mark.parametrize("suite", sorted(path.name for path in (ROOT / "suites/leaderboard").iterdir()))
def test_every_row_of_the_leaderboards_suites_has_an_entry(suite):
    for job in jobs_of(f"suites/leaderboard/{suite}"):
        settings = job.settings.plain().items()
        assert any(
            entry.training.method == job.settings.method.name and settings >= entry.training.settings.items()
            for entry in OURS
        ), job.settings.method.name


def test_the_folder_stays_small():
    assert sum(path.stat().st_size for path in (ROOT / "leaderboard").rglob("*")) < 25e6
