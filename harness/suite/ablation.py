"""The suite behind `harness ablate`: a paper's ablation tables, or one made from `--vary`."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.data.catalog import GENERATED, OFFICIAL
from harness.data.find import own_datasets
from harness.errors import InputError
from harness.method import Method
from harness.scoring.scores import HEADLINE
from harness.suite.document import Document, parse
from harness.suite.load import PACKAGED, Suite, load_suite, validate
from harness.suite.plan import Request, distinct_jobs, make_plan, split_pair
from harness.suite.table import Origin, make_table

HOLDOUT = 0.1
MAX_ROWS = 256
_USUAL_DATASET = {"semantic": "suim", "instance": "usis10k"}


def ablation_suite(method: Method, vary: Sequence[str], request: Request) -> Suite:
    if vary:
        return _varied(method, vary, request)
    path = PACKAGED / method.name / "ablations.yaml"
    if not path.is_file():
        key = next(iter(type(method.options).model_fields), "lr")
        raise InputError(f"{method.name} has no published ablations. Choose a setting to vary: --vary {key}=A,B.")
    return load_suite(path)


def _values(text: str, request: Request) -> list[tuple[str, Any]]:
    key, values = split_pair(text, "--vary", "KEY=A,B,C")
    if key in request.changes:
        raise InputError(f"--vary {text}: --set fixes {key} too. Leave out one of them.")
    parsed = parse(f"[{values}]", f"--vary {key}").data
    if not isinstance(parsed, list) or len(parsed) < 2 or any(parsed.count(value) > 1 for value in parsed):
        raise InputError(f"--vary {text}: give two or more different values. For one value, use --set.")
    return [(key, value) for value in parsed]


def _varied(method: Method, vary: Sequence[str], request: Request) -> Suite:
    """One row for each combination of values, compared on validation data. The first is the base."""
    axes = [_values(text, request) for text in vary]
    if len({axis[0][0] for axis in axes}) < len(axes):
        raise InputError("--vary names a setting twice. List all its values at once, as in --vary KEY=A,B,C.")
    if math.prod(map(len, axes)) > MAX_ROWS:
        raise InputError(f"--vary makes more than {MAX_ROWS} combinations. Vary fewer settings at once.")
    combinations = [dict(each) for each in itertools.product(*axes)]
    labels = [", ".join(f"{key}={value}" for key, value in each.items()) for each in combinations]
    datasets = {*OFFICIAL, GENERATED, *own_datasets()}
    named = [*(name for name in request.only if name in datasets), *request.data]
    fitting = [name for name in dict.fromkeys(named) if name not in OFFICIAL or OFFICIAL[name].task == method.task]
    headline, keys = HEADLINE[method.task], list(combinations[0])
    data = {
        "title": f"{method.name}: varying {' and '.join(keys)}",
        "columns": [{"label": name, "dataset": name} for name in fitting or [_USUAL_DATASET[method.task]]],
        "metrics": ["params", "gflops", "fps", f"{headline}_validation", headline],
        "base": labels[0],
        "set": {"holdout": HOLDOUT},
        "rows": [
            {"label": label, "method": method.name, "set": each}
            for label, each in zip(labels, combinations, strict=True)
        ],
        "notes": ["Choose by the validation score. A setting chosen by its test score makes that score too high."],
    }
    document = Document(" ".join(f"--vary {text}" for text in vary), data)
    table = make_table(f"{method.name}/vary-{'-'.join(keys)}", Origin(validate(document), document, Path()), method)
    suite = Suite(table.name, table.title, [table])
    cells = make_plan(suite, request)
    if len(distinct_jobs(cells)) < sum(len(cell.jobs) for cell in cells):
        raise InputError(
            f"{document.name}: some rows would be the same job, since --set or the preset replaces what they vary. "
            "Leave out that flag."
        )
    return suite
