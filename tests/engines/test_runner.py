import io
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from minmc_xl.engines import budget, catalogue, runner, threads
from minmc_xl.reference.base import Solution
from tests.engines.trades import (
    ASIAN,
    BARRIER,
    DOWN_OUT,
    PAYING,
    engine_named,
    lognormal,
    priced,
    trades,
)

GRID = engine_named("heston-barrier", "finite differences")


@pytest.fixture(autouse=True)
def empty_cache():
    runner.CACHE.clear()


def counting(engine, after=lambda: None):
    """The engine, and a list of the jobs that it solves."""
    jobs = []

    def solve(job, effort, like):
        jobs.append(job)
        solution = engine.solve(job, effort, like)
        after()
        return solution

    return replace(engine, solve=solve), jobs


def stub(solve):
    def at_spot(job, effort, like):
        solve()
        return Solution(job, job.columns["spot"], 0 * job.columns["spot"])

    return replace(GRID, solve=at_spot)


def test_only_changed_rows_are_solved_again():
    engine, jobs = counting(GRID)
    first = engine.value(trades(BARRIER, [None, PAYING], expiry=0.2))
    again = engine.value(trades(BARRIER, [replace(PAYING), None, None], expiry=[0.2, 0.2, 0.3]))
    assert len(jobs) == 3
    assert again.price[:2].tolist() == first.price[::-1].tolist()
    engine.value(trades(BARRIER, replace(PAYING, cash=(2.1, 1, 1, 1)), expiry=0.2))
    assert len(jobs) == 4


def test_the_cache_is_bounded_and_keeps_what_is_used(monkeypatch):
    monkeypatch.setattr(runner, "MOST_CACHED_ROWS", 2)
    engine, jobs = counting(stub(lambda: None))
    for spot in (90, 91, 90, 92, 90, 91):
        engine.value(trades(BARRIER, spot=spot))
    assert [job["spot"] for job in jobs] == [90, 91, 92, 91]


def test_results_depend_on_neither_threads_nor_other_trades(monkeypatch):
    rows = trades(
        BARRIER, expiry=0.2, barrier=[[105], [110]], sigma=[0.5, 0.5005], origin=[0, 0, 1, 1]
    )
    monkeypatch.setenv("MINMC_THREADS", "4")
    together = GRID.value(rows).price
    runner.CACHE.clear()
    monkeypatch.setenv("MINMC_THREADS", "1")
    assert GRID.value(rows.take(np.array([2, 3]))).price.tolist() == together[2:].tolist()


def test_rows_run_at_once_and_under_the_callers_limit(monkeypatch):
    monkeypatch.setenv("MINMC_THREADS", "3")
    meeting, rows = threading.Barrier(3, timeout=30), trades(BARRIER, spot=[90, 91, 92])
    with budget.time_limit(0):
        assert np.isnan(stub(meeting.wait).value(rows).price).all()
    assert stub(meeting.wait).value(rows).price.tolist() == [90, 91, 92]


def test_each_recalculation_goes_on_where_the_last_ran_out_of_time(monkeypatch):
    monkeypatch.setenv("MINMC_THREADS", "1")
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    engine, jobs = counting(GRID, after=lambda: now.insert(0, now[0] + 20))
    rows = trades(BARRIER, expiry=0.1, barrier=[104, 105, 106, 107, 108])
    for finished in (2, 4, 5):
        with budget.time_limit(30):
            assert np.isfinite(engine.value(rows).price).tolist() == [
                k < finished for k in range(5)
            ]
    assert len(jobs) == 5
    assert not budget.out_of_time()


@pytest.mark.parametrize(
    ("model", "trade"),
    [
        ("heston-barrier", BARRIER | {"monitoring": 1, "expiry": 10}),
        ("heston-asian", ASIAN),
        ("rough-bergomi", BARRIER | {"hurst": 0.1, "eta": 2}),
    ],
)
def test_a_row_in_progress_is_stopped(monkeypatch, model, trade):
    """The clock gains a second at each look, so the limit passes within the first row."""
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    with budget.time_limit(5):
        assert np.isnan(priced(model, trades(trade))[0])
        assert np.isnan(catalogue.check(model, trades(trade)).price)
    assert next(ticks) < 20


def test_an_inner_limit_does_not_lift_an_outer_one():
    with budget.time_limit(0), budget.time_limit(100):
        assert budget.out_of_time()
        assert np.isnan(catalogue.check("heston", trades(BARRIER)).price)
        assert np.isfinite(priced("heston", trades(BARRIER))[0])


@pytest.mark.parametrize(("terminal", "asked"), [(True, True), (True, False), (False, True)])
def test_progress_shows_only_on_a_terminal_and_when_asked_for(monkeypatch, terminal, asked):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(budget, "_QUIET_SECONDS", 0)
    with budget.progress() if asked else budget.time_limit(100):
        stub(lambda: None).value(trades(BARRIER, spot=[90, 91]))
    assert ("finite differences" in screen.getvalue()) == (terminal and asked)


def test_chunks_cover_the_rows(monkeypatch):
    monkeypatch.setenv("MINMC_THREADS", "3")
    seen = np.zeros(20_000)
    threads.for_each_chunk(len(seen), lambda chunk: np.add(seen[chunk], 1, out=seen[chunk]))
    assert threads.thread_count() == 3
    assert (seen == 1).all()


def test_the_catalogue_imports_no_slow_library():
    code = (
        "import sys; from minmc_xl.engines import catalogue;"
        "catalogue.engines_for('heston-barrier');"
        "print(*sorted({'QuantLib', 'scipy.sparse.linalg', 'tqdm'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("curves", [None, PAYING])
@pytest.mark.parametrize(
    ("model", "trade"),
    [
        ("heston-barrier", BARRIER | {"expiry": 0.4, "barrier": 85, "barrier_type": DOWN_OUT}),
        ("heston-asian", ASIAN | {"expiry": 0.4, "fixings": 3}),
    ],
)
def test_a_ladder_takes_one_solve_for_each_vol(model, trade, curves):
    engine, jobs = counting(engine_named(model, "finite differences"))
    shifts = np.array([[0], [-0.1], [0.1]])
    vols = {name: (trade[name] ** 0.5 + shifts) ** 2 for name in ("v0", "theta")}
    ladder = trades(trade, curves, origin=0, spot=np.linspace(80, 120, 21), **vols)
    price, error = engine.value(ladder)
    assert len(jobs) == 3
    cells = np.array([3, 30, 55])
    alone, own_error = engine.value(replace(ladder.take(cells), origin=None))
    assert (np.abs(price[cells] - alone) <= error[cells] + own_error).all()
    assert error.max() < 0.01


def test_shocks_to_v0_are_read_off_one_grid():
    engine, jobs = counting(GRID)
    rows = trades(BARRIER, origin=0, v0=[0.03, 0.005, 0.09])
    price, error = engine.value(rows)
    assert len(jobs) == 1
    alone, own_error = engine.value(replace(rows, origin=None))
    assert (np.abs(price - alone) <= error + own_error).all()


@pytest.mark.parametrize("spot", [100, 88.5])
def test_bumped_greeks_match_the_closed_forms(spot):
    trade = lognormal(BARRIER, 0.25) | {"barrier": 88, "barrier_type": DOWN_OUT, "rebate": 1}
    bumps = {"spot": [spot], "vol": [0.25], "rate": [0.03], "expiry": [1.0]}
    for name, step in (
        ("spot", 0.1),
        ("spot", -0.1),
        ("vol", 3e-4),
        ("rate", 1e-4),
        ("expiry", -1e-4),
    ):
        for key, values in bumps.items():
            values.append(values[0] + step * (key == name))
    rows = trades(trade, origin=0, **bumps)
    ours, exact = (
        p[1:] - p[0] for p in (GRID.value(rows)[0], priced("black-scholes-barrier", rows)[0])
    )
    assert ours == pytest.approx(exact, rel=1e-3)
    assert ours[:2].sum() == pytest.approx(exact[:2].sum(), rel=0.01)


@pytest.mark.parametrize("monitoring", [0, 1])
def test_small_bumps_keep_the_first_rows_discretisation(monitoring):
    """The expiry is where the count of daily dates changes, and a date is on an ex-date."""
    expiry = 100.5001 / 252
    curves = replace(PAYING, ex_dates=(30 * expiry / 101,), cash=(3.0,))
    steps = np.array([0, 1e-6, 1e-4])
    trade = BARRIER | {"monitoring": monitoring, "barrier": 108}
    rolled = [curves.rolled(step) for step in steps]
    for rows in (
        trades(trade, rolled, 0, expiry=expiry - steps),
        trades(trade, [curves.shifted(step) for step in steps], 0, expiry=expiry + 0 * steps),
        trades(trade, curves, 0, expiry=expiry, sigma=0.5 + steps),
    ):
        price = GRID.value(rows).price
        near, far = (price[1:] - price[0]) / steps[1:]
        assert near == pytest.approx(far, rel=0.01)


def test_a_bound_answers_all_of_a_trades_shocks_or_none():
    rows = trades(BARRIER, expiry=0.02, spot=[100, 113, 100, 100.1], origin=[0, 0, 1, 1])
    assert priced("heston-barrier", rows)[2] == [GRID.name] * 2 + ["formula"] * 2
