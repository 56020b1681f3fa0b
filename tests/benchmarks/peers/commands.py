"""Whole commands, from the start of the interpreter."""

import io
import json
import re
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from functools import partial
from itertools import count

from harness.data.check import check_dataset
from harness.scoring.score import score
from harness.scoring.truth import load_truth
from tests.benchmarks.peers import data
from tests.benchmarks.peers.bench import PEER, ROOT, openmmlab_python
from tests.benchmarks.peers.networks import OPTIONS, SemanticPair
from tests.benchmarks.peers.table import rows_of
from tests.benchmarks.test_scoring_speed import PYCOCOTOOLS, write_case

HARNESS = sys.executable, "-m", "harness"
SCORE = "score", "--truth", "truth.json", "--predictions", "results.json", "--json"


def run(folder, *words):
    done = subprocess.run([str(word) for word in words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{' '.join(map(str, words))} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
    return done


def _timed(bench, works):
    """The times, and what each side gave last."""
    last = {}
    sides = {name: lambda name=name: last.update({name: works[name]()}) for name in works}
    return bench.turns(sides, warm_up=False), last


def suim_test(bench):
    """Ours also profiles the network, stores its predictions, finds intervals and writes a report.

    Both have seen the data before: its masks are converted for the peer, and its files are checked for us.
    """
    size, (source, dataset, title) = bench.flags.size, data.suim(bench)
    samples, scored = dataset.splits["test"].samples, dataset.protocols[0].size or size
    assert size == scored, f"{title} is scored at {scored}, so this row needs that --size"
    folder = data.for_mmseg(bench.folder / "test", samples, dataset, size)
    SemanticPair(bench, "segformer", size).peer("write_test", folder, dataset.classes, size, *_files(folder))
    bench.close()
    check_dataset(dataset)
    changes = {"weights": str(_files(folder)[1]), "size": str(size), **OPTIONS["segformer"]}
    (folder / "suite.yaml").write_text(json.dumps({"dataset": "suim", "rows": [{"method": "segformer"}]}))
    flags = ["--data", f"suim={source}", "--device", "cpu", "--json", *(f"--set={k}={v}" for k, v in changes.items())]
    [tool] = openmmlab_python().parents[1].glob("lib/python3.??/site-packages/mmseg/.mim/tools/test.py")
    outs = (f"runs-{number}" for number in count())

    def ours(precision):
        more = "--set", f"test_precision={precision}", "--out", next(outs)
        return run(folder, *HARNESS, "run", "suite.yaml", *flags, *more)

    works = {precision: partial(ours, precision) for precision in bench.precisions}
    times, last = _timed(bench, works | {PEER: partial(run, folder, openmmlab_python(), tool, *_files(folder))})
    theirs = float(re.findall(r"mIoU: ([\d.]+)", last[PEER].stdout)[-1])
    for row in rows_of(f"`segformer` from files to mIoU, {len(samples)} images of {title}", times, target="3"):
        [result] = json.loads(last[row.setting].stdout)["rows"]
        measured = result["measured"]
        row.checked, row.macs = f"mIoU {measured['mIoU']:.2f} and {theirs:.2f}", len(samples) * 1e9 * measured["gflops"]
        assert result["status"] == "done" and theirs > 1, f"the work is trivial: {row.checked}"
        assert abs(measured["mIoU"] - theirs) <= (0.02 if row.setting == "fp32" else 0.1), row.checked
        yield row


def _files(folder):
    return folder / "config.py", folder / "checkpoint.pth"


def mask_ap(bench):
    images, detections = bench.flags.scored_images, bench.flags.detections
    (folder := bench.folder / "mask-ap").mkdir()
    write_case(folder, images, detections)

    def pycocotools():
        with chdir(folder), redirect_stdout(io.StringIO()) as printed:
            exec(PYCOCOTOOLS, {})
        return printed.getvalue()

    def command(*more):
        return json.loads(run(folder, *HARNESS, *SCORE, *more).stdout)["metrics"]

    inside = {
        "in a process": lambda: score(load_truth(folder / "truth.json"), "test", folder / "results.json").metrics,
        PEER: pycocotools,
    }
    whole = {
        "whole command": partial(command, "--no-intervals"),
        "whole command, with intervals": command,
        PEER: lambda: run(folder, sys.executable, "-c", PYCOCOTOOLS).stdout,
    }
    for works in (inside, whole):
        times, last = _timed(bench, works)
        theirs = float(last.pop(PEER).splitlines()[-1])
        assert theirs > 1 and all(abs(each["mAP"] - theirs) < 1e-9 for each in last.values()), (last, theirs)
        work = f"Mask AP from files, {images:,} images with {detections} masks each"
        yield from rows_of(work, times, target="10", checked=f"mAP {theirs:.2f} on both sides")


def start_up(bench):
    (folder := bench.folder / "start-up").mkdir()
    write_case(folder, 10, 20)
    suite = ROOT / "suites" / bench.flags.cached_suite
    table = "run", suite, "--preset", "smoke", "--device", "cpu", "--json"
    jobs = json.loads(run(folder, *HARNESS, *table).stdout)["jobs"]
    commands = {
        "`harness --help`": (("--help",), "0.3 s"),
        "`harness score`, 10 images": (SCORE, "no torch"),
        f"`harness report`, {jobs} jobs": (("report", suite, "--preset", "smoke"), "no torch"),
        "`harness site`": (("site",), "no torch"),
        f"`harness run`, {jobs} cached jobs": (table, "3 s"),
    }
    for work, (words, target) in commands.items():
        traced = run(folder, sys.executable, "-X", "importtime", *HARNESS[1:], *words)
        imported = {line.rpartition("|")[2].strip() for line in traced.stderr.splitlines()}
        assert "harness.cli" in imported and "torch" not in imported, f"{work} imports torch"
        if words is table:
            assert {row["status"] for row in json.loads(traced.stdout)["rows"]} == {"cached"}
        times, _ = _timed(bench, {"whole command": partial(run, folder, *HARNESS, *words)})
        yield from rows_of(work, times, target=target, checked="imports no torch")
