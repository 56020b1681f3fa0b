from pathlib import Path

import pytest

from harness.suite.load import PACKAGED, load_suite
from harness.suite.plan import Request, distinct_jobs, make_plan, parse_changes

SUITE = """\
title: Mine
dataset: suim
rows:
  - label: first
    method: uwsegformer
    set:
      lr: 6e-5
      edge: sobel
    published: {mIoU: 80.5}
"""


def plan(path, *changes, **request):
    return make_plan(load_suite(Path(path)), Request(changes=parse_changes(changes), **request))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("title:", "titel:", "suite.yaml:1: unknown key 'titel'. Did you mean 'title'?"),
        ("method:", "methd:", "suite.yaml:5: unknown key 'methd'. Did you mean 'method'?"),
        ("uwsegformer", "uwsegfromer", "suite.yaml:5: unknown method 'uwsegfromer'. Did you mean 'uwsegformer'?"),
        ("edge:", "egde:", "suite.yaml:8: for uwsegformer, unknown setting 'egde'. Did you mean 'edge'?"),
        ("sobel", "sobol", "suite.yaml:8: edge cannot be 'sobol': unknown value 'sobol'. Did you mean 'sobel'?"),
        ("6e-5", "-1", "suite.yaml:7: lr cannot be -1: it must be greater than 0"),
        ("6e-5", "true", "suite.yaml:7: lr cannot be True"),
        ("mIoU", "miou", "suite.yaml:9: unknown metric 'miou'. Did you mean 'mIoU'?"),
        ("80.5", "high", "suite.yaml:9: mIoU cannot be 'high'"),
        ("edge: sobel", "lr: 1", "suite.yaml:8: this is not valid YAML: found duplicate key"),
        ("edge: sobel", "micro_batch: 3", "suite.yaml:4: batch 8 is not a multiple of micro_batch 3"),
        ("suim", "uiis", "suite.yaml:5: uwsegformer is for semantic segmentation and uiis for instance"),
        ("suim", "../suim", "suite.yaml:2: dataset: a dataset is named with letters"),
        ("title: Mine", "base: frist", "suite.yaml:1: unknown row 'frist'. Did you mean 'first'?"),
        ("title: Mine", "include: [suite.yaml]", "suite.yaml:1: includes form a circle"),
        ("title: Mine", "presets: {quick: {stpes: 3}}", "suite.yaml:1: for uwsegformer, unknown setting 'stpes'"),
        ("Mine", "[" * 5000, "suite.yaml expands past"),
        ("Mine", "x" * 70_000, "suite.yaml is larger than the limit"),
        ("Mine", "!!bool x", "suite.yaml:1: this is not valid YAML"),
        ("Mine", "2024-01-01", "suite.yaml:1: title: it must be text; put it in quotes"),
        ("suim", "SUIM", "suite.yaml:2: dataset: unknown dataset 'SUIM'. Did you mean 'suim'?"),
        ("edge: sobel", "param_rules: [{match: '*head'}]", "'*head' is not a regular expression"),
        ("edge: sobel", "param_rules: [{match: a, decy: 0}]", "unknown key 'decy'. Did you mean 'decay'?"),
        ("rows:", "rows:\n  - {method: fcn, set: {classes: all}}", "their scores cannot share a column"),
        (SUITE, "", "suite.yaml is not a suite"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_place(cli, old, new, message):
    Path("suite.yaml").write_text(SUITE.replace(old, new))
    done = cli("run", "suite.yaml", "--dry-run")
    assert done.code == 2
    assert message in done.err


def test_aliases_that_multiply_are_refused(cli):
    Path("suite.yaml").write_text(
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    )
    assert "expands past 100,000 values" in cli("run", "suite.yaml").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--only", "fnc"], "Did you mean 'fcn'?"),
        (["--only", "fcn", "--only", "UWSegFormer"], "nothing in the suite has the method fcn and the row UWSegFormer"),
        (["--set", "stesp=3"], "--set stesp=3: unknown setting 'stesp'. Did you mean 'steps'?"),
        (["--set", "steps"], "write it as --set KEY=VALUE"),
        (["--set", "size=big"], "WIDTHxHEIGHT"),
        (["--data", "siim=."], "Did you mean 'suim'?"),
        (["--data", "suim=nowhere"], "nowhere is not a folder"),
        (["--data", "suim=~nobody-here/x"], "is not a folder"),
        (["--device", "tpu"], "--device tpu: choose cpu, "),
    ],
)
def test_a_wrong_flag_is_bad_input(cli, flags, message):
    done = cli("run", "suites/uwsegformer/table6.yaml", "--dry-run", *flags)
    assert done.code == 2
    assert message in done.err


def test_a_suite_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "clean.yaml").write_text(SUITE)
    (tmp_path / "windows.yaml").write_bytes(SUITE.replace("\n", "\r\n").encode("utf-8-sig"))
    [clean], [windows] = (plan(tmp_path / name) for name in ("clean.yaml", "windows.yaml"))
    assert clean.jobs[0].id == windows.jobs[0].id
    assert clean.jobs[0].settings.recipe.lr == 6e-5


def test_names_of_one_kind_add_up_and_kinds_narrow():
    cells = plan("suites/uwsegformer/table6.yaml", only=["fcn", "dut", "segformer"])
    assert [cell.title for cell in cells] == ["FCN on DUT", "SegFormer on DUT"]


def test_the_order_of_settings():
    [paper] = plan("suites/table2.yaml", only=["RDPNet R101", "Multi-class"])
    [smoke] = plan("suites/table2.yaml", only=["RDPNet R101", "Multi-class"], preset="smoke")
    [changed] = plan("suites/table2.yaml", "epochs=2", "seed=3", only=["RDPNet R101", "Multi-class"], preset="smoke")
    values = [cell.jobs[0].settings.plain() for cell in (paper, smoke, changed)]
    assert [(each["epochs"], each["steps"], each["backbone"]) for each in values] == [
        (50, None, "resnet101"),
        (None, 4, "resnet101"),
        (2, None, "resnet101"),
    ]
    assert (paper.departures, changed.departures) == (
        [],
        ["the smoke preset", "--set epochs=2", "no pretrained weights"],
    )


@pytest.mark.parametrize("preset", ["paper", "quick", "smoke"])
@pytest.mark.parametrize(
    ("suite", "cells", "jobs"),
    [
        ("table2", 26, 26),
        ("usis-sam/ablations", 9, 7),
        ("uwsegformer/table6", 22, 22),
        ("uwsegformer/ablations", 28, 25),
    ],
)
def test_shared_jobs_count_once(suite, cells, jobs, preset):
    planned = plan(f"suites/{suite}.yaml", preset=preset)
    assert (len(planned), len(distinct_jobs(planned))) == (cells, jobs)


@pytest.mark.parametrize("path", sorted(PACKAGED.rglob("*.yaml")), ids=lambda path: str(path.relative_to(PACKAGED)))
def test_every_packaged_suite_plans_under_every_preset(path):
    for preset in ("paper", "quick", "smoke"):
        assert plan(path, preset=preset) or load_suite(path).subjects


def test_a_preset_keeps_what_tells_two_rows_of_a_method_apart(tmp_path):
    (tmp_path / "suite.yaml").write_text(
        "dataset: suim\nrows: [{label: a, method: fcn, set: {lr: 0.1, steps: 9999}}, "
        "{label: b, method: fcn, set: {lr: 0.2, steps: 9999}}]"
    )
    for preset in ("quick", "smoke"):
        recipes = [cell.jobs[0].settings.recipe for cell in plan(tmp_path / "suite.yaml", preset=preset)]
        assert [(each.lr, each.steps == 9999) for each in recipes] == [(0.1, False), (0.2, False)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--vary epochs=1,2 --set steps=5", "would be the same job"),
        ("--vary lr=1,2 --vary lr=3,4", "names a setting twice"),
        ("--vary lr=1,1", "two or more different values"),
        ("--vary classes=default,all", "cannot share a column"),
    ],
)
def test_a_variation_that_compares_nothing_is_refused(cli, flags, message):
    done = cli("ablate", "fcn", "--dry-run", *flags.split())
    assert done.code == 2
    assert message in done.err


def test_uwsegformers_tables_score_the_test_split_every_4000_steps():
    for cell in plan("suites/uwsegformer/table6.yaml", only=["fcn", "pidnet", "uwsegformer"]):
        settings = cell.jobs[0].settings
        assert (settings.tracks_test, settings.recipe.steps / settings.recipe.validations) == (True, 4000)
