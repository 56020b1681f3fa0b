"""A score with its bootstrap replicates: all that intervals, paired differences and ranks need."""

import base64
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.errors import InputError
from harness.stats.student import student

FORMAT = 1
"""Also names the resamples, which must be the same for two estimates to be paired."""
RESAMPLES = 1000
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Interval:
    """95%."""

    value: float
    low: float
    high: float
    covers: str
    """The noise that it allows for."""

    @property
    def ends(self) -> list[float]:
        return [self.low, self.high]

    @property
    def sign(self) -> int:
        """0 where it holds zero."""
        return (self.low > _ROUNDING) - (self.high < -_ROUNDING)


@dataclass(frozen=True, eq=False)
class Estimate:
    seeds: tuple[float, ...]
    """The score of each training, in percent."""
    shifts: np.ndarray
    """How far each resample moves the score."""
    reach: float
    """The half-width of an interval, in standard deviations of the shifts. The truth alone decides it."""
    protocol: str
    truth: str
    """A digest of the test labels."""

    @property
    def value(self) -> float:
        return statistics.fmean(self.seeds)

    @property
    def spread(self) -> float | None:
        return statistics.stdev(self.seeds) if len(self.seeds) > 1 else None

    @property
    def seed_margin(self) -> float:
        """The half-width of Student's interval for the mean over seeds."""
        return student(len(self.seeds) - 1) * self.spread / len(self.seeds) ** 0.5 if self.spread else 0

    @property
    def interval(self) -> Interval:
        whole = _interval(self.value, self.shifts, [self])
        return replace(whole, low=max(whole.low, 0.0), high=min(whole.high, 100.0))

    def plain(self) -> dict[str, Any]:
        shifts = base64.b64encode(self.shifts.astype("<f2").tobytes()).decode()
        return {"format": FORMAT, **vars(self), "seeds": list(self.seeds), "shifts": shifts}

    @classmethod
    def read(cls, plain: Any, place: object) -> "Estimate":
        try:
            if plain["format"] != FORMAT:
                raise InputError(
                    f"{place} has resamples of format {plain['format']}, and this release reads format {FORMAT}. "
                    "Upgrade harness."
                )
            seeds, reach = tuple(map(float, plain["seeds"])), float(plain["reach"])
            shifts = np.frombuffer(base64.b64decode(plain["shifts"], validate=True), "<f2").astype(np.float64)
            scores = seeds and all(0 <= each <= 100 for each in seeds) and (np.abs(shifts) <= 100).all()
            if scores and len(shifts) == RESAMPLES and 1 < reach < 100:
                return cls(seeds, shifts, reach, str(plain["protocol"]), str(plain["truth"]))
        except (KeyError, TypeError, ValueError, OverflowError):
            pass
        raise InputError(f"{place} has damaged resamples. Make it again from its predictions.")

    def agrees(self, other: "Estimate") -> bool:
        """Equal, but for rounding in storage and on other machines."""
        mine, theirs = ((each.protocol, each.truth, len(each.seeds)) for each in (self, other))
        return (
            mine == theirs
            and np.allclose([*self.seeds, self.reach], [*other.seeds, other.reach], rtol=0, atol=1e-6)
            and np.allclose(self.shifts, other.shifts, rtol=0, atol=2e-3 * np.abs(self.shifts).max() + 1e-6)
        )


def _interval(value: float, shifts: np.ndarray, parts: Sequence[Estimate]) -> Interval:
    """The margins of independent sources add as squares."""
    margin = math.hypot(max(each.reach for each in parts) * shifts.std(), *(each.seed_margin for each in parts))
    seeded = [len(each.seeds) > 1 for each in parts]
    covers = "test images" + (" and seeds" if all(seeded) else " and one side's seeds" if any(seeded) else "")
    return Interval(value, value - margin, value + margin, covers)


def mismatch(first: Estimate, second: Estimate) -> str | None:
    """Why two estimates cannot be paired, if so."""
    if first.protocol != second.protocol:
        return f"they were scored under different protocols, '{first.protocol}' and '{second.protocol}'"
    if first.truth != second.truth:
        return f"they were scored on different test data, with the labels {first.truth[:8]} and {second.truth[:8]}"
    return None


def _require_paired(estimates: Sequence[Estimate]) -> None:
    for each in estimates[1:]:
        if cause := mismatch(estimates[0], each):
            raise InputError(f"two scores cannot be compared: {cause}. Score both on one test set, in one way.")


def over_seeds(estimates: Sequence[Estimate]) -> Estimate:
    """Of the mean over trainings that differ in their seed alone."""
    _require_paired(estimates)
    shifts = np.average([each.shifts for each in estimates], 0, [len(each.seeds) for each in estimates])
    return replace(estimates[0], seeds=tuple(value for each in estimates for value in each.seeds), shifts=shifts)


def difference(first: Estimate, second: Estimate) -> Interval:
    """`first` minus `second`, on the same resamples."""
    _require_paired([first, second])
    return _interval(first.value - second.value, first.shifts - second.shifts, [first, second])


def shared_ranks(estimates: Sequence[Estimate]) -> list[int]:
    """For each, 1 plus the number of others whose `difference` from it lies above zero."""
    if not estimates:
        return []
    _require_paired(estimates)
    values, seeds, reach = np.array([(each.value, each.seed_margin**2, each.reach) for each in estimates]).T
    covariance = np.atleast_2d(np.cov([each.shifts for each in estimates], bias=True))
    variance = np.maximum(np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance, 0)
    margins = np.sqrt(np.maximum.outer(reach, reach) ** 2 * variance + np.add.outer(seeds, seeds))
    return [1 + int(count) for count in (np.subtract.outer(values, values) - margins > _ROUNDING).sum(0)]


def read_estimates(result: dict[str, Any], place: object) -> dict[str, Estimate]:
    """Those of a stored result, by name. A result from before intervals has none."""
    return {name: Estimate.read(plain, place) for name, plain in result.get("estimates", {}).items()}
