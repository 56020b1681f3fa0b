"""`harness compare`."""

import json as jsonlib
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from harness.cli import flags
from harness.cli.score import AllClasses, ClassAgnostic, Classes, DatasetName, Truth
from harness.errors import InputError

_SIDE = "A run's folder, a leaderboard entry, a COCO results file or a folder of label images."


def _print(result: dict[str, Any]) -> None:
    from harness.cli.terminal import show

    def score(side: dict[str, Any], name: str) -> str:
        spread = side["spread"][name]
        return f"{side['metrics'][name]:.2f}" + ("" if spread is None else f" ±{spread:.2f}")

    a, b, metric = result["a"], result["b"], result["metric"]
    print(f"A: {a['name']}\nB: {b['name']}")
    rows = [
        [name, score(a, name), score(b, name), f"{gap:+.2f}", "{:+.2f} to {:+.2f}".format(*result["intervals"][name])]
        for name, gap in result["differences"].items()
    ]
    data = ", on generated data" * result["generated"] + ", on the validation split" * result["on_validation"]
    show(result["protocol"] + data, ["", "A", "B", "A - B", "95% interval"], rows)
    better = result["better"]
    finding = (
        f"{better.upper()} has the higher {metric}." if better else f"The difference in {metric} is too close to call."
    )
    once = " Each side is one training, so the luck of training is not covered." * (a["seeds"] == b["seeds"] == 1)
    print(f"\n{finding} The intervals cover {result['interval_covers']}.{once}")


def compare(
    a: Annotated[Path, Argument(metavar="A", help=_SIDE)],
    b: Annotated[Path, Argument(metavar="B", help="The same, for the other side.")],
    also_a: Annotated[list[Path] | None, Option(metavar="PATH", help="Another seed of A. Repeatable.")] = None,
    also_b: Annotated[list[Path] | None, Option(metavar="PATH", help="Another seed of B. Repeatable.")] = None,
    truth: Truth = None,
    dataset: DatasetName = None,
    classes: Classes = None,
    class_agnostic: ClassAgnostic = False,
    all_classes: AllClasses = False,
    data: flags.Data = None,
    json: flags.Json = False,
) -> None:
    """The difference A - B on the same test images, with its 95% interval."""
    from harness.engine.compared import compare_sides, join_seeds, open_side
    from harness.scoring.truth import load_truth

    folders, given = flags.data_folders(data), (truth, dataset, classes, class_agnostic, all_classes)
    loaded = cache(lambda coco: load_truth(*given, folders, coco) if any(given) else None)
    first, second = (
        join_seeds([open_side(path, loaded, folders) for path in paths])
        for paths in ([a, *(also_a or ())], [b, *(also_b or ())])
    )
    if any(given) and not loaded.cache_info().misses:
        raise InputError(
            "runs and entries keep the truth and protocol that they were scored with. Leave out --truth, --dataset and "
            "the class flags, or give their prediction files to score them anew."
        )
    result = compare_sides(first, second)
    print(jsonlib.dumps(result, indent=1)) if json else _print(result)


def register(app: Typer) -> None:
    app.command()(compare)
