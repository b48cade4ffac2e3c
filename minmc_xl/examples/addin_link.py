"""Calls into the add-in as Excel stores them: [1]!MINMC_PRICE(...), where link 1 is the add-in.

The link names the file in the user's XLSTART folder, wherever that is.
"""

import io
import re
import zipfile
from collections.abc import Iterable

from minmc_xl.files import zip_parts

_CALL = re.compile(r'"[^"]*"|\b(MINMC_\w+)(?=\()')
_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_HEAD = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_PART = "externalLinks/externalLink1.xml"
_LINK = (
    '<externalLink xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
    f'<externalBook xmlns:r="{_OFFICE}" r:id="rId1">'
    '<sheetNames><sheetName val="Sheet1"/></sheetNames><definedNames>{names}</definedNames>'
    '<sheetDataSet><sheetData sheetId="0"/></sheetDataSet></externalBook></externalLink>'
)
_TARGET = (
    '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
    '<Relationship Id="rId1" Target="minmc.xlam" TargetMode="External" '
    'Type="http://schemas.microsoft.com/office/2006/relationships/xlExternalLinkPath/xlStartup"/>'
    "</Relationships>"
)
_ADDITIONS = (
    (
        "[Content_Types].xml",
        "</Types>",
        f'<Override PartName="/xl/{_PART}" ContentType="application/vnd.openxmlformats-'
        'officedocument.spreadsheetml.externalLink+xml"/></Types>',
    ),
    (
        "xl/_rels/workbook.xml.rels",
        "</Relationships>",
        f'<Relationship Id="addin" Type="{_OFFICE}/externalLink" Target="{_PART}"/>'
        "</Relationships>",
    ),
    (
        "xl/workbook.xml",
        "</sheets>",
        '</sheets><externalReferences><externalReference r:id="addin"/></externalReferences>',
    ),
    # A reader without the add-in keeps the stored results, and is asked nothing.
    ("xl/workbook.xml", "<workbookPr", '<workbookPr updateLinks="never"'),
)


def through_link(formula: str) -> str:
    return _CALL.sub(lambda found: f"[1]!{found[1]}" if found[1] else found[0], formula)


def with_link(content: bytes, formulas: Iterable[str]) -> bytes:
    """An xlsx file, with the link that its `formulas` call through."""
    called = sorted({name for formula in formulas for name in _CALL.findall(formula) if name})
    if not called:
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        parts = {name: package.read(name).decode() for name in package.namelist()}
    for name, old, new in _ADDITIONS:
        parts[name] = parts[name].replace(old, new, 1)
    names = "".join(f'<definedName name="{name}"/>' for name in called)
    parts[f"xl/{_PART}"] = _HEAD + _LINK.format(names=names)
    parts["xl/externalLinks/_rels/externalLink1.xml.rels"] = _HEAD + _TARGET
    return zip_parts({name: text.encode() for name, text in parts.items()})
