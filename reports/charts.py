"""Every chart of a table, for its page and for export."""

from collections.abc import Iterator

from reports import pareto, plots
from reports.comparison import headline, rank_text, results_of, row_name, timed_on
from reports.curves import sweep_charts, training_charts
from reports.model import Column, Table
from reports.numbers import bounds, heading, known, number, paired, signed
from reports.shapes import Chart, shortened

MOST_CLASSES = 20
"""A confusion matrix shows so many, and precision-recall curves are drawn for no more."""


def column_charts(table: Table, column: Column, preset: str) -> dict[str, list[Chart]]:
    """By part of the page."""
    return {
        "sweep": sweep_charts(table, column, preset),
        "ranking": [*_scores(table, column), *_pairs(table, column)],
        "costs": list(_costs(table, column)),
        "classes": [*_confusions(table, column), *_precisions(table, column)],
        "errors": list(_errors(table, column)),
        "curves": training_charts(table, column),
    }


def _scores(table: Table, column: Column) -> Iterator[Chart]:
    metric, entries = headline(table, column), []
    for row, result in results_of(table, column):
        if result.rank and (span := result.intervals.get(metric)):
            printed, rank = f"{number(metric, span.value)} {bounds(metric, span)}", rank_text(table, column, result)
            entries.append(plots.Entry(row_name(table, row), span, printed, result.rank == 1, rank))
    if entries:
        entries.sort(key=lambda each: -each.interval.value)
        axis = f"{metric}, with its 95% interval over {entries[0].interval.covers}"
        note = "A rank is one more than the number of rows that are clearly better, with each pair judged alone."
        yield Chart(f"{metric} and rank", plots.intervals(entries, axis), note)


def _pairs(table: Table, column: Column) -> Iterator[Chart]:
    metric = headline(table, column)
    pairs = [(row, result.paired) for row, result in results_of(table, column) if result.paired]
    if pairs:
        others = {pair.against for _, pair in pairs}
        entries = [
            plots.Entry(
                row_name(table, row) + f" vs {pair.against}" * (len(others) > 1),
                pair.interval,
                paired(metric, pair.interval),
                pair.interval.excludes_zero,
            )
            for row, pair in sorted(pairs, key=lambda each: -each[1].interval.value)
        ]
        against = others.pop() if len(others) == 1 else "each base"
        axis = f"{metric} minus that of {shortened(against, 28)}"
        note = f"95% intervals over {entries[0].interval.covers}, paired. One that crosses zero is too close to call."
        yield Chart(f"Difference from {against}", plots.intervals(entries, axis, zero=True), note)


def _costs(table: Table, column: Column) -> Iterator[Chart]:
    """FPS gets a chart for each device. Published FPS gets none, since its device is not known for each row."""
    metric, devices = headline(table, column), timed_on(table, column)
    kinds = [
        ("gflops", None, False),
        *(("fps", each, False) for each in devices),
        ("gflops", None, True),
    ]
    for cost, device, published in kinds:
        points = []
        for row, result in results_of(table, column):
            values, name = result.published if published else result.measured, row_name(table, row)
            score, price = values.get(metric, values.get(f"{metric}_best_on_test")), values.get(cost)
            if known(score) and known(price) and device in (None, result.device):
                tip = f"{name}: {number(metric, score)} {metric}, {number(cost, price)} {heading(cost)}"
                points.append(
                    pareto.Point(name, price, score, tip, None if published else result.intervals.get(metric))
                )
        if len(points) > 1:
            kind, axis = "Published" if published else "Measured", heading(cost) + f" on {device}" * bool(device)
            drawing = pareto.scatter(points, axis, f"{kind.lower()} {metric}", cost == "fps", published)
            names = ", ".join(point.label for point in pareto.front(points, cost == "fps"))
            note = f"On the front: {names}." + " Rows timed on another device are left out." * (
                device is not None and len(devices) > 1
            )
            yield Chart(f"{kind} {metric} against {heading(cost)}", drawing, note, published=published)


def _confusions(table: Table, column: Column) -> Iterator[Chart]:
    for row, result in results_of(table, column):
        if confusion := result.analysis.get("confusion"):
            totals = [sum(line) for line in confusion["pixels"]]
            kept = sorted(sorted(range(len(totals)), key=lambda index: -totals[index])[:MOST_CLASSES])
            shares = [
                [100 * confusion["pixels"][true][given] / totals[true] if totals[true] else None for given in kept]
                for true in kept
            ]
            drawing = plots.matrix([confusion["classes"][index] for index in kept], shares, "Truth", "Predicted")
            note = "Percent of each true class." + f" The {MOST_CLASSES} largest classes." * (len(kept) < len(totals))
            yield Chart("Confusion", drawing, note, variant=row_name(table, row))


def _precisions(table: Table, column: Column) -> Iterator[Chart]:
    rows = [
        (index, row_name(table, row), curves)
        for index, row in enumerate(table.rows)
        if column.label in row.results
        and (curves := row.results[column.label].analysis.get("pr_curves"))
        and curves["AP50"]
    ]
    classes = list(rows[0][2]["AP50"]) if rows else []
    variants = {"Mean of classes" if len(classes) > 1 else "": classes} if classes else {}
    variants |= {name: [name] for name in classes if 1 < len(classes) <= MOST_CLASSES}
    for variant, names in variants.items():
        for metric, overlap in (("AP50", 0.5), ("AP75", 0.75)):
            series = []
            for index, label, curves in rows:
                means = (sum(each) / len(each) for each in zip(*(curves[metric][name] for name in names), strict=True))
                series.append(plots.Series(label, list(zip(curves["recall"], means, strict=True)), index))
            drawing = plots.lines(series, "recall (%)", "precision (%)", reach=(0, 100))
            yield Chart(f"Precision and recall at IoU {overlap}", drawing, variant=variant)


def _errors(table: Table, column: Column) -> Iterator[Chart]:
    found = [(row, each) for row, result in results_of(table, column) if (each := result.analysis.get("errors"))]
    if found and (kinds := found[0][1]["kinds"]):
        metric, unit = found[0][1]["metric"], found[0][1]["unit"]
        rows = [
            (
                row_name(table, row),
                [
                    (gain := kind["gain"] or 0, signed("AP50", gain), f"{kind['kind']}: {kind['count']:,} {unit}")
                    for kind in errors["kinds"]
                ],
            )
            for row, errors in found
        ]
        axis = f"points of {metric} gained if that kind alone were mended"
        note = " ".join(
            f"{kind['kind'].capitalize()}: {kind['about'][:1].lower()}{kind['about'][1:]}" for kind in kinds
        )
        yield Chart(
            f"What each kind of error costs in {metric}", plots.bars([each["kind"] for each in kinds], rows, axis), note
        )
