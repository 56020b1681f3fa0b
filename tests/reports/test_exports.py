import csv
import io
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from reports import latex, markdown, sheet, text
from reports.figures import figure_files, image_grid
from reports.model import Gallery, Scene
from reports.shapes import Picture, Text
from tests.manual import follow
from tests.reports.pages import HOSTILE, full_report, parse, picture, texts

LATIN = "Müller Łódź señor Çağ ß α≤β ×2 –"  # noqa: RUF001


def compiled(source, folder, *packages):
    """The text of the PDF, and TeX's log."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex and pdftotext")
    preamble = "".join(rf"\usepackage{{{name}}}" for name in ("booktabs", *packages))
    (folder / "table.tex").write_text(source)
    (folder / "paper.tex").write_text(
        rf"\documentclass{{article}}{preamble}\begin{{document}}\input{{table}}\end{{document}}"
    )
    command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return subprocess.check_output(["pdftotext", "-layout", folder / "paper.pdf", "-"], text=True), done.stdout


def test_latex_compiles_and_fits_the_line(report, tmp_path):
    done, good = report("--format", "latex"), report("--json").rows[1]
    assert done.out == Path("runs/reports/suite-paper.tex").read_text()
    printed, log = compiled(done.out, tmp_path, "graphicx")
    line = next(line for line in printed.splitlines() if line.strip().startswith("Good"))
    assert all(f"{value:.2f}" in line for value in (80, good["measured"]["mIoU"], *good["intervals"]["mIoU"]))
    assert "The text says 81." in printed
    assert "Overfull" not in log


@pytest.mark.long
def test_every_packaged_table_compiles_with_booktabs_alone(cli, tmp_path):
    printed, _ = compiled(cli("report", "suites/all.yaml", "--format", "latex").out, tmp_path)
    assert "UWSegFormer" in printed
    assert "USIS-SAM" in printed


def test_names_stay_text_in_latex(tmp_path):
    names = [*HOSTILE, r"\input{x} [1] *", LATIN, "魚 Рыба 🐟", "".join(map(chr, range(1, 0x180)))]
    source = "".join(latex.render(full_report(name)) for name in names)
    assert source.isascii()
    printed, _ = compiled(source, tmp_path)
    for expected in ("<script>", "=1+1", "b & 5%", r"\input{x} [1] *", "[U+9B5A]", "ß"):
        assert expected in printed
    assert text.latex("a_b é") == r"a\_b \'{e}"


@pytest.mark.parametrize("name", [*HOSTILE, "a|b *c* `d` [e](f) www.example.org \\", "- x\n# y", "1. 魚"])
def test_names_stay_text_in_markdown(name):
    def rendered(name):
        return parse(
            f"<div>{MarkdownIt().enable(['table', 'strikethrough']).render(markdown.render(full_report(name)))}</div>"
        )

    odd, plain = rendered(name), rendered("PLAIN")
    assert [each.tag for each in odd.iter()] == [each.tag for each in plain.iter()]
    for selector in ("h2", "th", "td", "li"):
        assert texts(odd, selector) == [
            each.replace("PLAIN", " ".join(name.split())) for each in texts(plain, selector)
        ]


@pytest.mark.parametrize(
    ("name", "written"),
    [("=1+1", "'=1+1"), (" @x", "' @x"), ("-2+3", "'-2+3"), *((each, each) for each in ("<script>", 'a_b & 5%,"\n魚'))],
)
def test_names_stay_text_in_csv(name, written):
    line = next(csv.DictReader(io.StringIO(sheet.render(full_report(name)))))
    assert [line[key] for key in ("table", "row", "method", "column", "against")] == [written] * 5
    assert line["paired"] == "-1.0"


def test_csv_holds_the_unrounded_numbers_of_json(report):
    lines = {(each["row"], each["metric"]): each for each in csv.DictReader(io.StringIO(report("--format", "csv").out))}
    poor, line = report("--json").rows[0], lines["Poor", "mIoU"]
    numbers = [70, poor["measured"]["mIoU"], *poor["intervals"]["mIoU"], 3, poor["paired"]["low"]]
    assert [float(line[key]) for key in ("published", "measured", "low", "high", "rank", "paired_low")] == numbers
    assert (lines["Unrun", "mIoU"]["published"], lines["Unrun", "mIoU"]["measured"]) == ("75.0", "")


@pytest.mark.long
def test_every_chart_of_the_page_is_exported(report):
    page = parse(Path(report("--json").json["report"]).read_text())
    done = report("--format", "pdf", "--json")
    files = [Path(name) for name in done.json["files"]]
    assert len(set(files)) == len(texts(page, ".chart")) + 1
    assert all(file.read_bytes().startswith(b"%PDF") and b"/Type3" not in file.read_bytes() for file in files)
    assert {"own-images.pdf", "own-miou-and-rank.pdf", "own-confusion-poor.pdf"} <= {file.name for file in files}


def test_names_stay_text_in_figures_and_out_of_their_paths(tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    files = dict(figure_files(full_report(r"../$\frac{$", preset="quick", tables=1), "pdf"))
    assert all(name == Path(name).name for name in files)
    (tmp_path / "chart.pdf").write_bytes(files["frac-miou-and-rank.pdf"])
    printed = subprocess.check_output(["pdftotext", tmp_path / "chart.pdf", "-"], text=True)
    assert r"../$\frac{$" in printed
    assert "quick preset" in printed


def test_a_grid_lays_each_prediction_over_its_image():
    layers = {"A": picture((255, 0, 0, 255)), "B": picture((0, 0, 0, 0))}
    scene = Scene("reef", (32, 24), picture((0, 0, 200)), b"", layers, features={"A": {"heat": picture((0, 250, 0))}})
    shapes = image_grid(Gallery(["A", "B"], [scene], 1), [scene]).ground
    assert [each.text for each in shapes if isinstance(each, Text)] == [
        "Image",
        "Truth",
        "A",
        "heat",
        "B",
        "not stored",
    ]
    colours = [
        Image.open(io.BytesIO(each.content)).getpixel((5, 5))[:3] for each in shapes if isinstance(each, Picture)
    ]
    assert colours == [(0, 0, 200), (255, 0, 0), (0, 200, 40), (0, 0, 200)]


def test_an_unknown_image_is_refused(report):
    done = report("--image", "nowhere", "--format", "png")
    assert done.code == 2
    assert "test_000" in done.err


def test_the_commands_of_the_docs(report, cli):
    swaps = {"suites/uwsegformer/table6.yaml": "suite.yaml", "d_r_47_": "test_00007", "f_r_401_": "test_00002"}
    follow("reports.md", cli, swaps | {"--only uwsegformer --only segformer": "--only Good"})
    assert r"\toprule" in Path("table.tex").read_text()
    (grid,) = Path("runs/reports").glob("*-figures/own-images.png")
    assert Image.open(grid).size == (pytest.approx(336 * 300 / 72, abs=1), pytest.approx(187 * 300 / 72, abs=1))
