"""Building the .xlam, on any platform and without Excel."""

import json
import re
import tempfile
import zipfile
from pathlib import Path

from pyopenvba import ExcelFile, VBAModuleKind

from minmc_xl.files import zip_parts
from minmc_xl.hosts.excel.target import UDF_MODULE, Target
from minmc_xl.hosts.templates import render, vba_text

_SOURCES = Path(__file__).with_name("vba")
_RIBBON_PART = "customUI/customUI14.xml"
_RIBBON_RELATIONSHIP = (
    f'<Relationship Id="ribbon" Target="{_RIBBON_PART}" '
    'Type="http://schemas.microsoft.com/office/2007/relationships/ui/extensibility"/>'
)
_PROPERTIES = (
    '<?xml version="1.0" encoding="UTF-8"?><coreProperties '
    'xmlns="http://schemas.openxmlformats.org/package/2006/metadata/core-properties" '
    'xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>MinMC</dc:title></coreProperties>'
)


def build(target: Target) -> bytes:
    """The add-in that starts `target`. The same target always gives the same bytes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "minmc.xlam")
        with ExcelFile.create_new(path) as book:
            project = book.vba_project()
            project.delete_module("Module1")
            for name, source in sources(target).items():
                module, _, suffix = name.partition(".")
                if module in book.module_names():
                    book.set_module(module, source)
                else:
                    kind = VBAModuleKind.standard if suffix == "bas" else VBAModuleKind.other
                    project.add_module(module, source, kind=kind)
            book.save()
        with zipfile.ZipFile(path) as package:
            parts = {name: package.read(name) for name in package.namelist()}

    end = b"</Relationships>"
    parts["_rels/.rels"] = parts["_rels/.rels"].replace(end, _RIBBON_RELATIONSHIP.encode() + end)
    parts[_RIBBON_PART] = render("excel/ribbon.xml").encode()
    parts["docProps/core.xml"] = _PROPERTIES.encode()
    return zip_parts(parts)


def sources(target: Target) -> dict[str, str]:
    """The text of each VBA module, by file name."""
    return {
        path.name: render(
            f"excel/vba/{path.name}",
            target=target,
            python=_vba_path(target.python),
            dll_folder=_vba_path(target.dll_folder),
            udf_module=UDF_MODULE,
        ).replace("\n", "\r\n")
        for path in sorted(_SOURCES.iterdir())
    }


def inspect(path: Path) -> tuple[Target, bool]:
    """The target of the add-in at `path`, and whether this release would write the same VBA.

    Only the code is compared, so a signed add-in counts as the same.
    """
    with ExcelFile(path) as book:
        modules = book.vba_modules()
    target = Target(*json.loads(re.findall(r"' Built for: (.*)", modules["PythonServer"])[0]))
    # Excel's editor changes the case of names when it saves.
    return target, all(
        source.strip().lower() in modules.get(name.partition(".")[0], "").lower()
        for name, source in sources(target).items()
    )


def _vba_path(path: str) -> str:
    """A VBA expression for `path`, with each %NAME% looked up when it runs."""
    return " & ".join(
        f"Environ$({vba_text(part)})" if index % 2 else vba_text(part)
        for index, part in enumerate(re.split(r"%(\w+)%", path))
        if part
    )
