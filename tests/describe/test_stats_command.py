import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from reports.datasets.measures import MEASURES, PARTS
from tests.browser import overflow
from tests.describe.drawn import box, painted, write_instances, write_label_images
from tests.manual import follow

ODD = "<img src=x onerror=alert(1)> $\\frac{ & 50% | [bold] é"


@pytest.fixture
def odd(tmp_path):
    images = [(painted((n, 90, 160)), [(0, box(5, 5, 30, 30)), (1, box(50, 50, 9, 9))]) for n in (0, 200)]
    return write_instances(tmp_path / "récif & co", [ODD, "=1+1"], train=images[:1], test=images[1:])


def test_two_datasets_of_different_kinds_side_by_side(cli, scenes, odd):
    done = cli("data", "stats", scenes, odd, "--json", "--out", "elsewhere")
    first, second = done.json["datasets"]
    assert (first["task"], first["generated"], first["summary"]["images"]) == ("semantic", True, 15)
    assert (second["task"], second["generated"], second["summary"]["objects"]) == ("instance", False, 4)
    page = Path(done.json["report"])
    assert page.parent == Path("elsewhere/reports")
    assert "Generated data." in page.read_text()
    assert "(generated data)" in cli("data", "stats", scenes, odd, "--out", "elsewhere").out


def test_statistics_are_reused_until_the_data_changes(cli, odd):
    first, again = (cli("data", "stats", odd, "--json") for _ in range(2))
    assert ("measuring" in first.err, "measuring" in again.err, again.out) == (True, False, first.out)
    Image.fromarray(painted((100, 0, 0))).save(odd / "train/images/train0.png")
    reds = [each.json["datasets"][0]["summary"]["red"] for each in (first, cli("data", "stats", odd, "--json"))]
    assert reds == pytest.approx([100, 150])


def test_two_folders_of_one_name_stay_apart(cli, odd, scenes):
    shutil.copytree(scenes, Path("old", odd.name))
    shutil.copytree(odd, Path("new", odd.name))
    out = cli("data", "stats", f"old/{odd.name}", f"new/{odd.name}").out
    assert f"old/{odd.name} (generated data)" in out
    assert f"new/{odd.name}: 1 train, 1 test images" in out


def test_a_dataset_without_objects_has_undefined_means(cli, tmp_path):
    images = [(painted((n, 0, 0)), painted(0)) for n in (0, 99)]
    done = cli("data", "stats", write_label_images(tmp_path / "sea", "wa", train=images[:1], test=images[1:]), "--json")
    summary = done.json["datasets"][0]["summary"]
    assert [summary[key] for key in ("objects", "mean_area", "local_contrast", "centre_percent")] == [
        0,
        None,
        None,
        None,
    ]


def test_faults_are_named(cli, odd):
    missing = cli("data", "stats", "usis10k")
    assert (missing.code, "--data usis10k=" in missing.err) == (1, True)
    assert "give a folder" in cli("data", "stats", odd, "--out", "page.html").err
    assert "is for semantic datasets" in cli("data", "stats", odd, "--classes", "all").err
    image = odd / "test/images/test0.png"
    for spoil in (lambda: Image.new("RGB", (50, 100)).save(image), lambda: image.write_bytes(b"not a picture")):
        spoil()
        done = cli("data", "stats", odd)
        assert (done.code, "test0.png" in done.err) == (2, True)
    assert not list(Path().glob("runs/**/*.*"))


def test_names_stay_text_in_every_format(cli, odd):
    def written(form):
        return Path(cli("data", "stats", odd, "--format", form, "--json").json["report"])

    assert ODD in cli("data", "stats", odd).out
    assert r"\<img src=x onerror=alert(1)\> \$\\frac{ \& 50% \| \[bold\]" in written("markdown").read_text()
    with written("csv").open(newline="", encoding="utf-8") as file:
        pixels = {row["of"]: row["measured"] for row in csv.DictReader(file) if row["measure"] == "class_pixels"}
    assert pixels == {ODD: "1800", "'=1+1": "162"}
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    body = written("latex").read_text()
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(["pdflatex", "-interaction=batchmode", "-no-shell-escape", "paper.tex"], capture_output=True)
    assert done.returncode == 0, Path("paper.log").read_text()[-2000:]


def test_every_chart_is_exported(cli, odd):
    folder = Path(cli("data", "stats", odd, "--format", "pdf", "--json").json["report"])
    files = sorted(folder.iterdir())
    assert [file.name.split("-")[2] for file in files] == [
        *("gallery", "objects", "images", "pixels", "objects", "object", "global", "local", "location", "channel")
    ]
    assert all(file.read_bytes().startswith(b"%PDF") for file in files)


def test_the_page_works_offline_on_a_phone_in_the_dark(cli, scenes, odd, visit):
    page = visit(Path(cli("data", "stats", scenes, odd, "--json").json["report"]), phone=True, dark=True)
    assert overflow(page) == 0
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(10, 20, 27)"
    assert page.locator(".part").count() == len(PARTS)
    assert page.locator("tbody th", has_text=ODD).count() == 1
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("[...document.querySelectorAll('nav a')].every(a => document.querySelector(a.hash))")


def test_torch_is_not_imported(odd, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "harness", "data", "stats", odd, "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert json.loads(done.stdout)["report"]
    assert imported & {"torch", "matplotlib", "cv2"} == {"cv2"}


def test_the_manual(cli, scenes, odd, tmp_path):
    corners = [(painted((n, 0, 0)), painted((0, 0, 0), (box(0, 0, 9, 9), (255, 255, 0)))) for n in (0, 99)]
    suim = write_label_images(tmp_path / "SUIM", [], train_val=corners[:1], TEST=corners[1:])
    (suim / "classes.txt").unlink()
    places = {"path/to/reef": scenes, "path/to/USIS10K": scenes, "path/to/SUIM": suim, "--format pdf": "--format csv"}
    assert len(follow("dataset-statistics.md", cli, replace=places)) == 7
    text = (Path(__file__).parents[2] / "docs/dataset-statistics.md").read_text()
    assert [key for key in (*MEASURES, *PARTS) if f"`{key}`" not in text] == []


@pytest.mark.long
def test_the_real_sample_has_the_objects_that_its_source_counts(cli, real_data):
    (found,) = cli("data", "stats", real_data / "uiis-sample", "--json").json["datasets"]
    assert found["splits"] == {"train": 448, "test": 112}
    assert found["summary"]["objects"] + found["left_out"] == 2413 + 581
