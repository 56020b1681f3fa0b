"""How a method is trained and fed: optimiser, schedule, input size and augmentation."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from harness.errors import unknown

MIN_SIDE, MAX_SIDE = 32, 8192


class Size(NamedTuple):
    """Pixels, written `640x480` as the papers do: width first."""

    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


def _parse_size(value: Any) -> Size:
    match = re.fullmatch(r"(\d{1,9})(?:\s*[xX\u00d7]\s*(\d{1,9}))?", str(value).strip())
    if not match:
        raise ValueError("write a size as WIDTHxHEIGHT, such as 640x480")
    size = Size(int(match[1]), int(match[2] or match[1]))
    if min(size) < MIN_SIDE or max(size) > MAX_SIDE:
        raise ValueError(f"each side must be between {MIN_SIDE} and {MAX_SIDE} pixels")
    return size


SizeSetting = Annotated[Size, BeforeValidator(_parse_size), PlainSerializer(str)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Strict(BaseModel):
    """Immutable values that refuse an unknown key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ParamRule(Strict):
    """Factors for the parameters whose name contains a match of a regular expression. Several matches multiply."""

    match: str
    lr: NonNegativeFloat = 1.0
    decay: NonNegativeFloat = 1.0

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given.keys() - cls.model_fields.keys() if isinstance(given, dict) else ():
            raise ValueError(unknown("key", key, cls.model_fields))
        return given

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        try:
            re.compile(self.match)
        except re.error as error:
            raise ValueError(f"'{self.match}' is not a regular expression ({error}); write .* for any text") from None
        return self


class Recipe(Strict):
    """Every field is also a key of `--set` and of a suite's `set:`."""

    optimizer: Literal["adamw", "adam", "sgd"] = "adamw"
    lr: PositiveFloat = 1e-4
    weight_decay: NonNegativeFloat = 0.0
    momentum: Fraction = 0.9
    """SGD's momentum, or Adam's first beta."""
    param_rules: tuple[ParamRule, ...] = ()
    clip: PositiveFloat | None = None
    """The largest norm of all gradients together."""

    batch: PositiveInt = 8
    """Images in one optimiser step."""
    micro_batch: PositiveInt | None = None
    """Images in one forward pass, and so in one BatchNorm statistic. By default the whole batch."""
    steps: PositiveInt | None = None
    epochs: PositiveFloat | None = None
    """Give `steps` or `epochs`. Setting one replaces the other."""
    balance: Fraction = 0.0
    """The share of training images that are drawn for a class, each class as often, in place of the epoch's next."""
    validations: NonNegativeInt = 4
    """How often training is scored on the validation split, at even intervals that end with the last step."""

    schedule: Literal["poly", "step", "cosine", "constant"] = "poly"
    power: PositiveFloat = 1.0
    min_lr: NonNegativeFloat = 0.0
    """Where `poly` and `cosine` end."""
    milestones: tuple[Fraction, ...] = ()
    """The fractions of training after which `step` divides the rate by ten."""
    warmup: NonNegativeInt = 0
    warmup_start: Fraction = 0.001
    warmup_shape: Literal["linear", "constant"] = "linear"

    size: SizeSetting = Size(640, 480)
    resize: Literal["stretch", "fit"] = "stretch"
    """`stretch` to exactly `size`, or `fit` the longer side to its longer and the shorter to its shorter side."""
    pad: PositiveInt | Literal["size"] = 1
    """Pad bottom and right to a multiple of this, or to `size`. Padding is zero after normalising."""
    mean: tuple[float, float, float] = (123.675, 116.28, 103.53)
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (58.395, 57.12, 57.375)
    """Of RGB values from 0 to 255."""

    augment: Literal["crop", "short-side", "detr"] = "crop"
    """`crop`: resize to `train_size` times a factor from `scale`, then cut a random window of at most `train_size`.
    `short-side`: the factor applies to the shorter side alone, rounded to 32 pixels, and nothing is cut.
    `detr`: as `short-side`, but half of the time on a random window of the image."""
    train_size: SizeSetting | None = None
    """By default `size`."""
    scale: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)
    flip: Fraction = 0.5
    """The chance of a horizontal flip."""
    photometric: bool = False
    """Random brightness, contrast, saturation and hue."""
    max_class_share: Fraction = 1.0
    """Semantic only: draw a window again, up to ten times, while one class covers this share of it."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.steps is None) == (self.epochs is None):
            raise ValueError("give either steps or epochs")
        if self.batch % self.images_per_pass:
            raise ValueError(f"batch {self.batch} is not a multiple of micro_batch {self.micro_batch}; change either")
        if self.scale[0] > self.scale[1]:
            raise ValueError("scale is [smallest, largest]")
        return self

    @property
    def images_per_pass(self) -> int:
        return min(self.micro_batch or self.batch, self.batch)

    def total_steps(self, images: int) -> int:
        """Optimiser steps for a training split of this many images."""
        return self.steps or max(1, round((self.epochs or 0) * images / self.batch))

    def but(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        cleared = {"steps": None, "epochs": None} if changes.keys() & {"steps", "epochs"} else {}
        return self.model_validate({**dict(self), **cleared, **changes})
