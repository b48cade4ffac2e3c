"""The UDFs, through xlwings' own CallUDF and converters, with pywin32 stubbed."""

from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest

import minmc_xl
from minmc_xl.hosts import wire
from minmc_xl.quotes import from_cells
from minmc_xl.sheet.functions import BY_NAME, FUNCTIONS
from minmc_xl.tables.cells import CellError
from tests.hosts.trades import HESTON, PARAMETERS, column, price, quotes

# As Excel's documentation numbers them: 0x800A0000 plus the argument of CVErr, as a signed long.
VALUE, NUM, NA, SPILL, BUSY = (0x800A0000 - 2**32 + n for n in (2015, 2036, 2042, 2045, 2051))


def test_five_arguments_price_the_papers_call(link):
    expected = price(v0=0.04, strike=100, expiry=1 / 12)
    assert link.udf("MINMC_PRICE", *HESTON[:5]) == pytest.approx(expected, rel=1e-9)


def test_a_row_against_a_column_gives_a_surface(link):
    strikes, expiries = [90.0, 100.0, 110.0], [0.5, 1.0]
    result = link.udf("MINMC_PRICE", *HESTON, 100.0, (tuple(strikes),), column(expiries))
    np.testing.assert_allclose(result, price(strike=strikes, expiry=np.c_[expiries]), rtol=1e-6)


def test_an_array_constant_with_one_dimension_is_a_row(link):
    result = link.udf("MINMC_PRICE", *HESTON, 100.0, (90.0, 110.0), 1.0)
    np.testing.assert_allclose(result, price(strike=[90, 110]), rtol=1e-6)


def test_an_omitted_rate_takes_its_default_and_a_blank_one_does_not(link):
    def with_rate(rate):
        return link.udf("MINMC_PRICE", *HESTON, 100.0, 100.0, 1.0, rate, 0.02)

    assert with_rate(wire.OMITTED) == pytest.approx(price(strike=100, dividend=0.02))
    assert {with_rate(None), with_rate("")} <= {VALUE, NUM}


@pytest.mark.parametrize("code", [NA, VALUE, SPILL, BUSY])
def test_an_error_cell_is_never_a_number_or_the_default(link, code):
    assert link.udf("MINMC_PRICE", *HESTON, 100.0, 100.0, 1.0, code) in (VALUE, NUM)
    good, bad = link.udf("MINMC_PRICE", *HESTON, 100.0, 100.0, 1.0, ((0.0,), (code,)))
    assert good == [pytest.approx(price(strike=100))]
    assert bad[0] in (VALUE, NUM)


def test_every_function_answers_as_the_table_does(link):
    trade = (*HESTON, 100.0, 105.0, 1.0)
    table, block = tuple(map(tuple, quotes())), tuple(PARAMETERS.items())
    arguments = {
        "MINMC_LADDER": ("heston", column([-0.1, 0.1]), ((0.0, 0.01),), *trade[1:]),
        "MINMC_SOLVE": ("heston", "strike", 5.0, *trade[1:]),
        "MINMC_QUOTES": (table,),
        "MINMC_MARKET": (table,),
        "MINMC_VOL": (table, 100.0, 0.5),
        "MINMC_CALIBRATE": ("heston", table),
        "MINMC_RESIDUALS": ("heston", table, block),
        "MINMC_INFO": ("heston",),
        "MINMC_MODELS": (),
    }
    for function in FUNCTIONS:
        given = arguments.get(function.name, trade)
        cells = function.call(*(a if isinstance(a, tuple) else [[a]] for a in given))
        expected = ["" if cell is None else cell for row in cells for cell in row]
        assert not any(isinstance(cell, CellError) for cell in expected), function.name
        result = np.array(link.udf(function.name, *given), dtype=object)
        assert result.ravel().tolist() == pytest.approx(expected), function.name


def test_a_failure_is_an_error_and_not_a_traceback(link):
    assert link.udf("MINMC_PRICE", "no such model", 1.0) == VALUE
    code, reason = link.udf("MINMC_INFO", "no such model")
    assert code == VALUE
    assert "no such model" in reason


def test_the_server_loads_no_plotting_library_and_none_of_xlwings_pro(link):
    link.udf("MINMC_PRICE", *HESTON[:5])
    loaded = link.request("modules")
    assert "onnxruntime" in loaded
    assert not [name for name in loaded if name.startswith(("matplotlib", "xlwings.pro", "torch"))]


def test_what_vba_callers_send_is_read_as_numbers():
    sent = (2, Decimal("0.9407"), datetime(2022, 7, 15, 12, tzinfo=UTC), True, object())
    assert wire.read(sent) == [[2.0, 0.9407, 44757.5, True, CellError.VALUE]]


def test_results_hold_no_integer_but_an_error():
    written = wire.write([(3, np.float64(0.5), None, True, CellError.NUM)])
    assert written == [[3.0, 0.5, "", True, NUM]]
    assert [type(cell) for cell in written[0]] == [float, float, str, bool, int]


def test_the_wizard_can_show_every_function():
    for function in BY_NAME.values():
        names = [argument.name for argument in function.arguments]
        assert len(names) + sum(map(len, names)) <= 254, function.name
        assert all(0 < len(item.description) <= 255 for item in (function, *function.arguments))


@pytest.mark.parametrize("today", ["2025-01-02", "2025-01-02 12:00"])
def test_a_market_file_serves_workbooks_of_both_date_systems(link, tmp_path, today):
    path = str(tmp_path / "market.json")
    minmc_xl.Market.from_quotes(from_cells(quotes(), valuation_date=today)).save(path)
    arguments = (path, 100.0, "2025-07-02")
    usual = link.udf("MINMC_VOL", *arguments)
    assert 0.1 < usual < 0.3
    assert link.udf("dated", 1462, "MINMC_VOL", arguments) == pytest.approx(usual)
