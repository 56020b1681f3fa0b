"""How each metric is named and printed, on a page or in a terminal."""

import math
from typing import TypeGuard

from reports.model import Interval

HEADINGS = {
    "mIoU": "mIoU",
    "mIoU_best_on_test": "mIoU (chosen on test)",
    "mIoU_validation": "mIoU (validation)",
    "aAcc": "aAcc",
    "mAcc": "mAcc",
    "mAP": "mAP",
    "mAP_best_on_test": "mAP (chosen on test)",
    "mAP_validation": "mAP (validation)",
    "AP50": "AP50",
    "AP75": "AP75",
    "APs": "APs",
    "APm": "APm",
    "APl": "APl",
    "params": "Params (M)",
    "trainable_params": "Trainable (M)",
    "gflops": "GFLOPs",
    "gflops_full": "GFLOPs (full)",
    "fps": "FPS",
}
PARAMETERS = ("params", "trainable_params")
COUNTED = (*PARAMETERS, "gflops", "gflops_full")
"""Costs that follow from the network, whatever the training or the device."""
COSTS = (*COUNTED, "fps")
PRECISIONS = ("mAP", "mAP_best_on_test", "mAP_validation", "AP50", "AP75", "APs", "APm", "APl")
MINUS = "\N{MINUS SIGN}"


def known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def heading(metric: str) -> str:
    return HEADINGS.get(metric, metric)


def number(metric: str, value: float | None) -> str:
    """With as many decimals as the papers print, and parameters in millions. An undefined value is empty."""
    if not known(value):
        return ""
    shown = _in_printed_unit(metric, value)
    return f"{shown:.{_decimals(metric, shown)}f}"


def change(metric: str, value: float | None, reference: float | None) -> str:
    """`value - reference` with its sign, taken between the printed numbers so that a reader's subtraction agrees."""
    if not known(value) or not known(reference):
        return ""
    decimals = min(_decimals(metric, _in_printed_unit(metric, each)) for each in (value, reference))
    difference = round(float(number(metric, value)) - float(number(metric, reference)), decimals)
    sign = "+" if difference > 0 else MINUS if difference < 0 else ""
    return f"{sign}{abs(difference):.{decimals}f}"


def signed(metric: str, value: float) -> str:
    printed = number(metric, abs(value))
    return ("" if not float(printed) else "+" if value > 0 else MINUS) + printed


def bounds(metric: str, interval: Interval | None) -> str:
    return f"[{number(metric, interval.low)}, {number(metric, interval.high)}]" if interval else ""


def paired(metric: str, interval: Interval) -> str:
    """A difference, with its interval unless it is exact."""
    ends = f" [{signed(metric, interval.low)}, {signed(metric, interval.high)}]"
    return signed(metric, interval.value) + ends * (metric not in COUNTED)


def _in_printed_unit(metric: str, value: float) -> float:
    return value / 1e6 if metric in PARAMETERS else value


def _decimals(metric: str, shown: float) -> int:
    if metric in PRECISIONS:
        return 1
    if metric in ("gflops", "gflops_full") and shown >= 100:
        return 0
    if metric in COSTS and 0 < shown < 0.1:
        return 1 - math.floor(math.log10(shown))  # two significant digits, so that a small cost never reads as zero
    return 2
