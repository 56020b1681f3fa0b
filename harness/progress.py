"""Progress on stderr: bars in a terminal, plain lines elsewhere, and a copy in the run's log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from harness.errors import BlockedError

LINE_SECONDS = 15.0
Update = Callable[[int, str], None]
"""Takes the units done so far and a remark, such as the loss."""

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@dataclass(frozen=True)
class Monitor:
    log: Path | None = None
    patience: float | None = None
    """Seconds. A stage that turns out to need longer is blocked."""

    def note(self, text: str) -> None:
        if self.log:
            with self.log.open("a", encoding="utf-8") as file:
                print(f"{datetime.now().astimezone():%F %T%z} {text}", file=file)

    def say(self, text: str) -> None:
        console.print(f"  {text}")
        self.note(text)

    @contextmanager
    def stage(self, name: str, total: int, images: int = 1, first: int = 0) -> Iterator[Update]:
        """Work of `total` units with `images` images each, of which `first` are done already.

        Until the end, the rate counts from the first update, since the time before it holds one-off work.
        """
        start = last_line = since = time.monotonic()
        base = first
        columns = TextColumn(f"  {name}"), BarColumn(24), TextColumn("{task.description}", markup=False)
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
            task, state = bar.add_task("", total=total, completed=first), ""

            def update(done: int, remark: str) -> None:
                nonlocal last_line, state, since, base
                now = time.monotonic()
                rate = (done - base) / max(now - since, 1e-9) if done < total else (done - first) / (now - start + 1e-9)
                left = (total - done) / rate if rate else 0
                if base == first:
                    since, base = now, done
                elif self.patience and left > self.patience and now - since > LINE_SECONDS:
                    raise BlockedError(f"there is no GPU, and {name} would take {duration(left)} more on this CPU.")
                state = "  ".join(filter(None, [f"{done}/{total}", remark, f"{rate * images:.3g} images/s"]))
                bar.update(task, completed=done, description=f"{state}  {duration(left)} left")
                if now - last_line > LINE_SECONDS:
                    last_line = now
                    (self.note if console.is_terminal else self.say)(f"{name} {state}  {duration(left)} left")

            yield update
        self.say(f"{name} {state}  in {duration(time.monotonic() - start)}")
