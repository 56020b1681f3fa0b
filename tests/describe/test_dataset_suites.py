import shutil
from pathlib import Path

import pytest
from PIL import Image

from harness.suite.load import PACKAGED, load_suite
from tests.describe.drawn import box, painted, write_instances

TABLE1 = "suites/usis-sam/table1.yaml"
NAMES = ["table1", "table5", "figure2", "figure3", "figure4", "figure5", "figure9"]
ALL = [*(f"suites/usis-sam/{name}.yaml" for name in NAMES), "suites/uwsegformer/figure4.yaml"]


@pytest.fixture
def sample(tmp_path):
    images = [(painted((n, 90, 160)), [(n % 2, box(5, 5, 30, 30))] * n) for n in (1, 2, 5)]
    return write_instances(tmp_path / "sample", ["Wrecks-Ruins", "Fish"], train=images[:2], test=images[2:])


def test_all_of_them_run_on_generated_data_and_measure_each_dataset_once(cli):
    Path("all.yaml").write_text(f"include: {ALL}")
    done = cli("run", "all.yaml", "--preset", "smoke", "--json")
    assert {(row["status"], row["generated"], row["measured"]["images"]) for row in done.rows} == {("done", True, 14)}
    assert (len(done.rows), done.json["jobs"], done.err.count("measuring")) == (12, 4, 4)
    page = Path(done.json["report"]).read_text()
    assert page.count("<section") == 8
    assert "USIS10K (generated data)" in page
    assert {row["status"] for row in cli("run", "all.yaml", "--preset", "smoke", "--json").rows} == {"cached"}


def test_missing_data_blocks_its_row_and_the_published_numbers_still_show(cli, sample):
    done = cli("run", TABLE1, "--data", f"usis10k={sample}", "--json")
    sis, usis = done.json["rows"]
    assert (done.code, sis["status"], sis["measured"], sis["published"]["images"]) == (1, "blocked", {}, 10_300)
    assert "--data sis10k=" in done.err
    assert usis["published"] == {"images": 10_632, "most_objects": 9}
    assert (usis["measured"]["images"], usis["measured"]["most_objects"]) == (3, 5)
    for text in (Path(done.json["report"]).read_text(), cli("run", TABLE1, "--data", f"usis10k={sample}").out):
        for expected in ("ILSO", "10,300", "USIS10K (unofficial data)", "Not comparable with the published numbers"):
            assert expected in text


def test_a_dry_run_needs_no_data_and_writes_nothing(cli):
    for preset in ("paper", "smoke"):
        rows = cli("run", TABLE1, "--dry-run", "--preset", preset, "--json").rows
        assert [(row["dataset"], row["status"]) for row in rows] == [("sis10k", "planned"), ("usis10k", "planned")]
    assert "ILSO: published numbers only" in cli("run", TABLE1, "--dry-run").out
    assert list(Path().iterdir()) == []


def test_a_report_shows_what_is_stored_and_says_when_it_is_old(cli, sample):
    flags = [TABLE1, "--only", "usis10k", "--data", f"usis10k={sample}"]

    def report():
        done = cli("report", *flags, "--format", "markdown")
        assert (done.code, "measuring" in done.err) == (0, False)
        return done.out

    assert "(measured)" not in report()
    cli("run", *flags)
    assert "| 3 | 10,632 |" in report()
    assert "earlier" not in report()
    Image.fromarray(painted((9, 9, 9))).save(sample / "train/images/train0.png")
    assert "has changed" in cli("run", *flags, "--dry-run", "--json").rows[0]["message"]
    assert "An earlier measurement" in report()
    shutil.rmtree(sample)
    assert "| 3 | 10,632 |" in report()


def test_definitions_meet_classes_by_name(cli, sample):
    lines = cli("run", "suites/usis-sam/table5.yaml", "--data", f"usis10k={sample}").out.splitlines()
    fish, wrecks = (next(line for line in lines if line.startswith(name)) for name in ("Fish", "Wrecks-Ruins"))
    assert ("vertebrate" in fish, fish.split()[-3:]) == (True, ["6", "1", "5"])
    assert ("Sunken" in wrecks, wrecks.split()[-3:]) == (True, ["2", "2", "0"])


def test_beside_a_table_of_methods(cli):
    Path("both.yaml").write_text(f"include: [suites/usis-sam/table3.yaml, {TABLE1}]")

    def methods(*flags):
        return {row["method"] for row in cli("run", "both.yaml", "--dry-run", "--json", *flags).rows}

    assert methods() == methods("--only", "usis10k") == {"usis-sam", None}
    assert methods("--only", "usis-sam") == methods("--cost-only") == {"usis-sam"}
    assert methods("--only", "sis10k") == {None}
    done = cli("run", "both.yaml", "--json")
    assert "ILSO" in Path(done.json["dataset_report"]).read_text()
    assert Path(done.json["dataset_report"]).name in Path(done.json["report"]).read_text()


def test_the_published_counts_and_shares_agree_with_each_other():
    usis, sis = (each.entry.published for each in load_suite(PACKAGED / "usis-sam/figure3.yaml").subjects)
    for published, images in ((usis, 10_632), (sis, 10_300)):
        assert round(100 * published["images_over_3"] / images, 1) == published["images_over_3_percent"]
    assert usis["small"] / usis["small_percent"] == pytest.approx(usis["large"] / usis["large_percent"], rel=0.005)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("describe: [{dataset: suim, published: {imagse: 3}}]", "unknown measure 'imagse'. Did you mean 'images'?"),
        ("describe: [{dataset: suim, published: {images: many}}]", "suite.yaml:1: images"),
        ("describe: [{datset: suim}]", "unknown key 'datset'. Did you mean 'dataset'?"),
        ("describe: [suim]", "such as `dataset:`"),
        ("describe: [{dataset: ../suim}]", "a dataset is named with letters"),
        ("describe: [{about: {Year: 2020}}]", "give a `dataset:`, or a `label:`"),
        ("describe: [{dataset: suim}, {dataset: suim}]", "two datasets are labelled 'SUIM'"),
        ("describe: [{dataset: suim, task: instance}]", "SUIM is for semantic segmentation"),
        ("describe: [{dataset: suim, classes: agnostic}]", "Leave out `classes:`"),
        ("describe: [{dataset: suim}]\nshow: [size]", "Did you mean 'sizes'?"),
        ("describe: [{dataset: suim}]\nrows: [{method: fcn}]", "suite.yaml:2: 'rows' does not go with `describe:`"),
    ],
)
def test_a_mistake_is_named_with_its_place(cli, text, message):
    Path("suite.yaml").write_text(text)
    done = cli("run", "suite.yaml", "--dry-run")
    assert (done.code, message in done.err) == (2, True), done.err
