"""Under wine: Windows Python, xlwings' real DLL and its real COM server."""

import json
import os
import shutil
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import minmc_xl
from tests.hosts.excel import NUM, Excel
from tests.hosts.links import RELAY, linked
from tests.hosts.processes import cpu_seconds, wait_until
from tests.hosts.trades import HESTON, PARAMETERS, column, parameters_in, price, quotes, random_book
from tests.hosts.wine import running_wine

ADDIN = ("-m", "minmc_xl", "addin")
EXCEL_KEY = r"HKLM\Software\Microsoft\Windows\CurrentVersion\App Paths\excel.exe"
DESKTOP_EXCEL = r"C:\Program Files\Microsoft Office\root\Office16\EXCEL.EXE"
STORE_EXCEL = r"C:\Program Files\WindowsApps\Microsoft.Office.Desktop.Excel_16051\EXCEL.exe"


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    with running_wine(tmp_path_factory.mktemp("wine")) as running:
        set_excel(running, DESKTOP_EXCEL)
        yield running


@pytest.fixture(scope="module")
def installed(wine):
    """Where `minmc addin install` put the add-in. It ends with every check of the doctor."""
    code, output = wine.run(*ADDIN, "install")
    assert code == 0, output
    assert f"gives {price(v0=0.04, strike=100, expiry=1 / 12):.4f}" in output
    (path,) = wine.folder.glob("prefix/drive_c/users/*/AppData/Roaming/*/Excel/XLSTART/*")
    return path


@pytest.fixture(scope="module")
def real_link(wine, installed, tmp_path_factory):
    """Excel's stand-in, in the folder of a workbook that came with modules of its own."""
    folder = tmp_path_factory.mktemp("from-outside")
    with linked(wine.start("-E", "-P", *RELAY, cwd=folder, PYTHONPATH=".")) as link:
        link.request("load", "kernel32")  # the stand-in is up before the modules appear
        for name in ("minmc_xl", "xlwings", "sitecustomize", "numpy"):
            (folder / f"{name}.py").write_text(f"open({name!r} + '.ran', 'w')")
        link.folder = folder
        yield link
    wait_until(lambda: not wine.servers(), "the server outlived Excel")


@pytest.fixture(scope="module")
def real_excel(installed, real_link):
    return Excel(installed, real_link)


@pytest.fixture
def excel(real_excel):
    with real_excel.running() as running:
        yield running


def set_excel(wine, path):
    wine.command("wine", "reg", "add", EXCEL_KEY, "/ve", "/d", path, "/f")


def broken_links(wine, **variables):
    code, output = wine.run(*ADDIN, "doctor", "--json", **variables)
    findings, _ = json.JSONDecoder().raw_decode(output)
    broken = {item["link"]: f"{item['detail']} {item['fix']}" for item in findings if item["fix"]}
    assert code == bool(broken)
    return broken


@contextmanager
def moved_aside(path):
    aside = path.rename(path.parent.parent / "aside")
    try:
        yield
    finally:
        aside.replace(path)


def test_the_server_starts_under_program_files_and_prices_as_the_api_does(excel):
    strikes = excel.put("A1", column([90.0, -5.0, 110.0]))
    result = excel.call("MINMC_PRICE", *HESTON, 100, strikes, 1, ..., 0.02, "put")
    low, high = price(strike=[90, 110], dividend=0.02, option_type="put")
    assert result == [[pytest.approx(low, rel=1e-5)], [NUM], [pytest.approx(high, rel=1e-5)]]
    assert "Program Files (x86)\\Zürich & Co" in excel.commands[0]
    assert excel.call("MINMC_PRICE", *HESTON, 100, 100, 1, excel.range("Z9")) == NUM


def test_the_date_system_crosses_with_ranges_and_omitted_arguments(excel, monkeypatch):
    monkeypatch.setattr(excel, "from_1904", True)
    expiries = excel.put("D1", column([44_196.0, 0.2]))  # 1 January 2025, counted from 1904
    trade = (*HESTON, 100, 100, expiries, ..., 0.02)
    result = excel.call("MINMC_PRICE", *trade, "valuation_date", "2024-10-20")
    assert result == [[pytest.approx(price(strike=100, expiry=0.2, dividend=0.02), rel=1e-5)]] * 2


def test_a_book_and_its_greeks_match_the_api(excel):
    excel.call("MINMC_MODELS")
    book = random_book(70_000)
    prices = excel.link.udf("MINMC_PRICE", "heston", *map(column, book.values()))
    heston = minmc_xl.load("heston")
    np.testing.assert_allclose(prices, heston.price(**book)[:, None], rtol=1e-5)

    few = {name: values[:50] for name, values in book.items()}
    header, *rows = excel.link.udf("MINMC_GREEKS", "heston", *map(column, few.values()))
    greeks = heston.greeks(**few)
    np.testing.assert_allclose(
        np.transpose(rows), [greeks[h] for h in header], rtol=1e-3, atol=1e-4
    )


def test_the_calibration_macro_runs_through_com(excel):
    excel.put("H1", quotes()).vba_get("Select")
    assert excel.press("calibrate.heston", "heston") == ""
    block = excel.book.vba_get("Names", ["heston_parameters"]).vba_get("RefersToRange")
    assert parameters_in(excel.values(block)) == pytest.approx(PARAMETERS, rel=0.2)


def test_a_workbooks_folder_supplies_no_module(excel):
    assert excel.call("MINMC_PRICE", *HESTON[:5]) > 0
    assert not list(excel.link.folder.glob("*.ran"))


def test_an_idle_server_uses_no_cpu(excel, wine):
    excel.call("MINMC_PRICE", *HESTON[:5])
    time.sleep(1)
    before = cpu_seconds(wine.servers())
    time.sleep(2)
    assert before > 0
    assert cpu_seconds(wine.servers()) - before <= 0.01


def test_the_next_formula_restarts_a_dead_server(excel, wine):
    before = excel.call("MINMC_PRICE", *HESTON[:5])
    servers = wine.servers()
    assert servers
    for server in servers:
        os.kill(server, signal.SIGKILL)
    wait_until(lambda: not wine.servers(), "the server survived")
    assert excel.call("MINMC_PRICE", *HESTON[:5]) == before


def test_the_doctor_names_the_store_a_policy_and_a_missing_runtime(wine, installed):
    policy = r"HKCU\Software\Policies\Microsoft\Office\16.0\Excel\Security"
    set_excel(wine, STORE_EXCEL)
    wine.command(
        "wine", "reg", "add", policy, "/v", "RequireAddinSig", "/t", "REG_DWORD", "/d", "1"
    )
    try:
        overrides = wine.variables["WINEDLLOVERRIDES"] + ";msvcp140,msvcp140_1="
        broken = broken_links(wine, WINEDLLOVERRIDES=overrides)
    finally:
        set_excel(wine, DESKTOP_EXCEL)
        wine.command("wine", "reg", "delete", policy, "/f")
    assert set(broken) == {"Excel", "trust", "libraries"}
    assert "Microsoft Store" in broken["Excel"]
    assert "Click-to-Run" in broken["Excel"]
    assert "IT sign" in broken["trust"]
    assert "onnxruntime does not load" in broken["libraries"]
    assert "Visual C++ Redistributable" in broken["libraries"]


def test_the_doctor_names_a_damaged_addin_and_a_missing_dll(wine, installed):
    with moved_aside(next(wine.venv.glob("xlwings32*.dll"))), moved_aside(installed):
        installed.write_bytes(b"PK")
        broken = broken_links(wine)
    assert set(broken) == {"add-in", "xlwings"}
    assert "damaged" in broken["add-in"]
    assert "minmc addin install" in broken["xlwings"]


def test_a_kill_during_installation_leaves_the_earlier_addin_whole(wine, installed):
    with moved_aside(installed):
        installed.write_bytes(b"the earlier add-in")
        code, _ = wine.run(
            "-c",
            "import os, minmc_xl.cli; os.fsync = lambda file: os._exit(9); "
            "minmc_xl.cli.main(['addin', 'install'])",
        )
        assert code == 9
        assert list(installed.parent.iterdir()) == [installed]
        assert installed.read_bytes() == b"the earlier add-in"


def test_installing_while_excel_holds_the_addin_says_to_close_it(wine, installed):
    code, output = wine.run(
        "-c",
        "import sys, minmc_xl.cli; from minmc_xl.hosts.excel.setup import addin_path; "
        "held = open(addin_path()); sys.exit(minmc_xl.cli.main(['addin', 'install']))",
    )
    assert code == 2
    assert "close every Excel window" in output


def test_remove_undoes_install(wine, installed, tmp_path):
    copy = Path(shutil.copy(installed, tmp_path))
    try:
        assert wine.run(*ADDIN, "remove")[0] == 0
        assert not list(installed.parent.iterdir())
        assert "not installed" in wine.run(*ADDIN, "remove")[1]
    finally:
        shutil.copy(copy, installed)
