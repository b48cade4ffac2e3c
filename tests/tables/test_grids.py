import io
import math
import random

import numpy as np
import pytest
import xlsxwriter

from minmc_xl import InputError
from minmc_xl.reports.workbook import workbook
from minmc_xl.tables import grids
from minmc_xl.tables.grids import read_grids
from minmc_xl.tables.numbers import Numbers


def read(tmp_path, content):
    path = tmp_path / "table.dat"
    path.write_bytes(content)
    return next(iter(read_grids(path).values()))


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_as_people_save_it(tmp_path, separator, encoding, end):
    lines = ["Clôture, lundi", "", *(separator.join(row) for row in ("abc", "123", "456"))]
    rows = read(tmp_path, end.join(lines).encode(encoding))
    assert rows[1:] == [["", "", ""], list("abc"), list("123"), list("456")]


def test_decimal_commas_are_not_separators(tmp_path):
    assert read(tmp_path, b"a;b\n1,5;2,5\n3,5;4,5\n")[1] == ["1,5", "2,5"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            ["1,234.5", "1,234", "$12", "(3.5)", "5%", "−1e-2", "1,23,456"],
            [1234.5, 1234, 12, -3.5, 0.05, -0.01, 123456],
        ),
        (
            ["1.234,5", "1.234", "0,125", "1\u00a0234,5", "2,5 %"],
            [1234.5, 1234, 0.125, 1234.5, 0.025],
        ),
        (["1.234", "2"], [1.234, 2]),
        ([1, 2.5, "3", True, None, "", "-", "inf", "1_0", "1,2,3"], [1, 2.5, 3, *[math.nan] * 7]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(Numbers([cells]).column(cells), expected)


def test_a_column_takes_its_tables_decimal_mark():
    assert Numbers([["4.500", "0,25"]]).column(["4.500"]) == [4500]
    assert Numbers([["4,500", "0.25"]]).column(["4,500"]) == [4500]
    with pytest.raises(InputError, match=r"'4,500' may be 4500 or 4\.5"):
        Numbers([["4,500", "7"]]).column(["4,500"])


def test_a_workbooks_rows_keep_their_lines(tmp_path):
    rows = read(tmp_path, workbook({"S": [[None, None], [None, "=1+1"], [None, 2.5]]}))
    assert rows == [["", ""], ["", "=1+1"], ["", 2.5]]


def test_one_far_cell_is_refused_before_the_sheet_is_read(tmp_path):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="cells, and the limit"):
        read(tmp_path, content.getvalue())


@pytest.mark.parametrize(
    ("limit", "content", "unit"),
    [
        ("MAX_FILE_BYTES", b"a,b\n" * 9, "bytes"),
        ("MAX_ROWS", b"a,b\n" * 9, "rows"),
        ("MAX_CELLS", b"a,b,c,d\ne\nf\n", "cells"),
        ("MAX_UNPACKED_BYTES", workbook({"S": [["a"]]}), "bytes unpacked"),
    ],
    ids=["bytes", "rows", "cells", "unpacked"],
)
def test_limits(tmp_path, monkeypatch, limit, content, unit):
    monkeypatch.setattr(grids, limit, 8)
    with pytest.raises(InputError, match=f"{unit}, and the limit is 8"):
        read(tmp_path, content)


def test_missing_and_empty_files(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*absent"):
        read_grids(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="it is empty"):
        read(tmp_path, b" \n,,\n")


def test_damaged_files_are_read_or_refused(tmp_path):
    chance, refused = random.Random(0), 0
    for whole in [workbook({"S": [["a", "b"], [1, 2]]}), b'a,b\n"1,5",2\n' * 20] * 150:
        content = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
        for _ in range(chance.randrange(4)):
            content[chance.randrange(len(content))] = chance.randrange(256)
        try:
            assert len({len(row) for row in read(tmp_path, bytes(content))}) == 1
        except InputError:
            refused += 1
    assert 50 < refused < 250
