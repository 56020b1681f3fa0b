"""The methods `mmseg` and `mmdet`. Each call imports what it needs, so that listing methods stays instant."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.adapters.options import ConfigOptions
from harness.errors import HarnessError, InputError
from harness.method import Method, Task
from harness.recipe import Recipe

if TYPE_CHECKING:
    import numpy as np

    from harness.engine.stages import Stages
    from harness.hardware import Device
    from harness.runs import StoredRun
    from harness.settings import Settings

_ONLY_FP32 = "precision cannot be bf16 for {}, since mmcv's operators lack it. Leave it out, or choose fp32."


class OpenMMLab:
    recipe_keys: Collection[str] = (
        *("steps", "epochs", "batch", "micro_batch", "size", "validations"),
        *("optimizer", "lr", "weight_decay", "clip", "warmup"),
    )

    def pretrained_files(self, settings: Settings, download: bool) -> dict[str, Path] | None:
        from harness.adapters.starts import pretrained_files

        if settings.run.precision == "bf16":
            raise InputError(_ONLY_FP32.format(settings.method.name))
        for key, value in {"test_precision": "bf16", "compile": True}.items():
            if getattr(settings.run, key) == value:
                raise InputError(f"{settings.method.name} cannot apply {key}. Leave it out.")
        return pretrained_files(settings, download)

    def stages(self) -> type[Stages]:
        from harness.adapters.stages import ConfigStages

        return ConfigStages

    def preserve(self, settings: Settings, parent: Path) -> Settings:
        from harness.adapters.preserve import preserve

        return preserve(settings, parent)

    def pixels(self, settings: Settings, images: int) -> float:
        from harness.adapters.description import describe, input_size, training_plan

        with suppress(HarnessError):  # Looking for its files reports what is wrong.
            plan, size = training_plan(settings, images), input_size(settings)
            return (plan["steps"] * plan["batch"] or describe(settings).epochs * images) * size.width * size.height
        return 0

    def profile_key(self, settings: Settings) -> Any:
        from harness.adapters.description import describe

        return describe(settings).identity()

    def profile(
        self, settings: Settings, classes: int, device: Device, seconds: float, precision: str
    ) -> dict[str, Any]:
        import numpy as np

        from harness.adapters.description import describe, input_size
        from harness.adapters.process import start
        from harness.adapters.splits import write_image
        from harness.data.scenes import draw_scene
        from harness.timing import speed

        if precision != "fp32":
            raise InputError(_ONLY_FP32.format(settings.method.name))
        size = input_size(settings)
        with tempfile.TemporaryDirectory() as folder, start(settings, device.spec) as worker:
            image = write_image(draw_scene(np.random.default_rng(0), size).image, Path(folder, "scene.png"))
            costs = worker.call("profile", image=image, size=size, classes=classes, seconds=seconds)
        times = costs.pop("times")
        inputs = {"precision": precision, "batch": 1, "size": str(size), "classes": classes}
        return {**costs, **speed(times), **inputs, "versions": describe(settings).versions}

    @contextmanager
    def serve(self, run: StoredRun, device: Device) -> Iterator[Callable[[np.ndarray], dict[str, np.ndarray]]]:
        from harness.adapters.serving import serve

        with serve(run, device) as predict:
            yield predict


def _method(name: str, task: Task, citation: str, config: str, quick: dict[str, Any]) -> Method:
    unused = Recipe(steps=1, batch=1)
    options = ConfigOptions(config=config)
    return Method(name, task, citation, f"{__name__}:OpenMMLab", unused, options, quick, adapter=OpenMMLab())


METHODS = [
    _method(
        "mmseg",
        "semantic",
        "MMSegmentation Contributors, MMSegmentation: OpenMMLab Semantic Segmentation Toolbox and Benchmark, 2020",
        "segformer_mit-b0_8xb2-160k_ade20k-512x512",
        {"size": "256x192", "batch": 4},
    ),
    _method(
        "mmdet",
        "instance",
        "Chen et al., MMDetection: Open MMLab Detection Toolbox and Benchmark, arXiv 2019",
        "mask-rcnn_r50_fpn_1x_coco",
        {"size": "320x256", "batch": 2, "steps": 100, "warmup": 25},
    ),
]
