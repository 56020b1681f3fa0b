"""`harness compare`, the intervals of `harness score`, and what a run stores for them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from harness.engine.scored import evidence_file, run_dataset, stored_result
from harness.runs import open_run
from harness.suite.load import load_suite
from tests.manual import follow
from tests.stats.cases import box_case, noisy, write_masks

STORED = Path(__file__).parent.parent / "stored/format-1/runs"
TRUTH = "--truth", "truth", "--classes", 3


@pytest.fixture
def masks(cli):
    truths = np.random.default_rng(0).integers(3, size=(30, 8, 8))
    write_masks(Path("truth"), truths)
    for seed, (name, share) in enumerate({"good": 0.1, "good2": 0.1, "poor": 0.4, "poor2": 0.4}.items()):
        write_masks(Path(name), noisy(truths, share, seed))


@pytest.fixture
def old(cli):
    """A semantic and an instance run of format 1, and the flag for their data."""
    shutil.copytree(STORED, "runs")
    semantic, instance, data = (next(Path("runs").glob(name)) for name in ("segformer-*", "s4net-*", "generated/gen*"))
    return semantic, instance, data


def test_score_gives_intervals_unless_told_not_to(cli, masks):
    found = cli("score", *TRUTH, "--predictions", "good", "--json").json
    low, high = found["intervals"]["mIoU"]
    assert low < found["metrics"]["mIoU"] < high
    assert f"{low:.2f} to {high:.2f}" in cli("score", *TRUTH, "--predictions", "good").out
    plain = cli("score", *TRUTH, "--predictions", "good", "--json", "--no-intervals").json
    assert found == {**plain, "intervals": found["intervals"], "interval_covers": "test images"}


def test_compare_predictions(cli, masks):
    found, mirrored = (cli("compare", *pair, *TRUTH, "--json").json for pair in (("good", "poor"), ("poor", "good")))
    scores = [cli("score", *TRUTH, "--predictions", name, "--json").json for name in ("good", "poor")]
    assert found["differences"]["mIoU"] == pytest.approx(scores[0]["metrics"]["mIoU"] - scores[1]["metrics"]["mIoU"])
    assert found["a"]["intervals"] == scores[0]["intervals"]
    assert (found["better"], mirrored["better"]) == ("a", "b")
    assert mirrored["intervals"]["mIoU"] == [-end for end in reversed(found["intervals"]["mIoU"])]
    assert "too close to call" in cli("compare", "good", "good2", *TRUTH).out
    assert cli("compare", "good", "good", *TRUTH, "--json").json["intervals"]["mIoU"] == [0, 0]


def test_compare_coco_files(cli):
    objects = [(image, 1, (0, 0, 40, 40)) for image in range(8)]
    box_case(Path(), objects, [(*each, 0.9) for each in objects], images=8)
    Path("none.json").write_text("[]")
    found = cli("compare", "results.json", "none.json", "--truth", "truth.json", "--json").json
    assert (found["metric"], found["intervals"]["mAP"]) == ("mAP", pytest.approx([100, 100]))


def test_compare_over_seeds(cli, masks):
    found = cli("compare", "good", "poor", "--also-a", "good2", "--also-b", "poor2", *TRUTH, "--json").json
    values = [
        cli("score", *TRUTH, "--predictions", name, "--json").json["metrics"]["mIoU"] for name in ("good", "good2")
    ]
    assert (found["interval_covers"], found["a"]["seeds"]) == ("test images and seeds", 2)
    assert (found["a"]["metrics"]["mIoU"], found["a"]["spread"]["mIoU"]) == pytest.approx(
        (np.mean(values), np.std(values, ddof=1))
    )
    assert "are the same result" in cli("compare", "good", "poor", "--also-a", "good", *TRUTH).err


@pytest.mark.parametrize(
    ("args", "cause"), [(("good", "gone", *TRUTH), "gone does not exist"), (("good", "poor"), "name their truth with")]
)
def test_bad_input(cli, masks, args, cause):
    done = cli("compare", *args)
    assert (done.code, done.out) == (2, "")
    assert cause in done.err


def test_a_run_of_format_1_gets_its_evidence_from_its_data(cli, old, scenes):
    *runs, data = old
    for folder in runs:
        assert "Add --data generated=FOLDER" in cli("compare", folder, folder).err
        assert "another test split" in cli("compare", folder, folder, "--data", f"generated={scenes}").err
        predictions, before = open_run(folder).scored()
        found = cli("compare", folder, predictions, "--truth", data, "--data", f"generated={data}", "--json")
        assert set(found.json["differences"].values()) == {0}
        dataset = run_dataset(open_run(folder), {"generated": data})
        after = stored_result(dataset, predictions)
        assert after["metrics"] == pytest.approx(before["metrics"], abs=1e-9)
        found = cli("compare", folder, folder, "--json").json
        assert (found["a"]["intervals"], found["generated"]) == (after["intervals"], True)
        evidence_file(predictions).unlink()
        assert json.dumps(stored_result(dataset, predictions)) == json.dumps(after)
        assert evidence_file(predictions).exists()
    assert "Leave out --truth" in cli("compare", runs[1], runs[1], "--class-agnostic").err
    refused = cli("compare", *runs)
    assert refused.code == 2
    assert all(name in refused.err for name in (*map(str, runs), "'native size'", "'COCO mask AP"))


def test_other_test_data_is_refused_by_name(cli, old):
    semantic, _, data = old
    predictions = shutil.copytree(open_run(semantic).scored()[0], "fewer")
    other = Path(shutil.copytree(data, "other"))
    first = sorted(Path(predictions).iterdir())[0]
    for file in (first, *other.glob(f"test/*/{first.stem}.*")):
        file.unlink()
    done = cli("compare", semantic, "fewer", "--truth", other, "--data", f"generated={data}")
    assert done.code == 2
    assert f"{semantic} (on generated) and fewer (on other)" in done.err
    assert "different test data" in done.err


def test_compare_with_a_leaderboard_entry(cli, old):
    semantic, _, data = old
    folder = "--data", f"generated={data}"
    Path("board").mkdir()
    assert cli("submit", semantic, "--leaderboard", "board", *folder).code == 0
    [entry] = Path("board").glob("*/")
    truths = data / "test/masks"
    against_entry, against_run = (
        cli("compare", truths, each, "--truth", data, *folder, "--json").json for each in (entry, semantic)
    )
    assert against_entry["intervals"] == {"mIoU": against_run["intervals"]["mIoU"]}
    assert against_entry["better"] == "a"


def test_compare_starts_without_heavy_libraries(masks):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from harness.cli import main; main()"
    args = [sys.executable, "-c", code, "compare", "good", "poor", *map(str, TRUTH)]
    loaded = set(subprocess.run(args, capture_output=True, text=True, check=True).stdout.split())
    assert loaded & {"harness.stats.bootstrap", "torch", "scipy", "pandas"} == {"harness.stats.bootstrap"}


def test_the_docs(cli, masks):
    names = {"masks/": "truth", "mine-2/": "good2", "theirs-2/": "poor2", "mine/": "good", "theirs/": "poor"}
    done = follow("statistics.md", cli, replace=names)
    assert "test images and seeds" in [*done.values()][-1].out
    assert load_suite(Path("claims.yaml")).tables[0].spec.claims
