"""How long slow engines may run, and whether they show their progress."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from minmc_xl.reference.deadline import DEADLINE, out_of_time

__all__ = ["out_of_time", "progress", "progress_bar", "time_limit"]

_SHOW_PROGRESS = ContextVar("show_progress", default=False)
_QUIET_SECONDS = 1.5


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Slow engines give NaN for the rows that they have not finished after `seconds`.

    Finished rows stay cached, so the same call goes on from there. An outer limit still holds.
    """
    token = DEADLINE.set(min(DEADLINE.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        DEADLINE.reset(token)


@contextmanager
def progress() -> Iterator[None]:
    """Slow work that lasts shows a progress bar on stderr, if that is a terminal."""
    token = _SHOW_PROGRESS.set(True)
    try:
        yield
    finally:
        _SHOW_PROGRESS.reset(token)


@contextmanager
def progress_bar(label: str, rows: int) -> Iterator[Callable[[int], object]]:
    """Gives a function to call with the number of rows that have just been finished."""
    if not (_SHOW_PROGRESS.get() and sys.stderr and sys.stderr.isatty()):
        yield lambda finished: None
        return
    from tqdm import tqdm

    with tqdm(total=rows, desc=label, unit="row", delay=_QUIET_SECONDS, leave=False) as bar:
        yield bar.update
