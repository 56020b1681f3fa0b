"""From the outcomes of jobs to the plain data of a report."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from harness.data.model import Dataset
from harness.data.splits import HIDDEN_TEST
from harness.engine import standing
from harness.engine.matching import RecordedData
from harness.engine.outcome import Outcome
from harness.engine.recall import Recalled
from harness.progress import duration
from harness.scoring.scores import HEADLINE
from harness.suite.plan import Cell
from harness.suite.schema import COSTS
from reports import model
from reports.model import Status, Values

_ANALYSIS = ("confusion", "pr_curves", "errors", "sizes", "conditions")
_WORST_FIRST: list[Status] = ["failed", "blocked", "planned", "done", "cached"]


def _measured(outcome: Outcome, headline: str) -> Values:
    values = {**outcome.result.get("metrics", {}), **{key: outcome.profile[key] for key in COSTS if outcome.profile}}
    for split, name in (("validation", f"{headline}_validation"), ("test", f"{headline}_best_on_test")):
        if curve := outcome.history.get("scores", {}).get(split):
            values[name] = max(score for _, score in curve)
    return values


def _over_seeds(each: Sequence[Values]) -> tuple[Values, Values]:
    """The mean and the standard deviation. Costs are the same for every seed, and stay exact."""
    mean, spread = dict(each[0]), {}
    for key in mean.keys() - set(COSTS) if len(each) > 1 else ():
        values = [value for one in each if (value := one.get(key)) is not None]
        mean[key] = statistics.fmean(values) if values else None
        spread[key] = statistics.stdev(values) if len(values) > 1 else None
    return mean, spread


def _details(cell: Cell, outcome: Outcome) -> dict[str, str]:
    history, profile, run = outcome.history, outcome.profile, cell.jobs[0].settings.run
    details = {"Method": cell.jobs[0].settings.method.citation}
    if outcome.result and outcome.run:
        details |= {"Run": outcome.run.name, "Protocol": outcome.result["protocol"]}
        details["Versions"] = ", ".join(f"{name} {version}" for name, version in history.get("versions", {}).items())
    if "step" in history:
        took = f"{history['step']:,} steps in {duration(history['seconds'])}"
        details["Training"] = f"{took}, {history['precision']}, on {history['hardware']}"
        kept = history["kept_step"]
        details["Weights"] = f"of step {kept:,}, the best on the validation split" if kept else "of the last step"
    elif history and run.weights:
        details |= {"Weights": f"from {run.weights.name}, not trained here", "Hardware": history["hardware"]}
    if profile:
        quartiles = (
            " (quartiles {:.3g} to {:.3g})".format(*profile["fps_quartiles"]) if profile["fps_quartiles"] else ""
        )
        found = "" if profile["detections"] is None else f", {profile['detections']} detections"
        manner = ", compiled" if profile.get("compiled") else ""
        details["FPS"] = (
            f"{profile['fps']:.3g}{quartiles}, median of {profile['passes']} passes on {profile['device']}; "
            f"{profile['precision']}{manner}, batch {profile['batch']}, {profile['size']}, random weights{found}"
            + ("; costs leave out the enhancer" if run.enhancer else "")
        )
    return details


def cell_result(cell: Cell, by_job: Mapping[str, Outcome]) -> model.Result:
    """Scores appear only when every seed has one. Curves and breakdowns are the first seed's."""
    outcomes = [by_job[job.id] for job in cell.jobs]
    first, headline, settings = outcomes[0], HEADLINE[cell.table.task], cell.jobs[0].settings
    whole = all(bool(each.result) == bool(first.result) for each in outcomes)
    shown = outcomes if whole else [Outcome(profile=first.profile)]
    measured, spread = _over_seeds([_measured(each, headline) for each in shown])
    differences = [*cell.departures, *(first.dataset.departures if first.dataset else ())]
    messages = [message for each in outcomes for message in each.messages]
    if not whole:
        messages.append(f"{sum(bool(each.result) for each in outcomes)} of {len(outcomes)} seeds have a result.")
    scores = {f"{split} {headline}": curve for split, curve in first.history.get("scores", {}).items()}
    return model.Result(
        status=min((each.status for each in outcomes), key=_WORST_FIRST.index),
        published=dict(cell.table.published[cell.row][cell.column.label]),
        measured=measured,
        spread=spread,
        seeds=len(outcomes),
        differences=differences if measured else [],
        other_network=cell.other_network,
        message="\n".join(dict.fromkeys(messages)),
        per_class=_over_seeds([each.result.get("per_class", {}) for each in shown])[0],
        protocols=_over_seeds([each.result.get("protocols", {}) for each in shown])[0],
        components=first.profile.get("components", {}),
        published_components={name: round(count) for name, count in cell.table.spec.rows[cell.row].components.items()},
        curves=model.Curves(first.history.get("losses", {}), scores),
        analysis={key: shown[0].result[key] for key in _ANALYSIS if shown[0].result.get(key)},
        device=first.profile.get("device", ""),
        stale=list(dict.fromkeys(text for each in outcomes if isinstance(each, Recalled) for text in each.stale)),
        details=_details(cell, first),
        settings={key: str(value) for key, value in settings.plain().items()},
    )


def _like_with_like(cell: Cell, result: model.Result) -> model.Result:
    """A published score that was chosen on the test set stands beside ours of that kind."""
    return replace(result, published={standing.shown_as(cell, key): value for key, value in result.published.items()})


def _column(label: str, dataset: Dataset | None) -> model.Column:
    if not dataset:
        return model.Column(label)
    sizes = ", ".join(
        f"{len(dataset.splits[name]):,} {name}" for name in ("train", "val", "test") if name in dataset.splits
    )
    other = any("where" in each or "other" in each for each in dataset.departures)
    name = "generated scenes" if dataset.generated else f"the data given as {dataset.name}" if other else dataset.name
    protocol = f"; scored as {dataset.protocols[0].name}" if dataset.task == "semantic" else ""
    protocol += "; as the runs record it, since the data is not at hand" * isinstance(dataset, RecordedData)
    origin = " (the folder's validation split)" if dataset.tests_on_val else ""
    if hidden := HIDDEN_TEST in dataset.departures:
        origin = " (the validation split again; the test split is hidden)"
    named = f"{name}, " * (name.casefold() != label.casefold())
    return model.Column(label, f"{named}{sizes} images{origin}{protocol}", dataset.generated, hidden)


def by_table(cells: Sequence[Cell]) -> list[list[Cell]]:
    return [list(group) for _, group in groupby(cells, lambda cell: id(cell.table))]


def by_column(cells: Sequence[Cell]) -> dict[str, list[Cell]]:
    """Of one table."""
    columns: dict[str, list[Cell]] = {}
    for cell in cells:
        columns.setdefault(cell.column.label, []).append(cell)
    return columns


def report_tables(cells: Sequence[Cell], by_job: Mapping[str, Outcome]) -> list[model.Table]:
    return [report_table(its, by_job) for its in by_table(cells)]


def report_table(
    cells: Sequence[Cell], by_job: Mapping[str, Outcome], command: Callable[[Cell], str] = lambda _: ""
) -> model.Table:
    """Of one table's cells, without pictures. `command` gives the one that repeats a cell."""
    table, spec = cells[0].table, cells[0].table.spec
    columns, choices, results = [], [], {}
    for label, its in by_column(cells).items():
        firsts = [by_job[cell.jobs[0].id] for cell in its]
        columns.append(_column(label, next((each.dataset for each in firsts if each.dataset), None)))
        plain = {cell.label: replace(cell_result(cell, by_job), command=command(cell)) for cell in its}
        results[label], choice = standing.with_choice(its, by_job, standing.with_statistics(its, by_job, plain))
        choices += [f"{label}: " * (len(table.columns) > 1) + choice] if choice else []
    rows = []
    for index, in_row in groupby(cells, lambda cell: cell.row):
        row = spec.rows[index]
        found = {cell.column.label: _like_with_like(cell, results[cell.column.label][cell.label]) for cell in in_row}
        rows.append(model.Row(table.labels[index], row.method, found, row.about, row.note, row.x, row.base))
    return model.Table(
        title=table.title,
        source=spec.source,
        metrics=["params", "gflops", "fps"] if cells[0].jobs[0].cost_only and not spec.cost_only else table.metrics,
        columns=columns,
        rows=rows,
        base=spec.base if any(row.label == spec.base for row in rows) else None,
        chart=spec.chart,
        notes=spec.notes,
        claims=standing.claims(cells, by_job, results),
        remarks=standing.remarks(cells),
        choices=choices,
    )
