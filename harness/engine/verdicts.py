"""A table's estimates and the verdicts on its claims, from the outcomes of its jobs."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.engine.outcome import Outcome
from harness.scoring.scores import HEADLINE
from harness.stats.claims import Claim
from harness.stats.estimate import Estimate, Interval, difference, mismatch, over_seeds, read_estimates
from harness.stats.verdict import EXACT, TIMING, judge, not_tested
from harness.suite.plan import Cell
from harness.suite.schema import COSTS

Outcomes = Mapping[str, Outcome]
_TIMED_ALIKE = ("device", "precision", "batch", "compiled")


def cell_estimates(cell: Cell, by_job: Outcomes) -> dict[str, Estimate]:
    """By name, over the cell's seeds. There are none until every seed has them, from the same test data."""
    seeds = [read_estimates(by_job[job.id].result, by_job[job.id].run) for job in cell.jobs]
    return {
        name: over_seeds([each[name] for each in seeds])
        for name, first in seeds[0].items()
        if all(name in each and not mismatch(first, each[name]) for each in seeds)
    }


def _measure(cell: Cell, metric: str, by_job: Outcomes) -> Interval | None:
    if metric not in COSTS:
        estimate = cell_estimates(cell, by_job).get(metric)
        return estimate.interval if estimate else None
    profile = by_job[cell.jobs[0].id].profile
    if (value := profile.get(metric)) is None:
        return None
    if metric != "fps":
        return Interval(value, value, value, EXACT)
    quartiles = profile["fps_quartiles"]
    return Interval(value, min(quartiles), max(quartiles), TIMING) if quartiles else None


def _minus(first: Interval, second: Interval) -> Interval:
    return Interval(first.value - second.value, first.low - second.high, first.high - second.low, first.covers)


def _gap(cell: Cell, rival: Cell, metric: str, by_job: Outcomes) -> Interval | None:
    if metric not in COSTS:
        ours, theirs = (cell_estimates(each, by_job).get(metric) for each in (cell, rival))
        return difference(ours, theirs) if ours and theirs and not mismatch(ours, theirs) else None
    first, second = (_measure(each, metric, by_job) for each in (cell, rival))
    profiles = (by_job[each.jobs[0].id].profile for each in (cell, rival))
    timed = {tuple(profile.get(key) or None for key in _TIMED_ALIKE) for profile in profiles}
    return _minus(first, second) if first and second and (metric != "fps" or len(timed) == 1) else None


def _data_departures(outcome: Outcome) -> Sequence[str]:
    return outcome.dataset.departures if outcome.dataset else outcome.result.get("data", {}).get("departures", ())


def _is_stand_in(cell: Cell, by_job: Outcomes) -> bool:
    generated = any("generated data" in _data_departures(by_job[job.id]) for job in cell.jobs)
    return generated or "the smoke preset" in cell.departures


def _departures(cell: Cell, metric: str, by_job: Outcomes) -> list[str]:
    """Those that bear on the metric. What is said of the row's published score does not bear on ours."""
    published = cell.table.spec.rows[cell.row].differences.values()
    found = [each for each in (*cell.departures, *_data_departures(by_job[cell.jobs[0].id])) if each not in published]
    if metric in COSTS and not cell.other_network:
        return [each for each in found if each.endswith(" preset") or each.startswith("other classes")]
    return found


def _published_gap(cell: Cell, rival: Cell, metric: str) -> float | None:
    ours, theirs = (each.table.published[each.row][each.column.label].get(metric) for each in (cell, rival))
    return None if ours is None or theirs is None else round(ours - theirs, 6)


def _verdict(claim: Claim, metric: str, column: Mapping[str, Cell], by_job: Outcomes) -> dict[str, Any]:
    named = [column[label] for label in (claim.row, *claim.beats) if label in column]
    if any(_is_stand_in(cell, by_job) for cell in named):
        return not_tested("Smoke runs and generated data say nothing about a claim.")
    if claim.row not in column:
        return not_tested(f"{claim.row} is not part of this run.")
    cell, *rivals = named
    if not (own := _measure(cell, metric, by_job)):
        return not_tested(f"{claim.row} has no {metric} to compare yet.")
    gaps = {rival.label: gap for rival in rivals if (gap := _gap(cell, rival, metric, by_job))}
    published = {rival.label: _published_gap(cell, rival, metric) for rival in rivals}
    if (figure := claim.reaches) is not None:
        gaps[f"{figure:,.12g}"] = _minus(own, Interval(figure, figure, figure, EXACT))
    departures = dict.fromkeys(each for one in named for each in _departures(one, metric, by_job))
    verdict = judge(claim, metric, gaps, list(departures))
    if gaps and metric not in COSTS:
        if len(cell.jobs) == 1:
            verdict["reason"] += " Each row was trained once, so the luck of training is not covered."
        if cell.table.spec.chosen_on_test:
            verdict["reason"] += " Unlike the published scores, ours are not of a checkpoint chosen on the test set."
    comparisons = [{"against": label, **vars(gap), "published": published.get(label)} for label, gap in gaps.items()]
    return {**verdict, "comparisons": comparisons}


def table_verdicts(cells: Sequence[Cell], by_job: Outcomes) -> list[dict[str, Any]]:
    """One for each claim and each of its columns that was asked for. `cells` are those of one table."""
    table, verdicts = cells[0].table, []
    columns: dict[str, dict[str, Cell]] = {}
    for cell in cells:
        columns.setdefault(cell.column.label, {})[cell.label] = cell
    for claim in table.spec.claims:
        metric = claim.metric or HEADLINE[table.task]
        for label, column in columns.items():
            if not claim.columns or label in claim.columns:
                about = {"text": claim.text, "where": claim.where, "column": label, "metric": metric, "row": claim.row}
                verdicts.append({**about, "comparisons": [], **_verdict(claim, metric, column, by_job)})
    return verdicts
