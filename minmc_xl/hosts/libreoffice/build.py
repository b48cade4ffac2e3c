"""Building the .oxt extension, without LibreOffice."""

import sys
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from minmc_xl.files import zip_parts
from minmc_xl.hosts import wire
from minmc_xl.hosts.templates import SERVER_FLAGS, render
from minmc_xl.sheet.functions import FUNCTIONS

IDENTIFIER = "org.minmc"
CODE_FOLDER = "pythonpath/minmc_calc"
_TEMPLATES = {
    "META-INF/manifest.xml": "manifest.xml",
    "description.xml": "description.xml",
    "menu.xcu": "menu.xcu",
    "jobs.xcu": "jobs.xcu",
    # LibreOffice reads a type library from IDL source too, so its SDK is not needed.
    "functions.idl": "functions.idl",
    "component.py": "component.py.txt",
}


def server_command(python: str | None = None) -> list[str]:
    return [python or sys.executable, *SERVER_FLAGS, "-m", __package__]


def build(python: str | None = None) -> bytes:
    """The extension that starts `python`, by default this one."""
    return zip_parts(parts(python))


def parts(python: str | None = None) -> dict[str, bytes]:
    """The extension's files, by path."""
    values = {"identifier": IDENTIFIER, "version": version("minmc-xl")}
    files = {
        path: render(f"libreoffice/package/{template}", **values).encode()
        for path, template in _TEMPLATES.items()
    }
    for module in sorted(Path(__file__).with_name("extension").glob("*.py")):
        files[f"{CODE_FOLDER}/{module.name}"] = module.read_bytes()
    settings = {
        "SERVER_COMMAND": server_command(python),
        "OMITTED": wire.OMITTED,
        "ERRORS": {error.name: code for error, code in wire.CODES.items()},
        "FUNCTIONS": {function.name: asdict(function) for function in FUNCTIONS},
    }
    lines = (f"{name} = {value!a}\n" for name, value in settings.items())
    return files | {f"{CODE_FOLDER}/settings.py": "".join(lines).encode()}
