"""Jobs spread over several devices, and one job over several processes. A CPU process stands for each GPU."""

import json
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from harness import InputError
from harness.compute.models import build_network
from harness.engine import processes
from harness.engine.worker import ABANDONED
from harness.hardware import Device, choose_devices
from harness.runs import open_run
from tests.harness.test_training import weights

TEAM = "--device", "cpu:2", "--devices-per-job", 2
ONE_STEP = {"steps": 1, "optimizer": "sgd", "lr": 1, "warmup": 0, "weight_decay": 0, "param_rules": "[]"}


def settings(**values):
    return [word for key, value in values.items() for word in ("--set", f"{key}={value}")]


def files(row):
    path = Path(row["predictions"])
    return {each.name: each.read_bytes() for each in (path.iterdir() if path.is_dir() else [path])}


def gradients(row):
    """One plain SGD step at rate 1 moves each weight by its gradient."""
    run = open_run(row["run"])
    after, network = load_file(run.weights), build_network(run.settings, len(run.classes), pretrained=False)
    return {name: before.detach() - after[name] for name, before in network.named_parameters()}


@pytest.mark.parametrize("method", ["segformer", "mask-rcnn"])
def test_two_processes_give_the_gradients_of_one(toy, method, monkeypatch):
    """Three micro-batches, which do not divide evenly. Both methods draw random numbers."""
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    rows = f"[{{method: {method}}}]"
    flags = "--preset", "smoke", *settings(**ONE_STEP, batch=6, micro_batch=2, precision="fp32", clip="null")
    [alone], [shared] = toy(*flags, "--out", "a", rows=rows).rows, toy(*flags, *TEAM, "--out", "b", rows=rows).rows
    histories = [json.loads(Path(row["run"], "training.json").read_text()) for row in (alone, shared)]
    assert [each["processes"] for each in histories] == [1, 2]
    one, two = ({name: curve[0][1] for name, curve in each["losses"].items()} for each in histories)
    assert two == pytest.approx(one)
    expected, found = gradients(alone), gradients(shared)
    largest = max(each.abs().max() for each in expected.values())
    assert largest > 1e-2
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-5 * largest)


def test_two_processes_find_the_objects_that_one_finds(toy, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    flags, rows = ("--preset", "smoke", "--set", "micro_batch=1"), "[{method: mask-rcnn}]"
    [shared] = toy(*flags, *TEAM, rows=rows).rows
    assert len({each["image_id"] for each in json.loads(files(shared)["predictions.json"])}) == 5
    assert_one_process_predicts_the_same(toy, shared, flags, rows)


def assert_one_process_predicts_the_same(toy, shared, flags, rows):
    out = shutil.copytree(Path(shared["run"]).parent, "again", ignore=shutil.ignore_patterns("test-*"))
    [single] = toy(*flags, "--out", out, rows=rows).rows
    assert single["status"] == "done"
    assert files(single) == files(shared)
    assert single["per_class"] == shared["per_class"]


def test_a_team_stopped_by_ctrl_c_resumes_exactly_and_scores_as_one_process(toy, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    flags = *settings(steps=60, micro_batch=2), "--checkpoint-seconds", 0
    [whole] = toy(*flags, *TEAM, "--out", "whole").rows
    assert len(set(files(whole).values())) == 5
    assert_one_process_predicts_the_same(toy, whole, flags, "[{method: toy}]")

    def press_ctrl_c():
        while not (finished.is_set() or any(Path("runs").glob("*/checkpoints/*.pt"))):
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    finished = threading.Event()
    threading.Thread(target=press_ctrl_c).start()
    stopped = toy(*flags, *TEAM)
    finished.set()
    assert (stopped.code, "saved at step" in stopped.err) == (130, True)
    [resumed] = toy(*flags, *TEAM).rows
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=0)


def test_jobs_spread_over_devices_and_a_failure_stays_in_its_row(toy, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    done = toy("--device", "cpu:2", rows="[{method: toy}, {label: bad, method: toy, set: {broken: true}}]")
    good, bad = done.json["rows"]
    assert (good["status"], bad["status"]) == ("done", "failed")
    assert bad["message"].startswith("ZeroDivisionError: planted")
    assert "[cpu 0]" in done.err and "[cpu 1]" in done.err and "Traceback" not in done.err
    assert good["measured"]["params"] == 276
    assert files(toy("--out", "alone").rows[0]) == files(good)


def test_every_gpu_is_used_unless_some_are_named(monkeypatch):
    monkeypatch.setattr("harness.hardware._gpu_names", lambda: ["A", "B", "C"])
    specs = {asked: [each.spec for each in choose_devices(asked)] for asked in (None, "cuda:2,0", "cuda:1,cuda:2")}
    assert list(specs.values()) == [["cuda:0", "cuda:1", "cuda:2"], ["cuda:2", "cuda:0"], ["cuda:1", "cuda:2"]]
    with pytest.raises(InputError, match="sees 3 GPUs"):
        choose_devices("cuda:0,3")


def test_a_team_sees_only_its_own_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,GPU-f00,7,9")
    slots = processes.make_slots([Device(f"cuda:{index}", "A") for index in range(5)], 2)
    assert [processes._environment(slot, 2)["CUDA_VISIBLE_DEVICES"] for slot in slots] == ["4,5", "GPU-f00,7"]


def test_more_devices_than_there_are_is_refused(toy):
    done = toy("--devices-per-job", 2)
    assert (done.code, "there are only 1" in done.err) == (2, True)


@pytest.mark.gpu
def test_two_gpus_share_a_job(cli, scenes):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    Path("suite.yaml").write_text("dataset: own\nrows: [{method: segformer}]")
    flags = "--preset", "smoke", *settings(**ONE_STEP, batch=6, micro_batch=2, precision="fp32"), "--json"
    alone, shared = (
        cli("run", "suite.yaml", "--data", f"own={scenes}", *flags, *more).rows[0]
        for more in (("--device", "cuda:0", "--out", "a"), ("--device", "cuda:0,1", "--devices-per-job", 2))
    )
    torch.testing.assert_close(gradients(shared), gradients(alone), rtol=0, atol=1e-4)


def test_a_worker_ends_when_its_parent_falls_silent():
    """As when that is suspended, and its lock runs out."""
    code = "from harness.engine import worker as w; w.BEAT_SECONDS = 0.01; w._end_with_parent()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as process:
        assert process.wait(60) == ABANDONED


GREEDY = """
from torch import nn

class Greedy(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.stem, self.head = nn.Conv2d(3, 4, 1), nn.Conv2d(4, classes, 1)

    def forward(self, images):
        def fail(gradient):
            if len(gradient) > 1:
                raise MemoryError

        features = self.stem(images)
        features.register_hook(fail)
        return self.head(features)
"""


@pytest.mark.long
def test_a_team_out_of_memory_in_its_backward_pass_finds_what_fits(toy):
    Path("greedy.py").write_text(GREEDY)
    flags = settings(steps=2, batch=4, micro_batch=2, size=32)
    assert "It fits with --set micro_batch=1" in toy(*flags, *TEAM, rows="[{method: greedy.py}]").err
