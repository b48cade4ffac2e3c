import numpy as np
import pytest

from minmc_xl import InputError, Quotes
from minmc_xl.quotes import from_cells
from tests.quotes.market import (
    CARRY,
    DAYS,
    DIVIDEND,
    POINTS,
    RATE,
    SPOT,
    TODAY,
    Point,
    assert_is_the_market,
    chain,
)

CALL = Point(99, 5200.0)
LINE = 2 + POINTS.index(CALL)
REST = [point for point in POINTS if point != CALL]


def read(rows, **settings):
    return from_cells(rows, valuation_date=TODAY, **settings)


def kinds(quotes, row):
    return [item.kind for item in quotes.dropped if item.row == row]


def test_parity_gives_forwards_and_discount_factors():
    quotes = read(chain())
    np.testing.assert_allclose(quotes.discount, [point.discount for point in POINTS], rtol=1e-9)
    assert quotes.dropped_counts == {"in the money": len(POINTS)}
    assert sum("parity" in note for note in quotes.notes) == 2
    assert (quotes.bid_iv < quotes.iv).all()
    assert (quotes.iv < quotes.ask_iv).all()


def test_parity_stands_up_to_noisy_prices():
    generator = np.random.default_rng(1)
    header, *rows = chain()
    noisy = [[*row[:3], *(np.array(row[3:]) + generator.normal(0, 0.1)).tolist()] for row in rows]
    quotes = read([header, *noisy])
    np.testing.assert_allclose(quotes.forward, [point.forward for point in POINTS], atol=0.3)
    np.testing.assert_allclose(quotes.discount, [point.discount for point in POINTS], atol=1e-3)


@pytest.mark.parametrize(
    ("bid", "ask", "kind"),
    [
        (0.0, 90.0, "zero bid"),
        ("-", 90.0, "zero bid"),
        (90.0, None, "no ask"),
        (None, "#N/A", "no quote"),
        (121.0, 120.0, "crossed"),
        (300.0, 301.0, "stale"),
        (6000.0, 6001.0, "above cap"),
        (CALL.price("C") - 100, CALL.price("C") + 100, "too wide"),
    ],
)
def test_a_bad_quote_is_dropped_and_harms_no_other(bid, ask, kind):
    rows = chain()
    rows[LINE - 1][3:] = bid, ask
    quotes = read(rows)
    assert kinds(quotes, LINE) == [kind]
    assert_is_the_market(quotes, REST)
    assert len(quotes) + len(quotes.dropped) == len(rows) - 1


@pytest.mark.parametrize(
    ("row", "kind"),
    [
        (["2024-03-14", 5000, "C", 5, 6], "expired"),
        (["2024-03-15", 5000, "C", 20, 21], "too short"),
        (["2034-03-15", 5000, "C", 1800, 1850], "too long"),
        (["2024-04-19", 6500, "C", 0.05, 0.1], "far wing"),
        (["2024-04-19", 4000, "C", 900, 901], "below floor"),
        (["2024-04-19", 5000, "P", 50, 190], "duplicate"),
        (["2026-04-17", 5000, "C", 700, 710], "no forward"),
        (["soon", 5000, "C", 1, 2], "unreadable"),
        (["2024-04-19", "n/a", "C", 1, 2], "unreadable"),
        (["2024-04-19", 5050, "straddle", 1, 2], "unreadable"),
    ],
)
def test_a_stray_row_is_dropped(row, kind):
    rows = [*chain(), row]
    quotes = read(rows)
    assert kinds(quotes, len(rows)) == [kind]
    assert_is_the_market(quotes)


@pytest.mark.parametrize("name", ["lastTradeDate", "Last trade"])
def test_an_option_that_has_not_traded_lately_is_stale(name):
    header, *rows = chain()
    rows = [[*header, name], *([*row, "2024-03-14 15:00"] for row in rows)]
    rows[LINE - 1][-1] = "2024-02-01 10:00"
    assert kinds(read(rows), LINE) == ["stale"]
    assert_is_the_market(read(rows, max_age=60))


def test_a_call_below_its_floor_asks_for_the_dividend():
    rows = [["expiry", "strike", "type", "price"], [133 / 252, 2600, "call", 1529.75]]
    quotes = from_cells(rows, spot=4127.83, rate=0.01)
    (dropped,) = quotes.dropped
    assert dropped.kind == "below floor"
    assert "1541.52" in dropped.reason
    assert "set dividend" in dropped.reason
    assert dropped.reason in repr(quotes)

    with_dividend = from_cells(rows, spot=4127.83, rate=0.01, dividend=0.015)
    assert with_dividend.iv == pytest.approx([0.392366], abs=1e-6)


def test_the_window_and_the_wings_can_be_set():
    quotes = read(chain(), min_expiry="3M", max_expiry=0.6, min_delta=0.3)
    assert sorted(set(np.round(365 * quotes.expiry))) == list(DAYS[1:3])
    assert {"too short", "too long", "far wing"} <= quotes.dropped_counts.keys()


def test_the_default_window_never_empties_a_chain():
    rows = [["days", "strike", "call", "put"]]
    points = [Point(3, strike) for strike in (4900.0, 4950.0, 5000.0, 5050.0, 5100.0)]
    rows += [[3, point.strike, point.price("C"), point.price("P")] for point in points]
    assert_is_the_market(from_cells(rows), points)


def test_a_large_chain_is_thinned_evenly():
    quotes = read(chain(), max_quotes=20)
    kept = [point for point in POINTS if point.strike % 200 == 0]
    assert_is_the_market(quotes, kept)


def test_a_missing_rate_or_dividend_is_shown():
    calls = chain()[: len(POINTS) + 1]
    assert "dividend was not given" in " ".join(read(calls, spot=5000, rate=0.05).notes)
    assert "not given" not in " ".join(read(calls, **CARRY).notes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"iv": [20.0, 21.0]}, "iv is 20 at index 0; it must be a decimal"),
        ({"expiry": [1.0, np.nan]}, "expiry is nan at index 1"),
        ({"strike": [1, 2, 3]}, "sizes do not match"),
        ({"forward": "spot"}, "forward must be numbers"),
        ({"bid_iv": 0.3, "ask_iv": 0.1}, "at least bid_iv"),
    ],
)
def test_arrays_are_checked(change, message):
    good = {"expiry": 1.0, "strike": [90, 110], "forward": 100, "discount": 1, "iv": [0.2, 0.2]}
    with pytest.raises(InputError, match=message):
        Quotes(**good | change)


def test_a_row_of_totals_is_not_a_quote():
    header = ["name", "days", "strike", "rate", "iv"]
    rows = [["", point.days, point.strike, RATE, point.vol] for point in POINTS]
    totals = ["Total", *(sum(column) for column in list(zip(*rows, strict=True))[1:])]
    assert_is_the_market(from_cells([header, *rows, totals], spot=SPOT, dividend=DIVIDEND))


def test_times_count_across_zones():
    rows = [["timestamp", "expiry", "strike", "forward", "iv"]]
    rows += [["2026-01-02T11:00-05:00", "2026-07-03T04:00-04:00", 100, 100, 0.2]]
    assert from_cells(rows).expiry == pytest.approx([(181 + 16 / 24) / 365])


def test_quotes_carry_the_facts_of_their_market():
    header, *rows = chain()
    quotes = read([[*header, "ticker", "spot"], *([*row, "spx", SPOT] for row in rows)])
    assert (quotes.underlying, quotes.spot, quotes.valuation_date) == ("SPX", SPOT, 45365)
    assert quotes.discount_is_known

    bare = from_cells([["T", "K", "F", "iv"], [1, 100, 100, 0.2]])
    assert (bare.underlying, bare.spot, bare.valuation_date) == (None, None, None)
    assert not bare.discount_is_known
    assert bare.discount.tolist() == [1.0]


def test_the_facts_are_checked():
    good = {"expiry": 1.0, "strike": [90, 110], "forward": 100, "iv": 0.2}
    for day in (TODAY, "2024-03-14", 45365):
        assert Quotes(**good, valuation_date=day).valuation_date == 45365
    for name, value in [("spot", -1), ("spot", [1, 2]), ("valuation_date", 3), ("underlying", 7)]:
        with pytest.raises(InputError, match=name):
            Quotes(**good, **{name: value})
