import math
from pathlib import Path

from minmc_xl.reports import Facts, Notes, Section, Table, Verdict, render, save_report
from minmc_xl.reports.workbook import workbook
from minmc_xl.tables.grids import read_grids

MARKUP = '"><script>{{ 7 * 7 }}'


def test_every_block_keeps_text_as_text():
    blocks = [
        MARKUP,
        Verdict(False, MARKUP),
        Notes([MARKUP]),
        Facts({MARKUP: MARKUP}),
        Facts({MARKUP: MARKUP}, headline=True),
        Table([MARKUP], [[MARKUP]], caption=MARKUP, folded=True),
    ]
    page = render(MARKUP, MARKUP, [Section(MARKUP, blocks)])
    assert "<script" not in page
    assert page.count("&lt;script&gt;{{ 7 * 7 }}") == 14


def test_numbers_take_their_columns_format():
    table = Table(["share", "count"], [[0.1234, 12000], [math.nan, None]], {"share": ".1%"})
    page = render("", "", [Section("", [table])])
    assert all(text in page for text in (">12.3%<", ">12,000<", ">–<"))


def test_a_workbook_holds_no_formula(tmp_path):
    rows = [["=1+1", "{=A1}"], [2.5, math.nan]]
    (tmp_path / "book.xlsx").write_bytes(workbook({"S": rows}))
    assert read_grids(tmp_path / "book.xlsx")["S"] == [rows[0], [2.5, ""]]


def test_a_default_name_replaces_only_the_same_files_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("chain.html").write_text("my own page")
    for page, source in [("a", "mon/chain.csv"), ("b", "tue/chain.csv"), ("c", "mon/chain.csv")]:
        saved = save_report(page, None, default="chain.html", source=Path(source))
    assert saved == Path("chain-2.html")
    pages = {path.name: path.read_text().splitlines()[0] for path in tmp_path.iterdir()}
    assert pages == {"chain.html": "my own page", "chain-2.html": "c", "chain-3.html": "b"}
    assert save_report("d", saved, default="chain.html", source=Path("wed.csv")) == saved
