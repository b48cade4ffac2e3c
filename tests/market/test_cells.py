"""Markets in a sheet: ranges of paths or of quotes, the two functions, and the ribbon's page."""

import numpy as np
import pytest

from minmc_xl import InputError, Market
from minmc_xl.market.tables import read_markets
from minmc_xl.quotes import from_cells
from minmc_xl.sheet import macros
from minmc_xl.tables.grids import read_grids
from tests.market.surfaces import heston_quotes
from tests.sheet.cells import NA, VALUE, column, formula, table, why
from tests.sheet.test_fits import drawn, read

SETTINGS = {"spot": 100.0, "valuation_date": "2025-03-03"}


@pytest.fixture(scope="module")
def quotes():
    given = heston_quotes((0.25, 1, 2))
    names = ("expiry", "strike", "forward", "discount", "iv")
    spreads = {"bid_iv": (given.iv - 1e-3).tolist(), "ask_iv": (given.iv + 1e-3).tolist()}
    return table(**{name: getattr(given, name).tolist() for name in names}, **spreads)


@pytest.fixture(scope="module")
def market(quotes):
    return Market.from_quotes(from_cells(quotes, **SETTINGS))


@pytest.fixture
def paths(tmp_path, market):
    market.replace(name="SPX").save(tmp_path / "a.json")
    Market(spot=50).save(tmp_path / "b.json")
    return str(tmp_path / "a.json"), str(tmp_path / "b.json")


def several(quotes, names):
    """Each underlying's strikes and forwards are the last one's, doubled."""
    rows = [
        [name, expiry, strike * 2**at, forward * 2**at, *rest]
        for at, name in enumerate(names)
        for expiry, strike, forward, *rest in quotes[1:]
    ]
    return [["Underlying", *quotes[0]], *rows]


def test_paths_in_a_cell_a_column_a_row_or_a_table(paths):
    a, b = paths
    for grid, names in [
        ([[f' "{a}" ']], ["SPX"]),
        ([[a], [None], [b], [None]], ["SPX", None]),
        ([[a, b]], ["SPX", None]),
        ([["Market file"], [a], [b]], ["SPX", None]),
        ([["Underlying", "Market"], ["ES", a], [7203.0, b]], ["ES", "7203"]),
        ([[a, "ES"], [b, "NQ"]], ["ES", "NQ"]),
        ([["ES", "NQ"], [a, b]], ["ES", "NQ"]),
        ([["Underlying", "ES", "NQ"], ["Market", a, b]], ["ES", "NQ"]),
    ]:
        found = read_markets(grid)
        assert [(one.name, one.spot) for one in found] == list(zip(names, (100, 50), strict=False))


def test_a_file_is_read_once_and_again_when_it_changes(paths):
    (first,) = read_markets([[paths[1]]])
    assert read_markets([[paths[1]]])[0] is first
    Market(spot=51).save(paths[1])
    assert read_markets([[paths[1]]])[0].spot == 51


def test_a_range_is_fitted_once_and_again_when_it_changes(quotes):
    (first,) = read_markets(quotes)
    assert read_markets([list(row) for row in quotes])[0] is first
    assert read_markets(quotes[:-1])[0] != first
    assert read_markets(quotes, {"spot": 99.0})[0].spot == 99


@pytest.mark.parametrize("path", [r"\\host\share\a.json", "//host/share/a.json", r"\??\UNC\a.json"])
def test_a_path_on_another_machine_is_not_touched(path, monkeypatch):
    monkeypatch.setattr("minmc_xl.surrogate.store.os.path.isfile", None)
    with pytest.raises(InputError, match="another machine"):
        read_markets([[path]])


def test_what_is_no_market_is_refused(quotes, paths):
    for grid, message in [
        ([[None]], "blank"),
        ([["SPX"]], "no market file 'SPX'"),
        ([[4500.0]], "paths"),
        ([[NA]], "#N/A"),
        ([["A", paths[0]], ["B", NA]], "#N/A"),
        ([["A", paths[0]], ["B", None]], "no market file 'B'"),
        (formula("MARKET", quotes), "summary"),
    ]:
        with pytest.raises(InputError, match=message):
            read_markets(grid)


def test_quotes_on_several_underlyings(quotes, market):
    grid = several(quotes, "ABCDEFGH")
    assert [one.name for one in read_markets(grid)] == list("ABCDEFGH")
    assert [row[0] for row in formula("MARKET", grid)[:5]] == ["underlying", "A", "A", "A", "B"]
    assert "set underlying" in why("VOL", grid, 200.0, 1.0)
    vols = column("VOL", grid, 200.0, 1.0, {"underlying": "B"})
    assert vols == [pytest.approx(market.implied_vol(100, 1), abs=1e-6)]
    with pytest.raises(InputError, match="spot suits only one"):
        read_markets(grid, {"spot": 100.0})


def test_a_coin_exchanges_file_holds_two_markets(shared_data):
    (grid,) = read_grids(shared_data / "raw" / "deribit_btc_eth_2026-01-02.csv").values()
    assert [one.name for one in read_markets(grid)] == ["BTC", "ETH"]


def test_the_market_by_expiry(quotes, paths):
    header, *rows = formula("MARKET", quotes, {"weights": "vega"})
    columns = dict(zip(header, np.transpose(rows), strict=True))
    at_the_money = heston_quotes((0.25, 1, 2), [0.0])
    for name in ("expiry", "forward", "discount"):
        assert columns[name] == pytest.approx(getattr(at_the_money, name))
    assert columns["atm_vol"] == pytest.approx(at_the_money.iv, abs=2e-4)
    assert (list(columns["quotes"]), list(columns["inside_spread"])) == ([13] * 3, [1] * 3)
    from_file = [row[:4] for row in formula("MARKET", paths[0])[1:]]
    assert np.array(from_file) == pytest.approx(np.array(rows)[:, :4])


def test_vols_broadcast_from_quotes_or_a_file(quotes, market, paths):
    strikes, expiries = [[90.0, "100%", None, "110"]], ["6M", None, 0.7, "2026-03-03", 46084.0]
    expected = market.implied_vol([90, 100, 110], [[0.5], [0.7], [1], [1]])
    for source, settings in ((quotes, SETTINGS), (paths[0], ...), ([*paths], {"ticker": "spx"})):
        found = np.array(formula("VOL", source, strikes, expiries, settings), dtype=float)
        assert np.isnan([*found[1], *found[:, 2]]).all()
        assert np.delete(np.delete(found, 1, 0), 2, 1) == pytest.approx(expected)
    later = column("VOL", paths[0], 90.0, "2026-03-03", {"valuation_date": "2025-12-20"})
    assert later == [pytest.approx(market.implied_vol(90, 0.2))]


@pytest.mark.parametrize(
    ("strike", "expiry", "message"),
    [
        (None, 1.0, "strike is blank"),
        (100.0, None, "expiry is blank"),
        (NA, 1.0, "#N/A"),
        (True, 1.0, "TRUE"),
        (-1.0, 1.0, "positive"),
        (0.9, 1.0, '"90%"'),
        ("90%", 1.0, "set spot"),
        (100.0, 30.0, '"30d"'),
        (100.0, 0.0, "today"),
        (100.0, -1.0, "from today"),
        (100.0, "2026-03-03", "valuation_date"),
        (100.0, 46084.0, "valuation_date"),
    ],
)
def test_a_bad_cell_is_an_error_with_its_reason(quotes, market, strike, expiry, message):
    arguments = (quotes, [100.0, strike, 100.0], [1.0, expiry, 1.0])
    good = pytest.approx(market.implied_vol(100, 1))
    assert column("VOL", *arguments) == [good, VALUE, good]
    assert message in why("VOL", *arguments, at=(1, 0))


def test_vol_refuses_a_file_without_a_surface_and_settings_that_do_nothing(paths):
    assert "no vol surface" in why("VOL", paths[1], 50.0, 1.0)
    assert "spot is a setting for quotes" in why("VOL", paths[0], 100.0, 1.0, {"spot": 99.0})
    assert "the markets are SPX" in why("VOL", paths[0], 100.0, 1.0, {"underlying": "NDX"})


def test_the_page_shows_the_market_and_charts_each_expiry(quotes):
    page = macros.market_page(quotes)
    cells = drawn(page)
    assert formula("MARKET", quotes) in [block.cells for block in page.blocks]
    assert len(page.charts) == 3
    quoted, fitted = (np.array(read(cells, series.y)) for series in page.charts[1].series)
    assert quoted.ravel() == pytest.approx([row[4] for row in quotes[14:27]])
    assert fitted == pytest.approx(quoted, abs=1e-3)
