"""The line to the harness: one JSON document a line, over a socket."""

import json
import os
import queue
import signal
import socket
import threading
from typing import Any


class RefusalError(Exception):
    """The message names the cause and the remedy."""


class Link:
    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.messages: queue.Queue[Any] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        """The line closes when the harness ends, even by SIGKILL. This process and its loaders end with it."""
        try:
            for line in self.socket.makefile("rb"):
                self.messages.put(json.loads(line))
        finally:
            os.killpg(0, signal.SIGKILL)

    def ask(self, kind: str, **facts: Any) -> Any:
        """Every message waits for an answer. That of a result is the next call."""
        self.socket.sendall(json.dumps([kind, facts]).encode() + b"\n")
        return self.messages.get()
