"""Any timm model with four stages as an encoder."""

from functools import cache
from typing import Any

import timm
import torch
from timm.models import PretrainedCfg, get_pretrained_cfg, split_model_name_tag
from torch import Tensor

from harness import InputError, Pretrained, Recipe, Size
from harness.errors import unknown
from harness.nn import State, load_strictly
from methods.composed.encoder import Encoder


def _description(name: str) -> PretrainedCfg:
    if not timm.is_model(name):
        raise ValueError(unknown("timm model", split_model_name_tag(name)[0], timm.list_models()))
    try:
        return get_pretrained_cfg(name) or PretrainedCfg()
    except RuntimeError:
        tagged = timm.list_pretrained(f"{split_model_name_tag(name)[0]}.*")
        raise ValueError(unknown("timm weights", name, tagged)) from None


def hub_weights(name: str) -> Pretrained:
    """Those of the name's tag, or timm's default for a name without one."""
    repo = _description(name).hf_hub_id
    return Pretrained(repo) if repo else Pretrained(url="https://github.com/huggingface/pytorch-image-models")


def _create(name: str, size: Size, **arguments: Any) -> Any:
    if _description(name).fixed_input_size:
        arguments["img_size"] = (size.height, size.width)
    return timm.create_model(name, **arguments)


@cache
def _reductions(name: str, size: Size) -> list[int]:
    try:
        with torch.random.fork_rng(devices=[]):
            return _create(name, size, features_only=True).feature_info.reduction()
    except (AssertionError, RuntimeError, TypeError) as error:
        raise ValueError(f"timm cannot build '{name}' as an encoder for {size} images: {error}") from None


def check_encoder(name: str, recipe: Recipe) -> None:
    """Raise ValueError unless the model exists, has four stages and takes the recipe's images."""
    one_size = recipe.resize == "stretch" and recipe.augment == "crop" and recipe.train_size in (None, recipe.size)
    if _description(name).fixed_input_size and not one_size:
        raise ValueError(f"timm's '{name}' takes one input size; use resize=stretch, augment=crop and no train_size")
    reductions = _reductions(name, recipe.size)
    if len(set(reductions[-4:])) < 4:
        raise ValueError(
            f"timm's '{name}' gives maps at strides {reductions}, not at four different ones; "
            "choose a model with four stages, such as timm:resnet18"
        )


class TimmEncoder(Encoder):
    """Gives the model's last four feature maps."""

    def __init__(self, name: str, size: Size) -> None:
        super().__init__()
        self.name, self.size = name, size
        self.model = _create(name, size, features_only=True)
        self.channels = tuple(self.model.feature_info.channels()[-4:])
        self.gives_tokens = getattr(self.model, "output_fmt", None) == "NHWC"

    def forward(self, images: Tensor) -> list[Tensor]:
        return [x.permute(0, 3, 1, 2) if self.gives_tokens else x for x in self.model(images)[-4:]]

    def load_pretrained(self, state: State) -> None:
        """timm's own loader adapts the file. It is strict only with the whole classifier, so that is loaded first."""
        source = {"pretrained": True, "pretrained_cfg_overlay": {"state_dict": state}}
        if not state:  # timm would take an empty dict for none, and download.
            raise InputError("it holds no tensors")
        try:
            _create(self.name, self.size, **source)
        except (KeyError, RuntimeError) as error:
            raise InputError(f"its tensors do not fit timm's '{self.name}' ({str(error)[:300]})") from None
        load_strictly(self.model, _create(self.name, self.size, features_only=True, **source).state_dict())
