"""Running a slow pricer on many rows: on every core, within the time limit, and never twice."""

import hashlib
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from minmc_xl.arrays import Columns, Floats, Rows
from minmc_xl.engines.budget import progress_bar
from minmc_xl.engines.formulas import where_finite
from minmc_xl.engines.interface import Prices, Trades
from minmc_xl.engines.threads import in_threads, thread_count
from minmc_xl.reference.base import Formula, Job, Solution, Solver, take
from minmc_xl.reference.carry import flattened
from minmc_xl.reference.deadline import OutOfTime, checkpoint

MOST_CACHED_ROWS = 200_000

_SMALL_BUMPS = {
    **dict.fromkeys(("spot", "vol"), (0.02, 0.0)),
    **dict.fromkeys(("v0", "theta"), (0.02, 2e-4)),
    **dict.fromkeys(("kappa", "sigma", "rho"), (0.02, 5e-3)),
    **dict.fromkeys(("rate", "dividend"), (0.0, 2e-3)),
    **dict.fromkeys(("expiry", "first_fixing", "start"), (0.0, 0.75 / 365)),
}
"""How far an input may move, relatively plus absolutely, and keep the discretisation."""


class _Cache:
    """Rows' prices, errors and levels of refinement. The least recently used go first."""

    def __init__(self) -> None:
        self._rows: OrderedDict[Hashable, tuple[float, float, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> tuple[float, float, int] | None:
        with self._lock:
            if key in self._rows:
                self._rows.move_to_end(key)
            return self._rows.get(key)

    def put(self, keys: list[Hashable], solution: Solution) -> None:
        with self._lock:
            for key, price, error in zip(keys, solution.price, solution.error, strict=True):
                self._rows[key] = float(price), float(error), solution.level
            while len(self._rows) > MOST_CACHED_ROWS:
                self._rows.popitem(last=False)

    def clear(self) -> None:
        with self._lock:
            self._rows.clear()


CACHE = _Cache()


@dataclass
class _Task:
    rows: Rows
    job: Job
    leader: "_Task | None" = None
    """The task, a small bump away, whose discretisation this one keeps."""
    solution: Solution | None = None
    done: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class SlowEngine:
    """A solver of jobs, as an engine."""

    name: str
    method: str
    by_definition: Formula
    """Values the rows that need no solver."""
    solve: Solver
    read_off: tuple[str, ...]
    """The inputs in which one job's rows may differ."""
    rows_are_independent: bool = False
    """If so, a job may mix trades, since a row's result is the same in any company."""
    settings: Callable[[Columns], Columns] | None = None
    """More columns for the solver. A trade's shocks all take those of its first row."""
    effort: float = 1.0
    slow: bool = True

    def value(self, trades: Trades) -> Prices:
        found = np.zeros((2, len(trades)))
        found[0] = self.by_definition(trades.columns, trades.curves)
        has_forward = np.isfinite(flattened(trades.columns, trades.curves)["dividend"])
        if (rest := np.isnan(found[0]) & has_forward).any():
            found[:, rest] = self._solved(trades.take(rest))
        return where_finite(found)

    def _solved(self, trades: Trades) -> Floats:
        found = np.full((2, len(trades)), np.nan)
        if self.settings:
            origins = np.arange(len(trades)) if trades.origin is None else trades.origin
            _, firsts, trade = np.unique(origins, return_index=True, return_inverse=True)
            more = take(self.settings(trades.columns), firsts[trade])
            trades = replace(trades, columns={**trades.columns, **more})
        table = _table(trades)
        tasks = self._tasks(trades, table)

        def run(task: _Task) -> _Task:
            try:
                with suppress(OutOfTime):
                    task.solution = self._solution(task, self._keys(task, table))
            finally:
                task.done.set()
            return task

        with progress_bar(self.name, len(trades)) as advance:
            for task in in_threads(run, tasks, thread_count()):
                if task.solution:
                    found[:, task.rows] = task.solution.price, task.solution.error
                advance(len(task.rows))
        return found

    def _tasks(self, trades: Trades, table: Floats) -> list[_Task]:
        """In the order to start them: a few trades at a time, and leaders before followers."""
        origins = np.arange(len(trades)) if trades.origin is None else trades.origin
        shared = table[:, [name not in self.read_off for name in sorted(trades.columns)]]
        families: dict[int, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row, origin in enumerate(origins.tolist()):
            curves = None if trades.curves is None else trades.curves[row]
            family = families[0 if self.rows_are_independent else origin]
            family[shared[row].tobytes(), curves].append(row)
        ranked, threads = [], thread_count()
        for number, family in enumerate(families.values()):
            leaders: list[_Task] = []
            for rows in map(np.array, family.values()):
                some = trades.take(rows)
                task = _Task(rows, Job(some.columns, some.curves))
                if not self.rows_are_independent:
                    task.leader = next((t for t in leaders if _near(task.job, t.job)), None)
                if not task.leader:
                    leaders.append(task)
                ranked.append(((number // threads, task.leader is not None), task))
        return [task for _, task in sorted(ranked, key=lambda pair: pair[0])]

    def _keys(self, task: _Task, table: Floats) -> list[Hashable]:
        """Each row's name in the cache: all that its result depends on."""
        tasks = [task, task.leader] if task.leader else [task]
        start = hashlib.blake2b(" ".join(sorted(task.job.columns)).encode())
        for each in tasks:
            start.update(repr(None if each.job.curves is None else each.job.curves[0]).encode())
            if not self.rows_are_independent:
                start.update(table[each.rows].tobytes())
        keys: list[Hashable] = []
        for row in table[task.rows]:
            digest = start.copy()
            digest.update(row.tobytes())
            keys.append((self.solve, self.effort, digest.digest()[:16]))
        return keys

    def _solution(self, task: _Task, keys: list[Hashable]) -> Solution | None:
        job, like = task.job, None
        known = np.array([CACHE.get(key) or (np.nan, np.nan, -1) for key in keys]).T
        if not (new := known[2] < 0).any():
            return Solution(job, known[0], known[1], int(known[2, 0]))
        checkpoint()
        if task.leader:
            task.leader.done.wait()
            if not (like := task.leader.solution):
                return None
        if not self.rows_are_independent:
            new[:] = True
        fresh = self.solve(job.take(new), self.effort, like)
        CACHE.put([keys[row] for row in np.flatnonzero(new)], fresh)
        known[:2, new] = fresh.price, fresh.error
        return Solution(job, known[0], known[1], fresh.level)


def _table(trades: Trades) -> Floats:
    """Shape (rows, inputs), by name. Flat rates that curves replace are left out, as zeros."""
    names = sorted(trades.columns)
    table = np.column_stack([trades.columns[name] for name in names]).astype(np.float64)
    if trades.curves is not None:
        curved = np.array([curves is not None for curves in trades.curves], dtype=bool)
        table[np.ix_(curved, np.isin(names, ("rate", "dividend")))] = 0.0
    return table


def _near(job: Job, leader: Job) -> bool:
    """Whether each of a job's rows is a small bump away from one of the leader's."""
    ours, theirs = (flattened(some.columns, some.curves) for some in (job, leader))
    close = np.ones((len(ours["spot"]), len(theirs["spot"])), dtype=bool)
    curved = job.curves is not None and job.curves[0] is not None
    for name, values in ours.items():
        if curved and name in ("rate", "dividend"):  # a day's roll can move a short curve's mean
            gaps = np.subtract.outer(values * ours["expiry"], theirs[name] * theirs["expiry"])
            close &= np.abs(gaps) <= 2e-3 * np.maximum(theirs["expiry"], 1.0)
        else:
            relative, absolute = _SMALL_BUMPS.get(name, (0.0, 0.0))
            close &= np.isclose(values[:, None], theirs[name], relative, absolute, equal_nan=True)
    return bool(close.any(axis=1).all()) and job.deviation < 1.2 * leader.deviation
