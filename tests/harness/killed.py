"""A command in a process of its own that reports each phase that it enters, so that it can be killed in one."""

import os
import sys
import time
from functools import wraps
from pkgutil import resolve_name

import torch._dynamo  # noqa: F401  An optimiser imports it, and each process forked from here would do so again.

from harness.cli import main
from harness.engine import costs

PHASES = {
    "training": "harness.compute.loop:Training.step",
    "checkpointing": "harness.compute.saves:Saves.write",
    "validation": "harness.engine.stages:Stages._score_now",
    "saving weights": "harness.compute.models:Model.save",
    "prediction": "harness.compute.predict:Predictor.write",
    "scoring": "harness.engine.execute:stored_result",
    "report": "harness.cli.conduct:write_page",
}
_ORIGINALS = {phase: resolve_name(name) for phase, name in PHASES.items()}


def command(args, pipe):
    """Sends (phase, time) on entering a phase and (None, time) on leaving it. A phase inside another is not one."""
    inside = []

    def announced(phase, function):
        @wraps(function)
        def call(*given, **named):
            if not inside:
                pipe.send((phase, time.monotonic()))
            inside.append(phase)
            result = function(*given, **named)
            inside.pop()
            if not inside:
                pipe.send((None, time.monotonic()))
            return result

        return call

    for phase, name in PHASES.items():
        owner, _, attribute = name.replace(":", ".").rpartition(".")
        setattr(resolve_name(owner), attribute, announced(phase, _ORIGINALS[phase]))
    costs.SMOKE_TIMING_SECONDS = 0.001
    with open(os.devnull, "w") as sys.stdout, open(args.pop(), "w", buffering=1) as sys.stderr:  # noqa: PTH123
        main(args)
