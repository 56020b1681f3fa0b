"""The suite behind `harness ablate`: a paper's ablation tables, or one made from `--vary`."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.data.catalog import GENERATED, OFFICIAL
from harness.errors import InputError
from harness.method import Method
from harness.scoring.scores import HEADLINE
from harness.suite.document import Document, parse
from harness.suite.load import PACKAGED, Suite, load_suite, make_table, validate
from harness.suite.plan import Request, split_pair

HOLDOUT = 0.1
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
    return [(key, value) for value in parse(f"[{values}]", f"--vary {key}").data]


def _varied(method: Method, vary: Sequence[str], request: Request) -> Suite:
    """One row for each combination of values, compared on validation data. The first is the base."""
    combinations = [dict(each) for each in itertools.product(*(_values(text, request) for text in vary))]
    labels = [", ".join(f"{key}={value}" for key, value in each.items()) for each in combinations]
    named = [*(name for name in request.only if name in OFFICIAL or name == GENERATED), *request.data]
    fitting = [name for name in dict.fromkeys(named) if name not in OFFICIAL or OFFICIAL[name].task == method.task]
    headline, keys = HEADLINE[method.task], list(combinations[0])
    data = {
        "title": f"{method.name}: varying {' and '.join(keys)}",
        "columns": [{"label": name, "dataset": name} for name in fitting or [_USUAL_DATASET[method.task]]],
        "metrics": ["params", "gflops", "fps", f"{headline}_validation", headline],
        "base": labels[0],
        "varied": keys,
        "set": {"holdout": HOLDOUT},
        "rows": [
            {"label": label, "method": method.name, "set": each}
            for label, each in zip(labels, combinations, strict=True)
        ],
        "notes": ["Choose by the validation score. A setting chosen by its test score makes that score too high."],
    }
    document = Document(" ".join(f"--vary {text}" for text in vary), data)
    table = make_table(f"{method.name}/vary-{'-'.join(keys)}", validate(document), document, Path())
    return Suite(table.name, table.title, [table])
