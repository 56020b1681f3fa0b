"""Inputs that other tools get wrong, each with its right result."""

import json
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from harness.data.check import check_dataset
from harness.data.coco import encode
from harness.data.find import open_dataset
from harness.data.images import read_image
from harness.data.masks import read_truth
from tests.harness.exports import labels, pack, picture, samples, save, write_coco, write_masks, write_yolo


@pytest.fixture
def truth(tmp_path):
    """Its annotation ids start at 0."""
    coco = write_coco(tmp_path / "images", tmp_path / "truth.json", range(3))
    for each in coco["annotations"]:
        each["area"] = int((labels(each["image_id"] - 1) == each["category_id"]).sum())
    return coco


def perfect(truth):
    masks = (encode(labels(each["image_id"] - 1) == each["category_id"]) for each in truth["annotations"])
    return [
        {"image_id": each["image_id"], "category_id": each["category_id"], "segmentation": mask, "score": 0.9}
        for each, mask in zip(truth["annotations"], masks, strict=True)
    ]


@pytest.fixture
def score(cli):
    def run(truth, results, *flags):
        save(Path("truth.json"), truth)
        save(Path("found.json"), results)
        return cli("score", "--truth", "truth.json", "--predictions", "found.json", "--json", *flags)

    return run


def test_annotation_ids_from_0_score_100_where_pycocotools_gives_less(score, truth):
    assert score({**truth, "info": {}}, perfect(truth)).json["metrics"]["mAP"] == pytest.approx(100)
    known = COCO("truth.json")
    theirs = COCOeval(known, known.loadRes("found.json"), "segm")
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
    assert theirs.stats[0] < 0.9


@pytest.mark.parametrize("text", ["[]", "[\n]\n", ""])
def test_an_empty_predictions_file_scores_0(score, truth, text):
    done = score(truth, text)
    assert (done.code, done.json["metrics"]["mAP"], done.json["per_class"]) == (0, 0, {"fish": 0, "reef": 0})


def test_a_row_that_finds_nothing_scores_0_and_the_suite_goes_on(cli, offered, monkeypatch):
    from methods.s4net.network import S4Net

    predict = S4Net.predict

    def blind(*args, **options):
        return [
            type(each)(**{k: v if v is None else v[:0] for k, v in vars(each).items()})
            for each in predict(*args, **options)
        ]

    monkeypatch.setattr(S4Net, "predict", blind)
    Path("suite.yaml").write_text(
        "dataset: usis10k\nrows: [{method: s4net}, {method: s4net, label: next, set: {seed: 1}}]"
    )
    rows = cli("run", "suite.yaml", "--preset", "smoke", "--set", "steps=2", "--json").rows
    assert [(row["status"], row["measured"]["mAP"]) for row in rows] == [("done", 0)] * 2
    assert json.loads(next(Path(rows[0]["run"]).glob("test-*/predictions.json")).read_text()) == []


def test_size_buckets_go_by_the_mask_and_not_by_a_box(score, truth):
    speck = np.zeros((32, 48), bool)
    speck[0, 0] = speck[-1, -1] = True  # A small mask whose box is of medium size.
    wrong = {"image_id": 1, "category_id": 1, "segmentation": encode(speck), "score": 1}
    results = [{**each, "bbox": [0, 0, 48, 32]} for each in [wrong, *perfect(truth)]]
    metrics = score(truth, results).json["metrics"]
    assert (metrics["APs"], metrics["APm"]) == (pytest.approx((75 + 100) / 2), None)


def test_a_polygon_of_two_points_is_dropped_and_reported(score, truth):
    truth["annotations"][2]["segmentation"].insert(0, [20, 0, 47, 31])
    done = score(truth, perfect(truth))
    assert done.json["metrics"]["mAP"] == pytest.approx(100)
    assert "annotations 2 have a polygon of under three points, which is dropped (see 001.jpg)" in done.err


def test_categories_of_another_split_are_matched_by_name(cli, truth, tmp_path):
    save(tmp_path / "own/annotations/train.json", truth)
    swapped = {1: 7, 2: 3}
    found = [{**each, "category_id": swapped[each["category_id"]]} for each in perfect(truth)]
    truth["categories"] = [{"id": 3, "name": "Reef"}, {"id": 7, "name": "fish"}]
    truth["annotations"] = [{**each, "category_id": swapped[each["category_id"]]} for each in truth["annotations"]]
    save(tmp_path / "own/annotations/test.json", truth)
    save(tmp_path / "found.json", [each for each in found if each["category_id"] == 7])
    shutil.move("images", "own/images")
    done = cli("score", "--truth", "own", "--predictions", "found.json", "--json")
    assert done.json["per_class"] == pytest.approx({"fish": 100, "reef": 0})


def test_the_classes_of_a_checkpoint_are_matched_by_name(toy, scenes, tmp_path):
    [trained] = toy("--set", "steps=30").rows
    other = shutil.copytree(scenes, tmp_path / "other")
    save(other / "harness.yaml", "classes: {reef: 2, starfish: 3, Water: 0, fish: 1}")
    [scored] = toy("--set", f"weights={trained['run']}/weights.safetensors", data=other).rows
    assert scored["measured"]["mIoU"] == pytest.approx(trained["measured"]["mIoU"])
    assert scored["measured"]["mIoU"] > 15


@pytest.mark.parametrize("id", [0, 2.5, 9])
def test_predictions_on_an_image_without_objects_are_false_wherever_it_stands(score, truth, id):
    results = [{**each, "image_id": 2 * each["image_id"]} for each in perfect(truth)]
    for each in truth["images"]:
        each["id"] *= 2
    for each in truth["annotations"]:
        each["image_id"] *= 2
    truth["images"].insert(int(id), {**truth["images"][0], "id": int(2 * id), "file_name": "empty.jpg"})
    done = score(truth, [*results, {**results[0], "image_id": int(2 * id), "score": 1}])
    assert done.json["per_class"] == pytest.approx({"fish": 75, "reef": 100})


def test_right_masks_with_wrong_labels(score, truth):
    results = [{**each, "category_id": 3 - each["category_id"]} for each in perfect(truth)]
    assert score(truth, results, "--class-agnostic").json["metrics"]["mAP"] == pytest.approx(100)
    assert score(truth, results).json["metrics"]["mAP"] == 0


def test_a_class_in_neither_truth_nor_prediction_is_null(cli, score, truth, tmp_path):
    truth["categories"].append({"id": 5, "name": "wreck"})
    done = score(truth, perfect(truth)).json
    assert (done["per_class"]["wreck"], done["metrics"]["mAP"]) == (None, pytest.approx(100))
    write_masks(tmp_path / "images", tmp_path / "masks", range(2))
    done = cli("score", "--truth", "masks", "--predictions", "masks", "--classes", 4, "--json").json
    assert (done["per_class"]["3"], done["metrics"]["mIoU"]) == (None, 100)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"image_id": 77}, "image 77"),
        ({"category_id": 9}, "category 9"),
        ({"score": float("nan")}, "[3]['score']"),
        ({"segmentation": encode(np.ones((8, 9), bool))}, "9x8"),
    ],
)
def test_a_bad_object_is_refused_by_name(score, truth, change, named):
    results = perfect(truth)
    results[3] |= change
    done = score(truth, results)
    assert (done.code, done.out, named in done.err) == (2, "", True)


@pytest.mark.parametrize("mask", [None, labels(1)[:-1], labels(1) + 5])
def test_a_missing_or_bad_mask_is_refused_by_name(cli, tmp_path, mask):
    write_masks(tmp_path / "images", tmp_path / "masks", range(3))
    shutil.copytree("masks", "found")
    Path("found/001.png").unlink() if mask is None else save(Path("found/001.png"), mask)
    done = cli("score", "--truth", "masks", "--predictions", "found", "--classes", 3, "--json")
    assert (done.code, done.out, "001" in done.err) == (2, "", True)


STORED = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_90", 7: "TRANSVERSE"}
STORED |= {8: "ROTATE_270"}


@pytest.mark.parametrize("orientation", STORED)
def test_exif_rotation_leaves_image_and_mask_aligned(tmp_path, orientation):
    exif, turn = Image.Exif(), Image.Transpose[STORED[orientation]]
    exif[274] = orientation
    mask = Image.fromarray(labels(0))
    forms = [(mask, {}), (mask.transpose(turn), {"exif": exif}), *[(mask.transpose(turn), {})] * (orientation > 4)]
    for split in ("train", "test"):
        for kind in ("images", "masks"):
            (tmp_path / split / kind).mkdir(parents=True)
        for number, (form, options) in enumerate(forms):
            picture(0).transpose(turn).save(tmp_path / split / f"images/{number}.png", exif=exif)
            form.save(tmp_path / split / f"masks/{number}.png", **options)
    check_dataset(dataset := open_dataset(path=tmp_path))
    for sample in samples(dataset):
        assert np.array_equal(read_image(sample.image), picture(0))
        assert np.array_equal(read_truth(sample, dataset), labels(0))


@pytest.mark.parametrize("kind", ["masks", "coco", "yolo"])
def test_files_as_people_save_them_give_what_clean_ones_do(cli, tmp_path, kind):
    grey = [np.asarray(picture(seed).convert("L")) for seed in range(4)]
    exif = Image.Exif()
    exif[274] = 6
    forms = [grey[0], Image.fromarray(grey[1]).convert("RGBA"), grey[2].astype(np.uint16) * 257]
    for root, messy in ((tmp_path / "clean", False), (tmp_path / "mes données", True)):
        images, folder = root / "images", root / ("masks" if kind == "masks" else "labels")
        coco = write_coco(images, root / "labels.json", range(4)) if kind == "coco" else None
        if not coco:
            (write_masks if kind == "masks" else write_yolo)(images, folder, range(4))
            save(root / "classes.txt", "water\n" * (kind == "masks") + "fish\nreef\n")
        for seed in range(4):
            stem = f"{seed} récif" if messy else f"{seed}_recif"
            (images / f"00{seed}.jpg").unlink()
            path = images / unicodedata.normalize("NFD", f"{stem}.{'JPG' if messy else 'jpg'}")  # As macOS spells it.
            form = np.dstack([grey[seed]] * 3) if not messy else forms[seed] if seed < 3 else np.rot90(grey[3])
            image = form if isinstance(form, Image.Image) else Image.fromarray(form)
            image.save(path, "PNG", **({"exif": exif} if messy and seed == 3 else {}))
            for label in folder.glob(f"00{seed}.*"):
                label.rename(label.with_stem(stem))
            if coco:
                coco["images"][seed]["file_name"] = "C:\\Users\\me\\images\\" * messy + f"{stem}.jpg"
                save(root / "labels.json", json.dumps(coco, indent=1, ensure_ascii=False))
    for path in [*root.rglob("*.txt"), *root.glob("*.json")]:
        path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    for name in (".DS_Store", "images/.DS_Store", "images/._0 récif.JPG", "__MACOSX/images/._0 récif.JPG"):
        save(root / name, "x")
    assert cli("data", "add", "packed", pack(root, "messy.zip", "mes données\\")).code == 0

    def content(dataset):
        check_dataset(dataset)
        splits = [[each.image.name[0] for each in split.samples] for split in dataset.splits.values()]
        truths = [read_truth(each, dataset).tolist() if each.mask else each.objects for each in samples(dataset)]
        return dataset.classes, splits, truths, [read_image(each.image).tolist() for each in samples(dataset)]

    assert content(open_dataset(path=root)) == content(open_dataset(path=tmp_path / "clean"))
    assert content(open_dataset("packed")) == content(open_dataset(path=tmp_path / "clean"))


@pytest.mark.parametrize("text", ["1e-4", "6e-5"])
def test_a_learning_rate_in_exponent_form_is_a_number(toy, text):
    [row] = toy("--set", "steps=2", rows=f"[{{method: toy, set: {{lr: {text}}}}}]").rows
    assert json.loads(Path(row["run"], "run.json").read_text())["settings"]["lr"] == float(text)
