"""Drawn splits: seeded, recorded, and without a group or a near duplicate on two sides."""

import json
import shutil
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageEnhance

from harness import InputError
from harness.data import similar
from harness.data.find import open_dataset
from harness.data.splits import with_holdout, without_test_copies
from tests.harness.exports import labels, picture, save, sides, write_masks, write_yolo


def write_frames(root, scenes):
    """Of each scene: three frames of a pan, and a brighter copy of the first."""
    for seed in scenes:
        wide = picture(seed, (200, 128))
        views = [wide.crop((left, 0, left + 192, 128)).resize((48, 32)) for left in (0, 4, 8)]
        for number, view in enumerate([*views, ImageEnhance.Brightness(views[0]).enhance(1.15)]):
            save(root / f"images/{number}-{seed}.jpg", view)
            save(root / f"masks/{number}-{seed}.png", labels(seed))


def sides_by(dataset, key):
    return Counter(group for group, _ in {(key(name), side) for name, side in sides(dataset).items()})


def test_the_seed_alone_decides(tmp_path):
    write_masks(tmp_path / "a/images", tmp_path / "a/masks", range(40))
    first = sides(open_dataset(path=tmp_path / "a"))
    assert Counter(first.values()) == {"train": 28, "val": 6, "test": 6}
    assert sides(open_dataset(path=shutil.copytree(tmp_path / "a", tmp_path / "b"))) == first
    save(tmp_path / "b/harness.yaml", "seed: 1")
    assert sides(open_dataset(path=tmp_path / "b")) != first
    save(tmp_path / "b/harness.yaml", "val: 0\ntest: 0.5")
    assert Counter(sides(open_dataset(path=tmp_path / "b")).values()) == {"train": 20, "test": 20}


def test_near_duplicates_share_a_split_under_every_seed(tmp_path):
    write_frames(tmp_path, range(12))
    for seed in range(4):
        save(tmp_path / "harness.yaml", f"seed: {seed}")
        dataset = open_dataset(path=tmp_path)
        assert set(sides_by(dataset, lambda name: name[2:]).values()) == {1}
        assert list(map(len, dataset.splits.values())) == [32, 8, 8]


def test_holdout_keeps_near_duplicates_together_and_test_copies_can_be_left_out(tmp_path):
    write_frames(tmp_path / "train", range(8))
    write_frames(tmp_path / "test", [7, 8])
    dataset = without_test_copies(open_dataset(path=tmp_path))
    assert {each.name[2:] for each in dataset.splits["train"].samples} == set("0123456")
    assert dataset.departures == ("4 copies and near duplicates of test images left out of training",)
    held = with_holdout(dataset, 0.3)
    assert (len(held.splits["val"]), set(sides_by(held, lambda name: name[2:]).values())) == (8, {1})
    assert held.fingerprint("test") == open_dataset(path=tmp_path).fingerprint("test")


@pytest.mark.parametrize(
    ("name", "declared"),
    [
        ("{kind}/d{dive}/{n}", ""),
        ("d{dive}/{kind}/{n}", ""),
        ("{kind}/d{dive}_{n}", "groups: '^(d\\d)_'"),
        ("{kind}/d{dive}_jpg.rf.{n}", ""),
    ],
)
def test_groups_share_a_split(tmp_path, name, declared):
    sizes = [9, 1, 4, 2, 6, 3]
    for dive, size in enumerate(sizes):
        for n in range(size):
            save(tmp_path / f"{name.format(kind='images', dive=dive, n=n)}.jpg", picture(10 * dive + n))
            save(tmp_path / f"{name.format(kind='masks', dive=dive, n=n)}.png", labels(n))
    for seed in range(4):
        save(tmp_path / "harness.yaml", f"{declared}\nseed: {seed}")
        dataset = open_dataset(path=tmp_path)
        assert sides_by(dataset, lambda name: name[:2]) == {f"d{dive}": 1 for dive in range(6)}
        assert (len(dataset.splits), len(sides(dataset))) == (3, sum(sizes))


def test_one_scene_cannot_be_split(tmp_path):
    write_frames(tmp_path, [0])
    with pytest.raises(InputError, match="its 4 images are all of one group, or near duplicates"):
        open_dataset(path=tmp_path)


def test_an_added_dataset_keeps_its_split_as_it_grows(cli, tmp_path):
    write_masks(tmp_path / "export/images", tmp_path / "export/masks", range(10))
    assert cli("data", "add", "reef", "export").code == 0
    before, root = sides(open_dataset("reef")), Path("data/reef")
    tested = json.loads((root / "harness-split.json").read_text())["test"]
    assert tested == [name for name, side in before.items() if side == "test"]
    write_masks(root / "images", root / "masks", range(10, 20))
    for path in list(root.glob(f"*/{tested[0]}.*")):
        shutil.copy(path, path.with_stem("again"))
    assert sides(open_dataset("reef")) == before | {f"0{n}": "train" for n in range(10, 20)} | {"again": "test"}
    save(root / "harness.yaml", "seed: 5")
    with pytest.raises(InputError, match="was drawn by another rule"):
        open_dataset("reef")


def test_a_run_records_the_split_that_it_drew_and_leaves_the_folder_alone(toy, tmp_path):
    root = tmp_path / "export"
    write_masks(root / "images", root / "masks", range(10))
    files = sorted(root.rglob("*"))
    [row] = toy("--set", "drop_test_copies=true", data=root).rows
    [record] = (json.loads(path.read_text()) for path in Path("runs/splits").iterdir())
    assert record["test"] == sorted(path.stem for path in Path(row["run"]).glob("test-*/predictions/*.png"))
    assert json.loads(Path(row["run"], "run.json").read_text())["data"]["drawn_split"] == record["rule"]
    assert sorted(root.rglob("*")) == files


def test_the_search_for_large_datasets_finds_what_comparing_every_pair_does(monkeypatch):
    rng = np.random.default_rng(0)
    patterns = rng.standard_normal((3000, 64))
    patterns[:300] = patterns[300:600] + 0.4 * rng.standard_normal((300, 64))
    patterns *= 127 / np.linalg.norm(patterns, axis=1, keepdims=True)
    seen = [similar.Look(str(n), each.astype(np.int8).tobytes().hex() + "00" * 12) for n, each in enumerate(patterns)]
    expected = [[n, n + 300] for n in range(300)] + [[n] for n in range(600, 3000)]
    assert similar.clusters(seen) == expected
    monkeypatch.setattr(similar, "EXACT_UP_TO", 0)
    assert similar.clusters(seen) == expected


def test_a_new_image_does_not_shuffle_a_split_that_has_no_record(tmp_path):
    write_masks(tmp_path / "images", tmp_path / "masks", range(5, 65))
    before = sides(open_dataset(path=tmp_path))
    for seed in range(5):
        write_masks(tmp_path / "images", tmp_path / "masks", [seed])
        after = sides(open_dataset(path=tmp_path))
        moved = [{side, after[name]} for name, side in before.items() if side != after[name]]
        assert len(moved) <= 3
        assert {"train", "test"} not in moved
        before = after


@pytest.mark.parametrize("folder", ["export", "data/reef"])
def test_a_split_outlasts_another_encoding_of_accents(cli, tmp_path, folder):
    write_yolo(tmp_path / "export/images", tmp_path / "export/labels", range(12))
    save(tmp_path / "export/data.yaml", "names: [fish, reef]")
    for path in list(tmp_path.glob("export/*/0*")):
        path.rename(path.with_name(f"re\u0301cif{path.name}"))
    assert cli("data", "add", "reef", "export").code == 0
    before = {unicodedata.normalize("NFC", name): side for name, side in sides(open_dataset(path=Path(folder))).items()}
    for path in list(Path(folder).glob("*/re*")):
        path.rename(unicodedata.normalize("NFC", str(path)))
    assert sides(open_dataset(path=Path(folder))) == before


def scored_names(row):
    return sorted(path.stem for path in Path(row["run"]).glob("test-*/predictions/*.png"))


def test_a_hidden_test_split_is_not_scored_and_its_run_is_no_final_one(toy, cli, tmp_path):
    root = tmp_path / "reef"
    write_masks(root / "train/images", root / "train/masks", range(8))
    write_masks(root / "test/images", root / "test/masks", range(8, 11))
    flags = "--holdout", "0.25", "--set", "validations=0"
    done = toy(*flags, "--set", "hide_test=true", data=root)
    [tried] = done.rows
    assert 'caution">validation split<' in Path(done.json["report"]).read_text()
    assert "on the validation split" in cli("compare", tried["run"], tried["run"]).out
    [record] = (json.loads(path.read_text()) for path in Path("runs/splits").iterdir())
    assert scored_names(tried) == record["val"] and len(record["val"]) == 2
    assert "scored on the validation split in place of the test split" in tried["differences"]
    refused = cli("submit", tried["run"], "--data", f"own={root}")
    assert refused.code == 2 and "without hide_test" in refused.err

    [final] = toy(*flags, data=root).rows
    assert scored_names(final) == record["test"] and len(record["test"]) == 3
    assert not cli("compare", final["run"], final["run"], "--json").json["on_validation"]
    [tracked] = toy("--holdout", "0.25", "--set", "hide_test=true", "--set", "track_test=true", data=root).rows
    assert json.loads(Path(tracked["run"], "training.json").read_text())["scores"].keys() == {"validation"}
    shutil.rmtree(root)
    for row, more in ((tried, ["--set", "hide_test=true"]), (final, [])):
        assert cli("report", "suite.yaml", "--json", *flags, *more).rows[0]["run"] == row["run"]


def test_hiding_the_test_split_needs_one_validation_split_for_all_rows(toy, tmp_path):
    root = tmp_path / "reef"
    write_masks(root / "train/images", root / "train/masks", range(8))
    write_masks(root / "test/images", root / "test/masks", range(8, 11))
    without = toy("--set", "hide_test=true", data=root)
    assert without.code == 2 and "Add --holdout" in without.err
    rows = "[{method: toy, label: a, set: {holdout: 0.25}}, {method: toy, label: b, set: {holdout: 0.5}}]"
    mixed = toy("--set", "hide_test=true", rows=rows, data=root)
    assert mixed.code == 2 and "would be scored on other images" in mixed.err
