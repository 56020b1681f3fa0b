"""The costs of a config's model with random weights, in the units of the harness's own profiles."""

import math
import time
import weakref
from functools import partial
from typing import Any

import torch
from mmengine.dataset import pseudo_collate
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

from .config import Node
from .fit import fitted, test_resize
from .predict import Predictor, build

SLOW_PASS_SECONDS = 10.0


class _Meter(TorchDispatchMode):
    """Multiply-accumulates, and the most bytes that new tensors hold at once. It works in inference mode."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = self.products = self.peak = 0
        self.live: dict[int, int] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        if name in ("matmul", "einsum", "tensordot"):
            with self:
                return func.decompose(*args, **kwargs)
        out = func(*args, **kwargs)
        if name in ("linear", "conv1d", "conv2d", "conv3d"):
            self.layers += out.numel() * math.prod(args[1].shape[1:])
        elif name.startswith("conv_transpose"):
            self.layers += args[0].numel() * math.prod(args[1].shape[1:])
        elif name == "addmm_":  # mmcv's deformable convolutions.
            self.layers += out.numel() * args[1].shape[-1]
        elif name in ("mm", "bmm", "addmm", "baddbmm"):
            self.products += out.numel() * args["add" in name].shape[-1]
        elif name == "scaled_dot_product_attention":
            self.products += math.prod(out.shape[:-1]) * args[1].shape[-2] * (args[0].shape[-1] + args[2].shape[-1])
        given = {each.untyped_storage().data_ptr() for each in tree_flatten((args, kwargs))[0] if torch.is_tensor(each)}
        for tensor in filter(torch.is_tensor, tree_flatten(out)[0]):
            if (address := tensor.untyped_storage().data_ptr()) not in given:
                self.live[address] = tensor.untyped_storage().nbytes()
                weakref.finalize(tensor, self.live.pop, address, None)
        self.peak = max(self.peak, sum(self.live.values()))
        return out


def profile(session: Any, image: str, size: list[int], classes: int, seconds: float) -> Node:
    """Of the whole prediction step on one image that is already on the device."""
    device = session.job["device"]
    config = fitted(session.job, classes)
    if resize := test_resize(config):
        resize["scale"] = tuple(size)
    torch.manual_seed(0)
    model = build(config, device)
    model.init_weights()
    model.eval()
    item = Predictor(model, config).prepare(image)
    data = model.data_preprocessor(pseudo_collate([item]), False)
    predict = partial(model, **data, mode="predict")
    _times(predict, device, seconds / 4 or 1e-9, 1)  # Also makes what a model caches, which inference mode may not.
    with torch.inference_mode(), _Meter() as meter:
        [result] = predict()
    parts = {name: list(part.parameters()) for name, part in model.named_children() if name != "auxiliary_head"}
    used = [each for name, each in model.named_parameters() if not name.startswith("auxiliary_head.")]
    weights = sum(each.nbytes for each in (*model.parameters(), *model.buffers()))
    return {
        "params": sum(each.numel() for each in used),
        "trainable_params": sum(each.numel() for each in used if each.requires_grad),
        "components": {name: sum(each.numel() for each in part) for name, part in parts.items() if part},
        "gflops": meter.layers / 1e9,
        "gflops_full": (meter.layers + meter.products) / 1e9,
        "peak_memory_mb": (weights + meter.peak) / 2**20,
        "detections": len(result.pred_instances) if "pred_instances" in result else None,
        "times": _times(predict, device, seconds, 3),
    }


@torch.no_grad()
def _times(predict: Any, device: str, seconds: float, fewest: int) -> list[float]:
    times: list[float] = []
    while seconds and (len(times) < fewest or sum(times) < seconds):
        start = time.perf_counter()
        predict()
        if device != "cpu":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
        if times[-1] > SLOW_PASS_SECONDS:
            break
    return times
