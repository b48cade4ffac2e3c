"""Files that were once misread. Unless a test says otherwise, the forward is 50 and the vol 30%."""

import csv
from pathlib import Path

import numpy as np
import pytest

from minmc_xl import InputError, read_quotes
from minmc_xl.quotes import from_cells
from tests.quotes.market import CARRY, OPTIONS, POINTS, TODAY, assert_is_the_market, chain

FILES = Path(__file__).parent / "files"
DATED = {"valuation_date": "2025-03-03"}
FX = {"spot": 7.2, "rate": 0.02, "foreign_rate": 0.04, "delta_convention": "spot"}


def read(name, **settings):
    return read_quotes(FILES / f"{name}.csv", **settings)


def cells(name):
    with (FILES / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def days(quotes):
    return np.unique(365 * quotes.expiry).round(2).tolist()


@pytest.mark.parametrize(
    ("name", "settings", "expiries", "used", "listed"),
    [
        ("last_trade_named_time", DATED, [91], 7, 14),
        ("last_trade_named_time", {}, [91], 7, 14),
        ("two_expiries_side_by_side", DATED | {"spot": 50}, [45, 200], 14, 14),
        ("side_by_side_with_type", {"expiry": "91d"}, [91], 7, 14),
        ("strike_with_suffix", {"expiry": "91d"}, [91], 7, 14),
        ("strike_with_suffix", {"expiry": 91, "ignore": "Type"}, [91], 7, 14),
        ("roots_as_underlyings", {}, [91], 7, 14),
        ("strikes_in_thousandths", {}, [91], 7, 14),
        ("strikes_in_thousandths", {"spot": 50}, [91], 7, 14),
        ("zero_implied_spot", {}, [46, 109], 14, 28),
        ("title_date_with_at", {}, [109], 7, 14),
    ],
)
def test_export(name, settings, expiries, used, listed):
    quotes = read(name, **settings)
    assert (days(quotes), len(quotes), len(quotes) + len(quotes.dropped)) == (
        expiries,
        used,
        listed,
    )
    np.testing.assert_allclose(quotes.forward, 50, atol=0.01)
    np.testing.assert_allclose(quotes.iv, 0.3, atol=0.002)


def test_a_timestamp_on_each_row_is_one_moment():
    quotes = read("timestamp_per_row")
    assert (days(quotes), len(np.unique(quotes.expiry))) == ([25, 116], 2)
    np.testing.assert_allclose(quotes.forward, 40_000)
    np.testing.assert_allclose(quotes.iv, 0.6, atol=0.001)


def test_years_worked_out_row_by_row_are_one_expiry():
    rows = [[p.years + 1e-9 * i, p.strike, k, *p.bid_ask(k)] for i, (p, k) in enumerate(OPTIONS)]
    quotes = from_cells([chain()[0], *rows])
    np.testing.assert_allclose(quotes.iv, [point.vol for point in POINTS], atol=1e-6)


def test_a_date_that_moves_with_the_expiry_is_the_expiry():
    quotes = read("grid_with_expiry_named_date", spot=50, **DATED)
    assert days(quotes) == [91, 182, 365]
    np.testing.assert_allclose(quotes.strike[:5], [45, 47.5, 50, 52.5, 55])
    np.testing.assert_allclose(quotes.iv[:5], [0.32, 0.31, 0.30, 0.29, 0.285])


def test_blocks_take_their_expiries_from_headings_without_symbols():
    rows = [[row[0], *row[2:6], *row[7:]] for row in cells("two_expiries_side_by_side")]
    groups, header, dates, *body = rows
    for layout in (rows, [dates, header, *body]):
        quotes = from_cells(layout, spot=50, **DATED)
        assert days(quotes) == [45, 200]
        np.testing.assert_allclose(quotes.iv, 0.3, atol=0.002)
    with pytest.raises(InputError, match="blocks that nothing tells apart"):
        from_cells([groups, header, *body], spot=50, expiry="45d")
    with pytest.raises(InputError, match="taken for puts fall"):
        from_cells([header, *body], spot=50, expiry="45d")


def test_a_table_for_each_expiry_down_the_page():
    header, *rows = chain()
    page = []
    for day in sorted({row[0] for row in rows}):
        page += [[f"Expiry: {day}"], header[1:], *(row[1:] for row in rows if row[0] == day), []]
    quotes = from_cells(page, valuation_date=TODAY)
    assert_is_the_market(quotes)
    assert len(quotes) + len(quotes.dropped) == len(rows)
    with pytest.raises(InputError, match="first ones under none"):
        from_cells(page[1:], valuation_date=TODAY)


@pytest.mark.parametrize(
    "columns", ["strike=行权价,price=最新价", "strike=行权价,last=最新价,call=认购,put=认沽"]
)
def test_a_chain_in_another_language(columns):
    for use in ("vols", "prices"):
        quotes = read("chinese_chain_in_blocks", columns=columns, use=use, **DATED)
        assert days(quotes) == [51, 205]
        np.testing.assert_allclose(quotes.forward, 3, atol=1e-3)
        np.testing.assert_allclose(quotes.iv, np.repeat([0.18, 0.24], 5), atol=5e-4)


def test_an_fx_grid_in_another_language():
    name = "fx_mid_and_spread_chinese"
    with pytest.raises(InputError, match=r"中价, 价差; set columns"):
        read(name, **FX)
    with pytest.raises(InputError, match="as in atm=NAME"):
        read(name, columns="mid=中价,spread=价差", **FX)
    quotes = read(name, columns="atm=平价,mid=中价,spread=价差", **FX)
    np.testing.assert_allclose(quotes.iv[:3], [0.084, 0.08, 0.08])
    assert quotes.ask_iv[1] - quotes.bid_iv[1] == pytest.approx(0.004)


def test_a_stale_spot_does_not_make_prices_coin():
    with pytest.raises(InputError, match=r"the spot is 16.*forward of 50.*set spot"):
        read("stale_spot_read_as_coin")
    for remedy in ({"spot": 50}, {"ignore": "underlying_price"}):
        np.testing.assert_allclose(read("stale_spot_read_as_coin", **remedy).forward, 50)
    for side in ("call", "put"):
        rows = [row for row in cells("stale_spot_read_as_coin") if row[2] in ("type", side)]
        with pytest.raises(InputError, match="spot of 16; set spot"):
            from_cells(rows)


def test_an_unknown_type_is_named():
    with pytest.raises(InputError, match=r"'Kauf'.*call=Kauf"):
        read("unknown_type_word")
    rows = cells("unknown_type_word")
    expected = from_cells([[cell.replace("Kauf", "call") for cell in row] for row in rows])
    np.testing.assert_array_equal(read("unknown_type_word", columns="call=Kauf").iv, expected.iv)

    header, *body = ([cell.replace("put", "Verkauf") for cell in row] for row in rows)
    with pytest.raises(InputError, match="'Kauf' and 'Verkauf'"):
        from_cells([header, *body])
    header[3] = "Art"
    with pytest.raises(InputError, match="quote one option far apart"):
        from_cells([header, *body])
    quotes = from_cells([header, *body], columns="call=Kauf,put=Verkauf")
    np.testing.assert_array_equal(quotes.iv, expected.iv)


def test_a_quote_left_open_loses_no_rows():
    with pytest.raises(InputError, match="line 15"):
        read("open_quote")


@pytest.mark.parametrize(
    ("name", "morning", "evening"),
    [("root", "SPX", "SPXW"), ("Settlement", "AM", "PM"), ("am_settlement", 1, 0)],
)
def test_morning_and_evening_settlements_are_hours_apart(name, morning, evening):
    header, *rows = chain()
    rows = [[*header, name], *([*row, word] for row in rows for word in (morning, evening))]
    quotes = from_cells(rows, valuation_date=TODAY, **CARRY)
    assert days(quotes)[:4] == [35.73, 36, 98.73, 99]
    assert len(quotes) == 2 * len(POINTS)


def test_cboe_keeps_its_two_series_apart(shared_data):
    path = shared_data / "raw" / "cboe_spx_2022-06-10.csv"
    quotes = read_quotes(path, max_quotes=100_000)
    assert {34.73, 35.0} <= set(days(quotes))
    assert "duplicate" not in quotes.dropped_counts
    for expiry in (34.73, 35.0):
        smile = quotes.iv[(365 * quotes.expiry).round(2) == expiry]
        assert np.abs(np.diff(smile, 2)).max() < 0.005


@pytest.mark.parametrize("label", [None, "#DIV/0!", "n/a", "46OO"])
@pytest.mark.parametrize("at", [1, 3, 5])
def test_a_grids_column_that_lost_its_label_is_counted(label, at):
    rows = [["Expiry", 4400, 4500, 4600, 4700, 4800], *([t, *[0.2] * 5] for t in ("1M", "6M"))]
    rows[0][at] = label
    quotes = from_cells(rows, **CARRY)
    assert (len(quotes), quotes.dropped_counts) == (8, {"unreadable": 2})


def test_each_block_has_its_own_strikes():
    rows = [row[1:] for row in cells("two_expiries_side_by_side")]
    np.testing.assert_allclose(from_cells(rows, spot=50, **DATED).iv, [0.3] * 14, atol=0.002)
