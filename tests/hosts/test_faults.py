"""Faults that other add-ins' users have met, in the built VBA and in LibreOffice alike."""

from datetime import date
from typing import NamedTuple

import numpy as np
import pytest
from pyopenvba.interpreter._values import VBAErrorValue

from minmc_xl.sheet.functions import BY_NAME
from tests.hosts import calc as libreoffice
from tests.hosts.trades import HESTON, PARAMETERS, column, price

ERROR = "an error"


class Ref(NamedTuple):
    address: str


class InExcel:
    def __init__(self, excel):
        self.excel = excel

    def put(self, corner, rows, number_format="General"):
        self.excel.put(corner, rows).vba_set("NumberFormat", number_format)

    def count_from_1904(self):
        self.excel.from_1904 = True

    def put_formula(self, cell, formula):
        self.excel.range(cell).vba_set("Formula", formula)

    def call(self, function, *arguments, rows=1, columns=1):
        given = [self.excel.range(a.address) if isinstance(a, Ref) else a for a in arguments]
        result = np.array(self.excel.call(function, *given), dtype=object, ndmin=2)
        assert result.shape == (rows, columns)
        return [ERROR if isinstance(cell, VBAErrorValue) else cell for cell in result.flat]


class InCalc:
    def __init__(self, document):
        self.document = document
        self.formats = document.NumberFormats
        self.locale = document.CharLocale
        self.sheet = document.Sheets[0]
        document.Sheets.insertNewByName("Results", 1)
        self.results = document.Sheets[1]
        self.next_column = iter("ADGJMPSV")

    def put(self, corner, rows, number_format="General"):
        key = self.formats.addNewConverted(number_format, self.locale, self.locale)
        libreoffice.put(self.sheet, corner, rows).NumberFormat = key

    def count_from_1904(self):
        zero = self.document.NullDate
        zero.Year, zero.Month, zero.Day = 1904, 1, 1
        self.document.NullDate = zero

    def put_formula(self, cell, formula):
        libreoffice.enter(self.sheet, cell, formula)

    def call(self, function, *arguments, rows=1, columns=1):
        def text(argument):
            if isinstance(argument, Ref):
                return f"Sheet1.{argument.address}"
            return f'"{argument}"' if isinstance(argument, str) else repr(argument)

        formula = f"={function}({';'.join(map(text, arguments))})"
        cells = libreoffice.enter(
            self.results, f"{next(self.next_column)}1", formula, rows, columns
        )
        errors = ("#VALUE!", "#NUM!", "#N/A", "#DIV/0!")
        return [ERROR if cell in errors else cell for row in cells for cell in row]


@pytest.fixture(params=["excel", "libreoffice"])
def host(request):
    if request.param == "excel":
        yield InExcel(request.getfixturevalue("excel"))
    else:
        with request.getfixturevalue("calc").document() as document:
            yield InCalc(document)


@pytest.mark.parametrize("formula", ["=NA()", "=1/0"])
def test_an_error_cell_gives_an_error_and_never_the_default(host, formula):
    host.put_formula("A1", formula)
    assert host.call("MINMC_PRICE", *HESTON, 100, 100, 1, Ref("A1")) == [ERROR]


def test_a_blank_cell_is_an_error_and_a_zero_is_not(host):
    host.put("A1", [[0.0]])

    def with_rho(cell):
        return host.call("MINMC_PRICE", "heston", 2, 0.04, 0.5, Ref(cell), 0.03, 100, 100, 1)

    assert with_rho("A2") == [ERROR]
    assert with_rho("A1") == pytest.approx([price(rho=0, strike=100)])
    assert with_rho("A2") == [ERROR]


def test_a_bad_row_is_an_error_in_that_row_alone(host):
    host.put("A1", column([90.0, -5.0, 110.0]))
    result = host.call("MINMC_PRICE", *HESTON, 100, Ref("A1:A3"), 1, rows=3)
    assert result[1] == ERROR
    assert result[::2] == pytest.approx(price(strike=[90, 110]), rel=1e-6)


def test_a_currency_keeps_all_its_digits(host):
    host.put("A1", [[0.9407596]], "$#,##0.00")
    result = host.call("MINMC_PRICE", *HESTON, Ref("A1"), 0.95, 1)
    assert result == pytest.approx([price(spot=0.9407596, strike=0.95)], rel=1e-9)


def test_a_date_and_its_serial_give_the_same_price(host):
    for corner, number_format in (("A1", "yyyy-mm-dd"), ("A4", "General")):
        host.put(corner, [["valuation_date", 44757.0], ["expiry", 44757.0 + 73]], number_format)
    for block in ("A1:B2", "A4:B5"):
        result = host.call("MINMC_PRICE", *HESTON, 100, 100, Ref(block))
        assert result == pytest.approx([price(strike=100, expiry=0.2)], rel=1e-9)


def test_dates_from_1904_hold_for_trades_quotes_and_settings(host):
    january_2 = float((date(2025, 1, 2) - date(1904, 1, 1)).days)
    host.count_from_1904()
    host.put("A1", [[january_2], [january_2 + 73]], "yyyy-mm-dd")
    for expiry, today in ((Ref("A2"), "2025-01-02"), ("2025-03-16", Ref("A1"))):
        result = host.call("MINMC_PRICE", *HESTON, 100, 100, expiry, "valuation_date", today)
        assert result == pytest.approx([price(strike=100, expiry=0.2)], rel=1e-9)

    header = ["expiry", "strike", "forward", "iv"]
    rows = [[january_2 + 73, 100.0, 100.0, 0.2], [20260102.0, 100.0, 100.0, 0.2]]
    host.put("C1", [header, *rows], "0.00")
    host.put("H1", [["valuation_date", january_2]], "0")
    shape = np.shape(
        BY_NAME["MINMC_QUOTES"].call([header, [1.0, 1.0, 1.0, 0.2], [2.0, 1.0, 1.0, 0.2]])
    )
    cells = host.call("MINMC_QUOTES", Ref("C1:F3"), Ref("H1:I1"), rows=shape[0], columns=shape[1])
    expiries = cells[cells.index("expiry") :: shape[1]]
    assert expiries[1:3] == pytest.approx([0.2, 1])


def test_a_column_of_70000_rows_comes_back_whole(host):
    strikes = np.linspace(80, 120, 70_000)
    host.put("A1", column(strikes))
    result = host.call("MINMC_PRICE", *HESTON, 100, Ref("A1:A70000"), 1, rows=70_000)
    np.testing.assert_allclose(result, price(strike=strikes), rtol=1e-5)


def test_text_in_a_result_has_at_most_255_characters(host):
    host.put("A1", column(["call", "x" * 900]))
    result = host.call("MINMC_EXPLAIN", *HESTON, 100, 100, 1, 0, 0, Ref("A1:A2"), rows=2)
    assert "option_type" in result[1]
    assert max(map(len, result)) <= 255


def test_a_result_of_one_row_keeps_its_error(host):
    error, reason = host.call("MINMC_INFO", "=1+1", columns=2)
    assert error == ERROR
    assert "=1+1" in reason


def test_a_whole_column_is_read_to_its_last_used_row(host):
    host.put("A1", [["strike", "expiry"], [90.0, 1.0], [110.0, 1.0]])
    host.put("D1", [*map(list, PARAMETERS.items()), ["spot", 100.0]])
    result = host.call("MINMC_PRICE", "heston", Ref("D1:E6"), Ref("A:B"), rows=2)
    assert result == pytest.approx(price(strike=[90, 110]), rel=1e-6)
