"""Writing a semantic run as ONNX. No file is kept unless onnxruntime agrees with PyTorch on it."""

from __future__ import annotations

import json
import logging
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.errors import BlockedError, InputError
from harness.files import FORMAT, atomic
from harness.inference.parts import Parts, refuse_adapter
from harness.recipe import Size

if TYPE_CHECKING:
    from harness.inference.graph import Graph
    from harness.inference.model import TrainedModel

OPSET = 18
TOLERANCES = {False: (1e-3, 99.9), True: (2e-2, 99.0)}
"""The share of the largest logit by which any may differ, and the percent of labels that must be equal, by whether
there is an enhancer. Its image is rounded, and a value that rounds the other way moves the logits."""


def export_onnx(parts: Parts, path: Path, size: Size | None = None) -> dict[str, Any]:
    """`size` fixes that of the input. Gives the file's description, and how closely it agreed."""
    method, recipe = parts.settings.method, parts.settings.recipe
    refuse_adapter(parts)
    if method.task != "semantic":
        raise InputError(
            f"{method.name} is an instance method, and only semantic methods export to ONNX. "
            "To use the run on another machine, add --bundle."
        )
    if path.exists():
        raise InputError(f"{path} exists already. Delete it, or give --out a new name.")
    from harness.inference.graph import Graph
    from harness.inference.model import TrainedModel

    model = TrainedModel(parts, "cpu")
    fixed = size or (model.trained_on if recipe.resize == "fit" or model.enhancer else None)
    graph = Graph(model, fixed or recipe.size).eval()
    about = {
        "method": method.name,
        "classes": model.classes,
        "colours": model.colours,
        "image_size": fixed and str(fixed),
        "network_size": str(graph.inner),
        "mean": recipe.mean,
        "std": recipe.std,
        "enhancer": parts.settings.run.enhancer,
    }
    width, height = graph.inner
    probes = [fixed] if fixed else [graph.inner, Size(width * 5 // 2 + 1, height * 9 // 4), Size(width - 9, height + 7)]
    with atomic(path) as draft:
        draft.write_bytes(_convert(graph, fixed, about))
        checked = _check(draft, graph, model, probes)
    return {"onnx": str(path), **about, "check": checked}


def _convert(graph: Graph, fixed: Size | None, about: dict[str, Any]) -> bytes:
    import onnx_ir
    import torch

    example = torch.zeros(1, *(fixed or graph.inner)[::-1], 3, dtype=torch.uint8)
    free = None if fixed else ({1: "height", 2: "width"},)
    silenced = logging.root.manager.disable
    logging.disable(logging.CRITICAL)  # The exporter's remarks are about itself.
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            names: dict[str, Any] = {"input_names": ["image"], "output_names": ["labels", "logits"]}
            program = torch.onnx.export(
                graph, (example,), **names, dynamic_shapes=free, opset_version=OPSET, dynamo=True, verbose=False
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise BlockedError(
            f"{about['method']} cannot be exported: {cause} Its forward must pass torch.export, with no branch on a "
            "tensor's values. To use the run on another machine, add --bundle."
        ) from error
    finally:
        logging.disable(silenced)
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.model.metadata_props["harness"] = json.dumps({"format": FORMAT, **about})
    return onnx_ir.to_proto(program.model).SerializeToString()


def _check(path: Path, graph: Graph, model: TrainedModel, sizes: list[Size]) -> dict[str, Any]:
    """On generated scenes, against the graph in PyTorch, and against `predict` where nothing is resized.

    Elsewhere `predict` has rounded the resized image, so its labels may differ a little. That is only reported.
    """
    import onnxruntime
    import torch

    from harness.data.scenes import draw_scene

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    most, least = TOLERANCES[bool(model.enhancer)]
    errors, agreements = [], []
    for seed, size in enumerate(sizes):
        image = draw_scene(np.random.default_rng(seed), size).image
        labels, logits = session.run(None, {"image": image[None]})
        with torch.no_grad():
            own_labels, own_logits = (each.numpy() for each in graph(torch.from_numpy(image)[None]))
        errors.append(float(np.abs(logits - own_logits).max() / np.abs(own_logits).max()))
        agreements.append(100 * float((labels == model.predict(image, tile="off").mask).mean()))
        equal = min(100 * (labels == own_labels).mean(), agreements[-1] if size == graph.inner else 100)
        if not (errors[-1] <= most and equal >= least):
            raise BlockedError(
                f"onnxruntime disagrees with PyTorch on {model.method} at {size}: logits differ by {errors[-1]:.1e} of "
                f"the largest, and {equal:.2f}% of the labels are equal. Nothing was written. Check that the "
                "network draws no random numbers in evaluation mode."
            )
    return {"sizes": [str(size) for size in sizes], "logit_error": max(errors), "equal_labels": min(agreements)}
