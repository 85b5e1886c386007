"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from jaxbandit.cli.signals import if_interrupted

_LOG_SECONDS = 30.0


@contextmanager
def progress_bar(unit: str = "trials") -> Iterator[Callable[..., None]]:
    """Gives a function to call with the count done, the most that there can be, and any better share of the time."""
    with progress_line() as show:

        def report(done: int, total: int, share: float | None = None) -> None:
            share = done / max(total, 1) if share is None else share
            show(f"{done:,} of {total:,} {unit}", share, share)

        yield report


@contextmanager
def progress_line() -> Iterator[Callable[[str, float, float | None], None]]:
    """Gives a function to call with a line, the share of the bar to fill, and the share of the time if it is known."""
    clock, printed = Clock(), time.monotonic()

    def report(line: str, filled: float, share: float | None) -> None:
        nonlocal printed
        now = time.monotonic()
        left = None if share is None else clock.left(share, now)
        line += "" if left is None else f", {timedelta(seconds=round(left))} left"
        if bar:
            bar.update(task, completed=filled, total=1, description=line)
        elif (left is not None or share is None) and now - printed >= _LOG_SECONDS:
            print(line, file=sys.stderr, flush=True)
            printed = now

    bar = None
    if not sys.stderr.isatty():
        yield report
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    # A bar hides the cursor, which must come back even if the main thread is stuck.
    with bar, if_interrupted(bar.stop):
        task = bar.add_task("starting", total=None)
        yield report


class Clock:
    """The time left, at the pace of the whole run since the first call. It eases into each new estimate."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None
        self._last: tuple[float, float] | None = None

    def left(self, share: float, now: float) -> float | None:
        began, share_then = self._first = self._first or (now, share)
        if share <= share_then or now <= began:
            return None
        left = min((now - began) * max(1 - share, 0) / (share - share_then), 1e13)
        if self._last:
            then, left_then = self._last
            trust = min(1.0, (now - then) / (0.1 * min(now - began, left) + 1e-9))
            left += (1 - trust) * (max(left_then - (now - then), 0) - left)
        self._last = now, left
        return left
