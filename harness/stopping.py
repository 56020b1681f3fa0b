"""Ctrl-C and SIGTERM, which both mean: save, then stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def handling(handler: Callable[[int, Any], None], *signals: signal.Signals) -> Iterator[None]:
    """Only the main thread gets signals, so on another this does nothing."""
    on_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in signals if on_main}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


class Stop:
    """Holds a stop back until the work is saved. A second Ctrl-C does not wait; a scheduler may repeat SIGTERM."""

    def __init__(self) -> None:
        self.asked = self._pressed = self._saved = False

    def _handle(self, number: int, _: Any) -> None:
        if self._saved or (self._pressed and number == signal.SIGINT):
            raise KeyboardInterrupt
        self.asked = True
        self._pressed |= number == signal.SIGINT

    @contextmanager
    def deferred(self) -> Iterator[None]:
        with handling(self._handle, signal.SIGINT, signal.SIGTERM):
            yield

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For long work that follows a save."""
        self._saved = True
        try:
            if self.asked:
                raise KeyboardInterrupt
            yield
        finally:
            self._saved = False
