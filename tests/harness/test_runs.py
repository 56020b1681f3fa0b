"""Reuse, staleness, blocking and failure, as `harness run` shows them."""

import json
import shlex
import shutil
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from harness.errors import BlockedError
from harness.hardware import versions
from harness.progress import Monitor
from harness.source import method_digests
from tests.harness.conftest import TOY, ToyOptions
from tests.harness.test_training import after_step, crash, history
from tests.reports.pages import cells, parse


def test_a_finished_job_is_reused_and_its_folder_describes_it(toy):
    [first], [second] = toy().rows, toy().rows
    assert (first["status"], second["status"]) == ("done", "cached")
    assert first["measured"] == second["measured"]
    run = Path(first["run"])
    record = json.loads((run / "run.json").read_text())
    assert (record["format"], record["settings"]["lr"], record["versions"]["torch"]) == (
        1,
        0.02,
        torch.__version__.split("+")[0],
    )
    assert "training 8/8" in (run / "log.txt").read_text()
    assert len(list(Path(first["predictions"]).glob("*.png"))) == 5
    assert not (run / "checkpoints").exists()


def test_scores_are_those_of_the_prediction_files(toy, cli, scenes):
    [row] = toy().rows
    rescored = cli(
        "score", "--truth", scenes / "test/masks", "--predictions", row["predictions"], "--classes", 4, "--json"
    )
    assert rescored.json["metrics"]["mIoU"] == row["measured"]["mIoU"] < 100
    shutil.copytree(scenes / "test/masks", row["predictions"], dirs_exist_ok=True)
    assert toy().rows[0]["measured"]["mIoU"] == 100


def test_equal_rows_share_one_job(toy):
    done = toy(
        rows="[{method: toy}, {label: a, method: toy, set: {lr: 2e-2}}, {label: b, method: toy, set: {lr: 1e-3}}]"
    )
    first, same, other = (row["run"] for row in done.rows)
    assert done.json["jobs"] == 2
    assert first == same != other


def test_data_counts_by_content_and_new_test_data_keeps_the_training(toy, scenes, tmp_path):
    [first] = toy().rows
    copy = shutil.copytree(scenes, tmp_path / "copy")
    assert toy(data=copy).rows[0]["status"] == "cached"

    Image.new("L", (128, 96)).save(copy / "test/masks/test_00000.png")
    [retested] = toy(data=copy).rows
    assert retested["run"] == first["run"]
    assert retested["measured"]["mIoU"] != first["measured"]["mIoU"]
    assert Path(first["predictions"]).exists()

    Image.new("L", (128, 96)).save(copy / "train/masks/train_00000.png")
    [planned] = toy("--dry-run", data=copy).rows
    assert planned["status"] == "planned"
    assert planned["message"] == f"{Path(first['run']).name} is stale: data (train) changed"


def test_changed_code_is_stale_but_a_comment_is_not(toy, offered, tmp_path, monkeypatch):
    package = tmp_path / "their_package"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "network.py").write_text((Path(__file__).parent / "toy.py").read_text() + "\nfrom . import shared\n")
    (package / "shared.py").write_text("GAIN = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    offered["toy"] = replace(TOY, build="their_package.network:Toy")
    assert toy().rows[0]["status"] == "done"

    (package / "shared.py").write_text('"""Words."""\n\n# More words.\nGAIN = (1)\n')
    assert toy("--dry-run").rows[0]["status"] == "cached"
    (package / "shared.py").write_text("GAIN = 2\n")
    assert toy("--dry-run").rows[0]["message"].endswith("is stale: code (their_package.shared) changed")


def test_a_failed_row_does_not_stop_the_next(toy):
    done = toy(rows="[{label: bad, method: toy, set: {broken: true}}, {method: toy}]")
    bad, good = done.json["rows"]
    assert (done.code, bad["status"], bad["measured"], good["status"]) == (1, "failed", {}, "done")
    assert "Traceback" not in done.err
    assert "ZeroDivisionError: planted" in (Path(bad["run"]) / "log.txt").read_text()
    assert "planted" in Path(done.json["report"]).read_text()


def test_divergence_fails_with_the_step(toy):
    [row] = toy("--set", "lr=1e30", "--set", "optimizer=sgd", "--set", "noisy=false").json["rows"]
    assert row["status"] == "failed"
    assert "training diverged: at step" in row["message"]


def test_seeds_give_a_mean_and_a_spread(toy):
    alone = [toy("--set", f"seed={seed}").rows[0]["measured"]["mIoU"] for seed in (0, 1)]
    [row] = toy("--seeds", 2).rows
    assert row["status"] == "cached"
    assert alone[0] != alone[1]
    assert row["measured"]["mIoU"] == pytest.approx(np.mean(alone))
    assert row["spread"]["mIoU"] == pytest.approx(np.std(alone, ddof=1))


def test_pretrained_weights_are_never_silently_replaced(toy):
    rows = "[{method: toy, set: {starts_from: 'https://example.org/stem.pth'}}]"
    blocked = toy(rows=rows)
    assert (blocked.code, blocked.json["rows"][0]["status"]) == (1, "blocked")
    assert "https://example.org/stem.pth" in blocked.err
    assert "no pretrained weights" in toy("--set", "pretrained=false", rows=rows).rows[0]["differences"]


def test_frozen_weights_are_stored_as_their_identity(toy):
    rows = "[{method: toy, set: {starts_from: somewhere}}]"
    for name in ("stem", "other"):
        save_file(torch.nn.Conv2d(3, 8, 3).state_dict(), name)
    [row] = toy("--set", "pretrained=stem", rows=rows).rows
    weights = Path(row["run"]) / "weights.safetensors"
    assert {key.split(".")[0] for key in load_file(weights)} == {"noise", "head"}

    [again] = toy("--set", "pretrained=stem", "--set", f"weights={weights}", rows=rows).rows
    assert again["per_class"] == row["per_class"]
    wrong = toy("--set", "pretrained=other", "--set", f"weights={weights}", rows=rows)
    assert wrong.code == 1
    assert "trained on another 'stem' file" in wrong.err
    assert (
        toy("--set", "pretrained=other", "--dry-run", rows=rows)
        .rows[0]["message"]
        .endswith("weight files (stem) changed")
    )


def test_an_imported_checkpoint_is_mapped_to_the_classes_by_name(toy):
    [row] = toy().rows
    state, order = load_file(Path(row["run"]) / "weights.safetensors"), [2, 0, 3, 1]
    state |= {key: state[key][order] for key in ("head.weight", "head.bias")}
    torch.save({"state_dict": state, "meta": {"CLASSES": ["Reef", "water", "starfish", "FISH"]}}, "theirs.pth")
    [imported] = toy("--set", "weights=theirs.pth").rows
    assert imported["per_class"] == row["per_class"]

    torch.save({"state_dict": state, "meta": {"CLASSES": list("abcd")}}, "renamed.pth")
    assert "weights_classes=[water, fish, reef, starfish]" in toy("--set", "weights=renamed.pth").err
    [named] = toy("--set", "weights=renamed.pth", "--set", "weights_classes=[reef, water, starfish, fish]").rows
    assert named["per_class"] == row["per_class"]

    torch.save({"state_dict": {**state, "spare": torch.ones(1)}}, "more.pth")
    assert "more.pth: its tensors do not fit the network (1 left over: spare)" in toy("--set", "weights=more.pth").err


def test_images_are_enhanced_once_for_all_rows(toy):
    wide = "{label: wide, method: toy, set: {enhancer: nu2net, width: 3}}"
    rows = "[{method: toy, set: {enhancer: nu2net}}, " + wide + ", {label: raw, method: toy}]"
    done = toy("--preset", "smoke", rows=rows)
    enhanced, _, raw = (load_file(Path(row["run"]) / "weights.safetensors") for row in done.rows)
    assert not torch.equal(enhanced["stem.weight"], raw["stem.weight"])
    assert len(list(Path("runs/enhanced").glob("*/*.png"))) == 15
    assert done.err.count("training the enhancer") == 1
    assert done.err.count("enhancing") == 2  # The training images, and later the test images.
    assert "enhancer_weights=FILE" in toy(rows=rows).err
    [own] = Path("runs/enhanced").glob("*/weights.safetensors")
    assert "an enhancer trained here" in toy("--set", f"enhancer_weights={own}", rows=rows).rows[0]["differences"]


def test_without_data_or_gpu_it_names_both_and_its_advice_works(cli, offered):
    done = cli("run", "suites/table2.yaml", "--only", "s4net", "--json")
    assert done.code == 1
    assert {row["status"] for row in done.json["rows"]} == {"blocked"}
    assert "--data usis10k=FOLDER" in done.err
    assert "There is no GPU" in done.err
    advice = next(line for line in done.err.splitlines() if "--preset smoke" in line)
    assert cli(*shlex.split(advice)[1:]).code == 0


def test_long_training_waits_for_an_explicit_cpu(toy, monkeypatch):
    monkeypatch.setattr("harness.engine.prepare.CPU_PIXELS", 8 * 4 * 64 * 48 - 1)
    blocked = toy()
    assert blocked.json["rows"][0]["status"] == "blocked"
    assert "--device cpu" in blocked.err
    assert toy("--device", "cpu").rows[0]["status"] == "done"
    assert toy().rows[0]["status"] == "cached"


def test_a_large_size_of_prediction_does_not_count_as_long_training(toy, monkeypatch):
    monkeypatch.setattr("harness.engine.prepare.CPU_PIXELS", 8 * 4 * 64 * 48)
    assert toy("--set", "size=128x96", "--set", "train_size=64x48").rows[0]["status"] == "done"


def test_work_that_proves_slow_on_a_cpu_is_stopped(toy, monkeypatch):
    monkeypatch.setattr("harness.engine.prepare.CPU_SECONDS", 1e-9)
    monkeypatch.setattr("harness.progress.LINE_SECONDS", 0)
    assert "training would take" in toy().json["rows"][0]["message"]
    done = toy("--device", "cpu")
    assert "training 3/8  loss" in done.err
    assert "\x1b" not in done.err


@pytest.mark.parametrize(("step_seconds", "verdict"), [(2, None), (4, "would take 2:53:00 more")])
def test_a_slow_start_does_not_count_in_the_time_left(monkeypatch, step_seconds, verdict):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("harness.progress.time", clock)
    with (
        pytest.raises(BlockedError, match=verdict) if verdict else nullcontext(),
        Monitor(patience=7200).stage("training", 2600) as update,
    ):
        for step in range(1, 30):
            clock.monotonic = lambda step=step: 60 + step * step_seconds
            update(step, "")


def test_a_dry_run_needs_nothing_and_writes_nothing(cli, tmp_path):
    done = cli("run", "suites/table2.yaml", "--dry-run", "--json")
    assert (done.json["jobs"], len(done.rows), done.json["report"]) == (26, 26, None)
    assert {row["status"] for row in done.rows} == {"planned"}
    assert cli("run", "suites/table2.yaml", "--dry-run", "--preset", "smoke").code == 0
    assert not list(tmp_path.iterdir())


def test_cost_only_needs_no_data(cli, offered):
    Path("suite.yaml").write_text("dataset: dut\nrows: [{method: toy, published: {params: 3.72 M}}]")
    [row] = cli("run", "suite.yaml", "--cost-only", "--json").rows
    assert row["published"] == {"params": 3_720_000}
    assert row["measured"]["params"] == (27 * 8 + 8) + 2 * 8 + (8 * 5 + 5)
    assert "mIoU" not in row["measured"]


def test_vary_compares_on_held_out_training_images(cli, offered, scenes, tmp_path):
    data = shutil.copytree(scenes, tmp_path / "data", ignore=shutil.ignore_patterns("val"))
    done = cli("ablate", "toy", "--vary", "steps=2,3", "--preset", "smoke", "--data", f"own={data}", "--json")
    assert [row["label"] for row in done.rows] == ["steps=2", "steps=3"]
    records = [json.loads((Path(row["run"]) / "run.json").read_text()) for row in done.rows]
    assert [record["settings"]["steps"] for record in records] == [2, 3]
    assert records[0]["data"]["images"] == {"train": 7, "val": 1, "test": 5}
    assert done.rows[0]["measured"]["mIoU_validation"] is not None


def test_a_cached_run_and_scoring_import_no_torch(tmp_path, scenes):
    (tmp_path / "suite.yaml").write_text("dataset: suim\nrows: [{method: segformer}]")
    code = "import atexit, sys, harness.cli; atexit.register(lambda: print('torch' in sys.modules)); harness.cli.main()"

    def imports_torch(*args):
        done = subprocess.run(
            [sys.executable, "-c", code, *map(str, args)], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.split()[-1]

    command = "run", "suite.yaml", "--preset", "smoke", "--device", "cpu"
    assert (imports_torch(*command), imports_torch(*command)) == ("True", "False")
    assert (
        imports_torch("score", "--truth", scenes, "--dataset", "suim", "--predictions", scenes / "test/masks")
        == "False"
    )


def test_the_cost_of_a_changed_network_is_not_compared_with_the_published_one(cli, offered):
    Path("suite.yaml").write_text("dataset: dut\nrows: [{method: toy, published: {params: 3.72 M}}]")

    def page(change):
        return Path(cli("run", "suite.yaml", "--cost-only", "--set", change, "--json").json["report"]).read_text()

    assert "\u22123.72" in page("lr=0.1")
    assert "\u22123.72" not in page("width=4")


def test_settings_without_effect_keep_the_training(toy, scenes, tmp_path):
    data = shutil.copytree(scenes, tmp_path / "data", ignore=shutil.ignore_patterns("val"))
    assert toy(data=data).rows[0]["status"] == "done"
    assert toy("--set", "micro_batch=4", "--set", "validations=7", data=data).rows[0]["status"] == "cached"


def test_code_on_the_options_is_hashed_where_there_is_some():
    class Derived(ToyOptions):
        @property
        def doubled(self):
            return 2 * self.width

    assert ToyOptions.__module__ not in method_digests(TOY)
    assert __name__ in method_digests(replace(TOY, options=Derived()))


def test_another_command_leaves_a_report_alone(toy):
    report = Path(toy().json["report"])
    before = report.read_text()
    assert toy("--set", "broken=true").code == 1
    assert report.read_text() == before


def test_a_score_chosen_on_test_stands_against_ours_of_that_kind(toy, scenes, tmp_path):
    real = shutil.copytree(scenes, tmp_path / "real", ignore=shutil.ignore_patterns("GENERATED.txt"))

    def run(*flags, more=""):
        rows = "[{method: toy, published: {mIoU: 99.0}" + more + "}]"
        done = toy(*flags, rows=rows, data=real, more="chosen_on_test: true")
        grid = cells(parse(Path(done.json["report"]).read_text()))
        return done.rows[0], {key[2]: text for key, text in grid.items() if key[3] == "Δ"}

    row, deltas = run()
    assert row["published"] == {"mIoU": 99}
    assert deltas == {"mIoU (chosen on test)": f"\u2212{99 - round(row['measured']['mIoU_best_on_test'], 2):.2f}"}
    row, deltas = run("--set", "track_test=false")
    assert (row["differences"], deltas) == (["no checkpoint chosen on the test set"], {})
    row, deltas = run(more=", differences: {own: other classes}")
    assert (row["differences"], deltas) == (["other classes"], {})


def test_notes_reach_the_terminal_and_json(cli, offered):
    Path("suite.yaml").write_text("dataset: dut\nrows: [{method: toy, note: From a comment.}]\nnotes: [On a GPU.]")
    assert "toy: From a comment.\nNote: On a GPU." in cli("run", "suite.yaml", "--cost-only").out
    assert cli("run", "suite.yaml", "--cost-only", "--json").rows[0]["note"] == "From a comment."


def test_a_dry_run_estimates_from_the_measured_speed_of_the_same_network(toy, cli, scenes):
    assert toy("--dry-run").rows[0]["estimate"] is None
    run = Path(toy().rows[0]["run"])
    (run / "training.json").write_text(json.dumps({**history({"run": run}), "seconds": 16}))  # Half a second an image.
    longer = "--dry-run", "--set", "steps=900", "--set", "batch=8"
    estimate = toy(*longer, "--seeds", 2).rows[0]["estimate"]
    assert estimate["seconds"] == 2 * 3600
    assert estimate["bytes"] > 2 * (run / "weights.safetensors").stat().st_size
    assert "1:00:00" in cli("run", "suite.yaml", "--data", f"own={scenes}", *longer).out
    assert toy(*longer, "--set", "width=64").rows[0]["estimate"] is None


def test_curves_go_to_tensorboard_on_request_and_each_step_once(toy, monkeypatch):
    from tensorboardX.proto.event_pb2 import Event

    def curve(row, tag):
        [path] = Path(row["run"], "tensorboard").iterdir()
        data, points = path.read_bytes(), []
        while data:  # Each record is its length, a checksum, an event and a checksum.
            length = int.from_bytes(data[:8], "little")
            event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
            points += [
                each for value in event.summary.value if value.tag == tag for each in (event.step, value.simple_value)
            ]
        return points

    with monkeypatch.context() as patch:
        after_step(patch, 6, crash)
        assert "power cut" in toy("--tensorboard").err
    [resumed], [plain] = toy("--tensorboard").rows, toy("--out", "plain").rows
    assert not Path(plain["run"], "tensorboard").exists()
    [later] = toy("--out", "plain", "--tensorboard").rows
    stored = history(plain)
    for row in (resumed, later):
        assert curve(row, "loss/loss") == pytest.approx(np.ravel(stored["losses"]["loss"]))
        assert curve(row, "mIoU/validation") == pytest.approx(np.ravel(stored["scores"]["validation"]))


def test_the_recorded_release_is_the_changelogs_whatever_was_installed(monkeypatch):
    monkeypatch.setattr("harness.hardware.version", lambda name: "0.0.1")
    newest = (Path(__file__).parents[2] / "CHANGELOG.md").read_text().split("\n## ")[1].split()[0]
    assert versions.__wrapped__()["harness"] == newest


def test_a_command_that_loaded_torchs_compiler_ends_silently():
    """Every optimiser loads it."""
    done = subprocess.run([sys.executable, "-c", "import harness.cli, torch._dynamo"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
