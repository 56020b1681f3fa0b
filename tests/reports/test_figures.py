import random
import re
from dataclasses import replace

import pytest

from reports.axes import fitting
from reports.curves import thinned
from reports.model import Curves, Interval
from reports.page import render
from reports.pareto import Point, front, scatter
from reports.shapes import Dot, Text, text_width
from tests.reports.pages import done, full_report, page, parse, row, select, table, text, texts


def values(chart, name):
    """The height of each marker of a series, read off the vertical axis by the places of its first two labels."""
    ticks = [each for each in select(chart, "svg.plot")[0].findall("text") if each.get("text-anchor") == "end"]
    (low, low_y), (high, high_y) = [(float(text(tick)), float(tick.get("y"))) for tick in ticks[:2]]
    (series,) = (each for each in select(chart, "g.series") if each.find("title").text == name)
    heights = [float(marker.get("cy")) for marker in series.findall("circle")[:-1]]  # The last is the legend's.
    return pytest.approx(
        [low + (y - low_y) * (high - low) / (high_y - low_y) for y in heights], abs=abs(high - low) / 100
    )


def legend(chart):
    return texts(chart, "g.series text")


def sweep(**fields):
    rows = [
        row(str(x), done({"mIoU": 80 + x}, {"mIoU": measured, "gflops": 3 + x / 10}, **fields), x=x)
        for x, measured in [(3, 79.5), (1, 78), (2, None)]
    ]
    return table(*rows, chart="layers")


def test_a_chart_draws_published_and_measured_as_separate_series():
    score, cost = select(page(sweep()), ".sweep .chart")
    assert legend(score) == ["Published", "Measured"]
    assert values(score, "Published") == [81, 82, 83]
    assert values(score, "Measured") == [78, 79.5]
    assert texts(cost, "figcaption b") + legend(cost) == ["GFLOPs", "Measured"]
    assert "layers" in texts(cost, "text")
    assert values(cost, "Measured") == [3.1, 3.2, 3.3]


def test_series_that_are_not_comparable_do_not_share_an_axis():
    charts = select(page(sweep(differences=["short schedule"])), ".sweep .chart")
    assert [texts(chart, "figcaption") + legend(chart) for chart in charts[:2]] == [
        ["Published mIoU SUIM not comparable", "Published"],
        ["Measured mIoU SUIM not comparable", "Measured"],
    ]


def test_a_row_keeps_its_style_across_training_curves():
    first = Curves({"loss": [(1, 2.0), (2, float("nan")), (3, 1.0)], "edge": [(1, 9.0), (3, 7.0)]})
    second = Curves({"loss": [(1, 3.0)]}, {"validation mIoU": [(1, 40.0), (2, 55.0)]})
    document = page(table(row("A", done(curves=first, details={"Run": "a"})), row("B", done(curves=second))))
    loss, score = select(document, ".curves .chart")
    assert (legend(loss), legend(score)) == (["A", "B"], ["B"])
    assert (values(loss, "A"), values(loss, "B"), values(score, "B")) == ([2, 1], [3], [40, 55])
    colours = [[each.find("polyline").get("stroke") for each in select(chart, "g.series")] for chart in (loss, score)]
    assert colours[0][0] != colours[0][1] == colours[1][0]
    assert "9 → 7" in texts(document, ".run dd")


@pytest.mark.parametrize(("last", "axis"), [(0.01, "training loss (log scale)"), (0, "training loss")])
def test_a_wide_range_of_positive_losses_gets_a_log_scale(last, axis):
    document = page(table(row("A", done(curves=Curves({"loss": [(1, 10), (160_000, last)]})))))
    assert {"10", "100k", axis} <= set(texts(document, ".chart text"))


def test_long_curves_are_thinned_to_means():
    assert thinned([(1, 1), (2, 3), (3, 5), (4, 9), (5, 2)], most=3) == [(1.5, 2), (3.5, 7), (5, 2)]
    assert len(thinned((step, 1) for step in range(160_000))) == 100


def test_a_scale_holds_its_values_and_has_distinct_ticks():
    draw = random.Random(0)
    for _ in range(500):
        middle, reach = (draw.choice([0, 1, 1, -1]) * 10 ** draw.uniform(-3, 6) for _ in range(2))
        given = [middle + reach * draw.random() for _ in range(draw.randint(1, 4))]
        scale = fitting(given, 0, 100)
        assert all(-1e-6 <= scale(each) <= 100 + 1e-6 for each in (*given, *scale.ticks))
        assert 2 <= len({label for _, label in scale.labels}) == len(scale.ticks) <= 9


@pytest.mark.parametrize("sign", [1, -1])
def test_the_front_is_what_nothing_dominates(sign):
    draw = random.Random(0)
    for _ in range(200):
        points = [Point(str(name), draw.randint(1, 5), draw.randint(1, 5)) for name in range(8)]
        merits = [(-sign * each.cost, each.score) for each in points]
        beaten = [any(a >= x and b >= y and (a, b) != (x, y) for a, b in merits) for x, y in merits]
        assert set(front(points, sign < 0)) == {each for each, lost in zip(points, beaten, strict=True) if not lost}


def test_a_label_keeps_clear_of_a_neighbours_interval():
    wide = Point("wide", 11, 45, interval=Interval(value=45, low=30, high=60))
    marks = scatter([Point("first", 1, 20), Point("a long label", 10, 50), wide, Point("last", 20, 70)], "x", "y").marks
    [label] = [each for mark in marks for each in mark.shapes if isinstance(each, Text) and each.text == "a long label"]
    [dot] = [each for each in marks[-1].shapes if isinstance(each, Dot)]
    assert (label.x < dot.x) == (label.x + text_width(label.text, 11) * (-1 if label.anchor == "end" else 1) < dot.x)


def test_fps_is_never_ranked_across_devices_nor_measured_mixed_with_published():
    places = {"A": (70, 10, "CPU"), "B": (60, 5, "CPU"), "C": (80, 300, "GPU"), "D": (50, 900, "GPU")}
    rows = [
        row(label, done({"mIoU": 100 - score, "gflops": 1}, {"mIoU": score, "fps": fps, "gflops": fps}, device=device))
        for label, (score, fps, device) in places.items()
    ]
    document = page(table(*rows, metrics=["fps", "mIoU"]))
    notes = [each.partition(".")[0] for each in texts(document, ".costs .note")]
    assert notes == [f"On the front: {names}" for names in ("B, A, C", "A", "D, C", "D")]
    assert texts(document, ".costs figcaption b")[-1] == "Published mIoU against GFLOPs"
    assert [each.get("data-sort") for each in select(document, "table.main th.measured")] == ["never", None]


def test_confusion_is_in_shares_of_the_true_class():
    confusion = {"classes": ["a", "b", "c"], "pixels": [[6, 2, 0], [1, 9, 0], [0, 0, 0]]}
    document = page(table(row("A", done(analysis={"confusion": confusion}))))
    assert [each for each in texts(document, ".classes text") if "." in each] == ["75.0", "25.0", "10.0", "90.0"]


def test_the_mean_precision_is_over_classes():
    curves = {"recall": [0, 100], **{key: {"a": [100, 40], "b": [80, 0]} for key in ("AP50", "AP75")}}
    charts = select(page(table(row("A", done(analysis={"pr_curves": curves})))), ".classes .chart")
    assert [values(chart, "A") for chart in charts[::2]] == [[90, 20], [100, 40], [80, 0]]


def test_the_page_stands_alone_and_its_links_lead_somewhere():
    report = replace(full_report("name"), links={"More": "a b.html"})
    html = render(report)
    document = parse(html)
    ids = [element.get("id") for element in document.iter() if "id" in element.attrib]
    assert len(ids) == len(set(ids))
    links = {element.get("href") for element in document.iter() if "href" in element.attrib}
    assert links - {f"#{name}" for name in ids} == {"data:,", "./a%20b.html"}
    assert [link.get("href") for link in select(document, "nav a")] == ["#table-1", "#table-2"]
    assert not re.search(r"https?:|url\(|@import|\bsrc=", html)
    assert html.count(";base64,") == 1
    assert render(report) == html


@pytest.mark.parametrize("tables", [[], [table()]])
def test_an_empty_report_renders(tables):
    assert texts(page(*tables), "h1") == ["A report"]
