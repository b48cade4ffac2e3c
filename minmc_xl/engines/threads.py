"""Spreading work over the processor's cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

THREADS_VARIABLE = "MINMC_THREADS"
CHUNK_ROWS = 8192
_MOST_CHUNK_THREADS = 8

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(most: int | None = None) -> int:
    """What the environment asks for, or else every core that the process may use, up to `most`."""
    asked = os.environ.get(THREADS_VARIABLE) or os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal():
        return max(int(asked), 1)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, most or cores or 1)


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    """Each item's result, in order. Items start in order too, under the caller's time limit."""
    if min(threads, len(items)) <= 1:
        yield from map(work, items)
        return
    context = copy_context()
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(lambda item: context.copy().run(work, item), items)


def for_each_chunk(rows: int, work: Callable[[slice], None]) -> None:
    """Call `work` on slices that cover `rows`. No thread outlives the call."""
    chunks = [slice(start, start + CHUNK_ROWS) for start in range(0, rows, CHUNK_ROWS)]
    list(in_threads(work, chunks, thread_count(_MOST_CHUNK_THREADS)))
