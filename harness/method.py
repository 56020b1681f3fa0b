"""The description of a method. It imports no torch, so that plans, reports and cached runs start at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from harness.recipe import Recipe, Size, Strict

if TYPE_CHECKING:
    from harness.adapters.base import Adapter

Task = Literal["semantic", "instance"]


@dataclass(frozen=True)
class Pretrained:
    """A file of weights that training starts from: on the Hugging Face hub, or at a `url` for a person to fetch."""

    repo: str | None = None
    filename: str = "model.safetensors"
    url: str | None = None


@dataclass(frozen=True)
class Setup:
    """What a builder needs besides the method's options."""

    classes: int
    size: Size
    """The recipe's input size."""
    pretrained: bool = True
    """False when training starts from random weights, where frozen layers and statistics would make no sense."""


class Options(Strict):
    """A network's own settings; subclass it with one field for each. No field may share a name with the recipe's."""

    def pretrained_files(self) -> Mapping[str, Pretrained]:
        """What the network starts from, by the role that `Network.load_pretrained` receives. The main one is first."""
        return {}

    def check(self, recipe: Recipe) -> None:
        """Raise ValueError, with the remedy, if the network cannot work with this recipe."""

    def is_path(self, key: str, value: Any) -> bool:
        """Whether this value of an option is a path, which in a suite starts from the suite's folder."""
        return False


@dataclass(frozen=True)
class Method:
    """One published network with its recipe. Offer it through the `harness.methods` entry point."""

    name: str
    task: Task
    citation: str
    build: str
    """`module:callable`, called with the options and a `Setup` to give a `harness.nn` network with random weights."""
    recipe: Recipe
    options: Options = field(default_factory=Options)
    quick: Mapping[str, Any] = field(default_factory=dict)
    """Recipe fields and options for a first look on real data: minutes on two cores."""
    smoke: Mapping[str, Any] = field(default_factory=dict)
    """Recipe fields and options that shrink the network, laid over the smoke preset's own: seconds on two cores."""
    datasets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Where the authors' recipe differs by dataset."""
    checkpoint_classes: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """The class names, by their count, of released checkpoints that do not state them."""
    adapter: "Adapter | None" = None
    """Where another framework trains, predicts and profiles it. `build` is then unused, and the recipe is its own."""


@dataclass(frozen=True)
class Enhancer:
    """An image enhancer that a row can put in front of its method. Offered like a method."""

    name: str
    citation: str
    build: str
    """`module:callable`, called with no argument to give a `harness.nn.EnhancerNetwork`."""
    recipe: Recipe
    """For training on image pairs."""
    url: str
    """Where the authors' checkpoint is."""
    smoke: Mapping[str, Any] = field(default_factory=dict)
