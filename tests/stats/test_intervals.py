"""Intervals, differences and ranks: against scipy, by hand, and by their coverage."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from harness.engine.scored import run_dataset
from harness.errors import InputError
from harness.runs import open_run
from harness.scoring.score import score_with_evidence
from harness.scoring.scores import as_given, mean_percent
from harness.scoring.semantic import Pixels
from harness.stats.bootstrap import estimate, resamples
from harness.stats.estimate import RESAMPLES, Estimate, difference, over_seeds, shared_ranks
from harness.stats.student import student
from tests.stats.populations import COMMON, SUIM_LIKE, draw, object_population, pixel_population


def pixels(right, true):
    """(images, classes) counts, with no false pixels."""
    counts = np.array([[right, true, right]], np.int64)
    return Pixels(tuple(map(str, range(counts.shape[-1]))), "labels", ("native",), (False,), counts)


def mean_of(percents):
    """An mIoU that is the plain mean of these."""
    return estimate(pixels(np.c_[percents], np.full((len(percents), 1), 100)))["mIoU"]


def exact(*seeds):
    return Estimate(seeds, np.zeros(RESAMPLES), 2, "native", "labels")


@pytest.mark.parametrize("freedom", [1, 1.3, 2, 4.5, 11, 26, 109, 1e5])
def test_students_quantile(freedom):
    assert student(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-5)


@pytest.mark.parametrize("images", [8, 110])
def test_for_a_plain_mean_the_intervals_are_students(images):
    rng = np.random.default_rng(0)
    a = rng.integers(30, 70, images)
    b = a + rng.integers(-3, 9, images)
    for ours, theirs in (
        (mean_of(a).interval, stats.ttest_1samp(a, 0).confidence_interval()),
        (difference(mean_of(a), mean_of(b)), stats.ttest_rel(a, b).confidence_interval()),
    ):
        assert ours.ends == pytest.approx(list(theirs), abs=0.03 * (theirs.high - theirs.low))
        assert ours.covers == "test images"


def test_a_resample_without_a_class_does_not_move_the_mean():
    true = np.array([[100, 100]] * 2 + [[100, 0]] * 8)
    assert (resamples(10)[:, :2].sum(1) == 0).sum() > 50
    assert estimate(pixels(true * [0.9, 0.1], true))["mIoU"].interval.ends == pytest.approx([50, 50])


@pytest.mark.parametrize("images", [1, 30])
def test_a_lead_in_a_class_that_one_image_holds_is_never_clear_by_itself(images):
    true = np.array([[100, 100]] + [[100, 0]] * (images - 1))
    lucky, unlucky = (estimate(pixels(true * [0.8, share], true))["mIoU"] for share in (0.9, 0.1))
    gap = difference(lucky, unlucky)
    assert (gap.value, gap.sign, shared_ranks([lucky, unlucky])) == (pytest.approx(40), 0, [1, 1])
    assert difference(lucky, lucky).ends == [0, 0]


def test_an_interval_stays_between_0_and_100():
    assert (mean_of([0, 0, 0, 40]).interval.low, mean_of([100, 100, 100, 60]).interval.high) == (0, 100)


def test_seeds_add_their_own_noise():
    values = [50.0, 52.0, 51.5]
    alone = over_seeds([exact(value) for value in values])
    assert alone.spread == pytest.approx(np.std(values, ddof=1))
    assert alone.interval.ends == pytest.approx(list(stats.ttest_1samp(values, 0).confidence_interval()))
    one = mean_of([40, 60, 45, 55] * 5)
    both = over_seeds([replace(one, seeds=(value,)) for value in values]).interval
    margins = [each.high - each.value for each in (one.interval, alone.interval, both)]
    assert (margins[2], both.covers) == (pytest.approx(np.hypot(*margins[:2])), "test images and seeds")
    assert difference(alone, exact(49)).covers == "test images and one side's seeds"
    assert (difference(exact(51), exact(49)).sign, difference(alone, exact(49)).sign) == (1, 0)


def test_rows_that_cannot_be_told_apart_share_a_rank():
    rng = np.random.default_rng(0)
    hard = rng.integers(20, 70, 100)
    noise = rng.permutation([-3, 3] * 50)
    rows = [mean_of(hard + each) for each in (0, 2, 2 + noise + np.eye(100, dtype=int)[0], -5, 0)]
    assert rows[0].interval.high > rows[1].value  # Only pairing tells these apart.
    assert shared_ranks(rows) == [3, 1, 1, 5, 3]
    assert (shared_ranks([]), shared_ranks(rows[:1])) == ([], [1])


def test_ranks_agree_with_the_differences():
    rng = np.random.default_rng(0)
    rows = [
        over_seeds([mean_of(level + rng.integers(20, size=30)) for _ in range(rng.choice([1, 3]))])
        for level in rng.integers(40, 55, 25)
    ]
    expected = [1 + sum(difference(other, row).sign > 0 for other in rows) for row in rows]
    assert shared_ranks(rows) == expected
    assert 3 < len(set(expected)) < 25


@pytest.mark.parametrize(("change", "cause"), [({"truth": "other"}, "test data"), ({"protocol": "VGA"}, "'VGA'")])
def test_only_like_is_paired_with_like(change, cause):
    pair = [exact(50), replace(exact(40), **change)]
    for use in (shared_ranks, over_seeds, lambda both: difference(*both)):
        with pytest.raises(InputError, match=cause):
            use(pair)


def test_a_stored_estimate_is_small_and_checked():
    made = mean_of([40, 60, 45, 55] * 5)
    plain = json.loads(json.dumps(made.plain()))
    assert len(json.dumps(plain)) < 3000
    assert Estimate.read(plain, "entry").interval == made.interval
    assert Estimate.read(plain, "entry").agrees(made)
    for change in ({"seeds": (50.01,)}, {"shifts": made.shifts * 0.9}, {"reach": 1.96}, {"truth": "other"}):
        assert not replace(made, **change).agrees(made)
    for change in ({"shifts": plain["shifts"][8:]}, {"seeds": []}, {"seeds": ["nan"]}, {"reach": None}, {"format": 2}):
        with pytest.raises(InputError, match="entry has"):
            Estimate.read(plain | change, "entry")


def coverage(populations, metric, images, trials):
    """In percent, for one score and for a difference: ours, and the plain percentile interval's."""
    first, second = (mean_percent(as_given(each)[metric]) for each in populations)
    rng, covered = np.random.default_rng(1), []
    for _ in range(trials):
        chosen = rng.choice(populations[0].images, images, replace=False)
        a, b = (estimate(draw(each, chosen))[metric] for each in populations)
        for ours, shifts, true in (
            (a.interval, a.shifts, first),
            (difference(a, b), a.shifts - b.shifts, first - second),
        ):
            low, high = ours.value + np.quantile(shifts, [0.025, 0.975])
            covered += [ours.low <= true <= ours.high, low <= true <= high]
    return 100 * np.reshape(covered, (trials, 2, 2)).mean(0)


VERY_RARE = (*SUIM_LIKE[:3], 4 / 110, *SUIM_LIKE[4:])


def test_coverage_with_a_very_rare_class_beats_the_percentile_interval():
    (ours, percentile), (paired, _) = coverage(pixel_population(VERY_RARE), "mIoU", 110, 300)
    assert percentile < 90 < 93 < min(ours, paired)


@pytest.mark.long
@pytest.mark.parametrize(
    ("population", "shares", "metric", "images", "trials"),
    [
        (pixel_population, COMMON, "mIoU", 110, 2000),
        (pixel_population, SUIM_LIKE, "mIoU", 110, 2000),
        (pixel_population, VERY_RARE, "mIoU", 110, 2000),
        (object_population, (0.6, 0.4, 12 / 110), "mAP", 110, 500),
    ],
    ids=["common", "robots-in-12", "robots-in-4", "instances"],
)
def test_coverage(population, shares, metric, images, trials):
    found = coverage(population(shares), metric, images, trials)
    print("\n{:.1f} (percentile {:.1f}); paired {:.1f} (percentile {:.1f})".format(*found.ravel()))
    assert 93 <= found[:, 0].min() <= found[:, 0].max() <= 99


@pytest.mark.long
def test_coverage_with_a_real_run_as_the_population(real_data):
    if not (folder := os.environ.get("HARNESS_TEST_RUN")):
        pytest.skip("needs a finished run on SUIM: set HARNESS_TEST_RUN to its folder")
    run = open_run(folder)
    evidence = score_with_evidence(run_dataset(run, {"suim": real_data / "suim"}), "test", run.scored()[0])[1]
    true, rng, covered = estimate(evidence)["mIoU"].value, np.random.default_rng(1), []
    population = replace(evidence, protocols=evidence.protocols[:1], per_image=(False,), counts=evidence.counts[:1])
    for _ in range(2000):
        found = estimate(draw(population, rng.integers(evidence.images, size=evidence.images)))["mIoU"]
        low, high = found.value + np.quantile(found.shifts, [0.025, 0.975])
        covered.append([found.interval.low <= true <= found.interval.high, low <= true <= high])
    ours, percentile = 100 * np.mean(covered, 0)
    print(f"\n{run.method} at {true:.1f} mIoU: {ours:.1f} (percentile {percentile:.1f})")
    assert ours >= max(90, percentile)
