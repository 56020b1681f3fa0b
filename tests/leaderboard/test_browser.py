"""The site in Chromium. `visit` fails a test on a console error, a dialog or a request outside the site."""

import re
from contextlib import chdir
from pathlib import Path

import pytest

from harness.cli import app
from tests.browser import overflow
from tests.leaderboard.entries import as_run, copy, multiply, write_predictions

HOSTILE = "<script>alert(1)</script>"
BY_SCORE = ["Best", HOSTILE, "=1+1", "a_b & 5%"]


def build(folder, reef, more):
    with chdir(folder):
        for shift, name, gflops in zip((1, 4, 9, 20), BY_SCORE, ("30", "100", "4", None), strict=True):
            given = ["--predictions", str(write_predictions(reef, "semantic", shift, Path(str(shift)))), "--name", name]
            texts = ["--notes", name, "--authors", name, *(["--gflops", gflops] if gflops else [])]
            app(["submit", *given, *texts, "--dataset", "reef", "--data", f"reef={reef}"], standalone_mode=False)
        more(next(Path("leaderboard").glob("reef-best*")))
        app(["site"], standalone_mode=False)
    return folder / "site"


@pytest.fixture(scope="module")
def site(tmp_path_factory, reef):
    def more(best):
        as_run(best, "run", name="Run", **{"training.pretrained": False})
        copy(best, "long", {"name": "W" * 80, "method": "W" * 80, "training.pretrained": False})

    return build(tmp_path_factory.mktemp("site"), reef, more)


def board(site):
    return next(site.glob("boards/reef-*.html"))


def shown(page):
    return page.locator("tbody tr:visible .name > a:first-child").all_text_contents()


@pytest.mark.parametrize("served", [False, True])
def test_sorting_and_filtering_are_kept_by_the_link(visit, site, served):
    page = visit(site / "index.html", served=served)
    page.click(".card.submitted h3 a")
    page.wait_for_selector("[aria-sort]")
    assert shown(page)[:4] == BY_SCORE
    page.get_by_role("button", name="GFLOPs").first.click()
    assert shown(page)[:4] == ["=1+1", "Best", HOSTILE, "a_b & 5%"]
    page.get_by_role("button", name="GFLOPs").first.click()
    assert shown(page)[:4] == [HOSTILE, "Best", "=1+1", "a_b & 5%"]
    page.select_option("#kind", "measured")
    assert shown(page) == ["Run"]
    page.select_option("#kind", "rescored")
    page.select_option("#group", "With pretrained weights")
    page.fill("#q", "E 1")
    assert (shown(page), page.inner_text("#count")) == ([HOSTILE, "=1+1"], "2 of 6 rows")
    again = visit(board(site), root=site, served=served, suffix="?" + page.url.partition("?")[2])
    assert shown(again) == [HOSTILE, "=1+1"]
    page.get_by_role("link", name=HOSTILE).click()
    page.wait_for_selector(".tiles")
    assert page.inner_text("h1") == page.inner_text("#notes li") == HOSTILE
    page.go_back()
    page.wait_for_selector("[aria-sort]")
    assert shown(page) == [HOSTILE, "=1+1"]
    page.fill("#q", "no such name")
    page.get_by_role("button", name="Show all").click()
    assert len(shown(page)) == 6


def test_a_link_with_nonsense_shows_everything(visit, site):
    page = visit(board(site), root=site, suffix="?sort=%22%5D&order=up&kind=<b>&group=0")
    assert shown(page)[:4] == BY_SCORE and len(shown(page)) == 6


def test_the_keyboard_alone_filters_sorts_and_opens_an_entry(visit, site):
    page = visit(board(site), root=site)

    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
                return
        pytest.fail(f"the Tab key never reaches {selector}")

    tab_to("#q")
    page.keyboard.type("1")
    tab_to("[data-key=gflops] button")
    page.keyboard.press("Enter")
    assert shown(page) == ["=1+1", HOSTILE]
    tab_to("tbody a")
    page.keyboard.press("Enter")
    page.wait_for_selector(".tiles")
    assert page.inner_text("h1") == "=1+1"


@pytest.mark.parametrize("dark", [False, True])
def test_every_kind_of_page_fits_a_phone_and_follows_the_colour_scheme(visit, site, dark):
    page = visit(site / "index.html", phone=True, dark=dark)
    others = [
        "methods.html",
        "methods/usis-sam.html",
        "entries/long.html",
        "entries/run.html",
        "boards/suim-published.html",
    ]
    for path in [site / "index.html", *(site / each for each in others), board(site)]:
        page.goto(path.as_uri())
        assert overflow(page) == 0, path.name
        colours = page.evaluate("['backgroundColor', 'color'].map(key => getComputedStyle(document.body)[key])")
        ground, ink = (sum(map(int, re.findall(r"\d+", each))) / 3 for each in colours)
        assert (ink - ground if dark else ground - ink) > 180
    score = page.locator("td.main").first.bounding_box()
    assert score["x"] + score["width"] <= page.viewport_size["width"]


@pytest.mark.parametrize("width", [375, 700, 1000, 1280])
def test_a_board_has_room_for_its_scale_and_keeps_each_interval_on_one_line(visit, site, width):
    page = visit(board(site), root=site)
    page.set_viewport_size({"width": width, "height": 800})
    lines = page.locator("td.main small, td.paired small").evaluate_all(
        """notes => notes.map(note => {
            note.textContent = note.parentNode.matches('.main') ? '88.88 to 88.88' : '\N{MINUS SIGN}88.88 to +88.88';
            return Math.round(note.offsetHeight / parseFloat(getComputedStyle(note).lineHeight));
        })"""
    )
    assert set(lines) == {1}
    others = ["boards/usis10k-multi-class-published.html", "methods/usis-sam.html", "methods/best.html"]
    for path in (board(site), *(site / each for each in others)):
        page.goto(path.as_uri())
        assert page.locator("th.drawn").first.bounding_box()["width"] >= 139, path.name
        if width == 1280:
            assert page.locator(".frame").first.evaluate("frame => frame.scrollWidth - frame.clientWidth") == 0


def test_the_three_kinds_differ_in_word_and_look(visit, site):
    looks = {}
    for path in (board(site), site / "boards/suim-published.html"):
        looks |= dict(
            visit(path, root=site)
            .locator("tbody .kind")
            .evaluate_all("tags => tags.map(tag => [tag.textContent, getComputedStyle(tag).color])")
        )
    assert looks.keys() == {"published", "measured", "rescored"} and len(set(looks.values())) == 3


@pytest.mark.long
def test_a_board_of_a_thousand_entries_sorts_and_filters(visit, tmp_path, reef):
    site = build(tmp_path, reef, lambda best: multiply(best, 1000))
    page = visit(board(site), root=site)
    page.locator("[data-key=gflops] button").click()
    assert shown(page)[:2] == ["Net 0", "Net 1"] and len(shown(page)) == 200
    page.locator(".more", has_text="Show the other 804 rows").click()
    assert len(shown(page)) == 1004
    page.fill("#q", "net 99")
    assert shown(page)[:2] == ["Net 99", "Net 199"] and page.inner_text("#count") == "19 of 1004 rows"
