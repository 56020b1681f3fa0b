"""mIoU through `harness score`, against mmsegmentation and by hand."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

SUIM_COLOURS = np.array([[255 * (code >> 2), 255 * (code >> 1 & 1), 255 * (code & 1)] for code in range(8)], np.uint8)


@pytest.fixture
def score(cli):
    def run(truths, predictions, *flags):
        for folder, arrays in (("truth", truths), ("predicted", predictions)):
            Path(folder).mkdir(exist_ok=True)
            for index, array in enumerate(arrays):
                image = array if isinstance(array, Image.Image) else Image.fromarray(np.asarray(array, np.uint8))
                image.save(f"{folder}/{index}.png")
        return cli("score", "--truth", "truth", "--predictions", "predicted", "--json", *flags)

    return run


def test_one_matrix_over_the_split_by_hand(score):
    done = score([[[0, 0, 1, 255]], [[1, 1]]], [[[0, 1, 1, 0]], [[1, 0]]], "--classes", 3).json
    assert done["per_class"] == pytest.approx({"0": 100 / 3, "1": 50, "2": None})
    assert done["metrics"] == pytest.approx({"mIoU": 250 / 6, "mAcc": 350 / 6, "aAcc": 60})


def test_equals_mmsegmentation(score, openmmlab):
    rng = np.random.default_rng(0)
    truths = [rng.choice([0, 1, 2, 4, 255], rng.integers(20, 60, 2)) for _ in range(7)]
    predictions = [
        np.where((rng.random(each.shape) < 0.6) & (each != 255), each, rng.integers(5, size=each.shape))
        for each in truths
    ]
    ours = score(truths, predictions, "--classes", 6).json
    theirs = json.loads(openmmlab("mmseg_miou.py", "truth", "predicted", 6))
    assert list(ours["per_class"].values()) == pytest.approx([*theirs["IoU"][:5], None], abs=1e-9)
    expected = {"mIoU": np.nanmean(theirs["IoU"]), "mAcc": np.nanmean(theirs["Acc"]), "aAcc": theirs["aAcc"]}
    assert ours["metrics"] == pytest.approx(expected, abs=1e-9)


def test_suim_under_each_protocol_by_hand(score):
    # Codes: 0 water, 2 plants, 6 fish, 7 sea-floor. Plants are taken for sea-floor, and fish for water or the reverse.
    truths, predictions = (
        [[[6, 6, 2, 0]], [[6, 0, 0, 0]], [[0, 0, 0, 0]]],
        [[[6, 0, 7, 0]], [[6, 0, 0, 0]], [[6, 0, 0, 0]]],
    )
    coloured = [[SUIM_COLOURS[np.array(each)] for each in arrays] for arrays in (truths, predictions)]
    six = score(*coloured, "--dataset", "suim").json
    assert six["protocol"] == "6 classes at 640x480"
    assert six["per_class"] == pytest.approx({"BW": 80, "HD": None, "WR": None, "RO": None, "RI": None, "FV": 50})
    assert list(six["protocols"].values()) == pytest.approx([65, (50 + 100) / 2])

    eight = score(*coloured, "--dataset", "suim", "--all-classes").json
    assert eight["metrics"]["mIoU"] == pytest.approx((700 / 9 + 0 + 50 + 0) / 4)
    assert list(eight["protocols"].values()) == pytest.approx([eight["metrics"]["mIoU"], 65, 65, 75])


def test_indices_colours_and_palettes_give_one_score(score):
    labels = np.random.default_rng(0).integers(6, size=(48, 64)).astype(np.uint8)
    colours = SUIM_COLOURS[[0, 1, 3, 4, 5, 6]][labels]
    foreign = Image.fromarray(labels)
    foreign.putpalette(list(range(18)))
    painted = Image.fromarray(labels + 10)
    painted.putpalette([0] * 30 + SUIM_COLOURS[[0, 1, 3, 4, 5, 6]].ravel().tolist())
    forms = [
        labels,
        colours,
        np.dstack([labels] * 3),
        painted,
        foreign,
        Image.fromarray(labels.astype(np.uint16)),
    ]
    assert score([colours] * 6, forms, "--dataset", "suim").json["metrics"]["mIoU"] == 100


@pytest.mark.parametrize(
    ("predictions", "cause"),
    [
        ([[[0, 1]]], "no prediction for 1"),
        ([[[0, 1]]] * 3, "predictions without truth: 2"),
        ([[[0, 1]], [[0, 1, 1]]], "1.png is 3x1, but it must be 2x1"),
        ([[[0, 1]], [[0, 7]]], "1.png holds the values 7"),
        ([[[0, 1]], [[0, 255]]], "1.png leaves labelled pixels at 255"),
        ([[[0, 1]], [[[0, 0, 0], [9, 0, 0]]]], "1.png holds colours"),
    ],
)
def test_a_bad_prediction_is_refused_by_name(score, predictions, cause):
    done = score([[[0, 1]]] * 2, predictions, "--classes", 2)
    assert (done.code, done.out) == (2, "")
    assert cause in done.err


def test_a_palette_that_can_be_read_both_ways_is_refused(score):
    image = Image.fromarray(np.uint8([[0, 1]]))
    image.putpalette([0, 0, 0, 255, 0, 0])  # Red is the robots' colour, and 1 the divers' index.
    assert "0.png has a palette of the dataset's colours" in score([[[0, 1]]], [image], "--dataset", "suim").err


def test_black_and_white_truth_is_refused(score):
    done = score([[[0, 255]], [[0, 0]]], [[[0, 0]]] * 2, "--classes", 2)
    assert done.code == 2
    assert "hold only 0 and 255" in done.err
