"""Times us and our peers in turns, with the same weights, inputs and thread count, and prints a Markdown table.

A ratio is the peer's time over ours: the median of the rounds, with the least and the most. The share of peak counts
the published network's multiply-accumulates, so a cheaper order of computing can pass 100%. OMP_NUM_THREADS sets the
threads of both sides, and HARNESS_TEST_DATA the folder that holds suim/. A row fails if the sides' results differ.
"""

import argparse
import json
import os
import sys
import tempfile
import time
import traceback
from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch
from pydantic import TypeAdapter

from harness.files import atomic
from harness.hardware import choose_device, versions
from harness.recipe import SizeSetting
from harness.registry import methods
from tests.benchmarks.peers import commands, networks
from tests.benchmarks.peers.alone import alone
from tests.benchmarks.peers.bench import HAS_BF16, ROOT, Bench
from tests.benchmarks.peers.table import HEADER, Row, means

USUAL = {
    "segformer-training": networks.segformer_training,
    "segformer-inference": networks.segformer_inference,
    **{name: partial(networks.baseline, name) for name in networks.BASELINES},
    **{name: partial(networks.detector, name) for name in networks.DETECTORS},
    "sam-encoder": networks.sam_encoder,
    "suim-test": commands.suim_test,
    "mask-ap": commands.mask_ap,
    "start-up": commands.start_up,
}
ALONE = {f"{name}-alone": partial(alone, name) for name, method in methods().items() if not method.adapter}
GROUPS = {"baselines": networks.BASELINES, "detectors": networks.DETECTORS, "alone": list(ALONE)}
TINY = (
    "--rounds 1 --eager --baseline-size 128x128 --instance-size 160x128 --sam-side 256 --test-images 3 "
    "--scored-images 50 --cached-suite demo.yaml"
)


def parse(words):
    parser = argparse.ArgumentParser("python -m tests.benchmarks.peers", description=__doc__)
    add, size = parser.add_argument, TypeAdapter(SizeSetting).validate_python
    add("rows", nargs="*", help=f"By default {', '.join(USUAL)}. Also METHOD-alone, and the sets {', '.join(GROUPS)}.")
    add("--rounds", type=int, default=3)
    add("--row-seconds", type=float, default=90, help="A row stops after two rounds rather than time for longer.")
    add("--size", type=size, default="640x480", help="Of SegFormer's own three rows.")
    add("--baseline-size", type=size, default="256x192")
    add("--instance-size", type=size, default="256x192", help="In multiples of 32.")
    add("--sam-side", type=int, default=1024)
    add("--test-images", type=int, help="Use only so many images of each of SUIM's splits.")
    add("--scored-images", type=int, default=1596, help="For mask AP.")
    add("--detections", type=int, default=20, help="In each of those images.")
    add("--cached-suite", default="uwsegformer/table6.yaml", help="Under suites/, for the cached run and the report.")
    add("--compile", action="store_true", help="Also time every network compiled, which takes minutes for each.")
    add("--eager", action="store_true", help="Leave out SegFormer's compiled inference.")
    add("--bf16", action="store_true", help="Also time bf16 on a processor that only emulates it.")
    add("--cpu-time", action="store_true", help="For a busy machine, with one thread: CPU time in place of wall time.")
    add("--tiny", action="store_true", help=f"To see that rows work. Shrinks those that are alone, and sets {TINY}.")
    add("--json", type=Path, default=Path("runs/speed.json"), help="Where every round's times go.")
    flags = parser.parse_args([*(TINY.split() if "--tiny" in words else ()), *words])
    flags.rows = list(dict.fromkeys(name for each in flags.rows or USUAL for name in GROUPS.get(each, [each])))
    if unknown := [name for name in flags.rows if name not in USUAL | ALONE]:
        parser.error(f"there is no row {', '.join(unknown)}; --help lists them")
    if flags.rounds < 1:
        parser.error("--rounds must be 1 or more")
    return flags


def measure(bench):
    for name in bench.flags.rows:
        try:
            yield from (USUAL | ALONE)[name](bench)
        except Exception as error:
            traceback.print_exc()
            bench.close()
            yield Row(name, checked=f"FAILED: {(str(error) or repr(error)).splitlines()[0]}", failed=True)


def main(flags, folder):
    threads, start = torch.get_num_threads(), time.monotonic()
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    os.environ.update(OMP_NUM_THREADS=str(threads), MKL_NUM_THREADS=str(threads), CUDA_VISIBLE_DEVICES="")
    os.environ.update(HARNESS_CACHE=str(folder / "cache"), HARNESS_OFFLINE="1", PYTHONPATH=paths)
    bench, rows, machine = Bench(flags, folder), [], choose_device("cpu").name
    peaks = ", ".join(f"{peak / 1e9:.0f} GMAC/s in {precision}" for precision, peak in bench.peak.items())
    clock = "CPU" if flags.cpu_time else "Wall"
    print(f"{machine}, {'with' if HAS_BF16 else 'no'} bf16, torch {torch.__version__}. {clock} time. Peak: {peaks}.")
    print(f"\n{HEADER}", flush=True)
    facts = {"format": 1, "machine": machine, "bf16": HAS_BF16, "versions": versions(), "flags": vars(flags)}

    def add(row):
        rows.append(row)
        print(row.markdown(bench.peak), flush=True)
        record = {**facts, "peak": bench.peak, "seconds": time.monotonic() - start, "rows": list(map(asdict, rows))}
        with atomic(flags.json) as draft:
            draft.write_text(json.dumps(record, indent=1, default=str))

    try:
        for row in measure(bench):
            add(row)
    finally:
        bench.close()
    for row in list(means(rows)):
        add(row)
    print(f"\nIt took {(time.monotonic() - start) / 60:.1f} minutes. Each round is in {flags.json}.")
    return any(row.failed for row in rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(parse(sys.argv[1:]), Path(temporary)))
