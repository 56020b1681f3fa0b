"""From the outcomes of jobs to the plain data of a report and of `--json`."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from harness.data.masks import palette
from harness.data.model import Dataset
from harness.engine.examples import KINDS, example_file
from harness.engine.outcome import Outcome
from harness.progress import duration
from harness.scoring.scores import HEADLINE
from harness.suite.plan import Cell
from harness.suite.schema import COSTS
from reports import model
from reports.model import Status, Values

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
        details["Versions"] = ", ".join(f"{name} {version}" for name, version in history["versions"].items())
    if "step" in history:
        took = f"{history['step']:,} steps in {duration(history['seconds'])}"
        details["Training"] = f"{took}, {history['precision']}, on {history['hardware']}"
        kept = history["kept_step"]
        details["Weights"] = f"of step {kept:,}, the best on the validation split" if kept else "of the last step"
    elif history and run.weights:
        details["Weights"] = f"from {run.weights.name}, not trained here"
    if profile:
        quartiles = (
            " (quartiles {:.3g} to {:.3g})".format(*profile["fps_quartiles"]) if profile["fps_quartiles"] else ""
        )
        found = "" if profile["detections"] is None else f", {profile['detections']} detections"
        details["FPS"] = (
            f"{profile['fps']:.3g}{quartiles}, median of {profile['passes']} passes on {profile['device']}; "
            f"{profile['precision']}, batch {profile['batch']}, {profile['size']}, random weights{found}"
            + ("; costs leave out the enhancer" if run.enhancer else "")
        )
    return details


def cell_result(cell: Cell, by_job: Mapping[str, Outcome]) -> model.Result:
    """Scores appear only when every seed has one. Curves and examples are the first seed's."""
    outcomes = [by_job[job.id] for job in cell.jobs]
    first, headline, settings = outcomes[0], HEADLINE[cell.table.task], cell.jobs[0].settings
    whole = all(bool(each.result) == bool(first.result) for each in outcomes)
    shown = outcomes if whole else [Outcome()]
    measured, spread = _over_seeds([_measured(each, headline) for each in shown])
    differences = [*cell.departures, *(first.dataset.departures if first.dataset else ())]
    folder = first.predictions.parent if first.predictions else None
    examples = [
        model.Example(name, *(example_file(folder, index, kind) for kind in KINDS))
        for index, name in enumerate(first.result.get("examples", ()))
        if folder
    ]
    scores = {f"{split} {headline}": curve for split, curve in first.history.get("scores", {}).items()}
    return model.Result(
        status=min((each.status for each in outcomes), key=_WORST_FIRST.index),
        published=dict(cell.table.published[cell.row][cell.column.label]),
        measured=measured,
        spread=spread,
        seeds=len(outcomes),
        differences=differences if measured else [],
        other_network=cell.other_network,
        message="\n".join(dict.fromkeys(message for each in outcomes for message in each.messages)),
        per_class=_over_seeds([each.result.get("per_class", {}) for each in shown])[0],
        protocols=_over_seeds([each.result.get("protocols", {}) for each in shown])[0],
        components=first.profile.get("components", {}),
        published_components={name: round(count) for name, count in cell.table.spec.rows[cell.row].components.items()},
        curves=model.Curves(first.history.get("losses", {}), scores),
        examples=examples,
        details=_details(cell, first),
        settings={key: str(value) for key, value in settings.plain().items()},
    )


def _like_with_like(cell: Cell, result: model.Result) -> model.Result:
    """A published score that was chosen on the test set stands beside ours of that kind."""
    if not (cell.table.spec.chosen_on_test and cell.jobs[0].settings.tracks_test):
        return result
    headline = HEADLINE[cell.table.task]
    names = {headline: f"{headline}_best_on_test"}
    return replace(result, published={names.get(key, key): value for key, value in result.published.items()})


def _column(label: str, dataset: Dataset | None) -> model.Column:
    if not dataset:
        return model.Column(label)
    sizes = ", ".join(
        f"{len(dataset.splits[name]):,} {name}" for name in ("train", "val", "test") if name in dataset.splits
    )
    other = any("where" in each or "other" in each for each in dataset.departures)
    name = "generated scenes" if dataset.generated else f"the data given as {dataset.name}" if other else dataset.name
    protocol = f"; scored as {dataset.protocols[0].name}" if dataset.task == "semantic" else ""
    origin = " (the folder's validation split)" if dataset.tests_on_val else ""
    colours = {
        name: "#{:02x}{:02x}{:02x}".format(*colour)
        for name, colour in zip(dataset.classes, palette(dataset), strict=True)
        if len(dataset.classes) > 1
    }
    return model.Column(label, f"{name}: {sizes} images{origin}{protocol}", dataset.generated, colours)


def report_tables(cells: Sequence[Cell], by_job: Mapping[str, Outcome]) -> list[model.Table]:
    tables = []
    for _, group in groupby(cells, lambda cell: id(cell.table)):
        its = list(group)
        table, spec = its[0].table, its[0].table.spec
        datasets: dict[str, Dataset | None] = {}
        for cell in its:
            datasets[cell.column.label] = datasets.get(cell.column.label) or by_job[cell.jobs[0].id].dataset
        rows = []
        for index, in_row in groupby(its, lambda cell: cell.row):
            row = spec.rows[index]
            results = {cell.column.label: _like_with_like(cell, cell_result(cell, by_job)) for cell in in_row}
            rows.append(model.Row(table.labels[index], row.method, results, row.about, row.note, row.x, row.base))
        metrics = table.metrics
        if its[0].jobs[0].cost_only and not spec.cost_only:
            metrics = ["params", "gflops", "fps"]
        columns = [_column(label, dataset) for label, dataset in datasets.items()]
        base = spec.base if any(row.label == spec.base for row in rows) else None
        tables.append(model.Table(table.title, spec.source, metrics, columns, rows, base, spec.chart, spec.notes))
    return tables


def json_row(cell: Cell, by_job: Mapping[str, Outcome]) -> dict[str, Any]:
    result, outcomes = cell_result(cell, by_job), [by_job[job.id] for job in cell.jobs]
    first = outcomes[0]
    published = {
        **result.published,
        **({"components": result.published_components} if result.published_components else {}),
    }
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
        "published": published,
        "measured": {**result.measured, **({"components": result.components} if result.published_components else {})},
        "spread": result.spread,
        "per_class": result.per_class,
        "protocols": result.protocols,
        "differences": result.differences,
        "note": cell.table.spec.rows[cell.row].note or None,
    }
