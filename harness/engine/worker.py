"""One member of a job's team, in a process of its own: `python -m harness.engine.worker FOLDER RANK SIZE`."""

import os
import pickle
import select
import signal
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

from harness.engine.failures import explain
from harness.errors import BlockedError
from harness.files import write_record
from harness.packages import use_ours

ORDER, STOPPED, ABANDONED = "stages.pickle", 130, 131
BEAT_SECONDS, MOST_SILENCES = 5.0, 12
"""Together well short of a lock's lease."""


def _end_with_parent() -> None:
    """It holds the run's lock, which it loses if it ends or is suspended. Its pipe then closes, or falls silent."""
    silences = 0
    while silences < MOST_SILENCES:  # Counted, since a clock would also run while Slurm suspends us both.
        heard = select.select([0], [], [], BEAT_SECONDS)[0]
        if heard and not os.read(0, 1024):
            break
        silences = 0 if heard else silences + 1
    os._exit(ABANDONED)


def main(folder: Path, rank: int, size: int) -> int:
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # Slurm's warning of the time limit is for the parent.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    use_ours()
    with (folder / ORDER).open("rb") as file:
        stages = pickle.load(file)
    try:
        if on_gpu := stages.device.spec != "cpu":
            stages.device = replace(stages.device, spec=f"cuda:{rank}")
        if size > 1:
            from harness.compute.team import Processes

            stages.team = Processes(rank, size, folder / "meeting", on_gpu)
        stages.predict()
        if size > 1:
            stages.team.gather(None)
    except KeyboardInterrupt:
        return STOPPED
    except Exception as error:
        fault = {"blocked": isinstance(error, BlockedError), "message": explain(error, stages.run.log)}
        write_record(folder / f"fault-{time.time_ns()}.json", fault)
        return 1
    return 0


if __name__ == "__main__":
    status = main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
    sys.stderr.flush()
    os._exit(status)  # An orderly exit would wait for members that may be dead.
