"""The report in Chromium. The `visit` fixture fails a test on any console error or outside request."""

import shlex
from pathlib import Path

import pytest

from reports.model import Report
from reports.page import render
from tests.browser import overflow
from tests.reports.pages import HOSTILE, done, full_report, row, table

CONTRAST = """selector => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(each => (each / 255) ** 2.2)
    .reduce((sum, each, at) => sum + each * [0.2126, 0.7152, 0.0722][at], 0.05);
  const ground = element => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour.startsWith("rgba") ? ground(element.parentElement) : colour;
  };
  return [...document.querySelectorAll(selector)]
    .map(each => [light(getComputedStyle(each).color), light(ground(each))]);
}"""


@pytest.fixture
def file(report):
    return Path(report("--json").json["report"])


def labels(page, table="table.main"):
    return page.locator(f"{table} tbody tr:visible").evaluate_all("rows => rows.map(row => row.dataset.row)")


def scenes(page):
    return page.locator(".scene h5").all_inner_texts()


def captions(page):
    return page.locator(".scene").first.locator("figcaption").all_inner_texts()


def test_the_fixture_notices_errors_and_requests_outside_the_folder(visit, tmp_path):
    (tmp_path / "page.html").write_text('<link rel=icon href="data:,"><img src="/x.png"><script>nothing()</script>')
    visit(tmp_path / "page.html", served=True)
    assert {fault.partition(":")[0] for fault in visit.faults} == {"outside request", "console", "script"}
    visit.faults.clear()


@pytest.mark.parametrize("served", [False, True])
def test_sorting_filtering_and_the_viewer(visit, file, cli, served):
    page = visit(file, served=served)
    published = page.locator("table.main th.published button")
    for order in ("Good Twin Unrun Poor", "Poor Unrun Twin Good", "Poor Good Twin Unrun"):
        published.click()
        assert labels(page) == order.split()
    for order in ("Good Twin Poor Unrun", "Poor Good Twin Unrun"):
        page.locator("table.main th.rank button").click()
        assert labels(page) == order.split()
    page.fill(".filter", " OO")
    assert labels(page) == labels(page, ".classes table") == ["Poor", "Good"]
    page.select_option(".variants select", "Twin")
    assert "Twin" in page.locator(".classes figcaption:visible").inner_text()

    page.select_option("[name=first]", "Poor")
    assert scenes(page)[0] == "test_00007"
    assert captions(page) == ["Image", "Truth", "Poor", "Good", "Twin"]
    page.wait_for_function("() => [...document.images].every(each => each.naturalWidth === 128)")
    page.get_by_role("checkbox", name="Poor").uncheck()
    page.select_option("[name=first]", "Twin")
    page.select_option("[name=second]:not(:visible)", "Good", force=True)
    page.select_option("[name=order]", "disputed")
    assert set(scenes(page)[:2]) == {"test_00003", "test_00008"}
    assert captions(page) == ["Image", "Truth", "Good", "Twin"]
    first = scenes(page)[0]
    page.get_by_label(f"Pick {first}").check()
    page.click("[name=next]")
    assert first not in scenes(page)
    assert page.inner_text("[role=status]") == "4 to 6 of 12"
    words = shlex.split(page.inner_text(".picked code"))
    assert words == [
        "harness",
        "report",
        "suite.yaml",
        *f"--only Good --only Twin --image {first} --format pdf".split(),
    ]


def test_the_keyboard_reaches_and_works_every_control(visit, file):
    page = visit(file)

    def tab_to(selector):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        raise AssertionError(f"Tab never reaches {selector}")

    tab_to(".filter")
    page.keyboard.type("oo")
    tab_to("th.published button")
    page.keyboard.press("Enter")
    assert labels(page) == ["Good", "Poor"]
    tab_to("[name=order]")
    page.keyboard.press("End")
    tab_to(".chips input")
    page.keyboard.press("Space")
    tab_to("[name=next]")
    for _ in range(4):
        page.keyboard.press("Enter")
    assert scenes(page) == ["test_00009", "test_00010", "test_00011"]
    assert captions(page) == ["Image", "Truth", "Good", "Twin"]
    assert page.evaluate("document.activeElement.name") == "next"


@pytest.mark.parametrize("dark", [False, True])
def test_a_phone_shows_it_legibly_without_sideways_scrolling(visit, file, dark):
    page = visit(file, phone=True, dark=dark)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert overflow(page) == 0
    assert page.locator(".tile").first.bounding_box()["width"] > 140
    pairs = page.evaluate(CONTRAST, "main :is(h2, td:not(.heat), .ruling, .reason, .tag, .key li, .chips label, small)")
    assert min(max(pair) / min(pair) for pair in pairs) >= 4.5
    assert (pairs[0][0] > pairs[0][1]) == dark


def test_the_parts_show_one_column_at_a_time(visit, tmp_path):
    rows = [
        row(label, done(measured={"gflops": 1}), done(measured={"mIoU": at, "gflops": at}))
        for at, label in enumerate("AB", 1)
    ]
    (tmp_path / "page.html").write_text(render(Report("", "paper", "", [table(*rows)])))
    page = visit(tmp_path / "page.html")
    assert "DUT" in page.inner_text(".chart:visible figcaption")
    page.get_by_role("radio", name="SUIM").check()
    assert page.locator(".chart:visible").count() == 0


def test_names_stay_text(visit, tmp_path):
    def shown(name):
        (tmp_path / "page.html").write_text(render(full_report(name)), encoding="utf-8")
        page = visit(tmp_path / "page.html", phone=True)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert overflow(page) == 0
        for selector in (
            "h1",
            ".claim cite",
            ".scene h5",
            ".viewer .chips label",
            ".heat-map figcaption",
            "h2:not([id])",
        ):
            assert page.locator(selector).first.text_content() == name
        assert page.locator("table.main tbody th").first.text_content().startswith(name)
        assert page.locator(".ranking .series title").first.text_content().startswith(name)
        return page.evaluate(
            "[...document.querySelectorAll('*')].map(each => [each.tagName, each.getAttributeNames()])"
        )

    def outside_charts(elements):
        return [each for each in elements if each[0] != "polyline"]  # A long label may need a line to its point.

    assert outside_charts(shown(" ".join(HOSTILE) + " \"' {{ 1 }} <!-- 魚")) == outside_charts(shown("plain"))
