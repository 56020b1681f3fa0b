"""`suites/my-data.yaml`, and the choice of the best row on validation."""

import shutil
from pathlib import Path

import pytest

from harness import InputError
from harness.suite.choice import Limits, choose
from tests.harness.test_suites import plan

SUITE = "suites/my-data.yaml"


@pytest.fixture
def objects(scenes, tmp_path):
    """With no masks and no validation split."""
    return shutil.copytree(scenes, tmp_path / "objects", ignore=shutil.ignore_patterns("masks", "val*", "classes.txt"))


def test_the_shortlist_is_that_of_the_datas_task(cli, scenes, objects):
    def tables(suite=SUITE, **request):
        return {(cell.table.task, cell.column.dataset) for cell in plan(suite, **request)}

    assert tables(data={"reef": scenes}) == {("semantic", "reef")}
    assert tables(data={"reef": scenes, "fish": objects}) == {("semantic", "reef"), ("instance", "fish")}
    assert tables("suites/my-data/instance.yaml", data={"reef": scenes}) == {("instance", "reef")}
    assert tables(only=["uiis"]) == {("instance", "uiis")}
    assert tables() == {("semantic", "my-data"), ("instance", "my-data")}
    shutil.copytree(objects, "data/fish")
    assert tables() == {("instance", "fish")}
    shutil.copytree(scenes, "data/reef")
    assert tables(only=["reef", "fcn"]) == {("semantic", "reef")}
    with pytest.raises(InputError, match="Choose one, as with --only fish"):
        tables()
    with pytest.raises(InputError, match="uiis is for instance segmentation"):
        tables("suites/my-data/semantic.yaml", only=["uiis"])


def test_without_data_it_says_how_to_give_some(cli):
    done = cli("run", SUITE)
    assert (done.code, "--data my-data=FOLDER" in done.err) == (1, True)


def test_epochs_go_with_the_root_of_the_size(cli, scenes):
    def lengths(*changes, **request):
        recipes = (cell.jobs[0].settings.recipe for cell in plan(SUITE, *changes, **request))
        return {(each.epochs, each.steps) for each in recipes}

    assert lengths(data={"reef": scenes}) == {(894, None)}  # 80 * (1000 / 8) ** 0.5
    assert lengths(only=["usis10k"]) == {(18.3, None)}  # 50 * (1000 / 7442) ** 0.5
    assert lengths("epochs=3", data={"reef": scenes}) == {(3, None)}
    assert lengths(data={"reef": scenes}, preset="smoke") == {(None, 4)}


@pytest.mark.parametrize("preset", ["paper", "quick"])
def test_all_its_weights_are_on_the_hub(cli, preset):
    for cell in plan(SUITE, preset=preset):
        assert {bool(each.repo) for each in cell.jobs[0].settings.options.pretrained_files().values()} == {True}


ROWS = {
    "small": {"mIoU_validation": 60, "mIoU": 99, "gflops": 5, "fps": 90},
    "equal": {"mIoU_validation": 70, "mIoU": 90, "gflops": 20, "fps": 60},
    "medium": {"mIoU_validation": 70, "mIoU": 10, "gflops": 10, "fps": 30},
    "large": {"mIoU_validation": 80, "mIoU": 20, "gflops": 200, "fps": 5},
    "blocked": {},
}


@pytest.mark.parametrize(
    ("limits", "best"),
    [((), "large"), ((20,), "medium"), ((10,), "medium"), ((9,), "small"), ((None, 60), "equal"), ((10, 31), "small")],
)
def test_the_best_on_validation_within_the_limits(limits, best):
    choice = choose(ROWS, "mIoU", Limits(*limits))
    assert choice.best == best
    assert choice.text.endswith("Not compared, for lack of a validation score: blocked.")


@pytest.mark.parametrize(
    ("rows", "limits", "text"),
    [
        (ROWS, (1,), "No row has at most 1 GFLOPs: small has 5 GFLOPs"),
        ({"a": {"mIoU": 50}}, (), "Make a validation split with --holdout"),
        ({"a": {"mIoU_validation": 0.0}}, (), "every row scores 0 on validation"),
    ],
)
def test_no_choice_says_why(rows, limits, text):
    choice = choose(rows, "mIoU", Limits(*limits))
    assert (choice.best, text in choice.text) == (None, True)


def test_a_split_is_held_out_and_the_report_names_the_best_within_a_limit(cli, offered, scenes, tmp_path):
    data = shutil.copytree(scenes, tmp_path / "reef", ignore=shutil.ignore_patterns("val*"))
    rows = "[{label: narrow, method: toy, set: {width: 2}}, {label: wide, method: toy, set: {width: 64}}]"
    Path("mine.yaml").write_text(f"include: [{SUITE}]\nrows: {rows}")
    command = "run", "mine.yaml", "--data", f"reef={data}", "--only", "toy", "--preset", "smoke", "--json"
    narrow, wide = cli(*command).rows
    assert narrow["measured"]["mIoU_validation"] < wide["measured"]["mIoU_validation"]
    assert (narrow["chosen"], wide["chosen"]) == (False, True)
    limited = cli(*command, "--max-gflops", wide["measured"]["gflops"] / 2)
    assert [(row["status"], row["chosen"]) for row in limited.rows] == [("cached", True), ("cached", False)]
    assert "GFLOPs: narrow, at" in Path(limited.json["report"]).read_text()
