"""`harness export`."""

import json as jsonlib
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from harness.cli import flags
from harness.cli.predict import MethodFile, RunFolder
from harness.errors import InputError, some


def export(
    run: RunFolder,
    out: Annotated[
        Path | None, Option(metavar="PATH", help="A new file, by default RUN/model.onnx. With --bundle, a new folder.")
    ] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="Fix the size of the images that the graph takes.")] = None,
    bundle: Annotated[
        bool, Option("--bundle", help="In place of ONNX, add the run's frozen weights to it for use offline.")
    ] = False,
    method: MethodFile = None,
    changes: flags.Set = None,
    json: flags.Json = False,
) -> None:
    """Write a semantic run as ONNX, checked against PyTorch; or bundle any run for use offline."""
    from harness.files import user_path
    from harness.inference.onnx import export_onnx
    from harness.inference.parts import make_bundle, open_parts
    from harness.inference.tiles import parse_size
    from harness.suite.plan import parse_changes

    if bundle and size:
        raise InputError("--size is for ONNX, and a bundle takes images of any size. Leave it out.")
    parts, out = open_parts(run, parse_changes(changes or ()), method), out and user_path(out)
    if bundle:
        done = make_bundle(parts, out)
        text = f"{done['bundle']} works offline. " + (
            f"Its weights from elsewhere: {some(done['files'])}." if done["files"] else "It needs no other weights."
        )
    else:
        done = export_onnx(parts, out or parts.run.folder / "model.onnx", parse_size(size, "--size") if size else None)
        check = done["check"]
        text = (
            f"Wrote {done['onnx']}, for RGB images of {done['image_size'] or 'any size'}.\n"
            f"In onnxruntime, on generated scenes of {', '.join(check['sizes'])}: logits within "
            f"{check['logit_error']:.0e} of PyTorch's largest, and {check['equal_labels']:.2f}% or more of the labels "
            "equal to those of `harness predict`."
        )
    print(jsonlib.dumps(done, indent=1) if json else text)


def register(app: Typer) -> None:
    app.command()(export)
