"""Checking each link from Excel to a price, on Windows."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyopenvba import ExcelFile

from minmc_xl.hosts.excel.build import inspect
from minmc_xl.hosts.excel.setup import addin_path
from minmc_xl.hosts.excel.target import Target, choose_target
from minmc_xl.hosts.findings import REINSTALL, Finding, check_formula, check_libraries

_REINSTALL = REINSTALL.format("")
_STORE_FOLDER = "\\windowsapps\\"
_SIGN = "Have IT sign the add-in; see 'A locked-down desk' in the manual."
_POLICIES = (
    r"Software\Policies\Microsoft\Cloud\Office\16.0",
    r"Software\Policies\Microsoft\Office\16.0",
)
"""In order of precedence. Either overrules the user's choice."""
_CHOICES = r"Software\Microsoft\Office\16.0"
_LOCATIONS = r"Common\Security\Trusted Locations"
_BLOCKING_SETTINGS = (
    (r"Common", "VBAOff", "VBA is turned off", "Ask IT to allow VBA in Excel."),
    (
        r"Excel\Security",
        "DisableAllAddins",
        "the Trust Center disables all add-ins",
        "Clear that setting under Trust Center > Add-ins, or ask IT to.",
    ),
)
_SIGNING_SETTINGS = (
    (r"Excel\Security", "RequireAddinSig", "the Trust Center requires signed add-ins", _SIGN),
    (
        r"Excel\Security\Trusted Locations",
        "AllLocationsDisabled",
        "the Trust Center trusts no folder",
        _SIGN,
    ),
)


def diagnose() -> Iterator[Finding]:
    """The links in order. Those that depend on a broken one are not tried."""
    path = addin_path()
    yield _check_excel()
    target, addin = _check_addin(path)
    yield addin
    yield _check_trust(path.parent, signed=addin.fix is None and _is_signed(path))
    for check in (_check_python, _check_dlls, lambda _: check_libraries(_python(target))):
        finding = check(target)
        yield finding
        if finding.fix:
            return
    yield from _check_server(target)


def _check_excel() -> Finding:
    excel = _registry(r"Software\Microsoft\Windows\CurrentVersion\App Paths\excel.exe", "")
    if not excel:
        return Finding("Excel", "not found", "Install Excel 2016 or later for Windows.")
    if _STORE_FOLDER in excel.lower():
        return Finding(
            "Excel",
            "it is from the Microsoft Store, whose sandbox cannot reach xlwings' server",
            "Uninstall it, and install the Click-to-Run edition from your Microsoft account.",
        )
    return Finding("Excel", excel)


def _check_addin(path: Path) -> tuple[Target, Finding]:
    if not path.exists():
        return choose_target(), Finding("add-in", f"{path} is missing", _REINSTALL)
    try:
        target, current = inspect(path)
    except Exception:  # each layer of the file's format has errors of its own
        return choose_target(), Finding("add-in", f"{path} is damaged", _REINSTALL)
    if not current:
        return target, Finding("add-in", f"{path} is from another release", _REINSTALL)
    if Path(f"{path}:Zone.Identifier").exists():
        fix = "Right-click the file, choose Properties, and tick Unblock."
        return target, Finding("add-in", f"{path} is marked as from the internet", fix)
    return target, Finding("add-in", str(path))


def _is_signed(path: Path) -> bool:
    with ExcelFile(path) as book:
        return book.vba_signature().present


def _check_trust(folder: Path, signed: bool) -> Finding:
    for key, name, detail, fix in _BLOCKING_SETTINGS + (() if signed else _SIGNING_SETTINGS):
        if _setting(key, name, (*_POLICIES, _CHOICES)):
            return Finding("trust", detail, fix)
    only_by_policy = _setting(_LOCATIONS, "allow user locations", _POLICIES) == 0
    if only_by_policy and not signed and not _is_trusted_by_policy(folder):
        return Finding(
            "trust", f"only folders that a policy lists are trusted, not {folder}", _SIGN
        )
    return Finding("trust", "no setting blocks the add-in")


def _is_trusted_by_policy(folder: Path) -> bool:
    for root in (rf"{_LOCATIONS}\All Applications", r"Excel\Security\Trusted Locations"):
        for key in (rf"{root}\Location{number}" for number in range(21)):
            if listed := _setting(key, "path", _POLICIES):
                trusted = Path(os.path.expandvars(listed))
                with_subfolders = _setting(key, "allowsubfolders", _POLICIES)
                if folder == trusted or (with_subfolders and folder.is_relative_to(trusted)):
                    return True
    return False


def _setting(key: str, name: str, roots: tuple[str, ...]) -> Any:
    """The value under the first of `roots` that has one."""
    values = (_registry(rf"{root}\{key}", name) for root in roots)
    return next((value for value in values if value is not None), None)


def _python(target: Target) -> str:
    return os.path.expandvars(target.python)


def _check_python(target: Target) -> Finding:
    if not Path(_python(target)).exists():
        return Finding("Python", f"{_python(target)} is missing", _REINSTALL)
    if _STORE_FOLDER in f"{_python(target)} {sys.base_prefix}".lower():
        return Finding(
            "Python",
            "it is from the Microsoft Store, whose sandbox hides xlwings' server from Excel",
            "Install Python from python.org, and minmc-xl into it.",
        )
    return Finding("Python", _python(target))


def _check_dlls(target: Target) -> Finding:
    folder = Path(os.path.expandvars(target.dll_folder))
    for name in map(target.dll_name, (64, 32)):
        if not (folder / name).exists():
            fix = f"If xlwings was upgraded: {_REINSTALL} If not, install xlwings anew with pip."
            return Finding("xlwings", f"{folder / name} is missing", fix)
    return Finding("xlwings", f"the DLLs of {target.xlwings} are in {folder}")


def _check_server(target: Target) -> Iterator[Finding]:
    try:
        from minmc_xl.hosts.excel.client import Client

        with Client(target) as client:
            yield Finding("server", "it starts through xlwings' DLL")
            yield check_formula(client.ask)
    except Exception as error:  # OSError from the DLL, com_error, or ImportError for pywin32
        fix = (
            "Run `pip install --force-reinstall pywin32`. If that does not help, "
            "ask IT whether Excel may start child processes."
        )
        yield Finding("server", str(error), fix)


def _registry(key: str, name: str) -> Any:
    """The user's value, else the machine's, else None."""
    if sys.platform == "win32":
        import winreg

        for root in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
            with suppress(OSError), winreg.OpenKey(root, key) as opened:
                return winreg.QueryValueEx(opened, name)[0]
    return None
