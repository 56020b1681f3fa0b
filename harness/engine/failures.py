"""Saying in one line why a job failed."""

import errno
import os
import traceback
from contextlib import suppress
from pathlib import Path

from harness.errors import HarnessError, is_out_of_memory
from harness.progress import Monitor

_NO_ROOM = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


def explain(error: Exception, log: Path | None) -> str:
    """The traceback goes to the log."""
    trace = "".join(traceback.format_exception(error))
    if isinstance(error, HarnessError) and not hasattr(error, "__notes__"):
        return str(error)
    with suppress(OSError):
        Monitor(log).note(trace)
    if isinstance(error, HarnessError):  # Its notes hold another framework's traceback.
        return f"{error} (the traceback is in {log})" if log else str(error)
    # PyTorch and safetensors wrap the system's error in their own.
    if log and (cause := next((each for each in _NO_ROOM if each in trace), None)):
        return f"{log.parent}: {cause}. Make room there, and the same command goes on from the last checkpoint."
    if isinstance(error, OSError) and error.strerror:
        place = error.filename or (log.parent if log else "the output folder")
        return f"{place}: {error.strerror}. Mend that, and run the same command again."
    if is_out_of_memory(error):
        return "memory ran out outside a training step. Use a device with more, or set a smaller size or test_batch."
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}" + (f" (the traceback is in {log})" if log else "")
