import io
import math
import random
import struct
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter

from minmc_xl import InputError
from minmc_xl.files import zip_parts
from minmc_xl.reports.workbook import workbook
from minmc_xl.tables import grids
from minmc_xl.tables.grids import read_grids
from minmc_xl.tables.numbers import Numbers

FILES = Path(__file__).parent / "files"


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
    with pytest.raises(InputError, match="row 1,048,576 and column 16,384 with only 2 cells"):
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


@pytest.mark.parametrize("name", ["far_cell.xlsx", "far_cell.ods"])
def test_a_stray_cell_within_the_limit_on_cells_is_refused_too(name):
    with pytest.raises(InputError, match=r"reaches to row 1,0\d\d,\d+ .* delete the cells"):
        read_grids(FILES / name)


def test_a_stray_cell_in_a_binary_workbook_is_refused(tmp_path):
    def row(index):
        return b"\x00\x19" + struct.pack("<I21x", index)

    def number(column):
        return b"\x05\x10" + struct.pack("<I4xd", column, 1)

    begin_sheet, blank = b"\x81\x01\x00", b"\x01\x08" + struct.pack("<I4x", 9000)
    records = begin_sheet + row(0) + number(0) + blank + row(999_999) + number(90)
    with pytest.raises(InputError, match="row 1,000,000 and column 91 with only 2 cells"):
        read(tmp_path, zip_parts({"xl/worksheets/sheet1.bin": records}))


def test_a_note_far_to_the_right_of_a_table_is_read(tmp_path):
    sheet = grids.rectangle([["a", 1], *[[]] * 200, [*[None] * 400, "end"]])
    rows = read(tmp_path, workbook({"S": sheet}))
    assert (len(rows), rows[-1][-1]) == (202, "end")


def test_an_unclosed_quote_is_refused():
    with pytest.raises(InputError, match="line 2 opens a quote"):
        read_grids(FILES / "open_quote.csv")


@pytest.mark.parametrize(
    "body",
    [
        '1,2,"last',
        '1,2,"hedge\n3,4,b\n5,6,c"\n7,8,d\n',
        '1,2,"hedge\n3,4,"b"\n7,8,d\n',
        '1,2,"hedge\n3",4,b\n7,8,d\n',
        '"1,2,hedge\n3,4,12"\n',
        '1,2,"hedge\n' + "3,4,b\n" * 30_000,
    ],
    ids=range(6),
)
def test_a_quote_never_swallows_rows(tmp_path, body):
    with pytest.raises(InputError, match="line 3 opens a quote"):
        read(tmp_path, f"spot,strike,notes\n9,9,a\n{body}".encode())


def test_a_quoted_cell_may_hold_line_breaks(tmp_path):
    note = "rolled on 3 May,\nthen cut, hedged, and left\n2 lots"
    rows = read(tmp_path, f'"spot\n(USD)",strike,notes\n1,2,"{note}"\n3,4,5" pipe'.encode())
    assert rows == [["spot\n(USD)", "strike", "notes"], ["1", "2", note], ["3", "4", '5" pipe']]


def test_windows_western_names():
    rows = read_grids(FILES / "windows_1252.csv")["windows_1252"]
    assert [row[0] for row in rows[1:]] == ["Müller", "Ørsted"]


@pytest.mark.parametrize("plain_rows", [0, 500])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["Société Générale", "£100", "€ 5", "Straße", "Møller-Mærsk", "l’été", "Itaú"]),
        ("utf-8", ["Müller", "€", "σ", "é", "Łódź", "中国银行"]),
        ("utf-16", ["Müller", "中国银行"]),
        ("gbk", ["中国银行 招商证券", "看涨期权"]),
    ],
)
def test_names_keep_their_letters(tmp_path, encoding, names, plain_rows):
    for name in names:
        text = f"counterparty,strike\n{name},100\n" + "ACME,95.5\n" * plain_rows
        assert read(tmp_path, text.encode(encoding))[1][0] == name


def test_hidden_sheets_are_read_on_request():
    shown = read_grids(FILES / "hidden_market_sheet.xlsx")
    every = read_grids(FILES / "hidden_market_sheet.xlsx", hidden=True)
    assert len(shown.hidden) == 1
    assert every.keys() - shown.keys() == shown.hidden == every.hidden
    assert every.separator is None


def test_dates_counted_from_1904(tmp_path):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"date_1904": True}) as book:
        days = [date(2030, 6, 20), datetime(2025, 1, 2, 12)]
        book.add_worksheet().write_row(0, 0, days, book.add_format({"num_format": "d mmm yyyy"}))
    assert read(tmp_path, content.getvalue()) == [days]


def test_a_note_does_not_settle_the_decimal_mark():
    (rows,) = (found := read_grids(FILES / "comma_in_note.csv")).values()
    assert Numbers(rows, found.separator).cell(rows[1][0]) == 1.085


def test_the_value_no_hides_no_evidence():
    assert Numbers([["no"], ["0,25"]]).cell("4.600") == 4600


def test_a_point_between_semicolons_needs_evidence():
    (rows,) = (found := read_grids(FILES / "point_for_thousands.csv")).values()
    strikes = [row[0] for row in rows[1:]]
    with pytest.raises(InputError, match=r"may be 4\.\d+ or 4\d\d0"):
        Numbers(rows, found.separator).column(strikes)
    assert Numbers([*rows, ["0,2"]], ";").column(strikes).tolist() == [4600, 4750]
    assert Numbers([*rows, ["0.2"]], ";").column(strikes).tolist() == [4.6, 4.75]


@pytest.mark.parametrize("name", ["Naë Bämô-Miçdâmö", "割厕栋唤", "Łódź", "µ°"])
def test_valid_utf_8_is_never_taken_for_another_code_page(tmp_path, name):
    rows = [["Strike", "Bid", "Ask", "Type"]]
    rows += [[str(40 + n), "6.75", "6.79", name if n % 2 else "Put"] for n in range(14)]
    (tmp_path / "a.csv").write_text("".join(",".join(row) + "\n" for row in rows), "utf-8")
    assert read_grids(tmp_path / "a.csv")["a"] == rows
