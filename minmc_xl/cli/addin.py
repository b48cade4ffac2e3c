"""`minmc addin`: install, build, check or remove the spreadsheet add-in."""

import argparse
import json
import zipfile
from importlib import import_module
from pathlib import Path

from minmc_xl.errors import InputError

_ACTIONS = {
    "install": "install the add-in for this user, and check it",
    "build": "write the add-in to a file, on any platform",
    "doctor": "check each link from the spreadsheet to a price, and name the fix",
    "remove": "undo install",
}
_SUFFIXES = {"excel": ".xlam", "libreoffice": ".oxt"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, summary in _ACTIONS.items():
        action = actions.add_parser(name, help=summary, description=summary)
        action.add_argument(
            "--host",
            type=str.lower,
            choices=list(_SUFFIXES),
            default="excel",
            help="the spreadsheet program (default: excel)",
        )
        if name == "build":
            action.add_argument(
                "--out", type=Path, required=True, metavar="FILE", help="an .xlam, or an .oxt"
            )
            action.add_argument(
                "--python",
                metavar="PATH",
                help="the interpreter that the add-in starts, if not this one; "
                "for Excel, %%NAME%% in it is each user's environment variable",
            )
        if name == "doctor":
            action.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(arguments: argparse.Namespace) -> int:
    host = f"minmc_xl.hosts.{arguments.host}"
    setup = import_module(f"{host}.setup")
    match arguments.action:
        case "build":
            _require_addin_file(arguments.out, _SUFFIXES[arguments.host])
            print(setup.write(arguments.out, arguments.python))
        case "remove":
            print(setup.remove())
        case "install":
            print(setup.install())
            return _doctor(host, as_json=False)
        case "doctor":
            return _doctor(host, as_json=arguments.json)
    return 0


def _require_addin_file(out: Path, suffix: str) -> None:
    """Only an earlier build may be replaced: the user's workbooks and add-ins are their own."""
    if out.suffix.lower() != suffix:
        raise InputError(f"--out is {out}; it must name an {suffix} file")
    if out.is_file() and out.stat().st_size and not _is_ours(out):
        raise InputError(f"{out} is there already, and is not MinMC's add-in; name another file")


def _is_ours(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            menus = [
                name for name in archive.namelist() if name.endswith(("UI14.xml", "UI.xml", ".xcu"))
            ]
            return any(b"MinMC" in archive.read(name) for name in menus)
    except zipfile.BadZipFile:
        return False


def _doctor(host: str, *, as_json: bool) -> int:
    findings = []
    for finding in import_module(f"{host}.doctor").diagnose():
        findings.append(finding)
        if not as_json:
            print(f"{'BROKEN' if finding.fix else 'ok':7}{finding.link:12}{finding.detail}")
            if finding.fix:
                print(f"{'':7}{'fix':12}{finding.fix}")
    if as_json:
        print(json.dumps([finding._asdict() for finding in findings], indent=2))
    return int(any(finding.fix for finding in findings))
