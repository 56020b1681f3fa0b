"""Answering the harness's calls, until it closes the line."""

import importlib
import re
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

from .config import OLD_API
from .link import Link, RefusalError

_CALLS = {
    "describe": "describe",
    "train": "train",
    "load": "predict",
    "write": "predict",
    "predict": "predict",
    "profile": "profile",
}
"""The module of each."""
_REMOVED = re.compile(r"mmcv\.(runner|parallel)|mm(seg|det)\.core")


class Session:
    """What lasts from one call to the next."""

    def __init__(self, link: Link, job: dict[str, Any]) -> None:
        self.link, self.job = link, job
        self.predictor: Any = None


def _missing_module(error: BaseException | None) -> str | None:
    while error and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__ or error.__context__
    return error and error.name


def _failure(error: Exception) -> dict[str, Any]:
    if isinstance(error, RefusalError):
        return {"cause": "refused", "message": str(error)}
    traceback.print_exc()
    if missing := _missing_module(error):
        if _REMOVED.match(missing):
            return {"cause": "refused", "message": f"the code imports {missing}, and so {OLD_API}"}
        return {"cause": "missing", "message": missing}
    if "out of memory" in str(error) or "can't allocate memory" in str(error):
        return {"cause": "memory", "message": ""}
    frame, line = traceback.extract_tb(error.__traceback__)[-1], str(error).strip().partition("\n")[0][:400]
    return {"cause": "fault", "message": f"{type(error).__name__}: {line} ({Path(frame.filename).name}:{frame.lineno})"}


def serve(descriptor: int) -> None:
    for number in (signal.SIGTERM, signal.SIGUSR2):  # A cluster signals every process. The harness says when to stop.
        signal.signal(number, signal.SIG_IGN)
    link = Link(descriptor)
    session = Session(link, link.messages.get())
    if session.job["fork"]:
        sys.path.insert(0, session.job["fork"])
    name, arguments = link.messages.get()
    while True:
        try:
            call = getattr(importlib.import_module(f".{_CALLS[name]}", __package__), name)
            kind, facts = "result", {"value": call(session, **arguments)}
        except Exception as error:
            kind, facts = "failure", _failure(error)
        name, arguments = link.ask(kind, **facts)
