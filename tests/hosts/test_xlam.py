"""The built file: its package, its ribbon, and its VBA as a linter reads it."""

import re
import zipfile
from xml.etree import ElementTree

import pytest
from pyopenvba import ExcelFile, VBAModuleKind
from pyvbaanalysis import analyze_office_file

from minmc_xl.cli import main
from minmc_xl.hosts.excel.build import build, inspect
from minmc_xl.hosts.excel.target import DESK_PYTHON, choose_target
from minmc_xl.reports.workbook import workbook
from minmc_xl.sheet.functions import BY_NAME


@pytest.fixture(scope="module")
def modules(xlam):
    with ExcelFile(xlam) as addin:
        assert addin.validate() == []
        return addin.vba_project().modules


def test_the_linter_finds_nothing(xlam):
    problems = analyze_office_file(xlam)
    assert "Functions" in problems
    assert {name: found for name, found in problems.items() if found} == {}


def test_the_vba_is_within_the_editors_limits(modules):
    for module in modules:
        assert module.source.isascii()
        assert max(map(len, module.source.split("\r\n"))) < 1024


def test_a_formula_can_reach_only_the_sheet_functions(modules):
    standard = "".join(m.source for m in modules if m.kind is VBAModuleKind.standard)
    assert set(re.findall(r"^\w* ?Function (\w+)", standard, re.MULTILINE)) == set(BY_NAME)
    assert "Declare" not in standard
    assert all("As IRibbonControl" in sub for sub in re.findall(r"Sub \w+\(.*", standard))


def test_nothing_is_volatile(modules):
    assert not [module.name for module in modules if "volatile" in module.source.lower()]


def test_the_ribbon_is_linked_and_its_callbacks_exist(xlam, modules):
    with zipfile.ZipFile(xlam) as package:
        for name in package.namelist():
            if name.endswith((".xml", ".rels")):
                ElementTree.fromstring(package.read(name))
        links = ElementTree.fromstring(package.read("_rels/.rels"))
        (part,) = (link.get("Target") for link in links if "extensibility" in link.get("Type"))
        controls = [item.attrib for item in ElementTree.fromstring(package.read(part)).iter()]
    ids = [control["id"] for control in controls if "id" in control]
    assert len(ids) == len(set(ids))
    source = "".join(module.source for module in modules)
    active = [control for control in controls if {"onAction", "getContent"} & set(control)]
    for control in active:
        assert f"Public Sub {control.get('onAction') or control['getContent']}(" in source
    actions = {control["id"].partition(".")[0] for control in active}
    assert actions == {"market", "calibrate", "template", "explain", "example"}


def test_a_build_is_reproducible_and_can_be_read_back(xlam):
    target, current = inspect(xlam)
    assert current
    assert target.dll_folder == r"C:\Program Files\Python"
    assert build(target) == xlam.read_bytes()


def test_the_command_builds_for_a_desks_python(tmp_path, capsys):
    assert main(["addin", "build", "--out", str(tmp_path / "new" / "minmc.xlam")]) == 0
    assert DESK_PYTHON in capsys.readouterr().out
    assert inspect(tmp_path / "new" / "minmc.xlam")[0].dll_folder == r"%LOCALAPPDATA%\minmc"


@pytest.mark.parametrize("python", ["python.exe", "/usr/bin/python3", r'C:\a" & Shell("x.exe'])
def test_a_python_that_is_not_a_full_windows_path_is_refused(python):
    with pytest.raises(ValueError, match="must be a full path"):
        choose_target(python)


@pytest.mark.parametrize("action", ["install", "doctor", "remove"])
def test_off_windows_the_command_points_to_libreoffice(action, monkeypatch, capsys):
    monkeypatch.setattr("sys.platform", "darwin")
    assert main(["addin", action]) == 2
    assert "--host libreoffice" in capsys.readouterr().err


@pytest.mark.parametrize(("host", "name"), [("excel", "a.xlam"), ("libreoffice", "a.oxt")])
def test_a_build_replaces_only_an_earlier_build(host, name, tmp_path, capsys):
    def build_as(name):
        return main(["addin", "build", "--host", host, "--out", str(tmp_path / name)])

    for theirs in ("book.xlsx", f"their-{name}"):
        (tmp_path / theirs).write_bytes(work := workbook({"S": [["MinMC"]]}))
        assert build_as(theirs) == 2
        assert theirs in capsys.readouterr().err
        assert (tmp_path / theirs).read_bytes() == work
    assert (build_as(name), build_as(name)) == (0, 0)
