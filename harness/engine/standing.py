"""How a table's rows stand to each other and to its paper, as the plain data of a report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.engine.verdicts import Outcomes, cell_estimates, table_verdicts
from harness.scoring.scores import HEADLINE
from harness.stats.estimate import difference, mismatch, shared_ranks
from harness.suite.choice import choose
from harness.suite.plan import Cell
from reports.model import Claim, Interval, Pairing, Remark, Result

Results = dict[str, Result]
"""Of one column, by row label."""


def shown_as(cell: Cell, metric: str) -> str:
    """The name of our number that a published one stands beside."""
    chosen = cell.table.spec.chosen_on_test and cell.jobs[0].settings.tracks_test
    return f"{metric}_best_on_test" if chosen and metric == HEADLINE[cell.table.task] else metric


def with_statistics(column: Sequence[Cell], by_job: Outcomes, results: Results) -> Results:
    """Intervals, ranks and paired differences. Rows on other test data than most have no rank."""
    table, results = column[0].table, dict(results)
    headline, estimates = HEADLINE[table.task], {cell.label: cell_estimates(cell, by_job) for cell in column}
    scored = {label: each[headline] for label, each in estimates.items() if headline in each}
    alike = ({label: each for label, each in scored.items() if not mismatch(one, each)} for one in scored.values())
    peers = max(alike, key=len, default={})
    ranks = dict(zip(peers, shared_ranks(list(peers.values())), strict=True)) if len(peers) > 1 else {}
    highest = max(peers, key=lambda label: peers[label].value, default=None)
    bases = {cell.label: table.spec.rows[cell.row].base or table.spec.base for cell in column}
    for label, base in bases.items():
        other, paired = base if peers.keys() & set(bases.values()) else highest, None
        if label in peers and other in peers and other != label:
            paired = Pairing(other, Interval(**vars(difference(peers[label], peers[other]))))
        intervals = {name: Interval(**vars(each.interval)) for name, each in estimates[label].items()}
        results[label] = replace(results[label], intervals=intervals, rank=ranks.get(label), paired=paired)
    return results


def with_choice(column: Sequence[Cell], by_job: Outcomes, results: Results) -> tuple[Results, str]:
    """And the choice in words, if one is asked for."""
    limits = column[0].limits
    if limits is None or column[0].jobs[0].cost_only:
        return results, ""
    choice = choose({label: each.measured for label, each in results.items()}, HEADLINE[column[0].table.task], limits)
    marked = {
        label: replace(each, chosen=label == choice.best, left_out=choice.left_out.get(label, ""))
        for label, each in results.items()
    }
    runs = (by_job[cell.jobs[0].id].run for cell in column if cell.label == choice.best)
    devices = sorted({each.device for each in results.values() if each.device})
    timing = f" FPS is on {' and '.join(devices)}." if devices and limits.min_fps is not None else ""
    return marked, choice.text + timing + "".join(f" Its run is {run}." for run in runs)


def claims(cells: Sequence[Cell], by_job: Outcomes, results: Mapping[str, Results]) -> list[Claim]:
    """`results` are by column label."""
    found = []
    for verdict in table_verdicts(cells, by_job):
        comparisons = [
            Pairing(
                each["against"], Interval(each["value"], each["low"], each["high"], each["covers"]), each["published"]
            )
            for each in verdict["comparisons"]
        ]
        named = [label for each in comparisons for label in (verdict["row"], each.against)]
        stale = any(result.stale for label, result in results[verdict["column"]].items() if label in named)
        verdict["reason"] += " This rests on results of older code." * stale
        found.append(replace(Claim(**verdict), comparisons=comparisons))
    return found


def remarks(cells: Sequence[Cell]) -> list[Remark]:
    """The notes on those published numbers that the cells show."""
    found = []
    for note in cells[0].table.spec.published_notes:
        places = frozenset(
            (cell.label, cell.column.label, shown_as(cell, metric))
            for cell in cells
            for metric in {*cell.table.published[cell.row][cell.column.label], *_components(cell)}
            if note.concerns(cell.label, cell.column.label, metric)
        )
        found += [Remark(note.text, note.source, places)] if places else []
    return found


def _components(cell: Cell) -> list[str]:
    return ["params"] if cell.table.spec.rows[cell.row].components else []
