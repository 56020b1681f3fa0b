import subprocess
import sys

import pytest

from reports.numbers import MINUS, change, heading, number


@pytest.mark.parametrize(
    ("metric", "value", "printed"),
    [
        ("params", 21_778_662, "21.78"),
        ("trainable_params", 54_581_090, "54.58"),
        ("params", 4_321, "0.0043"),
        ("gflops", 3.214, "3.21"),
        ("gflops", 276.4, "276"),
        ("gflops_full", 0, "0.00"),
        ("fps", 121.208, "121.21"),
        ("mIoU", 80.7, "80.70"),
        ("AP50", 81.64, "81.6"),
        ("mAP", 0, "0.0"),
        ("APs", None, ""),
        ("mIoU", float("nan"), ""),
    ],
)
def test_numbers_are_printed_as_the_papers_print_them(metric, value, printed):
    assert number(metric, value) == printed


@pytest.mark.parametrize(
    ("metric", "value", "reference", "printed"),
    [
        ("mAP", 41.5, 43.1, f"{MINUS}1.6"),
        ("mAP", 43.26, 43.14, "+0.2"),  # 43.3 - 43.1 as printed, though the exact difference rounds to 0.1
        ("params", 3_715_686, 3_720_000, "0.00"),
        ("gflops", 33.05, 276, f"{MINUS}243"),
        ("mIoU", 80, None, ""),
    ],
)
def test_a_change_agrees_with_the_printed_numbers(metric, value, reference, printed):
    assert change(metric, value, reference) == printed


def test_headings_give_the_unit_and_the_caveat():
    assert heading("params") == "Params (M)"
    assert "chosen on test" in heading("mIoU_best_on_test")
    assert heading("own_metric") == "own_metric"


def test_libraries_are_imported_only_when_needed():
    script = """
import sys
import reports.comparison, reports.model, reports.numbers
assert not {"jinja2", "PIL", "numpy", "matplotlib"} & set(sys.modules)
from reports.model import Column, Report, Result, Row, Table
from reports.page import render
row = Row("FCN", "fcn", {"SUIM": Result("done", measured={"gflops": 46.1})})
assert "46.10" in render(Report("", "paper", "", [Table("", "", ["gflops"], [Column("SUIM")], [row])]))
assert not {"matplotlib", "torch", "harness"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
