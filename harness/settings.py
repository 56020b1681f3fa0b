"""A job's settings: its method's recipe and options, and the engine's own, in one flat space of keys."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field, PositiveInt, ValidationError

from harness.errors import InputError, unknown
from harness.files import user_path
from harness.method import Method, Options
from harness.recipe import Recipe, Strict
from harness.registry import enhancers

Preset = Literal["paper", "quick", "smoke"]
UserPath = Annotated[Path, AfterValidator(user_path)]
PATH_KEYS = ("pretrained", "weights", "init", "enhancer_weights", "enhancer_pairs")

_PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "quick": {"steps": 400, "warmup": 40, "validations": 2},
    "smoke": {
        **{"steps": 4, "warmup": 1, "validations": 1, "batch": 2, "micro_batch": None, "size": "96x64"},
        **{"pretrained": False, "weights": None, "enhancer_weights": None, "enhancer_pairs": None},
    },
}
_REPLACES = {"steps": "epochs", "epochs": "steps", "size": "train_size"}
"""Setting a key clears what earlier layers gave for the other, which would otherwise hide it."""


class RunOptions(Strict):
    """The settings that every method has besides its recipe."""

    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    pretrained: Annotated[bool | UserPath | dict[str, UserPath], Field(union_mode="left_to_right")] = True
    """False for random weights; a file in place of the main download; or files by role."""
    weights: UserPath | None = None
    """A trained model to score without training."""
    init: UserPath | None = None
    """The folder of an earlier run whose weights training starts from."""
    weights_classes: tuple[str, ...] | None = None
    """The dataset's class names in that model's order, where its own names differ."""
    classes: Literal["default", "agnostic", "all"] = "default"
    holdout: Annotated[float, Field(ge=0, le=0.9)] = 0.0
    drop_test_copies: bool = False
    """Leave the images that duplicate a test image out of training and validation."""
    hide_test: bool = False
    """Score on the validation split in place of the test split, for as long as a recipe is being chosen."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """Of training. `auto` is bf16 where the hardware has it."""
    test_precision: Literal["fp32", "bf16"] = "fp32"
    compile: bool | Literal["auto"] = "auto"
    """`auto` compiles training that is long enough to repay it. True also compiles prediction."""
    track_test: bool = False
    """Also score the test split at each validation, and report its best. That never chooses the weights."""
    test_batch: PositiveInt = 1
    enhancer: str | None = None
    enhancer_weights: UserPath | None = None
    enhancer_pairs: UserPath | None = None
    """A folder with `images` and `reference` to train the enhancer on."""

    @property
    def scored_images(self) -> tuple[float, bool] | None:
        """What decides the validation split where that is scored, or None for the test split."""
        return (self.holdout, self.drop_test_copies) if self.hide_test else None


class Change(NamedTuple):
    value: Any
    place: str
    """Where the user wrote it."""


Layer = Mapping[str, Change]


def layer(values: Mapping[str, Any], place: str) -> Layer:
    return {key: Change(value, place) for key, value in values.items()}


def preset_layers(method: Method, preset: Preset) -> list[Layer]:
    own = {"paper": {}, "quick": method.quick, "smoke": method.smoke}[preset]
    return [layer(values, f"the {preset} preset of {method.name}") for values in (_PRESETS[preset], own)]


def keys_of(method: Method) -> set[str]:
    return {*Recipe.model_fields, *type(method.options).model_fields, *RunOptions.model_fields}


@dataclass(frozen=True)
class Settings:
    method: Method
    recipe: Recipe
    options: Options
    run: RunOptions
    given: frozenset[str] = frozenset()
    """The keys that a suite, a preset or a flag set."""

    def plain(self) -> dict[str, Any]:
        """Every key with its value, as JSON data. Another framework has its own recipe, but for what was given."""
        unused = Recipe.model_fields.keys() - self.given if self.method.adapter else ()
        return {
            key: value
            for part in (self.options, self.recipe, self.run)
            for key, value in part.model_dump(mode="json").items()
            if key not in unused
        }

    @property
    def validates(self) -> bool:
        """Whether it trains, and pauses to be scored."""
        return bool(self.recipe.validations and not self.run.weights)

    @property
    def tracks_test(self) -> bool:
        return self.validates and self.run.track_test and not self.run.hide_test

    def with_seed(self, seed: int) -> "Settings":
        return replace(self, run=self.run.model_copy(update={"seed": seed}))


def explain(error: Any) -> str:
    """One of pydantic's errors as a clause."""
    if error["type"] == "literal_error":
        valid = [name.strip("' ") for name in error["ctx"]["expected"].replace(" or ", ", ").split(",")]
        return unknown("value", error["input"], valid).removesuffix(".")
    if error["type"] == "string_type" and not isinstance(error["input"], list | dict):
        return "it must be text; put it in quotes"
    return str(error["msg"]).removeprefix("Value error, ").replace("Input should", "it must", 1)


def _changed[S: Strict](base: S, changes: Layer, place: str) -> S:
    own = {key: change for key, change in changes.items() if key in type(base).model_fields}
    try:
        changed = base.model_validate({**dict(base), **{key: change.value for key, change in own.items()}})
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] and (key := str(first["loc"][0])) in own:
            raise InputError(f"{own[key].place}: {key} cannot be {own[key].value!r}: {explain(first)}") from None
        raise InputError(f"{place}: {explain(first)}") from None
    for key, change in own.items():
        if isinstance(change.value, bool) and not isinstance(getattr(changed, key), bool):  # Pydantic reads it as 1.
            raise InputError(f"{change.place}: {key} cannot be {change.value}: it must be a number")
    return changed


def check_keys(method: Method, changes: Layer) -> None:
    valid = keys_of(method)
    for key, change in changes.items():
        if key not in valid:
            raise InputError(f"{change.place}: for {method.name}, {unknown('setting', key, valid)}")


def resolve(method: Method, layers: Iterable[Layer], place: str) -> Settings:
    """Lay changes over a method's defaults, the last on top. `place` is named for faults that no one key causes."""
    changes: dict[str, Change] = {}
    for each in layers:
        check_keys(method, each)
        for key, change in each.items():
            if key in _REPLACES and change.value is not None:
                changes[_REPLACES[key]] = Change(None, change.place)
        changes.update(each)
    foreign = Recipe.model_fields.keys() - set(method.adapter.recipe_keys) if method.adapter else ()
    for key, change in changes.items():
        if key in foreign and change.value is not None:
            raise InputError(
                f"{change.place}: {method.name} cannot apply {key}. "
                "Leave it out for this row, and change its config with `overrides`."
            )
    recipe, options = _changed(method.recipe, changes, place), _changed(method.options, changes, place)
    run = _changed(RunOptions(), changes, place)
    try:
        options.check(recipe)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    if run.classes == ("agnostic" if method.task == "semantic" else "all"):
        raise InputError(f"{changes['classes'].place}: classes cannot be {run.classes} for a {method.task} method.")
    if run.init and run.weights:
        raise InputError(f"{changes['init'].place}: give either init, to train on, or weights, to score as they are.")
    if run.enhancer and run.enhancer not in enhancers():
        raise InputError(f"{changes['enhancer'].place}: {unknown('enhancer', run.enhancer, enhancers())}")
    if not isinstance(run.pretrained, bool):
        if not (roles := options.pretrained_files()):
            raise InputError(
                f"{changes['pretrained'].place}: {method.name} starts from no pretrained file. Leave it out."
            )
        for role in run.pretrained if isinstance(run.pretrained, dict) else ():
            if role not in roles:
                raise InputError(f"{changes['pretrained'].place}: {unknown('pretrained file', role, roles)}")
    return Settings(method, recipe, options, run, frozenset(changes))
