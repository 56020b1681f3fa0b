"""The order in which a suite and a preset change a row's settings."""

from typing import Any

from harness.recipe import Recipe
from harness.settings import Layer, Preset, RunOptions, check_keys, layer, preset_layers
from harness.suite.schema import Column
from harness.suite.table import Origin, Table


def _is_compared(table: Table, row: int, key: str) -> bool:
    """Whether a row's setting is what the row is about, so that no preset may undo it.

    Those are the options of its network, and what tells its training from that of another row of the same method.
    Rows that a later file adds do not count, so that they change nothing in the included table.
    """
    own, entry = table.spec.rows[row], table.entries[row]
    last = max(index for index, each in enumerate(table.entries) if each.origin is entry.origin)
    peers = (each for each in table.spec.rows[: last + 1] if each.method == own.method)
    differs = key in Recipe.model_fields and any(each.set.get(key) != own.set[key] for each in peers)
    return differs or key in type(entry.method.options).model_fields


def row_layers(table: Table, row: int, column: Column, preset: Preset, scale: float) -> list[Layer]:
    """The last on top. `scale` is a factor on the suite's epochs."""
    entry = table.entries[row]
    method, origins = entry.method, [table.origin, *([entry.origin] if entry.origin is not table.origin else [])]
    family = any(
        each.origin is table.origin and type(each.method.options) is type(method.options) for each in table.entries
    )

    def written(origin: Origin, values: dict[str, Any], *location: str | int) -> Layer:
        """An added row of another family takes the table's settings, but not the options of its networks."""
        if origin is not entry.origin and not family:
            values = {key: each for key, each in values.items() if key in Recipe.model_fields | RunOptions.model_fields}
        if scale != 1 and type(values.get("epochs")) in (int, float):
            values = {**values, "epochs": float(f"{values['epochs'] * scale:.3g}")}
        return origin.changes(method, values, *location)

    presets = [
        {name: written(origin, values, "presets", name) for name, values in origin.spec.presets.items()}
        for origin in origins
    ]
    for changes in (each for by_name in presets for each in by_name.values()):
        check_keys(method, changes)
    own = written(entry.origin, table.spec.rows[row].set, "rows", entry.index, "set")
    shared = [written(origin, origin.spec.set, "set") for origin in origins]
    return [
        layer({"track_test": table.spec.chosen_on_test and preset == "paper"}, table.origin.document.name),
        layer(method.datasets.get(column.dataset, {}), f"{method.name}'s recipe for {column.dataset}"),
        shared[0],
        written(table.origin, column.set, "columns", table.columns.index(column), "set"),
        *shared[1:],
        own,
        *preset_layers(method, preset),
        *(by_name.get(preset, {}) for by_name in presets),
        {key: change for key, change in own.items() if _is_compared(table, row, key)},
    ]
