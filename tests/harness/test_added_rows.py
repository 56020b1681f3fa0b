"""A suite that adds rows to an included table."""

from pathlib import Path

import pytest

from harness.suite.load import load_suite
from tests.harness.test_file_methods import NET, write
from tests.harness.test_suites import plan


@pytest.mark.parametrize("preset", ["paper", "quick", "smoke"])
def test_the_row_gets_the_tables_columns_and_the_papers_jobs_stay(cli, preset):
    write({"mine.yaml": "include: [suites/table2.yaml]\nset: {seed: 7}\nrows: [{label: Ours, method: s4net}]"})
    paper, cells = plan("suites/table2.yaml", preset=preset), plan("mine.yaml", preset=preset)
    assert [cell.jobs[0].id for cell in cells[:-2]] == [cell.jobs[0].id for cell in paper]
    assert len({id(cell.table) for cell in cells}) == 1
    ours = [(cell.title, cell.jobs[0].settings.run.classes, cell.jobs[0].settings.run.seed) for cell in cells[-2:]]
    assert ours == [("Ours on Class-agnostic", "agnostic", 7), ("Ours on Multi-class", "default", 7)]
    assert cells[0].table.spec.notes[-1] == "Added to the published table: Ours."


def test_settings_come_from_both_files_and_paths_from_their_own(cli):
    write(
        {
            "paper/table.yaml": "dataset: suim\nchosen_on_test: true\nrows: [{method: fcn}]\n"
            "set: {lr: 0.5, batch: 6, edge: sobel, enhancer_weights: e.pth}\npresets: {smoke: {flip: 0, uiqa: true}}",
            "own/net.py": NET,
            "own/mine.yaml": "include: [../paper/table.yaml]\nset: {batch: 4}\nmetrics: [mAcc]\nbase: fcn\n"
            "rows: [{method: net.py, set: {weights: w.pth}}, {method: lvt}]",
        }
    )
    fcn, net, lvt = (cell.jobs[0].settings for cell in plan("own/mine.yaml"))
    assert (fcn.recipe.batch, net.recipe.batch, net.recipe.lr, lvt.options.edge) == (6, 4, 0.5, "sobel")
    assert net.run.track_test
    paths = [path.resolve() for path in (net.run.weights, net.run.enhancer_weights)]
    assert paths == [Path("own/w.pth").resolve(), Path("paper/e.pth").resolve()]
    [cell] = plan("own/mine.yaml", preset="smoke", only=["own/net.py"])
    assert (cell.jobs[0].settings.recipe.flip, cell.table.metrics, cell.table.spec.base) == (0, ["mAcc"], "fcn")


def test_rows_join_the_included_tables_of_their_task_and_no_others(cli):
    write(
        {
            "a.yaml": "include: [suites/demo.yaml]\nrows: [{method: fcn}, {method: s4net}]",
            "b.yaml": "include: [a.yaml]\nrows: [{method: unet}]",
            "apart.yaml": "include: [suites/demo.yaml]\ndataset: suim\nrows: [{method: lvt}]",
            "all.yaml": "include: [apart.yaml, b.yaml, a.yaml]",
        }
    )
    tables = load_suite(Path("all.yaml")).tables
    assert [table.labels[1:] for table in tables] == [["fcn", "unet"], ["s4net"], []]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("rows: [{method: s4net}]", "mine.yaml:2: s4net is for instance segmentation, and no included table is"),
        ("rows: [{label: FCN, method: lvt}]", "mine.yaml:2: two rows are labelled 'FCN'"),
        ("rows: [{method: lvt, set: {egde: 1}}]", "mine.yaml:2: for lvt, unknown setting 'egde'"),
        ("rows: [{method: lvt, base: FNC}]", "mine.yaml:2: unknown row 'FNC'"),
        ("rows: [{method: gone.py}]", "mine.yaml:2: gone.py is not a file"),
        ("cost_only: true\nrows: [{method: lvt}]", "mine.yaml:2: these rows join the included table"),
        ("rows: [{method: lvt}]\nclaims: [{text: a, row: lvt, beats: FNC}]", "mine.yaml:3: unknown row 'FNC'"),
    ],
)
def test_a_mistake_is_placed_in_the_adding_file(cli, more, message):
    write({"mine.yaml": f"include: [suites/uwsegformer/table6.yaml]\n{more}"})
    done = cli("run", "mine.yaml", "--dry-run")
    assert (done.code, message in done.err) == (2, True), done.err
