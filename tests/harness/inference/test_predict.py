"""`harness predict` on files as users have them."""

import csv
import json
import os
import shutil
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import harness
from harness.data.images import read_image
from harness.inference.model import TrainedModel
from tests.harness.inference.known import discs, write_video

STORED = Path(__file__).parents[2] / "stored/format-1/runs"


def halves(left=0, right=1):
    """64x48, with the left quarter in one channel and the rest in another."""
    return 255 * np.eye(3, dtype=np.uint8)[np.tile(np.where(np.arange(64) < 16, left, right), (48, 1))]


def save(path, image, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, **options)


def table(path="predictions/cover.csv"):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def test_a_semantic_run_gives_masks_overlays_coco_and_cover(cli, brightest):
    save("a.png", halves())
    done = cli("predict", brightest, "a.png", "--json")
    assert (done.code, done.json["cover"]) == (0, {"red": 25, "green": 75, "blue": 0})
    assert files("predictions") == ["coco.json", "cover.csv", "harness-predict.json", "masks/a.png", "overlays/a.jpg"]
    assert np.array_equal(Image.open("predictions/masks/a.png"), halves().argmax(2))
    [row] = table()
    assert list(row.values()) == ["a.png", "", "", "64", "48", "1", "25.0", "75.0", "0.0"]
    coco = COCO("predictions/coco.json")
    painted = {coco.cats[each["category_id"]]["name"]: coco.annToMask(each) for each in coco.anns.values()}
    assert list(painted) == ["red", "green"]
    assert np.array_equal(painted["green"], halves()[..., 1] > 0)


def test_an_overlay_tints_and_outlines_all_but_the_background(brightest):
    model = harness.load_run(brightest)
    overlay = model.overlay(halves(), model.predict(halves()))
    assert overlay[40, 15].tolist() == [255, 0, 0]
    assert overlay[40, 16].tolist() == list(model.colours[1])
    assert overlay[40, 40] == pytest.approx(0.6 * halves()[40, 40] + 0.4 * np.array(model.colours[1]), abs=1)


def test_an_instance_run_counts_from_its_threshold_and_says_that_none_was_chosen(cli, blobs):
    save("a.png", discs((640, 480), 20, [(50, 60, 0, 200), (200, 60, 0, 250), (400, 300, 2, 100)]))
    save("b.png", discs((100, 100), 20, []))
    done = cli("predict", blobs, "a.png", "b.png")
    assert "no threshold chosen on data" in done.err
    rows = [[row[key] for key in ("count_red", "count_blue", "total")] for row in table("predictions/counts.csv")]
    assert rows == [["2", "0", "2"], ["0", "0", "0"]]
    coco, numbers = COCO("predictions/coco.json"), np.asarray(Image.open("predictions/masks/a.png"))
    assert [each["bbox"] for each in coco.anns.values()] == [[180, 40, 41, 41], [30, 40, 41, 41]]
    assert all(np.array_equal(coco.annToMask(coco.anns[number]), numbers == number) for number in (1, 2))
    given = cli("predict", blobs, "a.png", "--threshold", "0.3", "--json").json
    assert (given["counts"]["blue"], given["threshold"]) == (1, {"source": "given", "value": 0.3})


def test_files_of_one_name_keep_their_own_results(cli, brightest):
    names = {"x/a.png": 0, "y/a.png": 1, "y/a.bmp": 2, "y/a.png.png": 0, "y/deep/B.png": 1, "y/deep/b.bmp": 2}
    for name, label in names.items():
        save(f"in/{name}", halves(label, label))
    assert cli("predict", brightest, "in/x", "in/y", "in/x/a.png").code == 0
    masks = {name: Image.open(f"predictions/masks/{name}").getpixel((0, 0)) for name in files("predictions/masks")}
    assert masks == {"x/a.png": 0} | {f"{name}.png": label for name, label in list(names.items())[1:]}
    assert sorted(row["file"] for row in table()) == sorted(names)


def test_odd_names_stay_text(cli, brightest):
    for name in ("=1+1.png", 'é, "x".png', os.fsdecode(b"\xff.png")):
        save(Path("in", name), halves())
    write_video("clip.mp4", [halves()] * 2)
    Path("clip.mp4").rename(os.fsdecode(b"in/\xfe%d.mp4"))
    assert cli("predict", brightest, "in").code == 0
    assert {row["file"] for row in table()} == {"'=1+1.png", 'é, "x".png', "\\udcff.png", "\\udcfe%d.mp4"}
    assert len(files("predictions/overlays")) == 4


def test_an_image_is_predicted_upright_and_in_any_mode(cli, brightest):
    exif = Image.Exif()
    exif[0x0112] = 6
    save("in/turned.png", np.rot90(halves()), exif=exif)
    for mode, suffix in (("P", "png"), ("RGBA", "webp"), ("CMYK", "tif")):
        Image.fromarray(halves()).convert(mode).save(f"in/{mode}.{suffix.upper()}", lossless=True)
    cli("predict", brightest, "in")
    assert len(masks := files("predictions/masks")) == 4
    assert all(np.array_equal(Image.open(f"predictions/masks/{name}"), halves().argmax(2)) for name in masks)


def test_unreadable_files_are_named_and_the_others_are_done(cli, brightest):
    save("in/good.png", halves())
    save("in/cut.jpg", np.random.default_rng(0).integers(256, size=(99, 99, 3), dtype=np.uint8))
    os.truncate("in/cut.jpg", 2000)
    for name in ("empty.png", "empty.mp4", "photo.heic", "._good.png"):
        Path("in", name).touch()
    Path("in/gone.mov").symlink_to("nowhere")
    Path("in/loop").symlink_to(".")
    done = cli("predict", brightest, "in", "--json")
    assert (done.code, sorted(done.json["failed"])) == (1, ["cut.jpg", "empty.mp4", "empty.png", "gone.mov"])
    assert (done.json["ignored"], [row["file"] for row in table()]) == (["photo.heic"], ["good.png"])
    assert "cut.jpg cannot be read as an image" in done.err


def test_earlier_results_and_inputs_are_neither_overwritten_nor_taken_for_input(cli, brightest):
    save("a.png", halves())
    assert [cli("predict", brightest, ".", "--json").json[key] for key in ("out", "out", "images")] == [
        "predictions",
        "predictions-2",
        1,
    ]
    before = files(".")
    for out in (".", "predictions", "a.png"):
        done = cli("predict", brightest, "a.png", "--out", out)
        assert (done.code, "is not an empty folder" in done.err) == (2, True)
    assert files(".") == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("missing.png", "missing.png is not a file or a folder"),
        ("brightest", "there is no image or video"),
        ("brightest/run.json", "cannot be read as an image"),
        ("a.png --tile 5", "each side must be between"),
        ("a.png --tile big", "unless auto or off"),
        ("a.png --overlap nan", "overlap cannot be nan"),
        ("a.png --threshold 0.5", "this run is semantic"),
        ("a.png --set lr=1", "training fixed lr"),
        ("a.png --set pretraind=x", "Did you mean 'pretrained'"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, brightest, words, cause):
    save("a.png", halves())
    done = cli("predict", brightest, *words.split())
    assert (done.code, cause in done.err, Path("predictions").exists()) == (2, True, False), done.err


@pytest.mark.parametrize(
    ("name", "cause"), [("weights.safetensors", "is damaged"), ("usage.json", "is damaged"), ("", "has no weights")]
)
def test_a_half_copied_run_is_refused(cli, brightest, name, cause):
    save("a.png", halves())
    os.truncate(brightest / name, 20) if name else (brightest / "weights.safetensors").unlink()
    done = cli("predict", brightest, "a.png")
    assert (done.code, cause in done.err) == (2, True), done.err


def test_a_video_gives_a_row_and_a_mask_for_each_frame_and_an_overlay_video(cli, brightest):
    Path("in").mkdir()
    for name in ("dive.mp4", "other.avi"):
        write_video(f"in/{name}", [halves(n % 3, n % 3) for n in range(7)])
    assert cli("predict", brightest, "in", "--every", "2").code == 0
    rows = [(row["frame"], row["seconds"], float(row["percent_blue"])) for row in table()]
    assert rows == [("0", "0.0", 0), ("2", "0.2", 100), ("4", "0.4", 0), ("6", "0.6", 0)] * 2
    assert files("predictions/masks/dive.mp4") == [f"00000{n}.png" for n in (0, 2, 4, 6)]
    assert files("predictions/overlays") == ["dive.mp4", "other.mp4"]
    video = cv2.VideoCapture("predictions/overlays/dive.mp4")
    assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)) == (4, 5)
    assert video.read()[1][24, 32, 2] > 240
    assert COCO("predictions/coco.json").imgs[2]["frame"] == 2


def test_a_video_from_a_turned_camera_is_upright(cli, brightest):
    write_video("dive.mp4", [np.rot90(halves())] * 2)
    content, one = bytearray(Path("dive.mp4").read_bytes()), 1 << 16
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = np.array([0, one, 0, -one, 0], ">i4").tobytes()
    Path("dive.mp4").write_bytes(content)
    cli("predict", brightest, "dive.mp4")
    assert (np.asarray(Image.open("predictions/masks/dive.mp4/000001.png")) == halves().argmax(2)).mean() > 0.97


def test_a_video_that_breaks_off_is_a_fault(cli, brightest):
    write_video(
        "dive.avi", list(np.random.default_rng(0).integers(256, size=(30, 48, 64, 3), dtype=np.uint8)), codec="MJPG"
    )
    os.truncate("dive.avi", Path("dive.avi").stat().st_size // 2)
    done = cli("predict", brightest, "dive.avi", "--write", "csv")
    assert (done.code, "breaks off after" in done.err) == (1, True)
    assert 5 < len(table()) < 20


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_keeps_whole_files_of_what_was_done(cli, brightest, monkeypatch, number):
    write_video("dive.mp4", [halves()] * 5)
    predict, calls = TrainedModel.predict, iter(range(5))

    def interrupted(*args, **options):
        if next(calls) == 3:
            signal.raise_signal(number)
        return predict(*args, **options)

    monkeypatch.setattr(TrainedModel, "predict", interrupted)
    assert cli("predict", brightest, "dive.mp4").code == 130
    assert len(table()) == len(COCO("predictions/coco.json").imgs) == 3
    assert cv2.VideoCapture("predictions/overlays/dive.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 3
    assert json.loads(Path("predictions/harness-predict.json").read_text())["finished"] is False


def test_moved_runs_of_format_1_predict_what_they_stored(cli):
    [images] = STORED.glob("generated/*/test/images")
    semantic, instance = (shutil.copytree(next(STORED.glob(f"{name}-*")), name) for name in ("segformer", "s4net"))
    assert cli("predict", semantic, images, "--out", "labels").code == 0
    stored = list(Path(semantic).glob("test-*/predictions/*.png"))
    assert len(stored) == 4
    for path in stored:
        assert (np.asarray(Image.open(path)) != Image.open(f"labels/masks/{path.name}")).sum() <= 8
    assert cli("predict", instance, images, "--out", "objects", "--threshold", "0", "--json").json["cap"] == 20
    stored = json.loads(next(Path(instance).glob("test-*/predictions.json")).read_text())
    image = read_image(min(images.iterdir()))
    found = harness.load_run(instance).network.detect(image, harness.Size(*image.shape[1::-1]))  # Its masks are empty.
    assert found.scores == pytest.approx([each["score"] for each in stored[:20]], abs=1e-4)
