"""`harness data check`, and the checks before training."""

import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from harness import InputError
from harness.data import check, memo
from harness.data.find import open_dataset
from tests.harness.exports import COLOURS, labels, picture, save, write_coco, write_masks


def found(done, number=0):
    findings = done.json["datasets"][number]["findings"]
    return sorted(
        (each["level"], each["kind"], *sorted(Path(file).name for file in each["files"])) for each in findings
    )


@pytest.fixture
def masks(tmp_path):
    root = tmp_path / "reef"
    for split, seeds in (("train", range(10)), ("test", range(10, 13))):
        write_masks(root / split / "images", root / split / "masks", seeds, COLOURS.__getitem__)
    save(root / "harness.yaml", {"classes": dict(zip(["water", "fish", "reef"], COLOURS.tolist(), strict=True))})
    return root


def cut(path):
    path.write_bytes(path.read_bytes()[:-40])


def test_clean_data_passes_with_its_pixels_counted(cli, masks):
    done = cli("data", "check", masks, "--json")
    assert (done.code, done.json["passed"], found(done)) == (0, True, [])
    expected = np.bincount(np.ravel([labels(seed) for seed in range(10, 13)])).tolist()
    assert list(done.json["datasets"][0]["counts"]["test"].values()) == expected


def test_each_fault_of_masks_is_found_and_a_run_lists_the_errors_at_once(cli, toy, masks):
    train = masks / "train"
    (train / "images/000.jpg").write_bytes(b"<html>")
    cut(train / "images/001.jpg")
    cut(train / "masks/002.png")
    (train / "masks/003.png").unlink()
    (train / "images/004.jpg").unlink()
    save(train / "masks/005.png", COLOURS[labels(5)][:30])
    save(train / "masks/006.png", COLOURS[labels(6)] + 3)
    shutil.copy(masks / "test/images/010.jpg", train / "images/007.jpg")
    Image.open(masks / "test/images/011.jpg").save(train / "images/008.jpg", quality=40)
    save(train / "masks/009.png", COLOURS[labels(9)] // 2)
    for seed in range(10, 13):
        save(masks / f"test/masks/0{seed}.png", COLOURS[labels(seed) % 2])
    done = cli("data", "check", masks, "--json")
    assert done.code == 1
    assert found(done) == [
        ("error", "size mismatch", "005.png"),
        ("error", "unknown class", "009.png"),
        ("error", "unpaired", "003.jpg"),
        ("error", "unpaired", "004.png"),
        ("error", "unreadable", "000.jpg"),
        ("error", "unreadable", "001.jpg"),
        ("error", "unreadable", "002.png"),
        ("leak", "duplicate across splits", "007.jpg", "010.jpg"),
        ("leak", "near duplicate across splits", "008.jpg", "011.jpg"),
        ("warning", "impure colours", "006.png"),
        ("warning", "missing class"),
    ]
    assert "errors: 7, leaks: 2, warnings: 2" in cli("data", "check", masks).out
    run = toy(data=masks)
    assert (run.code, list(Path("runs").glob("toy-*"))) == (2, [])
    assert [name for name in ("000", "001", "002", "003", "004", "005", "009") if name not in run.err] == []


def test_a_fault_that_only_the_pixels_show_exits_with_2_before_any_job(toy, masks):
    cut(masks / "test/images/012.jpg")
    done = toy(data=masks)
    assert (done.code, list(Path("runs").glob("toy-*"))) == (2, [])
    assert "012.jpg cannot be read" in done.err


def test_each_fault_of_a_coco_file_is_found(cli, tmp_path):
    coco = write_coco(tmp_path / "train", tmp_path / "annotations/train.json", range(6))
    objects = coco["annotations"]
    objects[0]["segmentation"].append([1, 1, 5, 5])
    objects[2]["segmentation"][0].pop()
    objects[4]["segmentation"] = [[100, 100, 120, 100, 120, 120]]
    objects[5]["id"], objects[6]["image_id"], coco["images"][4]["width"] = 0, 77, 50
    (tmp_path / "train/005.jpg").unlink()
    save(tmp_path / "annotations/train.json", coco)
    test = write_coco(tmp_path / "test", tmp_path / "annotations/test.json", [6, 7])
    save(tmp_path / "annotations/test.json", {**test, "images": [*test["images"], test["images"][0]]})
    assert found(cli("data", "check", f"own={tmp_path}", "--json")) == [
        ("error", "broken polygon", "001.jpg"),
        ("error", "repeated id", "test.json"),
        ("error", "size mismatch", "004.jpg"),
        ("error", "unknown id", "train.json"),
        ("error", "unpaired", "005.jpg"),
        ("warning", "broken polygon", "002.jpg"),
        ("warning", "broken polygon", "train.json"),
        ("warning", "duplicate within a split", "006.jpg"),
        ("warning", "repeated id", "train.json"),
    ]


def test_duplicates_across_datasets_and_groups_across_splits(cli, masks, tmp_path):
    other = tmp_path / "other"
    write_coco(other / "train", other / "annotations/train.json", [0, 50])
    write_coco(other / "test", other / "annotations/test.json", [60, 51])
    save(other / "test/060.jpg", picture(1, (96, 64)).resize((48, 32)))
    done = cli("data", "check", masks, other, "--json")
    expected = [
        ("warning", "duplicate across datasets", "000.jpg", "000.jpg"),
        ("warning", "near duplicate across datasets", "001.jpg", "060.jpg"),
    ]
    assert (done.code, found(done, 0), found(done, 1)) == (0, expected, expected)
    save(other / "harness.yaml", "groups: '^..'")
    done = cli("data", "check", other)
    assert (done.code, "the group 05 is in test and train" in done.out) == (1, True)


def test_what_is_remembered_lasts_only_while_the_files_do(masks, monkeypatch):
    monkeypatch.setattr(memo, "SETTLED_NS", 0)
    first = open_dataset(path=masks)
    check.check_dataset(first)
    fingerprint = first.fingerprint("train")
    with monkeypatch.context() as patch:
        patch.setattr(check, "check_labels", None)
        patch.setattr("harness.data.model.file_digest", None)
        check.check_dataset(again := open_dataset(path=masks))
        assert again.fingerprint("train") == fingerprint
    save(masks / "train/masks/003.png", COLOURS[labels(3)][:30])
    assert open_dataset(path=masks).fingerprint("train") != fingerprint
    with pytest.raises(InputError, match=r"003\.jpg is 48x32"):
        check.check_dataset(open_dataset(path=masks))


def test_a_changed_annotation_is_never_served_an_old_fingerprint(tmp_path, monkeypatch):
    monkeypatch.setattr(memo, "SETTLED_NS", 0)
    for split in ("train", "test"):
        coco = write_coco(tmp_path / split, tmp_path / f"annotations/{split}.json", [0])
    before = open_dataset(path=tmp_path).fingerprint("test")
    coco["annotations"][0]["segmentation"][0][0] += 0.5
    save(tmp_path / "annotations/test.json", coco)
    assert open_dataset(path=tmp_path).fingerprint("test") != before


def test_the_commands_import_no_torch(masks):
    code = f"from harness.cli import app; import sys\napp(['data', 'check', {str(masks)!r}], standalone_mode=False)"
    subprocess.run(
        [sys.executable, "-c", f"{code}\nassert 'torch' not in sys.modules"], check=True, capture_output=True
    )


@pytest.mark.long
def test_real_suim(cli, real_data):
    done = cli("data", "check", real_data / "suim", "--json")
    kinds = Counter(each[1] for each in found(done))
    assert (kinds["tall mask"], kinds["impure colours"], kinds["duplicate across splits"]) == (37, 85, 4)
    assert (done.code, kinds["duplicate within a split"], "error" in {each[0] for each in found(done)}) == (1, 9, False)
    counts = done.json["datasets"][0]["counts"]["test"]
    assert list(counts.values()) == [20_809_850, 989_553, 2_812_184, 214_210, 6_370_872, 2_595_331]


@pytest.mark.parametrize(
    ("name", "declared", "groups"),
    [
        ("a_jpg.rf.{}", "", ["a_jpg.rf.*"]),
        ("{}_jpg.rf.0", "", []),
        ("dive1/{}", "groups: folders", ["dive1"]),
        ("dive{}/a", "groups: folders", []),
        ("{}", "groups: folders", []),
    ],
)
def test_a_group_in_two_given_splits_is_a_leak(cli, tmp_path, name, declared, groups):
    for seed, split in enumerate(("train", "valid")):
        save(tmp_path / f"reef/{split}/images/{name.format(seed)}.jpg", picture(seed))
        save(tmp_path / f"reef/{split}/masks/{name.format(seed)}.png", labels(seed))
    save(tmp_path / "reef/harness.yaml", declared)
    findings = cli("data", "check", "reef", "--json").json["datasets"][0]["findings"]
    assert [each["message"] for each in findings] == [f"the group {key} is in test and train." for key in groups]
