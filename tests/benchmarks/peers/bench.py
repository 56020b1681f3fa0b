"""Taking turns: the clock, the peers' processes and the machine's peak."""

import json
import math
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import psutil
import torch

from harness.compute.backend import training_precision

ROOT = Path(__file__).parents[3]
PEER = "peer"
HAS_BF16 = training_precision("auto", torch.device("cpu")) == "bf16"
SHORTEST_TURN = 0.3
"""Seconds. Quicker work is repeated within its turn."""
LONGEST_WARM_UP = 6
"""Seconds. A longer one counts as the first round, which the median of three leaves out if it was slower."""


def openmmlab_python():
    python = Path(os.environ.get("HARNESS_OPENMMLAB", ROOT / ".openmmlab")) / "bin" / "python"
    assert python.exists(), "needs the OpenMMLab environment: run `make openmmlab`"
    return python


def cpu_seconds():
    """Of this process and all below it."""
    total = 0
    for process in (own := psutil.Process(), *own.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


class Peer:
    """A script of `tests/oracles`. It is paused between requests, or its loaders and threads would use our turn."""

    def __init__(self, python, script, log):
        self.log = log
        with log.open("w") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            command = [python, ROOT / "tests/oracles" / script]
            self.process = subprocess.Popen(command, text=True, process_group=0, **pipes)

    def __call__(self, *request):
        os.killpg(self.process.pid, signal.SIGCONT)
        print(json.dumps(request, default=str), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"the peer failed:\n{self.log.read_text()[-4000:]}"
        os.killpg(self.process.pid, signal.SIGSTOP)
        return json.loads(answer)

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


class Bench:
    """What every row needs. `flags` are the command's, and `folder` is temporary."""

    def __init__(self, flags, folder):
        self.flags, self.folder, self.peers = flags, folder, {}
        self.clock = cpu_seconds if flags.cpu_time else time.perf_counter
        self.precisions = ["fp32", "bf16"] if flags.bf16 or HAS_BF16 else ["fp32"]

    def peer(self, library):
        """The rows of one library share its process."""
        if library not in self.peers:
            self.close()
            python = sys.executable if library == "sam" else openmmlab_python()
            self.peers[library] = Peer(python, f"{library}_timing.py", self.folder / f"{library}.log")
        return self.peers[library]

    def close(self):
        while self.peers:
            self.peers.popitem()[1].close()

    def _turn(self, work, calls):
        start = self.clock()
        for _ in range(calls):
            work()
        return (self.clock() - start) / calls

    def turns(self, sides, warm_up=True, calls=1):
        """Each side's seconds a call, in each round. A third round or later is left out if it would pass the limit."""
        start, repeats, rounds = self.clock(), dict.fromkeys(sides, calls), []
        if warm_up:
            first = {name: self._turn(work, 1) for name, work in sides.items()}
            repeats = {name: max(calls, math.ceil(SHORTEST_TURN / max(first[name], 0.01))) for name in sides}
            rounds += [first] * (calls == 1 and sum(first.values()) > LONGEST_WARM_UP)
        while len(rounds) < self.flags.rounds:
            if len(rounds) >= 2 and (self.clock() - start) * (1 + 1 / len(rounds)) > self.flags.row_seconds:
                break
            rounds.append({name: self._turn(work, repeats[name]) for name, work in sides.items()})
        return {name: [each[name] for each in rounds] for name in sides}

    @cached_property
    def peak(self):
        """Multiply-accumulates a second in a large product, by precision: the best of five turns."""
        peaks = {}
        for precision in self.precisions:
            side = 2048 if precision == "fp32" or HAS_BF16 else 256  # Emulated, a large product takes minutes.
            x = torch.randn(side, side).to(torch.bfloat16 if precision == "bf16" else torch.float32)
            peaks[precision] = side**3 / min(self._turn(lambda x=x: x @ x, 2) for _ in range(5))
        return peaks
