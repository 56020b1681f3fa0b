"""A report's tables for `\\input` into a paper that loads booktabs."""

from collections.abc import Iterable
from itertools import accumulate

from reports.breakdowns import component_tables
from reports.comparison import cautions
from reports.flat import Entry, Flat, component_lines, flatten, kind_heading
from reports.model import Report, Table
from reports.numbers import heading
from reports.text import latex

_FIT = r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0\par"


def render(report: Report) -> str:
    preamble = "% Needs \\usepackage{booktabs}. With \\usepackage{graphicx}, a wide table shrinks to the line.\n"
    return preamble + "\\clearpage\n".join(
        "".join(_table(table, report.preset) for table in report.tables[start : start + 12])
        for start in range(0, len(report.tables), 12)  # LaTeX holds only so many floats.
    )


def _table(table: Table, preset: str) -> str:
    flat = flatten(table, preset)
    said = ", ".join(dict.fromkeys(text for column in table.columns for text in cautions(column, preset)))
    lines = [
        r"\begin{table*}[tp]",
        r"\centering\small",
        f"\\caption{{{latex(table.title + f' ({said})' * bool(said))}}}",
    ]
    if flat.groups:
        columns = "l" * (1 + len(flat.about)) + "".join(
            "l" if kind == "measured" and any(cell.interval for cell in stack.cells) else "r"
            for group in flat.groups
            for stack in group.stacks
            for kind in stack.kinds
        )
        lines += _tabular(columns, _head(flat), [_line(map(_entry, row)) for row in flat.rows])
    for name, parts in component_tables(table):
        head, *body = component_lines(parts)
        lines += _tabular("lrr", [_line(map(latex, [name, *head[1:]]))], [_line(map(latex, each)) for each in body])
    lines += [
        r"\smallskip\raggedright\scriptsize",
        *(f"{_raised(mark)}{latex(text)}\\par" for mark, text in flat.notes),
    ]
    return "\n".join([*lines, r"\end{table*}", ""])


def _tabular(columns: str, head: list[str], body: list[str]) -> list[str]:
    opening = rf"\sbox0{{\begin{{tabular}}{{{columns}}}"
    return [opening, r"\toprule", *head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}}", _FIT]


def _head(flat: Flat) -> list[str]:
    stacks, lead = [stack for group in flat.groups for stack in group.stacks], 1 + len(flat.about)
    lines = []
    for spans in (
        [(group.column.label, group.width) for group in flat.groups],
        [(heading(stack.metric), len(stack.kinds)) for stack in stacks],
    ):
        lines.append(_line([""] * lead + [rf"\multicolumn{{{width}}}{{c}}{{{latex(text)}}}" for text, width in spans]))
        starts = accumulate((width for _, width in spans), initial=lead + 1)
        lines.append(
            "".join(rf"\cmidrule(lr){{{at}-{at + width - 1}}}" for at, (_, width) in zip(starts, spans, strict=False))
        )
    kinds = (_entry(kind_heading(stack, kind)) for stack in stacks for kind in stack.kinds)
    return [*lines, _line(["Method", *map(latex, flat.about), *kinds])]


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _entry(entry: Entry) -> str:
    return latex(entry.text) + _raised(entry.marks) + rf" {{\scriptsize {latex(entry.aside)}}}" * bool(entry.aside)


def _raised(mark: str) -> str:
    return rf"\textsuperscript{{{mark}}}" if mark else ""
