"""`harness check` on entries: each planted fault fails, and its cause is named."""

import bz2
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.leaderboard.folder import PREDICTIONS, open_entry
from tests.leaderboard.entries import as_run, edit

ROOT = Path(__file__).parents[2]
TASKS = pytest.mark.parametrize(("task", "metric"), [("semantic", "mIoU"), ("instance", "mAP")])


@pytest.fixture
def check(cli, reef):
    return lambda *flags, truth=True: cli("check", "--only", "entries", *(["--data", f"reef={reef}"] * truth), *flags)


@TASKS
def test_an_untouched_entry_is_rescored_and_its_description_may_be_edited(submit, check, task, metric):
    edit(submit(task=task), {"name": "Better name", "notes": "More words"})
    done = check("--require-truth", "--json")
    assert (done.code, done.json["passed"], done.json["entries"][0]["status"]) == (0, True, "verified")


@TASKS
@pytest.mark.parametrize("truth", [True, False])
def test_an_edited_score(submit, check, task, metric, truth):
    folder = edit(submit(task=task), {f"scores.metrics.{metric}": 99.0})
    done = check(truth=truth)
    assert done.code == 1
    assert f"{folder.name}: 'scores' was edited" in done.out and f"{metric} is stated as 99" in done.out


@TASKS
def test_a_score_that_was_edited_everywhere_with_its_hash(submit, check, task, metric):
    folder = submit(task=task)
    raised = open_entry(folder).estimate.value + 0.01
    edit(folder, {f"scores.metrics.{metric}": raised, "scores.estimate.seeds": [raised]}, rehash=True)
    done = check()
    assert done.code == 1 and f"a score was edited or the predictions were altered: {metric} is stated as" in done.out


def test_an_entry_that_trained_above_its_budgets_size_opens_and_fails(submit, check):
    budget = {"training.budget": {"samples": 4000, "size": "96x64"}, "training.size": "96x64"}
    folder = as_run(submit(), "large", **budget, **{"training.settings": {"train_size": "640x480"}})
    assert open_entry(folder).sound()
    done = check()
    assert done.code == 1 and "the run trained at 640x480" in done.out


def test_an_interval_that_was_narrowed_with_its_hash(submit, check):
    edit(submit(), {"scores.estimate.reach": 1.1}, rehash=True)
    done = check()
    assert done.code == 1 and "they give another interval" in done.out


@TASKS
def test_altered_predictions(submit, check, task, metric):
    folder, other = submit(task=task), submit("Other", task=task, shift=1)
    shutil.move(other / PREDICTIONS, folder / PREDICTIONS)
    shutil.rmtree(other)
    done = check(truth=False)
    assert done.code == 1 and "predictions.bz2 was altered" in done.out
    edit(folder, {}, rehash=True)
    done = check()
    assert done.code == 1 and f"the predictions were altered: {metric} is stated as" in done.out


def test_an_entry_without_its_truth_is_named_and_fails_only_where_truth_is_required(submit, check, scenes):
    folder = submit()
    for flags, cause in (([], "--data reef="), (["--data", f"reef={scenes}"], "other test labels")):
        done = check(*flags, truth=False)
        assert done.code == 0 and f"not rescored: leaderboard/{folder.name}" in done.out and cause in done.out
        assert check(*flags, "--require-truth", truth=False).code == 1


def test_other_data_cannot_pass_for_a_papers_test_set(submit, check):
    folder = submit()
    data = open_entry(folder).entry.data.model_dump() | {"name": "dut", "official": True}
    body = bz2.decompress((folder / PREDICTIONS).read_bytes()).partition(b"\n")[2]
    (folder / PREDICTIONS).write_bytes(bz2.compress(json.dumps(data).encode() + b"\n" + body))
    edit(folder, {"data": data}, rehash=True)
    done = check("--require-truth")
    assert done.code == 1 and "it describes its data wrongly" in done.out


def test_the_true_masks_are_no_entry_however_it_was_made(submit, check, monkeypatch):
    with monkeypatch.context() as patch:
        for module in ("submit", "folder"):
            patch.setattr(f"harness.leaderboard.{module}.NEARLY_TRUTH", 101)
        submit(shift=0)
    done = check("--require-truth")
    assert done.code == 1 and "as only the true masks do" in done.out


def test_the_truth_is_found_under_any_name(submit, check, reef):
    submit()
    assert check("--data", f"other={reef}", "--require-truth", truth=False).code == 0


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "truth.png").touch(), "holds truth.png"),
        (lambda folder: (folder / "link").symlink_to(folder / PREDICTIONS), "is a link"),
        (lambda folder: (folder / PREDICTIONS).unlink(), "has no predictions.bz2"),
        (lambda folder: ((folder / PREDICTIONS).write_text("text"), edit(folder, {}, True)), "is damaged"),
        (lambda folder: (folder / "entry.json").write_text("{"), "not valid JSON"),
        (lambda folder: (folder / "entry.json").write_text("[" * 60_000), "not valid JSON"),
        (lambda folder: (folder / "entry.json").write_text("[]"), "names no format"),
        (lambda folder: edit(folder, {"notes": " " * 70_000}), "larger than the limit"),
        (lambda folder: edit(folder, {"format": 2}), "Upgrade harness"),
        (lambda folder: edit(folder, {"rank": 1}), "rank: there is no such key"),
        (lambda folder: edit(folder, {"name": "\ud800"}), "name: "),
        (lambda folder: edit(folder, {"url": "javascript:alert(1)"}), "must be a web address"),
        (lambda folder: edit(folder, {"data.name": "../../etc"}, True), "a dataset is named with"),
        (lambda folder: edit(folder, {"training.kind": "published"}, True), "training.kind"),
        (lambda folder: edit(folder, {"training.pretrained": False}), "'training' was edited"),
        (lambda folder: edit(folder, {"training.kind": "measured"}, True), "has no record of a run"),
        (lambda folder: edit(folder, {"training.settings.init": "/home/ada/run"}, True), "path on one machine"),
        (lambda folder: edit(folder, {"scores.metrics.mIoU": float("nan")}, True), "finite"),
        (lambda folder: edit(folder, {"scores.metrics.params": 1}, True), "scores.metrics"),
        (lambda folder: edit(folder, {"scores.estimate.shifts": "AAAA"}, True), "damaged resamples"),
    ],
)
def test_a_broken_entry_fails_the_check_and_stops_the_site(cli, submit, check, damage, cause):
    damage(submit())
    checked, built = check(truth=False), cli("site")
    assert (checked.code, built.code) == (1, 2)
    assert cause in checked.out and cause in built.err
    assert not Path("site").exists()


@pytest.mark.parametrize(
    "flags",
    [
        ["--only", "entries", "--update"],
        ["--only", "suite", "--require-truth"],
        ["nowhere"],
        ["--leaderboard", "nowhere"],
    ],
)
def test_flags_that_would_check_nothing_are_refused(cli, flags):
    assert cli("check", *flags).code == 2


def test_the_workflow_checks_the_entries_that_a_commit_changes(submit, reef, tmp_path):
    def commit():
        for command in ("add leaderboard", "-c user.name=test -c user.email= commit --quiet --message entries"):
            subprocess.run(["git", *command.split()], check=True)

    def workflow(data):
        variables = {"HARNESS_DATA": str(data), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        command = ["bash", ROOT / ".github/check-entries.sh", "."]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    subprocess.run(["git", "init", "--quiet"], check=True)
    submit("Old")
    commit()
    submit("New", shift=1)
    commit()
    passed, failed = workflow(reef.parent), workflow(tmp_path)
    assert passed.returncode == 0 and "1 rescored and right" in passed.stdout, passed.stderr
    assert failed.returncode == 1 and "FAULT, not rescored: leaderboard/reef-new" in failed.stdout


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs `actionlint` on PATH")
def test_the_workflows_pass_actionlint():
    workflows = sorted((ROOT / ".github/workflows").iterdir())
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert len(workflows) == 3 and done.returncode == 0, done.stdout
