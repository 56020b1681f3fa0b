"""The pictures that a run stores, and which of them a page holds."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from harness.data.load import load_dataset
from harness.data.masks import palette, read_truth
from harness.engine import gallery as galleries
from harness.engine.overlays import _object_regions
from harness.engine.previews import OVERLAYS, SCENES
from harness.engine.recall import recall
from harness.recipe import Size
from harness.suite.load import load_suite
from harness.suite.plan import Request, make_plan
from tests.reports.conftest import SHIFTS
from tests.reports.stored import store


def outcomes(suite="suite.yaml"):
    cells = make_plan(load_suite(Path(suite)), Request())
    found = recall(cells, Request())
    return {cell.label: found[cell.jobs[0].id] for cell in cells}


def painted(picture):
    return np.asarray(Image.open(io.BytesIO(picture)).convert("RGBA"))


def test_overlays_paint_the_classes_and_orders_follow_the_labels(report):
    gallery, dataset = galleries.make_gallery(outcomes()), load_dataset("own", "semantic", Path("data"))
    truths = [read_truth(sample, dataset) for sample in dataset.splits["test"].samples]
    moved = {row: [np.roll(each, shift(at), 1) for at, each in enumerate(truths)] for row, shift in SHIFTS.items()}
    for picture, labels in (
        (gallery.scenes[7].truth, truths[7]),
        (gallery.scenes[7].predictions["Poor"], moved["Poor"][7]),
    ):
        rgba = painted(picture)
        assert ((rgba[..., 3] > 0) == (labels > 0)).all()
        inside = rgba[..., 3] % 255 > 0
        assert inside.any()
        assert (rgba[inside, :3] == np.array(palette(dataset))[labels[inside]]).all()
    assert [gallery.worst[row][0][:2] for row in SHIFTS] == [(7, 1), (3, 1), (8, 1)]
    exact = [100 * (ours != theirs).mean() for ours, theirs in zip(moved["Poor"], moved["Good"], strict=True)]
    order = gallery.disputed["Poor", "Good"]
    assert order[0][0] == np.argmax(exact)
    assert [value for *_, value in order] == pytest.approx([exact[index] for index, *_ in order], abs=2.5)


def test_detections_are_drawn_on_their_own_image(report):
    Path("objects.yaml").write_text("dataset: own\nrows: [{method: mask-rcnn}]")
    store("objects.yaml", Request(data={"own": Path("data")}), shift=0)
    for scene in galleries.make_gallery(outcomes("objects.yaml")).scenes:
        assert painted(scene.truth)[..., 3].any()
        assert (painted(scene.predictions["mask-rcnn"]) == painted(scene.truth)).all()


@pytest.mark.parametrize("order", [1, -1])
def test_the_smaller_of_two_objects_shows(order):
    small, large = np.eye(4, dtype=np.uint8), np.ones((4, 4), np.uint8)
    regions = _object_regions(iter([(5, small), (9, large)][::order]), Size(4, 4))
    assert (np.array([0, *regions.labels])[regions.places] == 9 - 4 * small).all()


def test_a_bounded_page_keeps_the_extremes_with_their_true_places(report, monkeypatch):
    whole = galleries.make_gallery(outcomes())
    monkeypatch.setattr(galleries, "MOST_SCENES", 7)
    part = galleries.make_gallery(outcomes())
    assert (len(part.scenes), part.total) == (7, 12)

    def named(gallery, order):
        return [(gallery.scenes[index].name, place) for index, place, _ in order]

    for row in SHIFTS:
        assert named(part, part.worst[row])[0] == named(whole, whole.worst[row])[0]
        assert set(named(part, part.worst[row])) < set(named(whole, whole.worst[row]))
    monkeypatch.setattr(galleries, "PAGE_BYTES", 1)
    monkeypatch.setattr(galleries, "LEAST_BYTES", 1)
    pinned = ["test_00000", "test_00011"]
    assert [scene.name for scene in galleries.make_gallery(outcomes(), pinned=pinned).scenes] == pinned


def test_runs_share_one_copy_of_the_images(finished):
    assert len({path.stat().st_ino for path in finished.glob(f"runs/*/test-*/{SCENES}")}) == 1


def test_lost_pictures_do_not_lose_the_report(report):
    found = outcomes()
    found["Poor"].predictions.with_name(SCENES).unlink()
    found["Good"].predictions.with_name(OVERLAYS).write_text("no archive")
    gallery = galleries.make_gallery(found)
    assert (gallery.rows, len(gallery.scenes)) == (["Poor", "Twin"], 12)
    found["Twin"].predictions.with_name(SCENES).unlink()
    assert galleries.make_gallery(found) is None
    assert report("--json").rows[1]["rank"] == 1
