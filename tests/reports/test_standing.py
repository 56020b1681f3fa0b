"""Intervals, ranks, differences, verdicts, notes and the choice reach the page, the terminal and JSON alike."""

from pathlib import Path

import pytest

from harness.suite.plan import Request
from reports.numbers import MINUS
from tests.reports.pages import cells, parse, select, texts
from tests.reports.stored import store

VERDICTS = ["holds", "too close to call", "contradicted", "not tested under this protocol"]


def test_json_agrees_with_compare(report, cli):
    done = report("--json")
    poor, good, twin, unrun = done.rows
    assert [row["rank"] for row in done.rows] == [3, 1, 1, None]
    highest = max(good, twin, key=lambda row: row["measured"]["mIoU"])
    assert (poor["paired"]["against"], highest["paired"], unrun["intervals"]) == (highest["label"], None, {})
    assert poor["paired"]["value"] == pytest.approx(poor["measured"]["mIoU"] - highest["measured"]["mIoU"])
    compared = cli("compare", poor["run"], highest["run"]).out
    assert all(f"{abs(poor['paired'][end]):.2f}" in compared for end in ("low", "high"))
    assert [claim["verdict"] for claim in done.json["claims"]] == VERDICTS
    assert done.json["claims"][0]["comparisons"][0]["published"] == 10
    assert good["published_notes"] == [{"text": "The text says 81.", "source": "Section 4", "metrics": ["mIoU"]}]
    assert poor["published_notes"] == []


def test_the_page_and_the_terminal_show_them(report):
    done, terminal = report("--json"), report().out
    page, poor = parse(Path(done.json["report"]).read_text()), done.rows[0]
    shown = cells(page)
    measured = "{:.2f} [{:.2f}, {:.2f}]".format(poor["measured"]["mIoU"], *poor["intervals"]["mIoU"])
    difference = "{value:.2f} [{low:.2f}, {high:.2f}]".format(**poor["paired"])
    assert shown["Poor", "own", "mIoU", "Measured"] == measured
    assert [shown[row["label"], "own", "mIoU", "Rank"] for row in done.rows] == ["3", "=1", "=1", ""]
    assert difference.replace("-", MINUS) in texts(page, ".ranking text")
    assert texts(page, ".ruling") == VERDICTS
    (link,) = select(page, "td.published a")
    assert shown["Good", "own", "mIoU", "Published"] == "80.001"
    assert texts(page.find(f".//*[@id='{link.get('href')[1:]}']/.."), "dd")[-1] == "1 The text says 81. Section 4"
    assert "over test images" in texts(page, ".key")[0]
    for text in (measured, difference, "=1", "[1] 80.00", "[1] The text says 81.", *map(str.capitalize, VERDICTS)):
        assert text in terminal


def test_an_ablation_is_paired_with_its_base(report):
    Path("suite.yaml").write_text(Path("suite.yaml").read_text() + "base: Poor\n")
    assert [row["paired"] and row["paired"]["against"] for row in report("--json").rows] == [None, "Poor", "Poor", None]


def test_the_choice_goes_by_validation_and_not_by_rank(report):
    assert [row["chosen"] for row in report("--json").rows] == [None] * 4
    done = report("--max-gflops", "50", "--json")
    assert [row["chosen"] for row in done.rows] == [True, False, False, False]
    page = parse(Path(done.json["report"]).read_text())
    assert done.rows[0]["run"] in texts(page, ".choice")[0]
    assert texts(page, "table.main tbody th")[0] == "Poor best on validation"
    assert not select(page, "td.rank .top")
    for form in ("html", "latex", "markdown"):
        assert "at most 50 GFLOPs: Poor" in report("--max-gflops", "50", "--format", form).out


def test_a_users_row_joins_the_statistics_and_the_latex(report, cli):
    Path("mine.yaml").write_text("include: [suite.yaml]\nrows: [{label: Mine, method: unet, set: {lr: 0.5}}]")
    store("mine.yaml", Request(only=["Mine"], data={"own": Path("data")}), shift=0)
    *others, mine = cli("report", "mine.yaml", "--json").rows
    assert (mine["rank"], mine["published_notes"]) == (1, [])
    assert [row["paired"]["against"] for row in others[:3]] == ["Mine"] * 3
    (line,) = (line for line in cli("report", "mine.yaml", "--format", "latex").out.splitlines() if "Mine &" in line)
    assert "100.00" in line
