"""Naming the best row on validation data within limits of cost. Test scores play no part."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.errors import some

Measured = Mapping[str, float | None]


@dataclass(frozen=True)
class Limits:
    max_gflops: float | None = None
    min_fps: float | None = None

    def broken(self, measured: Measured) -> str:
        """How a row falls outside them, if it does."""
        gflops, fps, faults = measured.get("gflops"), measured.get("fps"), []
        if self.max_gflops is not None and (gflops is None or gflops > self.max_gflops):
            faults.append("no GFLOPs measured" if gflops is None else f"{gflops:.4g} GFLOPs")
        if self.min_fps is not None and (fps is None or fps < self.min_fps):
            faults.append("no FPS measured" if fps is None else f"{fps:.4g} FPS")
        return " and ".join(faults)

    def __str__(self) -> str:
        limits = ((self.max_gflops, "at most {:g} GFLOPs"), (self.min_fps, "at least {:g} FPS"))
        return " and ".join(text.format(value) for value, text in limits if value is not None)


@dataclass(frozen=True)
class Choice:
    best: str | None
    """The row's label."""
    text: str
    left_out: dict[str, str]
    """Why, by label."""


def choose(rows: Mapping[str, Measured], headline: str, limits: Limits) -> Choice:
    """Of each row's measured values, by its label. Of equal scores, the one with fewer GFLOPs wins."""
    scores = {label: score for label, each in rows.items() if (score := each.get(f"{headline}_validation")) is not None}
    outside = {label: fault for label in scores if (fault := limits.broken(rows[label]))}
    unscored = [label for label in rows if label not in scores]
    fitting = [label for label in scores if label not in outside]
    best = max(fitting, key=lambda label: (scores[label], -(rows[label].get("gflops") or 0)), default=None)
    if not scores:
        tested = any(each.get(headline) is not None for each in rows.values())
        remedy = " Make a validation split with --holdout 0.15; the test split is never used to choose." * tested
        text = f"No row is chosen, since none has a validation score.{remedy}"
    elif best is None:
        text = f"No row has {limits}: {some([f'{label} has {fault}' for label, fault in outside.items()])}."
    else:
        within = f" with {limits}" if str(limits) else ""
        text = f"Best on validation{within}: {best}, at {scores[best]:.2f} {headline}."
        if not scores[best]:
            best, text = None, f"No row is chosen, since every row{within} scores 0 on validation. Train for longer."
    if scores and unscored:
        text += f" Not compared, for lack of a validation score: {some(unscored)}."
    return Choice(best, text, outside | dict.fromkeys(unscored, "no validation score"))
