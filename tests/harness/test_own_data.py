"""Every layout and kind of label gives the masks that were drawn, and a declaration reaches losses and scores."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as reference

from harness import InputError
from harness.data.check import check_dataset
from harness.data.coco import decode, object_rles
from harness.data.find import open_dataset
from harness.data.masks import palette, read_truth, write_labels
from harness.scoring.score import score
from tests.harness.exports import COLOURS, labels, pack, samples, save, write_coco, write_masks, write_yolo
from tests.manual import follow

SEEDS = range(6)
SPLITS = {"train": range(4), "valid": [4], "test": [5]}


def painted(sample):
    masks = zip(sample.objects, object_rles(sample), strict=True)
    return sum(decode(mask) * (each.label + 1) for each, mask in masks if not each.crowd)


def assert_as_drawn(root, classes):
    dataset = open_dataset("own", root)
    check_dataset(dataset)
    assert dataset.classes == classes
    assert sorted(int(each.image.stem) for each in samples(dataset)) == list(SEEDS)
    for each in samples(dataset):
        assert np.array_equal(read_truth(each, dataset) if each.mask else painted(each), labels(int(each.image.stem)))
    return dataset


@pytest.mark.parametrize(
    ("images", "file", "parts"),
    [
        ("{}", "{}/_annotations.coco.json", SPLITS),
        ("images/{}", "annotations/instances_{}.json", {"Train": range(4), "Validation": [4, 5]}),
        ("{}", "annotations/instances_{}.json", {"train2017": range(4), "val2017": [4, 5]}),
        ("images", "reef_{}_v2.json", SPLITS),
        ("images/{}", "annotations/instances_{}.json", {"default": SEEDS}),
        ("images", "result.json", {"": SEEDS}),
        ("export/v1", "export/v1/labels.json", {"": SEEDS}),
        ("train", "train/_annotations.coco.json", {"": SEEDS}),
        ("{}/images", "{}/annotations/instances_default.json", {"dive1": [0, 1], "dive2": [2, 3], "dive3": [4, 5]}),
    ],
)
def test_coco_layouts(tmp_path, images, file, parts):
    for part, seeds in parts.items():
        write_coco(tmp_path / images.format(part), tmp_path / file.format(part), seeds)
    dataset = assert_as_drawn(tmp_path, ("fish", "reef"))
    assert bool(dataset.drawn) == (len(parts) == 1 or "dive1" in parts)
    assert all(len({each.id for each in split.samples}) == len(split) for split in dataset.splits.values())


def test_both_kinds_of_rle_and_crowds(tmp_path):
    coco = write_coco(tmp_path, tmp_path / "labels.json", SEEDS)
    for each in coco["annotations"]:
        mask = np.asfortranarray(labels(each["image_id"] - 1) == each["category_id"], np.uint8)
        edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=0, append=2))
        plain, packed = np.diff(edges, prepend=0).tolist(), reference.encode(mask)["counts"].decode()
        each["segmentation"] = {"size": mask.shape, "counts": plain if each["id"] % 2 else packed}
    coco["annotations"].append({**coco["annotations"][0], "id": 99, "iscrowd": 1})
    save(tmp_path / "labels.json", coco)
    assert [each.crowd for each in samples(assert_as_drawn(tmp_path, ("fish", "reef")))[0].objects] == [0, 0, 1]

    save(
        tmp_path / "labels.json", {**coco, "annotations": [{**each, "iscrowd": 1} for each in coco["annotations"][:-1]]}
    )
    with pytest.raises(InputError, match="is a crowd"):
        check_dataset(open_dataset("own", tmp_path))
    save(tmp_path / "harness.yaml", "crowd: false")
    assert_as_drawn(tmp_path, ("fish", "reef"))


def test_coco_files_that_could_each_be_the_test_split_are_refused(tmp_path):
    write_coco(tmp_path / "images", tmp_path / "annotations/train.json", range(4))
    write_coco(tmp_path / "images", tmp_path / "annotations/held-back.json", [4, 5])
    with pytest.raises(InputError, match=r"several COCO files: .*held-back"):
        open_dataset("own", tmp_path)


@pytest.mark.parametrize(
    ("images", "folder", "parts", "settings"),
    [
        ("{}/images", "{}/labels", SPLITS, "train: ../train/images\nval: ../valid/images\nnames: ['fish', 'reef']"),
        ("images/{}", "labels/{}", SPLITS, "names:\n  0: fish\n  1: reef"),
        ("{}/images", "{}/labels", {"train": range(4), "b": [4, 5]}, "val: ../b/images\nnames: [fish, reef]"),
        ("images", "labels", {"": SEEDS}, "names: [fish, reef]"),
        ("images/{}", "labels/{}", {"dive1": range(3), "dive2": [3, 4, 5]}, "names: [fish, reef]"),
    ],
)
def test_yolo_layouts(tmp_path, images, folder, parts, settings):
    for part, seeds in parts.items():
        write_yolo(tmp_path / images.format(part), tmp_path / folder.format(part), seeds)
    save(tmp_path / "data.yaml", settings)
    assert bool(assert_as_drawn(tmp_path, ("fish", "reef")).drawn) == ("train" not in parts)


def test_faulty_yolo_lines_are_all_named(tmp_path):
    write_yolo(tmp_path / "images", tmp_path / "labels", SEEDS)
    save(tmp_path / "data.yaml", "names: [fish, reef]")
    faults = {
        "2 .1 .1 .5 .1 .5 .5": "000.txt: object 1 has the class 2",
        "0 10 10 30 10 30 30": "001.txt: object 1 has coordinates that do not run from 0 to 1",
        "0 .1 .1 .5 .1 .5 nan": "002.txt: object 1 has coordinates that",
        "0 0,1 0,1 0,5 0,1 0,5 0,5": "003.txt: object 1 is not a row of numbers",
        "0 .1 .1 .5 .1 .5 .5 .9": "004.txt: object 1 does not have an x and a y",
        "0 .5 .5 .2 .2": "no mask, as in an export of boxes (see 005.jpg)",
    }
    for seed, line in enumerate(faults):
        save(tmp_path / f"labels/{seed:03}.txt", line)
    with pytest.raises(InputError) as refused:
        open_dataset("own", tmp_path)
    assert [text for text in faults.values() if text not in str(refused.value)] == []


def test_the_yolo_and_coco_forms_of_real_labels_agree(real_data, tmp_path):
    for name in ("data.yaml", "train", "test"):
        (tmp_path / name).symlink_to(real_data / "uiis-sample" / name)
    yolo, coco = open_dataset(path=tmp_path), open_dataset(path=real_data / "uiis-sample")
    assert (yolo.classes, list(map(len, yolo.splits.values()))) == (coco.classes, [448, 112])
    overlaps = []
    for one, other in zip(samples(yolo), samples(coco), strict=True):
        assert (one.name, [each.label for each in one.objects]) == (other.name, [each.label for each in other.objects])
        drawn = [reference.merge(reference.frPyObjects(each.segmentation, 640, 640)) for each in other.objects]
        overlaps += np.diag(reference.iou(object_rles(one), drawn, [0] * len(drawn))).tolist()
    print(f"mean IoU {np.mean(overlaps):.5f}")
    assert len(overlaps) == 2413 + 581
    assert np.mean(overlaps) >= 0.99


def with_palette(mask):
    image = Image.fromarray(mask)
    image.putpalette(COLOURS.ravel().tolist())
    return image


def with_own_palette(mask):
    """As an optimiser saves it: the same colours, numbered differently from file to file."""
    order = np.roll(np.arange(3, dtype=np.uint8), int(mask.sum()) // 12)
    image = Image.fromarray(order[mask])
    image.putpalette(COLOURS[np.argsort(order)].ravel().tolist())
    return image


DECLARED = {"harness.yaml": 'classes: {water: "#00005A", fish: [250, 200, 0], reef: "#c82878"}'}
NAMED = ("water", "fish", "reef")


@pytest.mark.parametrize("suffix", [".png", ".bmp"])
@pytest.mark.parametrize(
    ("form", "files", "classes"),
    [
        (lambda mask: mask, {}, ("0", "1", "2")),
        (lambda mask: mask * 100, {}, ("0", "100", "200")),
        (lambda mask: np.dstack([mask] * 3), {"classes.txt": "water\nfish\nreef"}, NAMED),
        (lambda mask: np.uint8([0, 255, 7])[mask], {"harness.yaml": "classes: {water: 0, fish: 255, reef: 7}"}, NAMED),
        (with_palette, {}, ("0", "1", "2")),
        (with_palette, DECLARED, NAMED),
        (with_own_palette, DECLARED, NAMED),
        (lambda mask: COLOURS[mask], DECLARED, NAMED),
        (lambda mask: COLOURS[[0, 2, 1]][mask], {}, ("#00005a", "#c82878", "#fac800")),
    ],
)
def test_kinds_of_mask(tmp_path, form, files, classes, suffix):
    write_masks(tmp_path / "images", tmp_path / "masks", SEEDS, form, suffix)
    for name, text in files.items():
        save(tmp_path / name, text)
    assert_as_drawn(tmp_path, classes)


def test_cvat_and_roboflow_masks(tmp_path):
    cvat, roboflow = tmp_path / "cvat", tmp_path / "roboflow"
    write_masks(cvat / "JPEGImages", cvat / "SegmentationClass", SEEDS, lambda mask: COLOURS[mask])
    save(cvat / "labelmap.txt", "# label:color_rgb:parts:actions\nwater:0,0,90::\nfish:250,200,0::\nreef:200,40,120::")
    assert assert_as_drawn(cvat, NAMED).drawn
    for split, seeds in SPLITS.items():
        save(cvat / f"ImageSets/Segmentation/{split}.txt", "\n".join(f"{seed:03}" for seed in seeds))
        write_masks(roboflow / split, roboflow / split, seeds, suffix="_mask.png")
        save(roboflow / split / "_classes.csv", "Pixel Value, Class\n0, water\n1, fish\n2, reef")
    for root in (cvat, roboflow):
        assert [each.name for each in assert_as_drawn(root, NAMED).splits["test"].samples] == ["005"]


def test_black_and_white_masks_without_a_list_have_two_classes(tmp_path):
    write_masks(tmp_path / "images", tmp_path / "masks", SEEDS, lambda mask: np.uint8(mask > 0) * 255)
    dataset = open_dataset("own", tmp_path)
    assert dataset.classes == ("background", "foreground")
    assert np.array_equal(read_truth(samples(dataset)[0], dataset), labels(0) > 0)


def smoothed(mask):
    colours = COLOURS[mask]
    colours[2, 2:14] = COLOURS[:2].mean(0)
    return colours


@pytest.mark.parametrize(
    ("form", "listed", "cause"),
    [
        (smoothed, None, 'smoothed edges.*"class1": "#c82878"'),
        (lambda mask: np.uint8([0, 128, 255])[mask], None, "255, which may be a class or unlabelled"),
        (lambda mask: COLOURS[mask], "a\nb\nc", "holds colours"),
        (with_own_palette, "a\nb\nc", "number the same colours in different ways"),
    ],
)
def test_masks_that_can_be_read_in_two_ways_are_refused(tmp_path, form, listed, cause):
    write_masks(tmp_path / "images", tmp_path / "masks", SEEDS, form)
    if listed:
        save(tmp_path / "classes.txt", listed)
    with pytest.raises(InputError, match=cause):
        check_dataset(open_dataset("own", tmp_path))


def test_a_blend_of_colours_is_unlabelled_and_an_area_of_a_strange_one_is_refused(tmp_path):
    write_masks(tmp_path / "images", tmp_path / "masks", SEEDS, smoothed)
    save(tmp_path / "harness.yaml", DECLARED["harness.yaml"])
    dataset, expected = open_dataset("own", tmp_path), labels(0)
    expected[2, 2:14] = 255
    assert np.array_equal(read_truth(samples(dataset)[0], dataset), expected)
    save(tmp_path / "harness.yaml", 'classes: {water: "#00005a", fish: "#fac800"}')
    with pytest.raises(InputError, match="the colours #c82878, which stand for no class"):
        check_dataset(open_dataset("own", tmp_path))


@pytest.mark.parametrize(
    ("form", "declared", "classes", "into"),
    [
        (np.copy, "unlabelled: 0", ("fish", "reef"), [255, 0, 1]),
        (np.copy, "unlabelled: [Fish]", ("water", "reef"), [0, 255, 1]),
        (np.copy, "merge: {life: [fish, reef]}", ("water", "life"), [0, 1, 1]),
        (np.copy, "merge: {water: reef}", ("water", "fish"), [0, 1, 0]),
        (lambda mask: np.uint8([0, 1, 9])[mask], "classes: [water, fish]\nunlabelled: [9]", NAMED[:2], [0, 1, 255]),
        (COLOURS.__getitem__, DECLARED["harness.yaml"] + '\nunlabelled: ["#fac800"]', NAMED[::2], [0, 255, 1]),
        (COLOURS.__getitem__, DECLARED["harness.yaml"] + "\nmerge: {water: [reef]}", NAMED[:2], [0, 1, 0]),
    ],
)
def test_the_loss_and_the_score_see_the_declared_labels(tmp_path, form, declared, classes, into):
    from harness import Recipe
    from harness.compute.batches import SemanticBatches

    root, expected = tmp_path / "own", np.uint8(into)[labels(0)]
    for split in ("train", "test"):
        write_masks(root / split / "images", root / split / "masks", [0], form)
    save(root / "classes.txt", "\n".join(NAMED))
    save(root / "harness.yaml", declared)
    dataset = open_dataset("own", root)
    assert dataset.classes == classes
    recipe = Recipe(steps=1, batch=1, lr=1, size="48x32")
    seen = SemanticBatches(dataset.splits["train"].samples, recipe, 0, dataset)[0]["labels"][0, :32, :48].numpy()
    assert np.array_equal(seen, expected) or np.array_equal(seen, expected[:, ::-1])

    (tmp_path / "predicted").mkdir()
    write_labels(tmp_path / "predicted/000.png", np.where(expected == 255, 1, expected), palette(dataset))
    assert score(dataset, "test", tmp_path / "predicted").per_class == dict.fromkeys(classes, 100)
    write_labels(tmp_path / "predicted/000.png", np.zeros_like(expected), palette(dataset))
    share = 100 * (expected == 0).sum() / (expected != 255).sum()
    assert list(score(dataset, "test", tmp_path / "predicted").per_class.values()) == pytest.approx([share, 0])


def test_a_declaration_on_suims_colours(tmp_path):
    for split in ("train_val", "TEST"):
        write_masks(
            tmp_path / split / "images",
            tmp_path / split / "masks",
            [0],
            np.uint8([[0] * 3, [255] * 3, [255, 255, 0]]).__getitem__,
        )
    save(tmp_path / "harness.yaml", 'unlabelled: ["#ffffff"]')
    dataset = open_dataset("suim", tmp_path)
    assert np.array_equal(read_truth(samples(dataset)[0], dataset), np.uint8([0, 255, 5])[labels(0)])
    assert "other labels than SUIM's, by its harness.yaml" in dataset.departures


@pytest.mark.parametrize(
    ("declared", "name"), [("merge: {life: [fish, reef]}", "life"), ("unlabelled: [reef]", "fish")]
)
def test_declared_classes_of_objects(tmp_path, declared, name):
    for split in ("train", "test"):
        coco = write_coco(tmp_path / split, tmp_path / f"annotations/{split}.json", [0])
    save(tmp_path / "harness.yaml", declared)
    found = [{**each, "category_id": 1, "score": each["category_id"]} for each in coco["annotations"]]
    save(tmp_path / "found.json", found)  # The reef comes first: as a false positive it would halve the AP.
    dataset = open_dataset("own", tmp_path)
    assert score(dataset, "test", tmp_path / "found.json").per_class == pytest.approx({name: 100})
    for each in (dataset, open_dataset("own", tmp_path, classes="agnostic")):
        assert np.array_equal(painted(samples(each)[0]), labels(0) > 0 if name == "life" else labels(0) == 1)


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ("seed: 1\nmerges: {}", "harness.yaml:2: unknown key 'merges'. Did you mean 'merge'"),
        ("classes:\n  water: #000000\n  fish: 1", "a colour needs quotes"),
        ("classes: {water: 0, fish: 0}", "two classes the same value"),
        ("merge: {life: [fsh]}", "unknown class 'fsh'. Did you mean 'fish'"),
        ("merge: {a: [fish], b: [fish]}", "fish is named twice"),
        ("merge: {reef: [fish], water: [reef]}", "reef is itself merged"),
        ("unlabelled: [fish, reef]", "too few classes"),
        ('unlabelled: ["#ffffff"]', "the masks hold values"),
        ("groups: '('", "regular expression"),
        ("groups: dive", "does not match 000, 001"),
        ("test: 20", "add up to 0.9 at most"),
        ("format: 2", "format: it must be 1"),
        ("- a", "keys with values"),
    ],
)
def test_a_faulty_declaration_is_named(tmp_path, declared, cause):
    write_masks(tmp_path / "images", tmp_path / "masks", range(3))
    save(tmp_path / "classes.txt", "\n".join(NAMED))
    save(tmp_path / "harness.yaml", declared)
    with pytest.raises(InputError, match=cause):
        open_dataset("own", tmp_path)


def test_fingerprints_are_those_that_stored_runs_hold():
    stored = Path(__file__).parents[1] / "stored/format-1/runs"
    [folder] = (stored / "generated").iterdir()
    for task, method in (("semantic", "segformer"), ("instance", "s4net")):
        record = json.loads(next(stored.glob(f"{method}-*/run.json")).read_text())
        assert open_dataset("generated", folder, task).fingerprint("test") == record["data"]["test_fingerprint"]


def test_a_result_says_whether_its_data_is_official(toy, scenes, tmp_path, monkeypatch):
    from harness.data.catalog import OFFICIAL
    from harness.data.record import data_record

    [row] = toy().rows
    data = json.loads(next(Path(row["run"]).glob("test-*/result.json")).read_text())["data"]
    assert (data["official"], data["fingerprints"]["train"]) == (False, open_dataset("a", scenes).fingerprint("train"))

    for split in ("training", "validation"):
        write_masks(tmp_path / "dut/images" / split, tmp_path / "dut/annotations" / split, [0, 1])
    assert not data_record(open_dataset(path=tmp_path / "dut"))["official"]
    for split in ("train", "test"):
        monkeypatch.setitem(OFFICIAL["dut"].sizes, split, 2)
    assert data_record(open_dataset(path=tmp_path / "dut"))["official"]
    save(tmp_path / "dut/classes.txt", "\n".join(NAMED))
    assert not data_record(open_dataset(path=tmp_path / "dut"))["official"]


def test_the_how_to(cli, offered, tmp_path):
    for dive in range(3):
        folders = (tmp_path / "export" / kind / f"dive{dive}" for kind in ("images", "masks"))
        write_masks(
            *folders, range(4 * dive, 4 * dive + 4), lambda mask: np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0]])[mask]
        )
    pack(tmp_path / "export", tmp_path / "export.zip")
    shutil.copytree(tmp_path / "export", tmp_path / "survey")
    done = follow("own-data.md", cli, {"--only reef\n": "--only reef --dry-run\n"})
    assert "semantic: water, life" in done["harness data add survey survey"].out


@pytest.mark.parametrize("parent", ["sea-life", "fish"])
def test_roboflows_parent_category_is_no_class(tmp_path, parent):
    for seed, split in enumerate(("train", "valid", "test")):
        coco = write_coco(tmp_path / split, file := tmp_path / split / "_annotations.coco.json", [seed])
        classes = [each | {"supercategory": parent} for each in coco["categories"]]
        coco["categories"] = [{"id": 0, "name": parent, "supercategory": "none"}, *classes]
        save(file, coco | {"annotations": coco["annotations"][seed % 2 :]})  # `valid` has no fish.
    dataset = open_dataset("own", tmp_path)
    assert (dataset.classes, {each.category_ids for each in dataset.splits.values()}) == (("fish", "reef"), {(1, 2)})


def test_a_test_file_of_an_unusual_name_is_not_passed_over(tmp_path):
    for seed, name in enumerate(("train", "val", "test_annotations", "train_old", "everything")):
        write_coco(tmp_path / "images", tmp_path / f"annotations/{name}.json", [seed])
    names = {name: split.samples[0].name for name, split in open_dataset("own", tmp_path).splits.items()}
    assert names == {"train": "000.jpg", "val": "001.jpg", "test": "002.jpg"}


def test_an_empty_yolo_split_is_refused(tmp_path):
    write_yolo(tmp_path / "train/images", tmp_path / "train/labels", [0])
    save(tmp_path / "data.yaml", "names: [fish, reef]")
    for kind in ("images", "labels"):
        (tmp_path / "test" / kind).mkdir(parents=True)
    with pytest.raises(InputError, match="test/images holds no image"):
        open_dataset("own", tmp_path)
