"""Which stored run `harness report` shows for a row, and which it must not."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from harness.suite.plan import Request, parse_changes
from tests.reports.pages import album, cells, parse, texts
from tests.reports.stored import store

STORED = Path(__file__).parents[1] / "stored/format-1"
DATA = "--data", "own=data"


def by_label(done):
    return {row["label"]: row for row in done.rows}


def scored(done):
    return [row["label"] for row in done.rows if "mIoU" in row["measured"]]


def rewrite(path, change):
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


def repaint(split):
    Image.new("RGB", (128, 96)).save(min(Path("data", split, "images").iterdir()))


def test_an_unfinished_suite_is_reported_alike_without_its_data_and_from_another_place(report, cli):
    before = report(*DATA, "--json")
    assert [row["status"] for row in before.rows] == ["cached", "cached", "cached", "planned"]
    assert before.rows[3]["message"] is None
    assert "1 of 4 jobs have no result" in before.err
    shutil.rmtree("data")
    Path("runs").rename("moved")
    for flags in ((), DATA):
        after = report(*flags, "--out", "moved", "--json")
        for key in ("measured", "intervals", "rank", "paired", "differences"):
            assert [row[key] for row in after.rows] == [row[key] for row in before.rows]
        assert after.json["claims"] == before.json["claims"]
        assert [row["stale"] for row in after.rows] == [[]] * 4
        assert len(album(parse(Path(after.json["report"]).read_text()))["galleries"][0]["scenes"]) == 12


def test_it_imports_neither_torch_nor_matplotlib(report):
    script = "import atexit, sys; atexit.register(lambda: print({'torch', 'matplotlib'} & set(sys.modules)))\n"
    script += "from harness.cli import main; main(['report', 'suite.yaml', '--data', 'own=data'])"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "set()"


@pytest.mark.parametrize(
    ("data", "flags", "named"),
    [
        (DATA, ("--set", "batch=6"), "batch"),
        ((), ("--set", "seed=1"), "seed"),
        ((), ("--set", "init=elsewhere"), "init"),
        ((), ("--preset", "quick"), "differs in"),
    ],
)
def test_a_run_with_other_settings_is_not_shown(report, data, flags, named):
    done = report(*data, *flags, "--json")
    assert scored(done) == []
    assert named in done.rows[1]["message"]


@pytest.mark.parametrize(("split", "said"), [("train", "differs in data"), ("test", "no result on this test split")])
def test_a_run_on_other_data_is_not_shown(report, split, said):
    repaint(split)
    done = report(*DATA, "--json")
    assert scored(done) == []
    assert said in done.rows[0]["message"]


@pytest.mark.parametrize("split", ["train", "test"])
def test_without_the_data_a_column_never_mixes_two_contents_of_one_name(report, split):
    repaint(split)
    store("suite.yaml", Request(only=["Unrun"], data={"own": Path("data")}))
    assert scored(report(*DATA, "--json")) == ["Unrun"]
    done = report("--json")
    assert scored(done) == ["Poor", "Good", "Twin"]
    assert "other data named own" in by_label(done)["Unrun"]["message"]


def test_a_weights_file_counts_by_its_content_where_it_is_at_hand(report):
    Path("model.pth").write_text("first")
    store(
        "suite.yaml", Request(only=["Good"], data={"own": Path("data")}, changes=parse_changes(["weights=model.pth"]))
    )

    def found(name):
        return scored(report("--only", "Good", "--set", f"weights={name}", "--json"))

    Path("model.pth").rename("renamed.pth")
    assert (found("model.pth"), found("renamed.pth"), found("unknown.pth")) == (["Good"], ["Good"], [])
    Path("model.pth").write_text("second")
    assert found("model.pth") == []


def test_older_code_is_shown_and_marked_until_a_current_run_exists(report):
    old = Path(by_label(report("--json"))["Good"]["run"])
    rewrite(old / "run.json", lambda record: record["identity"]["code"].update(build="older"))
    old = old.rename(old.with_name("unet-own-000000000000"))
    done = report("--json")
    assert [row["stale"] for row in done.rows] == [[], ["trained by older code"], [], []]
    assert "older code" in done.json["claims"][0]["reason"]
    assert "older code" not in done.json["claims"][2]["reason"]
    assert texts(parse(Path(done.json["report"]).read_text()), "table.main tbody th")[1] == "Good older code"
    for form in ("html", "latex", "markdown", "csv"):
        assert "rained by older code" in report("--format", form).out
    (new,) = store("suite.yaml", Request(only=["Good"], data={"own": Path("data")}))
    next(old.glob("test-*")).touch()
    assert by_label(report("--json"))["Good"]["run"] == str(new)


@pytest.mark.parametrize("change", ["test_precision=bf16", "test_batch=4", "compile=true"])
def test_predictions_made_in_another_manner_are_not_the_rows(report, change):
    def found(*flags):
        return [row["measured"].get("mIoU") for row in report("--only", "Good", "--json", *flags).rows]

    usual = found()
    assert found("--set", change) == [None]
    request = Request(only=["Good"], data={"own": Path("data")}, changes=parse_changes([change]))
    (run,) = store("suite.yaml", request, shift=9)
    assert found() == usual != found("--set", change) != [None]
    for folder in list(run.glob("test-*")):  # As older code would have named them.
        folder.rename(run / f"test-{'0' * 12}{folder.name[17:]}")
    assert found() == usual != found("--set", change) != [None]


def test_scoring_again_keeps_an_earlier_result_that_differs(report):
    (path,) = Path(by_label(report("--json"))["Good"]["run"]).glob("test-*/result.json")
    rewrite(path, lambda record: record.update(key="older", metrics={"mIoU": 1.5}))
    earlier = json.loads(path.read_text())
    assert by_label(report(*DATA, "--json"))["Good"]["measured"]["mIoU"] > 1.5
    assert [json.loads(each.read_text()) for each in path.parent.glob("result-*.json")] == [earlier]


def test_costs_are_those_of_the_network_that_was_scored(report):
    row = by_label(report("--json"))["Good"]
    (path,) = Path("runs/profiles").iterdir()
    own = json.loads(path.read_text()) | {"code": "older", "params": 7}
    Path(row["run"], "profile.json").write_text(json.dumps(own))
    row = by_label(report("--json"))["Good"]
    assert (row["measured"]["params"], row["stale"]) == (7, ["profiled by older code"])


def test_a_suite_that_is_fitted_to_the_data_is_reported_without_it(report):
    Path("suite.yaml").write_text(
        "dataset: my-data\nepochs_at: 1000\nset: {epochs: 80, holdout: 0.25}\nrows: [{label: Mine, method: unet}]"
    )
    shutil.rmtree("runs")
    shutil.rmtree("data/val")
    shutil.rmtree("data/annotations")
    store("suite.yaml", Request(data={"own": Path("data")}))
    assert scored(report(*DATA, "--json")) == ["Mine"]
    shutil.rmtree("data")
    assert scored(report(*DATA, "--json")) == ["Mine"]


def test_seeds_are_shown_only_when_all_are_there(report):
    flags = "--only", "Good", "--seeds", "2", "--json"
    (row,) = report(*flags).rows
    assert ("mIoU" in row["measured"], row["status"]) == (False, "planned")
    assert "1 of 2 seeds" in row["message"]
    store("suite.yaml", Request(only=["Good"], data={"own": Path("data")}, seeds=2))
    (row,) = report(*flags).rows
    assert row["spread"]["mIoU"] > 0
    assert row["interval_covers"] == "test images and seeds"


def test_a_run_in_training_and_a_damaged_one_do_not_cost_the_others(report):
    rows = by_label(report("--json"))
    Path(rows["Poor"]["run"], "training.json").unlink()
    Path(rows["Twin"]["run"], "run.json").write_text("{")
    done = report("--json")
    assert scored(done) == ["Good"]
    assert "has not finished training" in done.rows[0]["message"]
    assert "is damaged" in done.err


def test_a_profile_is_found_from_another_device_and_never_for_another_network(report):
    for path in Path("runs/profiles").iterdir():
        rewrite(path, lambda record: record.update(device="a distant GPU"))
    assert report(*DATA, "--cost-only", "--json").rows[0]["status"] == "cached"
    assert "on a distant GPU" in Path(report("--json").json["report"]).read_text()
    assert report(*DATA, "--cost-only", "--set", "size=64x64", "--json").rows[0]["measured"] == {}


def test_the_command_of_a_row_repeats_that_row_alone(report, cli):
    done = report(*DATA, "--json")
    command = texts(parse(Path(done.json["report"]).read_text()), "details.run .repeat")[1]
    (row,) = cli(*shlex.split(command)[1:], "--dry-run", "--json").rows
    assert (row["label"], row["status"], row["run"]) == ("Good", "cached", done.rows[1]["run"])


def test_runs_of_format_1_open_whole_and_gain_intervals_from_their_data(cli):
    shutil.copytree(STORED, Path(), dirs_exist_ok=True)
    Path(shutil.move(next(Path("runs/generated").iterdir()), "data"))
    results = [json.loads(next(Path("runs").glob(f"{name}*/test-*/result.json")).read_text()) for name in ("seg", "s4")]
    flags = "report", "stored.yaml", "--preset", "smoke", "--json"
    for data in ((), ("--data", "generated=data")):
        done = cli(*flags, *data)
        for row, result in zip(done.rows, results, strict=True):
            assert {key: row["measured"][key] for key in result["metrics"]} == pytest.approx(result["metrics"])
            assert row["measured"]["params"] > 0
            assert "trained by older code" in row["stale"]
            assert bool(row["intervals"]) == bool(data)
        page = parse(Path(done.json["report"]).read_text())
        assert [len(each["scenes"]) for each in album(page)["galleries"]] == [4, 4]
        assert cells(page.find(".//section"))["segformer", "generated", "mIoU", "Measured"].startswith("15.44")
    assert {row["status"] for row in cli("report", "stored.yaml", "--json").rows} == {"planned"}


@pytest.mark.long
def test_an_adapters_run_is_found_with_and_without_its_framework(cli, openmmlab, monkeypatch):
    monkeypatch.setenv("HARNESS_OPENMMLAB", str(Path(openmmlab("interpreter.py").strip()).parents[1]))
    config = Path("mine.py")
    config.write_text("_base_ = 'mmseg::segformer/segformer_mit-b0_8xb2-160k_ade20k-512x512.py'\n")
    Path("suite.yaml").write_text("dataset: suim\nrows: [{method: mmseg, set: {config: mine.py}}]")
    flags = "suite.yaml", "--preset", "smoke", "--json"
    (ran,) = cli("run", *flags).rows

    def found(*changes):
        (row,) = cli("report", *flags, *(f"--set={each}" for each in changes)).rows
        return row["measured"] == ran["measured"] and row["stale"]

    shutil.copy(config, "moved.py")
    assert (found(), found("config=moved.py"), found("lr=0.5"), found("pretrained=true")) == ([], [], False, False)
    config.write_text(config.read_text() + "model = dict(decode_head=dict(dropout_ratio=0))\n")
    assert found() == ["its config, fork or framework has changed"]
    monkeypatch.setenv("HARNESS_OPENMMLAB", "gone")
    assert (found(), found("config=moved.py")) == ([], False)
