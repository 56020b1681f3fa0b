"""What was submitted from an output folder, and what Slurm says of it now."""

import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.errors import BlockedError
from harness.files import read_record, write_record

_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}


def slurm(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise BlockedError(f"{command[0]} is not installed here. Run this on the cluster's login node.") from None
    if done.returncode:
        raise BlockedError(f"{command[0]} failed: {done.stderr.strip()}. Nothing was changed; try again later.")
    return done.stdout


@dataclass(frozen=True)
class Submission:
    id: str
    lane: str
    """Its name in Slurm, which runs one job of a name at a time."""
    title: str
    task: str
    """A digest of the work, whatever code does it."""
    run: str | None
    """The name of its folder."""
    submitted: str
    state: str = "pending"
    """Slurm's, in lower case, while it is queued. Then `done`, `failed`, `cancelled` or `lost`."""
    message: str = ""
    queued: bool = True


@dataclass(frozen=True)
class Ledger:
    out: Path

    @property
    def folder(self) -> Path:
        return self.out / "slurm"

    @property
    def logs(self) -> Path:
        return self.folder / "logs"

    @property
    def profiled_on(self) -> Path:
        return self.folder / "device.json"

    def log(self, id: str) -> Path:
        return self.logs / f"{id}_0_log.out"

    def add(self, submission: Submission) -> None:
        lasting = ("id", "lane", "title", "task", "run", "submitted")
        write_record(self.folder / "jobs" / f"{submission.id}.json", {key: vars(submission)[key] for key in lasting})

    def end(self, id: str, state: str, message: str = "") -> None:
        write_record(self.folder / "ended" / f"{id}.json", {"state": state, "message": message})

    def submissions(self) -> list[Submission]:
        """The oldest first. Slurm's accounting is not asked, since many clusters keep none."""
        records = [record for path in self.folder.glob("jobs/[0-9]*.json") if (record := read_record(path))]
        known = _ask_queue({record["lane"] for record in records})
        found = []
        for record in sorted(records, key=lambda record: (record["submitted"], int(record["id"]))):
            state, reason = known.get(record["id"], ("", ""))
            if state and state not in _ENDED:
                why = {"Dependency": "waits for its turn under max_jobs", "None": ""}.get(reason, reason)
                found.append(Submission(**record, state=state.lower(), message=why))
                continue
            lost = f"it ended without a result{f' ({state})' if state else ''}; see {self.log(record['id'])}"
            ending = read_record(self.folder / "ended" / f"{record['id']}.json")
            ending = ending or ({"state": "cancelled"} if state == "CANCELLED" else {"state": "lost", "message": lost})
            found.append(Submission(**record, **ending, queued=False))
        return found

    def cancel(self, ids: Iterable[str]) -> None:
        if chosen := list(ids):
            slurm("scancel", *chosen)
        for id in chosen:
            self.end(id, "cancelled")


def _ask_queue(names: set[str]) -> dict[str, tuple[str, str]]:
    """The state and its reason by id."""
    if not names:
        return {}
    flags = "--noheader", "--all", "--states=all", "--format=%i|%T|%r", f"--name={','.join(sorted(names))}"
    return {
        id: (state, why) for id, state, why in (line.split("|", 2) for line in slurm("squeue", *flags).splitlines())
    }
