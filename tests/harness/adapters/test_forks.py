"""A paper's own fork: its identity, its weights, its faults, and being stopped."""

import functools
import http.server
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import torch
from safetensors.numpy import load_file

from harness.adapters.stages import ConfigStages

BACKBONE = """
import os, time, torch
from mmengine.model import BaseModule
from mmseg.registry import MODELS

@MODELS.register_module()
class Reef(BaseModule):
    def __init__(self, init_cfg=None):
        super().__init__(init_cfg)
        self.stem = torch.nn.Conv2d(3, 8, 4, 4)

    def forward(self, x):
        if self.training and os.environ.get("REEF_PID"):
            open(os.environ["REEF_PID"], "a").write(f"{os.getpid()}\\n")
            time.sleep(0.05)
        if os.environ.get("REEF_FAULT"):
            raise ValueError("the reef is bleached")
        return [self.stem(x)]
"""
CONFIG = """
_base_ = ["./base.py"]
custom_imports = dict(imports=["reef.backbone"])
custom_hooks = [dict(type="EMAHook", momentum=0.2)]
model = dict(
    type="EncoderDecoder",
    data_preprocessor=dict(type="SegDataPreProcessor", mean=[128] * 3, std=[64] * 3, size=(512, 512)),
    backbone=dict(type="Reef", init_cfg=dict(type="Pretrained", checkpoint="reef.pth")),
    decode_head=dict(type="FCNHead", in_channels=8, in_index=0, channels=8, num_classes=150),
    test_cfg=dict(mode="whole"),
)
"""
BASE = """
_base_ = [
    "mmseg::_base_/datasets/ade20k.py", "mmseg::_base_/default_runtime.py", "mmseg::_base_/schedules/schedule_20k.py"
]
"""
REEF = {"config": "reef_2xb4", "fork": "fork", "steps": 20, "size": "96x64", "batch": 4, "micro_batch": 2}
pytestmark = pytest.mark.usefixtures("environment")


class Trap:
    def __reduce__(self):
        return open, (str(Path("sprung").absolute()), "w")


@pytest.fixture
def fork(cli, monkeypatch):
    files = {
        "reef/__init__.py": "",
        "reef/backbone.py": BACKBONE,
        "configs/reef_2xb4.py": CONFIG,
        "configs/base.py": BASE,
    }
    for name, text in files.items():
        Path("fork", name).parent.mkdir(parents=True, exist_ok=True)
        Path("fork", name).write_text(text)
    torch.save({"state_dict": {"stem.weight": torch.full((8, 3, 4, 4), 1.0)}, "meta": Trap()}, "fork/reef.pth")
    return Path("fork")


def training(data):
    """The command in a process of its own, and the id of the framework's, once that has taken a few steps."""
    command = [sys.executable, "-m", "harness", "run", "suite.yaml", "--data", f"own={data}", "--device", "cpu"]
    pids = Path("pids").absolute()
    pids.write_text("")
    process = subprocess.Popen(
        command, env={**os.environ, "REEF_PID": str(pids)}, stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    while len(pids.read_text().split()) < 6:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    return process, int(pids.read_text().split()[0])


def ended(pid):
    for _ in range(200):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
        if state[:1] in ("", "Z"):
            return True
        time.sleep(0.05)
    return False


def test_a_fork_is_stopped_and_killed_and_still_ends_with_the_same_weights(row, fork, seen_scenes, monkeypatch):
    with monkeypatch.context() as patch:  # With loader processes, as on a GPU.
        patch.setattr(ConfigStages, "_plan", lambda self, plan=ConfigStages._plan: {**plan(self), "workers": 2})
        whole = row("mmseg", REEF)
    assert whole["status"] == "done", whole["message"]
    weights = load_file(Path(whole["run"], "weights.safetensors"))
    assert 0 < abs(weights["backbone.stem.weight"] - 1).max() < 0.5  # Random ones are within 0.15 of zero.
    assert not Path("sprung").exists()
    shutil.rmtree(whole["run"])

    process, worker = training(seen_scenes)
    os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
    assert "saved at step" in process.communicate()[1]
    assert (process.returncode, ended(worker)) == (130, True)
    assert "it resumes from step" in row("mmseg", REEF, "--dry-run")["message"]

    process, worker = training(seen_scenes)
    process.kill()
    assert "resuming from step" in process.communicate()[1]
    assert ended(worker)

    resumed = row("mmseg", REEF)
    assert resumed["run"] == whole["run"]
    again = load_file(Path(resumed["run"], "weights.safetensors"))
    assert [key for key in weights if (weights[key] != again[key]).any()] == []
    assert not list(Path(resumed["run"]).glob(".draft-*"))

    (fork / "reef/backbone.py").write_text(BACKBONE.replace("4, 4)", "4, 4, bias=False)"))
    (fork / "configs/base.py").write_text(BASE + "optim_wrapper = dict(optimizer=dict(momentum=0.5))")
    assert "is stale: code (config, fork) changed" in row("mmseg", REEF, "--dry-run")["message"]


@pytest.mark.long
def test_a_fault_is_one_line_with_its_traceback_in_the_log(row, fork, monkeypatch):
    monkeypatch.setenv("REEF_FAULT", "1")
    failed = row("mmseg", {**REEF, "pretrained": False})
    assert failed["status"] == "failed"
    assert failed["message"].startswith("mmseg: ValueError: the reef is bleached (backbone.py:")
    assert "Traceback" in Path(failed["run"], "log.txt").read_text()


@pytest.mark.long
def test_pretrained_weights_are_downloaded_or_block_the_row(row, fork, cli, monkeypatch):
    Path("site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/other.pth"
        monkeypatch.delenv("HARNESS_OFFLINE")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        settings = {**REEF, "overrides": {"model.backbone.init_cfg.checkpoint": url}}
        blocked = row("mmseg", settings)
        torch.save({"other.weight": torch.ones(8, 3, 4, 4)}, "site/other.pth")
        unfitting = row("mmseg", settings)
        server.shutdown()
    assert blocked["status"] == "blocked"
    assert f"Fetch {url}" in blocked["message"]
    assert "--set pretrained=false" in blocked["message"]
    [kept] = Path("data/weights").iterdir()
    assert kept.read_bytes() == Path("site/other.pth").read_bytes()
    assert unfitting["status"] == "failed"
    assert "does not fit the config's backbone" in unfitting["message"]


def test_a_config_from_before_mmengine_is_named_as_such(row):
    Path("suites").mkdir()
    Path("suites/old.py").write_text("model = dict(type='EncoderDecoder')\ndata = dict(samples_per_gpu=2)")
    failed = row("mmseg", {"config": "old.py"}, "--dry-run", suite="suites/suite.yaml")
    assert "old.py needs the API from before MMEngine" in failed["message"]


@pytest.mark.long
def test_a_run_starts_another_and_predicts_only_with_code_that_its_user_has_run(
    row, fork, cli, seen_scenes, monkeypatch
):
    first = row("mmseg", {**REEF, "enhancer": "nu2net", "track_test": True}, "--preset", "smoke")
    second = row("mmseg", {**REEF, "init": first["run"], "test_batch": 3})
    assert re.search(r"starting from (\d+) of the model's \1 tensors", Path(second["run"], "log.txt").read_text())
    assert "test" in json.loads(Path(first["run"], "training.json").read_text())["scores"]

    monkeypatch.setenv("HARNESS_CACHE", str(Path("another machine").absolute()))
    predict = "predict", second["run"], seen_scenes / "val/images", "--device", "cpu"
    assert "They are code" in cli(*predict).err
    fork.rename("moved")
    row("mmseg", {**REEF, "fork": "moved"}, "--dry-run")
    assert cli(*predict).code == 0
