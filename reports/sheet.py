"""A report as CSV: a line for each row, dataset column and metric, with numbers unrounded and in the units of JSON."""

from collections.abc import Iterator

from reports.comparison import cells_of, comparable, departures, headline
from reports.model import Report, Table
from reports.numbers import HEADINGS, known
from reports.text import csv_text

FIELDS = (
    *("table", "row", "method", "column", "metric", "published", "measured", "low", "high", "interval_covers"),
    *("spread", "seeds", "rank", "against", "paired", "paired_low", "paired_high", "comparable", "status", "preset"),
    *("generated", "device", "differences", "stale", "published_notes"),
)


def render(report: Report) -> str:
    lines = (line for table in report.tables for line in _lines(table, report.preset))
    return csv_text([FIELDS, *([line.get(name) for name in FIELDS] for line in lines)])


def _lines(table: Table, preset: str) -> Iterator[dict[str, object]]:
    for _, row, column, result in cells_of(table):
        published = result.published | {f"params: {name}": each for name, each in result.published_components.items()}
        measured = result.measured | {
            f"params: {name}": result.components.get(name) for name in result.published_components
        }
        given = [*published, *measured]
        for metric in dict.fromkeys([*table.metrics, *(each for each in HEADINGS if each in given), *given]):
            kind = metric.partition(":")[0]
            notes = (each for each in table.remarks if (row.label, column.label, kind) in each.cells)
            line: dict[str, object] = {
                **{"table": table.title, "row": row.label, "method": row.method, "column": column.label},
                **{"metric": metric, "published": published.get(metric), "status": result.status, "preset": preset},
                "published_notes": " ".join(f"{each.text} ({each.source})" for each in notes),
            }
            if known(value := measured.get(metric)):
                line |= {"measured": value, "spread": result.spread.get(metric), "seeds": result.seeds}
                line |= {"generated": column.generated, "device": result.device if metric == "fps" else None}
                line |= {"differences": "; ".join(departures(result, column, preset)), "stale": "; ".join(result.stale)}
                line["comparable"] = comparable(kind, result, column, preset) if metric in published else None
            if span := result.intervals.get(metric):
                line |= {"low": span.low, "high": span.high, "interval_covers": span.covers}
            if metric == headline(table, column):
                line["rank"] = result.rank
                if pair := result.paired:
                    line |= {"against": pair.against, "paired": pair.interval.value}
                    line |= {"paired_low": pair.interval.low, "paired_high": pair.interval.high}
            yield line
