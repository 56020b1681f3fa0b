"""Any resample's score from the evidence, against scoring a test set that really holds those copies."""

import json
import pickle

import numpy as np
import pytest
from hotcoco import mask as rle

from harness.errors import InputError
from harness.scoring import predictions as reader
from harness.scoring.evidence import load_evidence, save_evidence
from harness.scoring.score import score, score_with_evidence, truth_digest
from harness.scoring.scores import mean_percent
from harness.scoring.truth import load_truth
from harness.stats.bootstrap import resamples
from tests.harness.test_score_instances import random_case, reference
from tests.stats.cases import box_case, coco_case, mask_case, noisy, write_masks


def resampled(truth, results, copies):
    images, annotations, found = [], [], []
    for image, count in zip(sorted(truth["images"], key=lambda each: each["id"]), copies, strict=True):
        for _ in range(count):
            images.append({**image, "id": len(images) + 1})
            for source, target in ((truth["annotations"], annotations), (results, found)):
                for each in (each for each in source if each["image_id"] == image["id"]):
                    target.append({**each, "image_id": len(images), "id": len(target) + 1})
    return {**truth, "images": images, "annotations": annotations}, found


@pytest.mark.parametrize(("seed", "digits"), [(0, 2), (1, 2), (2, 1), (3, 0), (4, 0), (5, -1)])
def test_resampled_ap_equals_pycocotools(tmp_path, seed, digits):
    """Fewer digits give more tied scores, up to all."""
    truth, results = random_case(seed)
    results = [{**each, "score": round(each["score"], digits)} for each in results]
    dataset, path = coco_case(tmp_path, truth, results)
    evidence = score_with_evidence(dataset, "test", path)[1]
    shares = evidence.by_class(resamples(12))
    for row in (0, 1, 500, 999):
        expected, _ = reference(*resampled(truth, results, resamples(12)[row]))
        for name in ("mAP", "AP50", "AP75"):
            assert mean_percent(shares[name][row]) == pytest.approx(expected[name], abs=1e-9)


def test_crowded_objects_are_matched_as_pycocotools_does(tmp_path):
    """Many objects compete for each detection, with equal IoUs, crowds, and areas on the borders between sizes."""
    rng = np.random.default_rng(0)

    def things(count):
        return [
            (int(rng.integers(3)), 1, (*rng.integers(3, size=2) * 4, *rng.choice([28, 32, 36], 2)))
            for _ in range(count)
        ]

    box_case(tmp_path, things(40), [(*each, round(rng.random(), 1)) for each in things(90)], images=3)
    truth, results = (json.loads((tmp_path / name).read_text()) for name in ("truth.json", "results.json"))
    for id, each in enumerate(truth["annotations"], 1):
        each |= {"id": id, "iscrowd": int(id % 20 == 0), "area": rle.area(each["segmentation"])}
    dataset, path = coco_case(tmp_path, truth, results)
    assert score(dataset, "test", path).metrics == pytest.approx(reference({"info": {}, **truth}, results)[0], abs=1e-9)


def test_resampled_miou_equals_that_of_copied_files(tmp_path):
    truths = np.random.default_rng(0).integers(5, size=(6, 12, 16))
    truths[0, :2], truths[3] = 5, 0  # A class in one image, and an image without objects.
    predicted = noisy(truths, 0.3, 1, 5)
    dataset = load_truth(write_masks(tmp_path / "truth", truths), "suim")
    shares = score_with_evidence(dataset, "test", write_masks(tmp_path / "a", predicted))[1].by_class(resamples(6))
    rows = [np.argmin(resamples(6)[:, 0]), np.argmax(resamples(6)[:, 0])]
    for row in rows:
        true, found = (np.repeat(each, resamples(6)[row], 0) for each in (truths, predicted))
        copied = load_truth(write_masks(tmp_path / f"truth{row}", true), "suim")
        scores = score(copied, "test", write_masks(tmp_path / f"a{row}", found))
        ours = {name: mean_percent(each[row]) for name, each in shares.items()}
        assert ours == pytest.approx(scores.metrics | scores.protocols, abs=1e-9)
        ious = [((true == c) & (found == c)).sum() / ((true == c) | (found == c)).sum() for c in np.unique(true)]
        assert ours["6 classes at native size"] == pytest.approx(100 * np.mean(ious), abs=1e-9)


@pytest.fixture(params=["instance", "semantic"])
def case(request, tmp_path):
    if request.param == "instance":
        return box_case(tmp_path, [(0, 1, (0, 0, 50, 50))], [(0, 1, (0, 0, 50, 40), 0.9)], images=2)
    return mask_case(tmp_path, [[[0, 1]], [[2, 2]]], [[[0, 1]], [[2, 0]]])


def test_what_stored_entries_rely_on_stays_the_same(case):
    dataset, path = case
    pinned = {"instance": "c3a3459fee5ea46b35f8661519a60a4c", "semantic": "138f3068a3dbcf7bc8e267f37c2aae7e"}
    assert truth_digest(dataset) == score_with_evidence(dataset, "test", path)[1].truth == pinned[dataset.task]
    assert resamples(5)[[0, -1]].tolist() == [[2, 1, 0, 1, 1], [1, 1, 1, 1, 1]]


def test_evidence_is_stored_whole_and_checked_on_loading(case, tmp_path):
    evidence, path = score_with_evidence(case[0], "test", case[1])[1], tmp_path / "evidence.npz"
    save_evidence(path, evidence)
    np.testing.assert_equal(vars(load_evidence(path)), vars(evidence))
    whole, arrays = path.read_bytes(), dict(np.load(path))
    for content in (b"", whole[:200], pickle.dumps(evidence)):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"evidence\.npz is damaged"):
            load_evidence(path)
    name = "counts" if "counts" in arrays else "objects"
    for change, cause in (
        ({name: arrays[name].astype(object)}, "is damaged"),
        ({name: arrays[name][..., :1]}, "is damaged"),
        ({"header": np.frombuffer(b'{"format": 2}', np.uint8)}, "has format 2"),
    ):
        np.savez(path, **arrays | change)
        with pytest.raises(InputError, match=cause):
            load_evidence(path)


@pytest.mark.parametrize(
    "extra",
    [{}, {"parts": [{"a": 1}, {"a": [{}, {}]}, {}]}, {"note": '}, {"x\\": "}, {' * 9}],
    ids=["plain", "nested", "text"],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_a_file_in_pieces_scores_as_a_whole_one(tmp_path, monkeypatch, extra, indent):
    truth, results = random_case(0)
    results = [{**results[index], **extra} for index in np.random.default_rng(0).permutation(len(results))]
    dataset, path = coco_case(tmp_path, truth, results)
    whole = score(dataset, "test", path)
    path.write_text(json.dumps(results, indent=indent), encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setattr(reader, "PIECE_BYTES", 1500)
    assert max(map(len, reader.read_pieces(path))) < 20
    assert score(dataset, "test", path) == whole


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:-200], "EOF"),
        (lambda text: text + "[]", "trailing"),
        (lambda text: text.replace("0.123", '"high"'), r"at \[300\]\['score'\]"),
        (lambda text: text.replace("0.123", '1, "image_id": 999'), "prediction 300: the truth has no image 999"),
        (
            lambda text: text.replace("0.123", '1, "x": "' + "x" * 30_000 + '"'),
            "prediction 300 is longer than the limit",
        ),
        (lambda text: '{"annotations": ' + text + "}", "must be a JSON list"),
    ],
)
def test_a_fault_in_a_later_piece_is_named(tmp_path, monkeypatch, spoil, cause):
    truth, results = random_case(0)
    results[300]["score"] = 0.123
    dataset, path = coco_case(tmp_path, truth, results)
    path.write_text(spoil(path.read_text()))
    monkeypatch.setattr(reader, "PIECE_BYTES", 1500)
    monkeypatch.setattr(reader, "MAX_PREDICTION_BYTES", 10_000)
    with pytest.raises(InputError, match=cause):
        score(dataset, "test", path)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("", "is blank"),
        ("\ufeff \n", "is blank"),
        ("[]", ""),
        ('[{"image_id": 0, "category_id": 1, "segmentation": [[0, 0, 9, 9]], "score": 1}]', "three points (1)"),
    ],
)
def test_predictions_without_a_mask_score_0(tmp_path, capsys, text, warning):
    dataset, path = box_case(tmp_path, [(0, 1, (0, 0, 50, 50))], [])
    path.write_text(text, encoding="utf-8")
    assert score(dataset, "test", path).metrics["mAP"] == 0
    said = " ".join(capsys.readouterr().err.split())
    assert warning in said if warning else not said
