"""Running a job's stages in processes of their own, one for each of its devices."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from harness.engine.stages import Stages
from harness.engine.worker import ABANDONED, BEAT_SECONDS, ORDER, STOPPED
from harness.errors import BlockedError, HarnessError
from harness.files import read_record
from harness.hardware import Device, cores
from harness.progress import console

GRACE_SECONDS = 20.0
"""How long the rest of a team may take to say why, once one member has failed."""


@dataclass(frozen=True)
class Slot:
    """The devices of one job at a time."""

    devices: Sequence[Device]
    cores: int
    """Its share of the machine's."""
    label: str = ""


def make_slots(devices: Sequence[Device], per_job: int) -> list[Slot]:
    groups = [devices[start : start + per_job] for start in range(0, len(devices) - per_job + 1, per_job)]
    labels = [",".join(each.spec for each in group) for group in groups]
    labels = [f"cpu {index}" if label.startswith("cpu") else label for index, label in enumerate(labels)]
    share = max(1, cores() // len(groups))
    return [Slot(group, share, label * (len(groups) > 1)) for group, label in zip(groups, labels, strict=True)]


def _environment(slot: Slot, size: int) -> dict[str, str]:
    own = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "HARNESS_CORES": str(max(1, slot.cores // size))}
    if slot.devices[0].spec != "cpu":
        indices = [each.spec.removeprefix("cuda:") for each in slot.devices]
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        own["CUDA_VISIBLE_DEVICES"] = ",".join(visible.split(",")[int(each)] if visible else each for each in indices)
    return {"OMP_NUM_THREADS": own["HARNESS_CORES"], **os.environ, **own}


def _relay(lines: IO[str], label: str) -> None:
    for line in lines:
        console.print(f"  [{label}] {line.strip()}" if label else line.rstrip())


class Crew:
    """Starts teams, from any thread, and stops them all."""

    def __init__(self) -> None:
        self.stopping = False
        self._members: set[subprocess.Popen[str]] = set()

    def stop(self, at_once: bool = False) -> None:
        self.stopping = True
        for member in list(self._members):
            member.kill() if at_once else member.terminate()

    def wait(self) -> None:
        while any(member.poll() is None for member in list(self._members)):
            time.sleep(0.05)

    def predict(self, stages: Stages, slot: Slot) -> None:
        """As `stages.predict()`. The caller holds the run's lock."""
        size = min(len(slot.devices), stages.most_processes)
        if size < len(slot.devices):
            stages.monitor.say(f"using {size} of {len(slot.devices)} devices: each needs a whole micro-batch of a step")
        with tempfile.TemporaryDirectory(prefix="harness-") as name, ExitStack() as cleanup:
            folder = Path(name)
            (folder / ORDER).write_bytes(pickle.dumps(stages))
            members = [self._start(folder, rank, size, slot, cleanup) for rank in range(size)]
            if self.stopping:
                self.stop()
            codes = self._await(members)
            faults = [read_record(path) for path in sorted(folder.glob("fault-*.json"))]
        if not any(codes):
            return
        if self.stopping or {STOPPED, -signal.SIGTERM} & set(codes):
            raise KeyboardInterrupt
        if ABANDONED in codes:
            raise HarnessError(
                "this command was suspended, so the job ended. Run it again to go on from the checkpoint."
            )
        if killed := [code for code in codes if code and code < 0]:
            hint = ", which is what the system does when memory runs out" * (-signal.SIGKILL in killed)
            raise HarnessError(
                f"its process was ended by {signal.Signals(-killed[0]).name}{hint}. "
                "The same command goes on from the last checkpoint."
            )
        fault = faults[0] if faults and faults[0] else {"blocked": False, "message": "its process could not start."}
        raise (BlockedError if fault["blocked"] else HarnessError)(fault["message"])

    def _start(self, folder: Path, rank: int, size: int, slot: Slot, cleanup: ExitStack) -> subprocess.Popen[str]:
        """In its own session, so that a terminal's Ctrl-C reaches the parent alone."""
        member = subprocess.Popen(
            [sys.executable, "-P", "-m", "harness.engine.worker", str(folder), str(rank), str(size)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL if rank else subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=_environment(slot, size),
            text=True,
            errors="replace",
            start_new_session=True,
        )
        self._members.add(member)
        cleanup.callback(self._members.discard, member)
        cleanup.enter_context(member)
        if member.stdout:
            relay = threading.Thread(target=_relay, args=(member.stdout, slot.label), daemon=True)
            relay.start()
            cleanup.callback(relay.join)
        cleanup.callback(_end_group, member)
        return member

    def _await(self, members: list[subprocess.Popen[str]]) -> list[int | None]:
        """None for a member that was still waiting for one that failed."""
        deadline, beat = float("inf"), 0.0
        while None in (codes := [member.poll() for member in members]) and time.monotonic() < deadline:
            if time.monotonic() - beat > BEAT_SECONDS / 2:
                beat = time.monotonic()
                for member in members:
                    with suppress(BrokenPipeError):
                        os.write(member.stdin.fileno(), b".")  # type: ignore[union-attr]
            if any(codes):
                deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
            time.sleep(0.05)
        return codes


def _end_group(member: subprocess.Popen[str]) -> None:
    """With the loaders that it may have left."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(member.pid, signal.SIGKILL)
