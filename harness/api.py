"""The functions that `harness` exports. Each takes the flags of its command, and imports what it needs when called."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, PositiveFloat, TypeAdapter, ValidationError

from harness.errors import InputError
from harness.files import user_path
from harness.settings import Change, Layer, Preset, explain

if TYPE_CHECKING:
    import pandas as pd

    from harness.inference.model import TrainedModel

ClassCount = Annotated[int, Field(ge=1, le=255)]


def _checked[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Refuses an argument that does not fit its annotation, as the command line does."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: P.args, **keywords: P.kwargs) -> T:
        given = signature.bind(*args, **keywords).arguments
        for name, value in given.items():
            try:
                given[name] = TypeAdapter(signature.parameters[name].annotation).validate_python(value)
            except ValidationError as error:
                cause = explain(error.errors()[0])
                raise InputError(f"harness.{function.__name__}: {name} cannot be {value!r}: {cause}") from None
        return function(**given)  # type: ignore[call-arg]

    return call


def _changes(settings: Mapping[str, Any] | None) -> Layer:
    return {key: Change(value, f"--set {key}={value}") for key, value in (settings or {}).items()}


def _folders(data: Mapping[str, str | Path] | None) -> dict[str, Path]:
    return {name: user_path(folder) for name, folder in (data or {}).items()}


@_checked
def run(
    suite: str | Path,
    *,
    preset: Preset = "paper",
    only: str | Sequence[str] = (),
    data: Mapping[str, str | Path] | None = None,
    settings: Mapping[str, Any] | None = None,
    seeds: Annotated[int, Field(ge=1, le=100)] = 1,
    device: str | None = None,
    out: str | Path = "runs",
    dry_run: bool = False,
    cost_only: bool = False,
    max_gflops: PositiveFloat | None = None,
    min_fps: PositiveFloat | None = None,
) -> "pd.DataFrame":
    """Train, score and profile a suite's rows, reusing what is stored in `out`.

    Gives the rows of `harness run --json`, with columns such as `measured.mIoU` and `published.mIoU`. A row that
    fails or is blocked raises nothing: see its `status` and `message`.
    """
    import pandas as pd

    from harness.engine.execute import execute
    from harness.engine.rows import json_rows
    from harness.suite.load import load_suite
    from harness.suite.plan import Request, make_plan

    request = Request(
        preset=preset,
        only=[only] if isinstance(only, str) else only,
        data=_folders(data),
        changes=_changes(settings),
        seeds=seeds,
        device=device,
        out=user_path(out),
        dry_run=dry_run,
        cost_only=cost_only,
        max_gflops=max_gflops,
        min_fps=min_fps,
    )
    if not (cells := make_plan(load_suite(user_path(suite)), request)):
        raise InputError(f"{suite} only describes datasets, and has no rows of methods. Use `harness run`.")
    if not dry_run:
        request.out.mkdir(parents=True, exist_ok=True)
    outcomes = execute(cells, request)
    return pd.json_normalize(json_rows(cells, outcomes))


@_checked
def score(
    *,
    predictions: str | Path,
    truth: str | Path | None = None,
    dataset: str | None = None,
    classes: ClassCount | None = None,
    class_agnostic: bool = False,
    all_classes: bool = False,
    intervals: bool = True,
    data: Mapping[str, str | Path] | None = None,
) -> dict[str, Any]:
    """Score a COCO results file or a folder of label images. Gives what `harness score --json` prints."""
    from harness.scoring.truth import load_truth
    from harness.stats.summary import public_summary

    path, found = user_path(truth) if truth else None, user_path(predictions)
    loaded = load_truth(path, dataset, classes, class_agnostic, all_classes, _folders(data), found.is_file())
    return public_summary(loaded, found, intervals)


@_checked
def profile(
    method: str | Path,
    *,
    size: str | None = None,
    classes: ClassCount | None = None,
    preset: Preset = "paper",
    settings: Mapping[str, Any] | None = None,
    device: str | None = None,
    precision: Literal["fp32", "bf16"] = "fp32",
    seconds: Annotated[float, Field(ge=0, le=3600)] = 2.0,
) -> dict[str, Any]:
    """Parameters, GFLOPs, FPS and peak memory of a method or a method's file, as `harness profile --json` has them."""
    from harness.engine.profiling import profile_method

    return profile_method(str(method), size, classes, preset, _changes(settings), device, precision, seconds)


@_checked
def load_run(
    folder: str | Path,
    *,
    method: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str | None = None,
) -> "TrainedModel":
    """A trained run, ready to predict. `method` is the file of your own method, if the run is of one."""
    from harness.inference.parts import open_parts

    parts = open_parts(folder, _changes(settings), method)
    from harness.inference.model import TrainedModel

    return TrainedModel(parts, device)
