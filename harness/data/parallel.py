"""Reading many files on several threads, a few at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from harness.hardware import cores
from harness.progress import Monitor

_CHUNK, _QUIET_BELOW = 8, 1000


def in_threads[T, R](work: Callable[[T], R], items: Sequence[T], title: str = "") -> Iterator[R]:
    """The results in order, of which few are held at once. With a title, long work shows its progress."""
    threads = min(8, cores())
    step = 4 * threads * _CHUNK
    stage = Monitor().stage(title, len(items)) if title and len(items) >= _QUIET_BELOW else nullcontext()
    with ThreadPoolExecutor(threads) as pool, stage as update:
        for start in range(0, len(items), step):
            end = min(start + step, len(items))
            chunks = [items[first : first + _CHUNK] for first in range(start, end, _CHUNK)]
            for results in pool.map(lambda chunk: [work(item) for item in chunk], chunks):
                yield from results
            if update:
                update(end, "")
