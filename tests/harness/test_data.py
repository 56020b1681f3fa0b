import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from harness import InputError, Size
from harness.data.check import check_dataset
from harness.data.coco import decode, object_rles, to_rle
from harness.data.generate import write_scenes
from harness.data.images import image_size, read_image, resize_labels
from harness.data.load import load_dataset
from harness.data.masks import read_truth
from harness.data.splits import with_holdout


@pytest.fixture
def copy(scenes, tmp_path):
    return shutil.copytree(scenes, tmp_path / "my data é")


def write_pair(root, images, masks, name, mask, size=None):
    for folder in (images, masks):
        (root / folder).mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size or mask.shape[1::-1]).save(root / images / f"{name}.jpg")
    Image.fromarray(mask).save(root / masks / f"{name}.{'bmp' if mask.ndim == 3 and 'masks' in masks else 'png'}")


def test_suim_as_it_comes(tmp_path):
    impure = [
        [3, 9, 0],
        [0, 20, 240],
        [0, 255, 0],
        [127, 128, 255],
        [200, 0, 0],
        [255, 0, 255],
        [250, 250, 90],
        [255] * 3,
    ]
    row = np.array([impure], np.uint8)
    write_pair(
        tmp_path / "SUIM", "train_val/images", "train_val/masks", "tall", np.vstack([row, *[row[:, ::-1]] * 55]), (8, 1)
    )
    write_pair(tmp_path / "SUIM", "TEST/images", "TEST/masks", "plain", row)
    (tmp_path / "SUIM/TEST/masks/FV").mkdir()
    Image.new("L", (8, 1)).save(tmp_path / "SUIM/TEST/masks/FV/plain.bmp")
    for classes, expected in (("default", [0, 1, 0, 2, 3, 4, 5, 0]), ("all", list(range(8)))):
        dataset = load_dataset("suim", "semantic", tmp_path, classes)
        check_dataset(dataset)
        assert [read_truth(split.samples[0], dataset).tolist() for split in dataset.splits.values()] == [[expected]] * 2
    assert "1 train images, where SUIM has 1,525" in dataset.departures


def test_real_suim(real_data):
    dataset = load_dataset("suim", "semantic", real_data / "suim")
    check_dataset(dataset)
    masks = [resize_labels(read_truth(sample, dataset), Size(640, 480)) for sample in dataset.splits["test"].samples]
    assert np.bincount(np.ravel(masks)).tolist() == [20_809_850, 989_553, 2_812_184, 214_210, 6_370_872, 2_595_331]
    tall = [sample for sample in dataset.splits["train"].samples if image_size(sample.mask) != image_size(sample.image)]
    assert len(tall) == 37
    assert {read_truth(sample, dataset).shape for sample in tall} == {(375, 590), (435, 910)}


def test_dut_as_it_comes_and_as_the_authors_prepared_it(tmp_path):
    colours = np.array([[[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]]], np.uint8)
    (tmp_path / "original/ImageSets").mkdir(parents=True)
    for name, listed, split in (("1", "labeled_train", "training"), ("2", "val", "validation")):
        write_pair(tmp_path / "original", "JPEGImages", "SegmentationClassVisual", name, colours)
        (tmp_path / f"original/ImageSets/{listed}.txt").write_bytes(f"{name}\r\n".encode())
        write_pair(
            tmp_path / "prepared", f"images/{split}", f"annotations/{split}", name, np.arange(5, dtype=np.uint8)[None]
        )
    Image.new("RGB", (5, 1)).save(tmp_path / "original/JPEGImages/boxes-only.jpg")
    for layout in ("original", "prepared"):
        dataset = load_dataset("dut", "semantic", tmp_path / layout)
        [sample] = dataset.splits["test"].samples
        assert (sample.name, read_truth(sample, dataset).tolist()) == ("2", [[0, 1, 2, 3, 4]])


def test_generated_scenes_are_seeded_labelled_and_agree_across_tasks(scenes, tmp_path):
    fingerprints = []
    for seed in (1, 2):
        write_scenes(tmp_path / str(seed), {"train": 8, "test": 1}, seed, Size(128, 96))
        fingerprints.append(load_dataset("a", "semantic", tmp_path / str(seed)).fingerprint("train"))
    semantic, instance = (load_dataset("suim", task, scenes) for task in ("semantic", "instance"))
    assert semantic.fingerprint("train") == fingerprints[0] != fingerprints[1]
    assert semantic.generated
    assert semantic.departures == ("generated data",)
    for one, other in zip(semantic.splits["train"].samples, instance.splits["train"].samples, strict=True):
        painted = sum(
            decode(mask) * (each.label + 1) for each, mask in zip(other.objects, object_rles(other), strict=True)
        )
        assert np.array_equal(read_truth(one, semantic), painted)
        assert 2 <= len(other.objects) <= 5


def test_categories_are_matched_by_name_across_splits(scenes, copy):
    path = copy / "annotations/test.json"
    coco = json.loads(path.read_text())
    coco["categories"] = [{"id": 10 - each["id"], "name": each["name"].upper()} for each in coco["categories"]]
    coco["annotations"] = [{**each, "category_id": 10 - each["category_id"]} for each in coco["annotations"]]
    path.write_text(json.dumps(coco), encoding="utf-8-sig")
    clean, changed = (load_dataset("a", "instance", root).splits["test"] for root in (scenes, copy))
    assert [sample.objects for sample in changed.samples] == [sample.objects for sample in clean.samples]
    assert changed.category_ids == (9, 8, 7)


def test_usis10k_layout_with_its_foreground_files(scenes, tmp_path):
    for split in ("train", "val", "test"):
        shutil.copytree(scenes / split / "images", tmp_path / split)
        coco = json.loads((scenes / f"annotations/{split}.json").read_text())
        for kind, annotations in (("multi_class", coco["annotations"]), ("foreground", coco["annotations"][:1])):
            (tmp_path / f"{kind}_annotations").mkdir(exist_ok=True)
            (tmp_path / f"{kind}_annotations/{kind}_{split}_annotations.json").write_text(
                json.dumps({**coco, "annotations": annotations})
            )
    agnostic = load_dataset("usis10k", "instance", tmp_path, "agnostic")
    assert agnostic.classes == ("foreground",)
    assert [each.label for sample in agnostic.splits["val"].samples for each in sample.objects] == [0]
    assert "other classes than USIS10K's" in load_dataset("usis10k", "instance", tmp_path).departures


def test_clutter_changes_nothing(scenes, copy):
    for name in (".DS_Store", "._train_00000.jpg", "Thumbs.db"):
        (copy / "train/images" / name).write_bytes(b"x")
    (copy / "train/images/train_00001.jpg").rename(copy / "train/images/train_00001.JPG")
    (copy / "classes.txt").write_bytes(b"\xef\xbb\xbfwater\r\nfish \r\nreef\r\nstarfish\r\n\r\n")
    assert load_dataset("a", "semantic", copy).fingerprint("train") == load_dataset(
        "a", "semantic", scenes
    ).fingerprint("train")


def test_image_modes_and_exif_give_the_clean_picture(tmp_path):
    grey = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(grey)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(grey).convert("RGBA").save(tmp_path / "alpha.png")
    Image.fromarray(grey).save(tmp_path / "xmp.webp", lossless=True, xmp=b'<x tiff:Orientation="6"/>')
    for path in tmp_path.iterdir():
        assert image_size(path) == (6, 4)
        assert np.array_equal(read_image(path), np.dstack([grey] * 3))


def test_a_polygon_of_two_points_is_dropped_and_the_others_stay():
    square = [1, 1, 5, 1, 5, 5, 1, 5]
    assert decode(to_rle([[0, 0, 7, 7], square], Size(8, 8))).sum() == 16


def test_all_faults_are_listed_before_training(toy, copy):
    Image.new("L", (5, 5)).save(copy / "train/masks/train_00002.png")
    (copy / "test/images/test_00001.jpg").write_bytes(b"")
    Image.new("L", (128, 96), 7).save(copy / "test/masks/test_00002.png")
    done = toy(data=copy)
    assert "test_00002.png holds the values 7" in done.err
    assert "train_00002.jpg is 128x96 but its labels are 5x5" in done.err
    assert "test_00001.jpg cannot be read" in done.err
    assert "training" not in done.err


def test_an_image_without_a_mask_is_refused(copy):
    (copy / "train/masks/train_00002.png").unlink()
    with pytest.raises(InputError, match="masks has no file for train_00002"):
        load_dataset("a", "semantic", copy)


def test_holdout_keeps_copies_of_an_image_together(copy):
    shutil.rmtree(copy / "val")
    for path in [*copy.glob("train/images/*"), *copy.glob("train/masks/*")]:
        shutil.copy(path, path.with_stem(f"{path.stem}-again"))
    splits = with_holdout(load_dataset("a", "semantic", copy), 0.25).splits
    train, val = ({sample.name.removesuffix("-again") for sample in splits[name].samples} for name in ("train", "val"))
    assert (len(splits["train"]), len(splits["val"]), train & val) == (12, 4, set())


def test_black_and_white_masks_do_not_train(toy, copy):
    for path in copy.glob("train/masks/*"):
        Image.open(path).point(lambda label: 255 * (label > 0)).save(path)
    done = toy(data=copy)
    assert "hold only 0 and 255" in done.err
    assert "training" not in done.err


@pytest.mark.parametrize(("task", "labels"), [("semantic", "Test/masks"), ("instance", "annotations/Test.json")])
def test_the_validation_split_never_replaces_a_test_split_that_exists(copy, task, labels):
    (copy / "test").rename(copy / "Test")
    (copy / "annotations/test.json").rename(copy / "annotations/Test.json")
    assert len(load_dataset("a", task, copy).splits["test"]) == 5
    (copy / labels).rename(copy / "elsewhere")
    with pytest.raises(InputError, match="has no labels where they are looked for"):
        load_dataset("a", task, copy)
    shutil.rmtree(copy / "Test")
    assert load_dataset("a", task, copy).tests_on_val


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_in_an_old_encoding_reaches_the_report(toy, copy):
    for path in copy.glob("test/*/test_00001.*"):
        path.rename(path.with_stem(os.fsdecode(b"r\xe9cif")))
    assert "r\\udce9cif" in Path(toy(data=copy).json["report"]).read_text()
