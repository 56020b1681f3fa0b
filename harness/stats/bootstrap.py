"""Resampling the test images."""

from functools import lru_cache

import numpy as np

from harness.scoring.evidence import Evidence
from harness.scoring.scores import mean_percent
from harness.stats.estimate import RESAMPLES, Estimate
from harness.stats.student import student


@lru_cache(maxsize=4)
def resamples(images: int) -> np.ndarray:
    """(RESAMPLES, images): how often each is drawn. NumPy never changes this stream, so all results are paired."""
    random = np.random.RandomState(images)
    draws = random.randint(images, size=(RESAMPLES, images), dtype=np.int32)
    return np.array([np.bincount(each, minlength=images).astype(np.uint8) for each in draws])


def _reach(amounts: np.ndarray) -> float:
    """A class whose truth lies in few images makes the bootstrap's spread both too small and unsure of itself.

    So each class counts as Kish's effective number of images m, with a variance in proportion to 1/m. That gives
    Bessel's correction and Satterthwaite's degrees of freedom.
    """
    amounts = amounts[:, amounts.any(0)].astype(np.float64)
    images = np.maximum(amounts.sum(0) ** 2 / (amounts**2).sum(0), 2)
    seen, unbiased = 1 / images, 1 / (images - 1)
    freedom = seen.sum() ** 2 / (seen**2 * unbiased).sum()
    return student(freedom) * float(unbiased.sum() / seen.sum()) ** 0.5


def _lone_moves(shares: np.ndarray) -> np.ndarray:
    """(RESAMPLES, classes). A class in one image has no spread to resample, and a lead on it would pass for certain.

    All results move the same way, in proportion, so a difference in such a class is as unsure as it is large.
    """
    signs = 2 * np.random.RandomState(0).randint(2, size=(len(shares), RESAMPLES), dtype=np.int32).T - 1
    return signs * (shares - 0.5)


def estimate(evidence: Evidence, among: np.ndarray | None = None) -> dict[str, Estimate]:
    """By name, each score that is defined and has an interval.

    `among` gives the numbers of some of the images. Their scores leave out the classes that they do not hold.
    """
    whole = among is None
    among = np.arange(evidence.images) if among is None else among
    copies = np.zeros((1 + RESAMPLES, evidence.images), np.uint8)
    copies[0, among], copies[1:, among] = 1, resamples(len(among))
    amounts, estimates = evidence.amounts(), {}
    for name, shares in evidence.by_class(copies).items():
        held = amounts[name][among] > 0
        shares = np.where(whole | held.any(0), shares, np.nan)
        if (value := mean_percent(shares[0])) is None:
            continue
        # A class that a resample lacks keeps its score. Dropping it would shift the mean by its distance from the rest.
        drawn = resamples(len(among)).astype(np.float32) @ held.astype(np.float32) > 0
        moves = np.where(held.sum(0) == 1, _lone_moves(shares[0]), np.where(drawn, shares[1:] - shares[0], 0))
        shifts = 100 * moves[:, ~np.isnan(shares[0])].mean(1)
        stored = shifts.astype(np.float16).astype(np.float64)
        estimates[name] = Estimate((value,), stored, _reach(amounts[name][among]), evidence.protocol, evidence.truth)
    return estimates
