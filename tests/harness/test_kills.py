"""SIGKILL at seeded random moments. Every resumed run must end bit for bit as an undisturbed one."""

import json
import multiprocessing
import random
import re
import signal
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from tests.harness import killed

ROWS = {"semantic": "segformer", "instance": "s4net"}
IN_TURN = ["checkpointing", "training", "prediction", "report", "checkpointing", "training", "validation"]
IN_TURN += ["saving weights", "training", "scoring", "checkpointing"]


def start(context, folder, task, scenes):
    folder.mkdir(exist_ok=True)
    (folder / "suite.yaml").write_text(f"dataset: own\nrows: [{{method: {ROWS[task]}}}]")
    args = ["run", folder / "suite.yaml", "--preset", "smoke", "--data", f"own={scenes}", "--device", "cpu"]
    args += ["--set", "steps=8", "--set", "validations=2", "--checkpoint-seconds", 0, "--out", folder / "runs"]
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=killed.command, args=([*map(str, args), folder / "stderr.txt"], theirs))
    process.start()
    theirs.close()
    return process, events(ours)


def events(pipe):
    with pipe:
        while True:
            try:
                yield pipe.recv()
            except EOFError:
                return


def finish(context, folder, task, scenes):
    """Gives how long each stay in each phase took, and all that the run ended with."""
    process, heard = start(context, folder, task, scenes)
    heard, stays = list(heard), defaultdict(list)
    process.join()
    assert process.exitcode == 0, (folder / "stderr.txt").read_text()
    for (phase, entered), (_, left) in zip(heard[::2], heard[1::2], strict=True):
        stays[phase].append(left - entered)
    [run] = (folder / "runs").glob("*-own-*")
    [result] = run.glob("test-*/result.json")
    history = json.loads((run / "training.json").read_text())
    predictions = [path for path in result.parent.glob("predictions*/**/*") if path.is_file()]
    files = [run / "weights.safetensors", result, *(predictions or [result.with_name("predictions.json")])]
    [report] = (folder / "runs/reports").glob("[!.]*.html")
    assert report.read_text().rstrip().endswith("</html>")
    assert not [*run.rglob(".draft-*"), *run.glob("checkpoints")]
    return stays, {path.name: path.read_bytes() for path in files} | {key: history[key] for key in ("losses", "scores")}


@pytest.mark.parametrize("kills", [4, pytest.param(50, marks=pytest.mark.long)])
def test_a_killed_run_ends_as_an_undisturbed_one(kills, scenes, tmp_path):
    context = multiprocessing.get_context("forkserver")  # PyTorch is imported once.
    context.set_forkserver_preload([killed.__name__])
    whole = {task: finish(context, tmp_path / task, task, scenes) for task in ROWS}
    rng, hit, resumed = random.Random(kills), Counter(), Counter()
    for number in range(kills):
        task, phase, folder = list(ROWS)[number % 2], IN_TURN[number % len(IN_TURN)], tmp_path / str(number)
        stays, expected = whole[task]
        visit = rng.randrange(len(stays[phase]))
        delay = rng.uniform(0, 0.8) * min(stays[phase])
        process, heard = start(context, folder, task, scenes)
        for _ in range(visit + 1):
            next(each for each, _ in heard if each == phase)
        time.sleep(delay)
        process.kill()
        process.join()
        landed = [phase, *(each for each, _ in heard)][-1]
        hit[landed or "between phases" if process.exitcode == -signal.SIGKILL else "too late"] += 1

        stays, ended = finish(context, folder, task, scenes)
        assert ended == expected, f"kill {number}, in {landed}"
        step = re.search(r"resuming from step (\d+)", Path(folder, "stderr.txt").read_text())
        resumed["a checkpoint" if step else "step 0" if stays["training"] else "finished training"] += 1
    print(f"\n{kills} kills landed in {dict(hit)}; runs went on from {dict(resumed)}")
    assert resumed["step 0"] <= kills / 2
    assert resumed["a checkpoint"] >= 1
