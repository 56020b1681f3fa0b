"""What the adapters do before, and without, OpenMMLab's interpreter."""

import ast
import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from harness.adapters import mmworker
from harness.adapters.splits import to_predict, write_training
from harness.data.coco import decode, object_rles
from harness.data.images import read_image
from harness.data.load import load_dataset
from harness.data.masks import read_truth
from harness.engine.matching import _of_adapter
from harness.registry import methods
from harness.settings import layer, resolve


def test_without_the_environment_its_rows_are_blocked_and_the_others_run(toy, monkeypatch):
    monkeypatch.delenv("HARNESS_OPENMMLAB", raising=False)
    rows = "[{method: mmseg}, {label: own, method: mmseg, set: {openmmlab: envs/mm}}, {method: toy}]"
    done = toy(rows=rows)
    usual, named, _ = done.json["rows"]
    assert (done.code, [row["status"] for row in done.json["rows"]]) == (1, ["blocked", "blocked", "done"])
    assert "`harness openmmlab install`" in usual["message"]
    assert f"`harness openmmlab install {Path('envs/mm').absolute()}`" in named["message"]
    for flags in (["--dry-run"], ["--cost-only"]):
        assert toy(*flags, rows=rows).json["rows"][0]["message"] == usual["message"]


def test_a_setting_that_cannot_be_applied_is_refused(toy):
    done = toy("--set", "photometric=true", rows="[{method: mmseg}]")
    assert (done.code, "mmseg cannot apply photometric" in done.err) == (2, True)
    assert "cannot be bf16" in toy("--set", "precision=bf16", rows="[{method: mmseg}]").json["rows"][0]["message"]
    for change in ("test_precision=bf16", "compile=true"):
        assert "cannot apply" in toy("--set", change, rows="[{method: mmseg}]").json["rows"][0]["message"]


def test_an_interpreter_that_dies_is_reported(toy):
    Path("python").write_text("#!/bin/sh\nexit 3")
    Path("python").chmod(0o755)
    [row] = toy(rows="[{method: mmseg, set: {openmmlab: python}}]").json["rows"]
    assert (row["status"], "ended with status 3" in row["message"]) == ("failed", True)


def test_an_interpreter_inside_a_run_is_not_started(cli, toy, scenes, monkeypatch):
    monkeypatch.delenv("HARNESS_OPENMMLAB", raising=False)
    monkeypatch.chdir(toy().rows[0]["run"])
    record = json.loads(Path("run.json").read_text())
    record["identity"] |= {"method": "mmseg", "code": {"config": "", "fork": ""}}
    Path("run.json").write_text(json.dumps(record | {"settings": {}}))
    python = Path(".openmmlab/bin/python")
    python.parent.mkdir(parents=True)
    python.write_text("#!/bin/sh\ntouch ran")
    python.chmod(0o755)
    done = cli("predict", ".", scenes / "val/images")
    assert (done.code, "is part of the run" in done.err, Path("ran").exists()) == (2, True, False)


def test_install_goes_on_after_a_failure_and_leaves_other_folders_alone(cli, monkeypatch):
    monkeypatch.delenv("HARNESS_OPENMMLAB", raising=False)
    for name, script in {
        "micromamba": 'echo "$@" >> calls; mkdir -p "$4/bin"; cp python "$4/bin"',
        "python": "test -e online && echo 11.8",
    }.items():
        Path(name).write_text(f"#!/bin/sh\n{script}")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    assert cli("openmmlab", "install", "--cuda").code == 1
    assert "no OpenMMLab environment" in cli("profile", "mmseg").err
    Path("online").touch()
    assert "is ready" in cli("openmmlab", "install", "--cuda").out
    assert "there already" in cli("openmmlab", "install").out
    [call] = Path("calls").read_text().splitlines()
    assert "mmcv=2.1.0=cuda*" in call
    assert (cli("openmmlab", "install", ".").code, Path("calls").exists()) == (2, True)


def test_images_of_every_kind_reach_opencv_as_the_harness_reads_them(scenes, tmp_path):
    dataset = load_dataset("own", "semantic", scenes, "default")
    samples = list(dataset.splits["train"].samples[:4])
    image, exif = Image.open(samples[0].image), Image.Exif()
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    image.convert("CMYK").save(tmp_path / "print.jpg")
    Image.fromarray(np.asarray(image)[..., 0].astype(np.uint16) << 8).save(tmp_path / "deep.png")
    for index, name in enumerate(("turned.png", "print.jpg", "deep.png")):
        samples[index] = replace(samples[index], image=tmp_path / name)
    dataset = replace(dataset, splits={"train": replace(dataset.splits["train"], samples=tuple(samples))})
    write_training(dataset, tmp_path / "train", lambda *_: None)
    listed = to_predict(dataset, "train", tmp_path / "test", dataset.classes, 1)["samples"]
    files = (sorted((tmp_path / "train" / name).iterdir()) for name in ("images", "masks"))
    for sample, each, path, mask in zip(samples, listed, *files, strict=True):
        for file in (path, each["image"]):
            pixels = cv2.imread(str(file), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
            assert np.abs(pixels[..., ::-1].astype(int) - read_image(sample.image)).mean() < 0.5
        assert (cv2.imread(str(mask), cv2.IMREAD_UNCHANGED) == read_truth(sample, dataset)).all()


@pytest.mark.parametrize("classes", ["default", "agnostic"])
def test_objects_reach_pycocotools_as_the_harness_reads_them(scenes, tmp_path, classes):
    dataset = load_dataset("own", "instance", scenes, classes)
    write_training(dataset, tmp_path / "train", lambda *_: None)
    coco = COCO(str(tmp_path / "train/objects.json"))
    ours = [
        pair for each in dataset.splits["train"].samples for pair in zip(each.objects, object_rles(each), strict=True)
    ]
    assert len(ours) > 10
    for (one, mask), theirs in zip(ours, coco.dataset["annotations"], strict=True):
        assert coco.cats[theirs["category_id"]]["name"] == dataset.classes[one.label]
        assert (coco.annToMask(theirs) == decode(mask)).all()
        assert theirs["bbox"] == list(cv2.boundingRect(decode(mask)))


def test_the_scripts_are_python_3_10_and_import_nothing_of_ours():
    imported = set()
    for path in Path(mmworker.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 10))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names == {"PIL", "mmdet", "mmengine", "numpy", "pycocotools", "torch"}


@pytest.mark.parametrize(("stored", "asked"), [(True, False), (False, True), (True, True), (False, False)])
def test_a_run_with_a_hidden_test_split_matches_only_a_job_with_one(stored, asked):
    before, now = (resolve(methods()["mmseg"], [layer({"hide_test": each}, "")], "") for each in (stored, asked))
    identity = {"hide_test": True} if asked else {}
    assert _of_adapter(now, before.plain(), identity, {})[0] == ["hide_test"] * (stored != asked)
