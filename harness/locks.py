"""One command at a time works in a folder.

The lock is a lease that its owner keeps renewing, since cluster file systems often keep `flock` to one node. That of a
dead process on this machine is taken over at once, and one from another machine once it has run out.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import SoftFileLease, Timeout

from harness.progress import console

LEASE_SECONDS = 90.0


class BusyError(Exception):
    """Another command works in the folder."""


@contextmanager
def locked(folder: Path, wait: bool = True, stopping: Callable[[], bool] = bool) -> Iterator[None]:
    """`stopping` ends a wait on a thread that Ctrl-C does not reach."""

    def give_up(_: Any) -> None:
        console.print(f"error: the lock on {folder} was lost, so this command stops. Run it again to go on.")
        os._exit(1)  # Nothing may be written on the way out: the folder is another command's now.

    folder.mkdir(parents=True, exist_ok=True)
    lease = SoftFileLease(
        folder / ".owner", lease_duration=LEASE_SECONDS, heartbeat_interval=LEASE_SECONDS / 9, on_compromise=give_up
    )
    try:
        lease.acquire(timeout=0.05, poll_interval=0.01)  # The first try only clears a dead owner's lease.
    except Timeout:
        if not wait:
            raise BusyError from None
        console.print(f"  waiting for another command that works in {folder}")
        try:
            lease.acquire(poll_interval=0.5, cancel_check=stopping)
        except Timeout:
            raise KeyboardInterrupt from None
    try:
        for draft in list(folder.rglob(".draft-*")):  # Left by a command that was killed.
            shutil.rmtree(draft, ignore_errors=True) if draft.is_dir() else draft.unlink(missing_ok=True)
        yield
    finally:
        lease.release()
