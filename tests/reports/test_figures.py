import base64
import re

import pytest
from PIL import Image

from reports.charts import thinned
from reports.model import Column, Curves, Example, Report, Result, Row, Table
from reports.page import render
from tests.reports.pages import done, page, parse, row, select, table, text, texts


@pytest.fixture
def jpeg(tmp_path):
    def write(name, colour):
        Image.new("RGB", (32, 24), colour).save(tmp_path / f"{name}.jpg")
        return tmp_path / f"{name}.jpg"

    return write


def values(chart, selector):
    """The height of each marker, read off the vertical axis by its first two grid lines and their labels."""
    ticks = [group for group in select(chart, "svg.plot g") if group.find("g/text") is not None]
    ticks = [group for group in ticks if group.find("g/text").get("text-anchor") == "end"]
    (low, low_y), (high, high_y) = [
        (float(text(tick)), float(tick.find("g/path").get("d").split()[2])) for tick in ticks[:2]
    ]
    heights = [float(marker.get("y")) for marker in select(chart, f"{selector} use")]
    return pytest.approx([low + (y - low_y) * (high - low) / (high_y - low_y) for y in heights], abs=1e-3)


def sweep(**fields):
    rows = [
        row(str(x), done({"mIoU": 80 + x}, {"mIoU": measured, "gflops": 3 + x / 10}, **fields), x=x)
        for x, measured in [(3, 79.5), (1, 78), (2, None)]
    ]
    return table(*rows, chart="layers")


def test_a_chart_draws_published_and_measured_as_separate_series():
    score, cost = select(page(sweep()), ".sweep .chart")
    assert texts(score, "li") == ["Published", "Measured"]
    assert values(score, "g.published") == [81, 82, 83]
    assert values(score, "g.measured") == [78, 79.5]
    assert texts(cost, "figcaption") + texts(cost, ".axis") + texts(cost, "li") == ["GFLOPs", "layers", "Measured"]
    assert values(cost, "g.measured") == [3.1, 3.2, 3.3]


def test_series_that_are_not_comparable_do_not_share_an_axis():
    charts = select(page(sweep(differences=["short schedule"])), ".sweep .chart")
    assert [texts(chart, "figcaption") + texts(chart, "li") for chart in charts[:2]] == [
        ["Published mIoU not comparable", "Published"],
        ["Measured mIoU not comparable", "Measured"],
    ]


def test_a_row_keeps_its_style_across_training_curves():
    first = Curves({"loss": [(1, 2.0), (2, float("nan")), (3, 1.0)], "edge": [(1, 9.0), (3, 7.0)]})
    second = Curves({"loss": [(1, 3.0)]}, {"validation mIoU": [(1, 40.0), (2, 55.0)]})
    document = page(table(row("A", done(curves=first, details={"Run": "a"})), row("B", done(curves=second))))
    loss, score = select(document, ".curves .chart")
    assert texts(loss, "li") == ["A", "B"]
    assert values(loss, "g.colour-0") == [2, 1]
    assert values(loss, "g.colour-1") == [3]
    assert texts(score, "figcaption") + texts(score, "li") == ["validation mIoU", "B"]
    assert values(score, "g.colour-1") == [40, 55]
    assert select(score, "li svg.colour-1")
    assert "9 → 7" in texts(document, ".run dd")


@pytest.mark.parametrize(("last", "caption"), [(0.01, "training loss log scale"), (0, "training loss")])
def test_a_wide_range_of_positive_losses_gets_a_log_scale(last, caption):
    document = page(table(row("A", done(curves=Curves({"loss": [(1, 10), (160_000, last)]})))))
    assert texts(document, ".chart figcaption") == [caption]
    assert {"10", "100k"} <= set(texts(document, ".chart text"))


def test_long_curves_are_thinned_to_means():
    assert thinned([(1, 1), (2, 3), (3, 5), (4, 9), (5, 2)], most=3) == [(1.5, 2), (3.5, 7), (5, 2)]
    assert len(thinned((step, 1) for step in range(160_000))) == 200


def test_each_picture_is_embedded_once_and_shown_in_its_place(jpeg):
    colours = {"A": "red", "B": "blue"}
    examples = {
        label: Example("reef.jpg", jpeg(f"image{label}", "grey"), jpeg(f"truth{label}", "white"), jpeg(label, colour))
        for label, colour in colours.items()
    }
    rows = [row(label, done(examples=[example])) for label, example in examples.items()]
    twice = table(*rows, columns=[Column("SUIM", colours={"fish": "#ff0000"})])
    document = page(twice, twice)
    embedded = {f"#{image.get('id')}": image.get("href") for image in select(document, "image")}
    assert len(embedded) == 4
    files = [examples["A"].image, examples["A"].truth, examples["A"].prediction, examples["B"].prediction]
    uris = [f"data:image/jpeg;base64,{base64.b64encode(file.read_bytes()).decode()}" for file in files]
    assert [embedded[use.get("href")] for use in select(document, ".scene use")] == uris * 2
    assert texts(document, ".scene figcaption") == ["Image", "Truth", "A", "B"] * 2
    assert texts(document, ".swatches li")[0] == "fish"
    assert select(document, ".swatches i")[0].get("style") == "background: #ff0000"


def test_lost_pictures_do_not_lose_the_report(jpeg, tmp_path):
    (tmp_path / "broken.jpg").write_text("no picture")
    example = Example("reef", jpeg("image", "grey"), tmp_path / "gone.jpg", tmp_path / "broken.jpg")
    document = page(table(row("A", done(examples=[example]))))
    assert texts(document, ".scene figure") == ["Image", "picture missing Truth", "picture missing A"]


def full_report(name, picture):
    """Has every part of the page, with `name` wherever a user's text can go."""
    curve = [(1, 2.0), (2, 1.0)]
    result = done(
        {"mIoU": 1},
        {"mIoU": 2, "fps": 3},
        differences=[name],
        per_class={name: 1},
        protocols={name: 1},
        components={name: 1},
        published_components={name: 10**6},
        curves=Curves({"loss": curve, name: curve}, {name: curve}),
        examples=[Example(name, picture, picture, picture)],
        details={name: name},
        settings={name: name},
    )
    rows = [Row(name, name, {name: each}, {name: name}, name, 1) for each in (result, Result("failed", message=name))]
    columns = [Column(name, name, colours={name: "#001122", "bad": "red; background: url(x.png)"})]
    return Report(name, "paper", name, [Table(name, name, ["mIoU"], columns, rows, name, name, [name])] * 2)


def test_users_text_stays_text(jpeg):
    name = '_a $\\frac{$ <script>"&amp; {{ 1 }} 魚'
    picture = jpeg("image", "grey")
    odd, plain = parse(render(full_report(name, picture))), parse(render(full_report("PLAIN", picture)))
    assert [(each.tag, list(each.attrib)) for each in odd.iter()] == [
        (each.tag, list(each.attrib)) for each in plain.iter()
    ]
    assert text(odd) == text(plain).replace("PLAIN", name)
    assert texts(odd, ".curves .legend li")[0] == texts(odd, ".sweep .axis")[0] == name


def test_the_page_stands_alone_and_its_links_lead_somewhere(jpeg):
    report = full_report("name", jpeg("image", "grey"))
    html = render(report)
    document = parse(html)
    ids = [element.get("id") for element in document.iter() if "id" in element.attrib]
    assert len(ids) == len(set(ids))
    links = {element.get("href") for element in document.iter() if "href" in element.attrib}
    assert {link for link in links if not link.startswith("data:")} <= {f"#{name}" for name in ids}
    assert [link.get("href") for link in select(document, "nav a")] == ["#table-1", "#table-2"]
    assert not re.search(r"https?:|url\(|@import|<script|\bsrc=", html)
    assert render(report) == html


@pytest.mark.parametrize("tables", [[], [table()]])
def test_an_empty_report_renders(tables):
    assert texts(page(*tables), "h1") == ["A report"]
