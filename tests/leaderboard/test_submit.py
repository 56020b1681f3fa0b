"""`harness submit`."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.data.find import open_dataset
from harness.leaderboard.folder import open_entry
from harness.leaderboard.names import known
from harness.scoring.score import truth_digest
from tests.leaderboard.entries import STORED, names, scored_boards
from tests.manual import follow

RUNS = STORED / "format-1/runs"
SCENES = next((RUNS / "generated").iterdir())
DATA = ("--data", f"generated={SCENES}")


def old_run(method, **settings):
    """A copy of a run of format 1, perhaps as if it had had other settings."""
    run = Path(shutil.copytree(next(RUNS.glob(f"{method}-*")), f"run-{len(list(Path().glob('run-*')))}"))
    facts = json.loads((run / "run.json").read_text())
    facts["settings"] |= settings
    (run / "run.json").write_text(json.dumps(facts))
    return run


def entry_of(done):
    assert done.code == 0, done.err
    return open_entry(Path(done.json["entries"][0]["entry"])).sound().entry


@pytest.mark.parametrize("task", ["semantic", "instance"])
def test_prediction_files_become_a_rescored_entry_with_the_scores_of_harness_score(cli, submit, reef, task):
    entry = open_entry(submit(task=task)).sound().entry
    truth, made = (reef, "made") if task == "semantic" else (reef / "annotations/test.json", "made/results.json")
    expected = cli("score", "--truth", truth, "--predictions", made, "--json").json
    assert (entry.scores.metrics, entry.scores.per_class) == (expected["metrics"], expected["per_class"])
    assert (entry.training.kind, entry.training.data) == ("rescored", "3 training images")


@pytest.mark.parametrize("method", ["segformer", "s4net"])
def test_a_run_of_format_1_becomes_a_measured_entry_that_is_known_for_a_smoke_run(cli, method):
    run = old_run(method)
    entry = entry_of(cli("submit", run, *DATA, "--json"))
    assert entry.scores.metrics == pytest.approx(json.loads(next(run.glob("*/result.json")).read_text())["metrics"])
    assert (entry.training.kind, entry.training.samples, entry.training.pretrained) == ("measured", 8, False)
    assert entry.data.smoke and entry.data.generated
    assert cli("check", "--only", "entries", "--require-truth", *DATA).code == 0


def test_a_run_finds_its_generated_scenes_and_stays_a_trial_without_their_mark(cli):
    runs = Path(shutil.copytree(RUNS, "runs"))
    next(runs.rglob("GENERATED.txt")).unlink()
    assert entry_of(cli("submit", next(runs.glob("s4net-*")), "--json")).data.generated


def test_a_method_in_a_file_is_submitted_without_running_it(cli, reef):
    Path("net.py").write_text(
        "from torch import nn\n\nopen('ran', 'w').close()\n\nclass Net(nn.Conv2d):\n"
        "    def __init__(self, classes):\n        super().__init__(3, classes, 1)\n"
    )
    Path("suite.yaml").write_text("dataset: reef\nrows: [{method: net.py, set: {steps: 2, batch: 2, size: 96x64}}]")
    [row] = cli("run", "suite.yaml", "--data", f"reef={reef}", "--device", "cpu", "--json").rows
    Path("ran").unlink()
    entry = entry_of(cli("submit", row["run"], "--data", f"reef={reef}", "--json"))
    assert (entry.name, entry.training.method, entry.costs.params, entry.data.smoke) == ("net", "net.py", 16, False)
    assert not Path("ran").exists()


def test_a_run_with_a_real_schedule_is_no_smoke_run(cli):
    real = {"steps": 500, "warmup": 30, "batch": 8, "size": "320x240", "width_factor": 1.0, "validations": 2}
    assert not entry_of(cli("submit", old_run("segformer", **real), *DATA, "--json")).data.smoke


def test_the_stored_entry_of_format_1_opens_verifies_and_is_shown(cli):
    shutil.copytree(STORED / "entry-format-1", "leaderboard/stored")
    done = cli("check", "leaderboard/stored", *DATA, "--require-truth")
    assert done.code == 0, done.out
    assert [(board["section"], names(board)) for board in scored_boards(cli)] == [("trial", [["SegFormer"]])]


def test_an_entry_holds_no_local_path(cli, tmp_path):
    paths = {"pretrained": {"encoder": "/home/ada/secret/mit.pth"}, "enhancer_weights": "secret/e.pth"}
    others = {"overrides": ["root=/mnt/secret/data"], "pattern": r"\d+/"}
    done = cli("submit", old_run("segformer", config=r"C:\secret\net.py", **paths, **others), *DATA, "--json")
    settings = entry_of(done).training.settings
    assert [settings[key] for key in (*paths, "config")] == [{"encoder": "mit.pth"}, "e.pth", "net.py"]
    assert [settings[key] for key in others] == [["root=data"], r"\d+/"]
    text = next(Path("leaderboard").glob("*/entry.json")).read_text()
    assert [each for each in ("secret", str(tmp_path), str(STORED)) if each in text] == []


def test_a_size_for_training_alone_counts_for_a_budget_and_is_shown(cli):
    run = old_run("segformer", train_size="640x480")
    done = cli("submit", run, *DATA, "--budget", "8@96x64")
    assert done.code == 2 and "the run trained at 640x480" in done.err
    assert cli("submit", run, *DATA).code == 0
    [board] = scored_boards(cli)
    assert "8 samples at 640x480, predicted at 96x64" in Path(f"site/boards/{board['id']}.html").read_text()


def test_a_budget_is_checked_against_the_run(cli):
    run = old_run("segformer")
    for budget in ("9", "8@320x240"):
        done = cli("submit", run, *DATA, "--budget", budget)
        assert done.code == 2 and "the run saw 8 samples at 96x64" in done.err
    assert (
        str(entry_of(cli("submit", run, *DATA, "--budget", "8@96x64", "--json")).training.budget)
        == "8 samples at 96x64"
    )


def test_the_suite_on_an_entry_page_plans_the_same_job(cli):
    from harness.leaderboard.pages import page_entry
    from harness.runs import open_run
    from harness.suite.load import load_suite
    from harness.suite.plan import Request, make_plan

    run = old_run("s4net")
    folder = Path(cli("submit", run, *DATA, "--json").json["entries"][0]["entry"])
    Path("repeat.yaml").write_text(page_entry(open_entry(folder), "id", "method").suite)
    [cell] = make_plan(load_suite(Path("repeat.yaml")), Request())
    assert cell.jobs[0].settings.plain() == open_run(run).settings.plain()


def test_submitting_again_keeps_what_a_person_wrote(submit):
    path = submit() / "entry.json"
    path.write_text(written := path.read_text().replace('"notes": ""', '"notes": "Mine"'))
    assert submit() == path.parent and path.read_text() == written


@pytest.mark.parametrize(
    ("flags", "options", "cause"),
    [
        ([], {"shift": 0}, "as only the true masks do"),
        (["--url", "javascript:alert(1)"], {}, "url: it must be a web address"),
        (["--command", "train --data suim=/home/ada/SUIM"], {}, "/home/ada/SUIM is a path on one machine"),
        (["--notes", "x" * 2001], {}, "at most 2000 characters"),
        (["--name", " ", "--method", "net"], {}, "name: it must not be empty"),
        (["--budget", "4000"], {}, "only a run that harness trained"),
        (["--budget", "lots"], {}, "as in 4000@320x240"),
        (["--gflops", "inf"], {}, "finite"),
        (["--class-agnostic"], {}, "is for COCO results"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(submit, flags, options, cause):
    assert cause in submit("Net", *flags, **options, code=2).err
    assert not list(Path("leaderboard").glob("*"))


def test_predictions_past_the_limit_are_refused(submit, monkeypatch):
    monkeypatch.setattr("harness.leaderboard.folder.MAX_PREDICTION_BYTES", 100)
    assert "made: the predictions take more than the limit" in submit(code=2).err
    assert not list(Path("leaderboard").glob("*"))


def test_submit_site_and_the_check_of_entries_need_no_torch(tmp_path):
    commands = [["submit", str(next(RUNS.glob("s4net-*"))), *DATA], ["site"], ["check", "--only", "entries", *DATA]]
    code = (
        "import sys; sys.modules['torch'] = None\nfrom harness.cli import app\n"
        f"for each in {commands!r}: assert not app(each, standalone_mode=False)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "1 rescored and right" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("name", "task", "classes"),
    [
        ("suim", "semantic", "default"),
        ("suim", "semantic", "all"),
        ("uiis-sample", "instance", "default"),
        ("uiis-sample", "instance", "agnostic"),
    ],
)
def test_the_known_test_sets_are_known_by_their_labels(real_data, name, task, classes):
    found = known(truth_digest(open_dataset(name, real_data / name, task, classes)))
    assert found.name == name
    assert not re.search("uiis", found.title + found.about, re.IGNORECASE)


def test_the_manual(cli, reef):
    from tests.leaderboard.entries import write_predictions

    predictions = write_predictions(reef, "semantic", 3, Path("made"))
    replace = {
        "runs/fcn-suim-3f0c9a1b22de --data suim=path/to/SUIM": f"{old_run('segformer')} {' '.join(DATA)}",
        "path/to/masks --dataset suim": f"{predictions} --dataset reef",
        "suim=path/to/SUIM": f"reef={reef}",
        "--require-truth\n": f"--require-truth {' '.join(DATA)}\n",
    }
    follow("leaderboard.md", cli, replace)
    assert len(list(Path("site/data/entries").iterdir())) == 2
