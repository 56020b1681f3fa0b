"""Damage, full disks, too little memory, divergence and other commands: an error or the right result."""

import json
import os
import re
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from harness import locks
from harness.compute.loop import Training
from harness.engine.stages import Stages
from tests.harness.conftest import TOY
from tests.harness.test_training import after_step, crash, history, weights
from tests.harness.toy import Toy

EVERY_STEP = "--checkpoint-seconds", 0


@pytest.fixture
def cut_off(toy, monkeypatch):
    """The checkpoints of a run that crashed in step 7, the newest first."""
    with monkeypatch.context() as patch:
        after_step(patch, 7, crash)
        assert toy(*EVERY_STEP).code == 1
    return sorted(Path("runs").glob("toy-*/checkpoints/*.pt"), reverse=True)


def flip_a_weight(path):
    """In the middle of a tensor, where PyTorch's own reader notices nothing."""
    data = bytearray(path.read_bytes())
    stem = torch.load(path, weights_only=True)["network"]["stem.bias"].numpy().tobytes()
    data[data.index(stem) + 2] ^= 0x40
    path.write_bytes(data)
    torch.load(path, weights_only=True)


def assert_undisturbed(toy, done):
    torch.testing.assert_close(weights(done.rows[0]), weights(toy("--out", "whole").rows[0]), rtol=0, atol=0)


@pytest.mark.parametrize("damage", [flip_a_weight, lambda path: os.truncate(path, 100)], ids=["one bit", "cut short"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(toy, cut_off, damage):
    assert [path.name[:14] for path in cut_off] == ["step-000000006", "step-000000005"]
    damage(cut_off[0])
    done = toy()
    assert f"{cut_off[0]} is damaged" in done.err
    assert "resuming from step 5" in done.err
    assert_undisturbed(toy, done)


def test_with_every_checkpoint_damaged_nothing_is_lost_or_made_up(toy, cut_off):
    for path in cut_off:
        flip_a_weight(path)
    [row] = toy().json["rows"]
    assert (row["status"], row["measured"]) == ("failed", {})
    assert "every checkpoint in" in row["message"]
    assert all(path.exists() for path in cut_off)


@pytest.mark.parametrize("step", [6, 8], ids=["checkpoint", "weights"])
def test_a_full_disk_is_named_and_the_run_goes_on_afterwards(toy, monkeypatch, step):
    """The system refuses files past a size, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    predict = Stages.predict

    def until_full(self):
        try:
            predict(self)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    def fill(*_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, before[1]))

    wide = *EVERY_STEP, "--set", "width=128"
    with monkeypatch.context() as patch:
        patch.setattr(Stages, "predict", until_full)
        patch.setattr("harness.progress.Monitor.say", lambda *_: None)  # The test's own output is a file too.
        if step == 8:
            patch.setattr("harness.compute.team.Team.share_buffers", lambda *_: fill() if kept() == 8 else None)
        else:
            after_step(patch, step, fill)

        def kept():
            return json.loads(next(Path("runs").glob("*/checkpoints/progress.json")).read_text())["step"]

        [row] = toy(*wide).json["rows"]
    assert (row["status"], row["measured"]) == ("failed", {})
    assert "File too large. Make room there" in row["message"]
    done = toy(*wide)
    assert f"resuming from step {5 if step == 6 else 8}" in done.err
    torch.testing.assert_close(weights(done.rows[0]), weights(toy(*wide, "--out", "whole").rows[0]), rtol=0, atol=0)


def test_a_nan_names_its_step_and_the_last_good_checkpoint(toy, monkeypatch):
    after_step(
        monkeypatch,
        5,
        lambda: monkeypatch.setattr(Toy, "loss", lambda self, *_: {"mask": self.head.bias.sum() * torch.nan}),
    )
    [row] = toy(*EVERY_STEP).json["rows"]
    assert (row["status"], row["measured"]) == ("failed", {})
    assert "at step 6, the loss term 'mask' is nan" in row["message"]
    state = torch.load(re.search(r"checkpoint is (\S+\.pt)", row["message"])[1], weights_only=True)
    assert state["history"]["step"] == 5
    assert all(each.isfinite().all() for each in state["network"].values())


@pytest.mark.parametrize("steps", [2, 40], ids=["first step", "rehearsal"])
def test_out_of_memory_fails_at_once_and_gives_the_micro_batch_that_fits(toy, monkeypatch, steps):
    """Each image really asks for 1 GiB, on a machine with 2.5."""
    forward = Toy.forward

    def greedy(self, images):
        torch.empty(len(images) * self.training << 30, dtype=torch.uint8)
        return forward(self, images)

    monkeypatch.setattr(Toy, "forward", greedy)
    monkeypatch.setattr("harness.compute.memory.free_memory", lambda: 5 << 29)
    flags = "--set", "batch=8", "--set", f"steps={steps}"
    with monkeypatch.context() as patch:
        after_step(patch, 1, crash)
        [row] = toy(*flags).json["rows"]
    assert "ran out of memory with a micro-batch of 8 at 64x48. It fits with --set micro_batch=2." in row["message"]
    [smaller] = toy(*flags, "--set", "micro_batch=2").rows
    assert smaller["run"] != row["run"]
    assert "--set micro_batch=2" in smaller["differences"]


def test_the_rehearsal_leaves_no_trace(toy, monkeypatch):
    monkeypatch.setattr("harness.compute.loop.REHEARSE_FROM", 1)
    done = toy()
    monkeypatch.setattr("harness.compute.loop.REHEARSE_FROM", 100)
    assert_undisturbed(toy, done)


def test_a_stop_during_validation_loses_nothing(toy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Stages, "_score_now", lambda *_: signal.raise_signal(signal.SIGTERM))
        assert toy().code == 130
    done = toy()
    assert "resuming from step 4" in done.err
    assert [step for step, _ in history(done.rows[0])["scores"]["validation"]] == [4, 8]
    assert_undisturbed(toy, done)


def test_a_signal_to_every_process_spares_the_loaders_until_the_save(toy, monkeypatch):
    import multiprocessing

    def signal_all():
        time.sleep(0.3)
        pids = [each.pid for each in multiprocessing.active_children()]
        assert pids
        subprocess.run(["sh", "-c", 'kill -TERM "$@"', "sh", *map(str, pids), str(os.getpid())], check=True)
        time.sleep(0.3)

    with monkeypatch.context() as patch:
        patch.setattr("harness.compute.feed.loader_count", lambda *_: 1)
        after_step(patch, 3, signal_all)
        assert "saved at step 3" in toy().err
    assert not multiprocessing.active_children()
    assert_undisturbed(toy, toy())


@pytest.mark.skipif(sys.platform != "linux", reason="loaders are forked on Linux alone")
def test_loaders_do_not_run_the_users_script_again(tmp_path):
    (tmp_path / "suite.yaml").write_text("dataset: generated\nrows: [{method: segformer}]")
    (tmp_path / "script.py").write_text(
        "import harness, harness.compute.feed\n"
        "harness.compute.feed.loader_count = lambda *_: 1\n"
        "print('begun', flush=True)\n"
        "print(*harness.run('suite.yaml', preset='smoke', device='cpu').status)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["begun", "done"], done.stderr


def test_a_job_that_another_command_has_is_left_to_the_end_and_not_trained_twice(toy, monkeypatch):
    rows = "[{method: toy}, {label: other, method: toy, set: {lr: 1e-3}}]"
    theirs = Path(toy(rows=rows).rows[0]["run"])
    Path("runs").rename("finished")
    holding, trained, run = threading.Event(), threading.Event(), Training.run

    def other_command():
        with locks.locked(theirs):
            holding.set()
            assert trained.wait(60)
            for path in Path("finished", theirs.name).iterdir():
                path.rename(theirs / path.name)

    monkeypatch.setattr(Training, "run", lambda self: (run(self), trained.set())[0])
    other = threading.Thread(target=other_command)
    other.start()
    holding.wait()
    done = toy(rows=rows)
    other.join()
    assert [row["status"] for row in done.rows] == ["cached", "done"]


HOLD = """
import pathlib, socket, sys
socket.gethostname = lambda: sys.argv[2]
from harness import locks
locks.LEASE_SECONDS = float(sys.argv[3])
with locks.locked(pathlib.Path(sys.argv[1])):
    print(flush=True)
    input()
"""


def holder(folder, host, seconds):
    command = [sys.executable, "-c", HOLD, folder, host, str(seconds)]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.readline()
    return process


@pytest.mark.parametrize("host", [socket.gethostname(), "another-node"], ids=["this machine", "another"])
def test_a_lock_holds_while_its_owner_lives_and_no_longer(tmp_path, monkeypatch, host):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.5)
    with holder(tmp_path, host, 1.5) as owner:
        assert host in (tmp_path / ".owner").read_text()
        end = time.monotonic() + 2.5
        with pytest.raises(KeyboardInterrupt), locks.locked(tmp_path, stopping=lambda: time.monotonic() > end):
            pass
        owner.kill()
    (tmp_path / ".draft-left").touch()
    with locks.locked(tmp_path, wait=host == "another-node"):
        assert not (tmp_path / ".draft-left").exists()


def test_an_owner_that_slept_through_its_lease_stops_when_it_wakes(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.5)
    with holder(tmp_path, "another-node", 1.5) as owner:
        owner.send_signal(signal.SIGSTOP)
        with locks.locked(tmp_path):
            owner.send_signal(signal.SIGCONT)
            assert owner.wait(30) == 1
        assert b"was lost, so this command stops" in owner.stderr.read()


def test_code_edited_while_a_command_runs_is_not_stored_under_the_new_name(toy, offered, tmp_path, monkeypatch):
    source = tmp_path / "edited_toy.py"
    source.write_text(Path(__file__).with_name("toy.py").read_text())
    monkeypatch.syspath_prepend(tmp_path)
    offered["toy"] = replace(TOY, build="edited_toy:Toy")
    after_step(monkeypatch, 2, lambda: source.write_text(source.read_text() + "\nGAIN = 2\n"))
    _, second = toy(rows="[{method: toy}, {label: other, method: toy, set: {lr: 1e-3}}]").json["rows"]
    assert second["status"] == "blocked"
    assert "edited after this command started" in second["message"]
