"""Predictions come out of an entry as they went in."""

import bz2
import io
import json
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as coco_mask

from harness.data.find import open_dataset
from harness.errors import InputError
from harness.leaderboard import archive, outlines
from tests.leaderboard.entries import write_predictions

SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=12) | st.sampled_from([(3, 700), (700, 3)])


@settings(derandomize=True, deadline=None)
@given(arrays(np.uint8, SHAPES, elements=st.sampled_from([0, 1, 2, 255])))
def test_any_label_image_comes_back(labels):
    flat = labels.ravel()
    changes = np.flatnonzero(np.diff(flat.astype(int), prepend=0))
    file = io.BytesIO(outlines.pack(changes, *labels.shape, flat[changes]))
    runs, values = outlines.unpack(file.read, *labels.shape, True)
    assert np.repeat(values, runs).tolist() == flat.tolist()
    assert not file.read()


@settings(derandomize=True, deadline=None)
@given(arrays(bool, SHAPES))
def test_run_lengths_are_those_that_pycocotools_encoded(mask):
    expected = [0] * int(mask[0, 0]) + [len(list(run)) for _, run in groupby(mask.T.ravel())]
    assert outlines.run_lengths(coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"]).tolist() == expected


def test_label_images_come_back_and_take_less_room(reef, tmp_path):
    dataset, given = open_dataset(path=reef), write_predictions(reef, "semantic", 3, tmp_path / "given")
    archive.write_archive(tmp_path / "packed", {"of": "reef"}, dataset, given)
    archive.extract(tmp_path / "packed", dataset, tmp_path)
    for file in given.iterdir():
        assert np.array_equal(Image.open(file), Image.open(tmp_path / file.name))
    assert (tmp_path / "packed").stat().st_size < sum(file.stat().st_size for file in given.iterdir()) / 1.5
    assert archive.read_header(tmp_path / "packed") == {"of": "reef"}


def test_objects_come_back_from_every_form_of_mask(reef, tmp_path):
    dataset, path = open_dataset(path=reef, task="instance"), write_predictions(reef, "instance", 3, tmp_path / "given")
    odd = [
        [[5, 5, 40, 5, 40, 30]],
        *({"size": [64, 96], "counts": c} for c in ([0, 6144], [6144], [9, 0, 5, 30, 6100])),
    ]
    given = [
        *json.loads(path.read_text()),
        *({"image_id": 2, "category_id": 3, "score": 0.1, "segmentation": each} for each in odd),
    ]
    path.write_text(json.dumps(given))
    archive.write_archive(tmp_path / "packed", {}, dataset, path)
    found = json.loads(archive.extract(tmp_path / "packed", dataset, tmp_path).read_text())
    for before, after in zip(given, found, strict=True):
        mask = before.pop("segmentation")
        mask = (
            mask if isinstance(mask, dict) and isinstance(mask["counts"], str) else coco_mask.frPyObjects(mask, 64, 96)
        )
        assert np.array_equal(coco_mask.decode(mask).squeeze(), coco_mask.decode(after.pop("segmentation")))
        assert before == after


@pytest.mark.parametrize("task", ["semantic", "instance"])
def test_damage_is_an_error_and_never_a_crash(reef, tmp_path, task):
    dataset, path = open_dataset(path=reef, task=task), tmp_path / "packed"
    archive.write_archive(path, {}, dataset, write_predictions(reef, task, 3, tmp_path / "given"))
    content, rng, refused = bz2.decompress(path.read_bytes()), np.random.default_rng(0), 0
    for _ in range(60):
        damaged = bytearray(content)
        damaged[rng.integers(3, 300)] = rng.integers(256)
        path.write_bytes(bz2.compress(damaged))
        try:
            archive.extract(path, dataset, tmp_path)
        except InputError as error:
            refused += "is damaged" in str(error)
    assert refused > 20


def test_a_file_that_unpacks_past_the_limit_is_refused(reef, tmp_path, monkeypatch):
    dataset, path = open_dataset(path=reef), tmp_path / "packed"
    archive.write_archive(path, {}, dataset, write_predictions(reef, "semantic", 3, tmp_path / "given"))
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 500)
    with pytest.raises(InputError, match="past the limit of 500 bytes"):
        archive.extract(path, dataset, tmp_path)
