"""A real LibreOffice Calc, with a profile of its own and the extension installed in it."""

import builtins
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from minmc_xl.hosts.libreoffice.setup import environment
from tests.conftest import require

SYSTEM_PACKAGES = "/usr/lib/python3/dist-packages"
ERRORS = {503: "#NUM!", 519: "#VALUE!", 525: "#NAME?", 532: "#DIV/0!", 32767: "#N/A"}


@cache
def uno():
    """Debian's UNO bridge, without the hook that it puts on every later import."""
    require(
        shutil.which("soffice") and Path(SYSTEM_PACKAGES, "uno.py").exists(),
        "needs LibreOffice: run .ci/install-hosts",
    )
    plain_import = builtins.__import__
    sys.path.append(SYSTEM_PACKAGES)
    try:
        import uno as module
    except (ImportError, SystemError) as error:
        require(False, f"needs the same minor version of Python as LibreOffice's: {error}")
    finally:
        sys.path.remove(SYSTEM_PACKAGES)
        builtins.__import__ = plain_import
    return module


def profile_variables(folder):
    """Variables that keep LibreOffice, its extensions and the user's documents in `folder`."""
    uno()
    (folder / "home").mkdir(parents=True, exist_ok=True)
    return {
        "UserInstallation": (folder / "user").as_uri(),
        "UNO_SHARED_PACKAGES_CACHE": (folder / "shared").as_uri(),
        "HOME": str(folder / "home"),
        "MINMC_MODELS": str(folder / "models"),
    }


def addin(action, variables, *options):
    """Run `minmc addin ACTION --host libreoffice`."""
    command = [sys.executable, "-m", "minmc_xl", "addin", action, "--host", "libreoffice", *options]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def install(variables):
    code = "from minmc_xl.hosts.libreoffice.setup import install; install()"
    subprocess.run([sys.executable, "-c", code], env=os.environ | variables, check=True)


@contextmanager
def running_calc(variables):
    pipe = f"pipe,name=minmc{uuid.uuid4().hex};urp"
    process = subprocess.Popen(
        ["soffice", "--headless", "--norestore", "--nologo", f"--accept={pipe}"],
        env=environment() | variables,
        start_new_session=True,
    )
    calc = None
    try:
        calc = Calc(_connect(process, pipe), process.pid)
        yield calc
    finally:
        with suppress(Exception):
            calc.desktop.terminate()
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _connect(process, pipe):
    local = uno().getComponentContext()
    resolver = local.ServiceManager.createInstance("com.sun.star.bridge.UnoUrlResolver")
    for _ in range(1200):
        with suppress(uno().getClass("com.sun.star.connection.NoConnectException")):
            return resolver.resolve(f"uno:{pipe};StarOffice.ComponentContext")
        assert process.poll() is None, "LibreOffice exited"
        time.sleep(0.1)
    raise TimeoutError("LibreOffice did not start")


def _named(kind, values):
    structs = [uno().createUnoStruct(f"com.sun.star.beans.{kind}") for _ in values]
    for struct, (name, value) in zip(structs, values.items(), strict=True):
        struct.Name, struct.Value = name, value
    return tuple(structs)


class Calc:
    def __init__(self, context, session):
        self.create = lambda name: context.ServiceManager.createInstanceWithContext(name, context)
        self.desktop = self.create("com.sun.star.frame.Desktop")
        self.session = session

    @contextmanager
    def document(self, path=None, **options):
        url = Path(path).as_uri() if path else "private:factory/scalc"
        document = self.desktop.loadComponentFromURL(
            url, "_blank", 0, _named("PropertyValue", options)
        )
        try:
            yield document
        finally:
            document.close(True)

    def save(self, document, path, kind):
        document.storeToURL(Path(path).as_uri(), _named("PropertyValue", {"FilterName": kind}))

    def menu(self, command, document):
        """Run an item of the MinMC menu, and return its message."""
        arguments = _named("NamedValue", {"command": command, "document": document})
        return self.create("org.minmc.Menu").execute(arguments)

    def configure(self, node, **values):
        settings = self.create("com.sun.star.configuration.ConfigurationProvider")
        access = settings.createInstanceWithArguments(
            "com.sun.star.configuration.ConfigurationUpdateAccess",
            _named("PropertyValue", {"nodepath": node}),
        )
        for name, value in values.items():
            access.setPropertyValue(name, value)
        access.commitChanges()


def put(sheet, corner, rows):
    """Write `rows` from `corner` on, None as an empty cell, and return their range."""
    area = _sized(sheet, corner, len(rows), len(rows[0]))
    area.setDataArray(tuple(tuple("" if c is None else c for c in row) for row in rows))
    return area


def enter(sheet, corner, formula, rows=None, columns=1):
    """Enter a formula, as an array if `rows` is given, and return what it shows."""
    area = _sized(sheet, corner, rows or 1, columns)
    if rows:
        area.setArrayFormula(formula)
        return shown(area)
    area.getCellByPosition(0, 0).setFormula(formula)
    return shown(area)[0][0]


def shown(area):
    """A range's values, with each error as its name."""

    def error(row, column):
        number = area.getCellByPosition(column, row).getError()
        return ERRORS.get(number, f"Err:{number}")

    return [
        [error(r, c) if value is None else value for c, value in enumerate(row)]
        for r, row in enumerate(area.getDataArray())
    ]


def used_range(sheet):
    cursor = sheet.createCursorByRange(sheet.getCellRangeByName("A1"))
    cursor.gotoEndOfUsedArea(True)
    return cursor


def _sized(sheet, corner, rows, columns):
    cursor = sheet.createCursorByRange(sheet.getCellRangeByName(corner))
    cursor.collapseToSize(columns, rows)
    return sheet.getCellRangeByName(cursor.AbsoluteName.rpartition(".")[2])
