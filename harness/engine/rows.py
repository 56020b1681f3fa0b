"""The rows and claims of `--json`."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.engine.outcome import Outcome
from harness.engine.results import by_table, report_tables
from harness.engine.standing import shown_as
from harness.scoring.scores import HEADLINE
from harness.suite.plan import Cell
from reports.model import Pairing, Table


def json_results(cells: Sequence[Cell], by_job: Mapping[str, Outcome], tables: Sequence[Table]) -> dict[str, Any]:
    """`tables` are what `report_table` made of the cells."""
    pairs = list(zip(by_table(cells), tables, strict=True))
    return {
        "rows": [_row(cell, by_job, table) for its, table in pairs for cell in its],
        "claims": [
            {"suite": its[0].table.name, **vars(claim), "comparisons": list(map(_pairing, claim.comparisons))}
            for its, table in pairs
            for claim in table.claims
        ],
    }


def json_rows(cells: Sequence[Cell], by_job: Mapping[str, Outcome]) -> list[dict[str, Any]]:
    return json_results(cells, by_job, report_tables(cells, by_job))["rows"]


def _pairing(pair: Pairing) -> dict[str, Any]:
    return {"against": pair.against, **vars(pair.interval), "published": pair.published}


def _row(cell: Cell, by_job: Mapping[str, Outcome], table: Table) -> dict[str, Any]:
    result = next(row for row in table.rows if row.label == cell.label).results[cell.column.label]
    outcomes, headline = [by_job[job.id] for job in cell.jobs], HEADLINE[cell.table.task]
    first, published = outcomes[0], cell.table.published[cell.row][cell.column.label]
    notes = (
        (
            remark,
            [
                key
                for key in {**published, "params": 0}
                if (cell.label, cell.column.label, shown_as(cell, key)) in remark.cells
            ],
        )
        for remark in table.remarks
    )
    return {
        "suite": cell.table.name,
        "label": cell.label,
        "method": cell.jobs[0].settings.method.name,
        "dataset": cell.column.dataset,
        "column": cell.column.label,
        "status": result.status,
        "message": result.message or None,
        "run": first.run and str(first.run),
        "runs": [str(each.run) for each in outcomes if each.run],
        "predictions": first.predictions and str(first.predictions),
        "generated": first.dataset.generated if first.dataset else None,
        "published": published | ({"components": result.published_components} if result.published_components else {}),
        "measured": {**result.measured, **({"components": result.components} if result.published_components else {})},
        "spread": result.spread,
        "intervals": {name: [each.low, each.high] for name, each in result.intervals.items()},
        "interval_covers": result.intervals[headline].covers if headline in result.intervals else None,
        "rank": result.rank,
        "paired": result.paired and {"against": result.paired.against, **vars(result.paired.interval)},
        "chosen": result.chosen,
        "per_class": result.per_class,
        "protocols": result.protocols,
        "differences": result.differences,
        "stale": result.stale,
        "note": cell.table.spec.rows[cell.row].note or None,
        "published_notes": [
            {"text": each.text, "source": each.source, "metrics": keys} for each, keys in notes if keys
        ],
    }
