"""The server's procedures as xlwings UDFs, each a module attribute under its own name.

All use the raw converter: xlwings' default one would read an error cell as a blank.
"""

import inspect
from collections.abc import Iterable
from typing import Any

import xlwings

from minmc_xl.hosts import wire
from minmc_xl.hosts.service import PROCEDURES, Procedure
from minmc_xl.sheet.functions import BY_NAME


def _udf(name: str, procedure: Procedure) -> Any:
    def udf(*arguments: Any) -> wire.Rows:
        result = procedure(*arguments)
        return [[result]] if isinstance(result, str) else result

    arguments: Iterable[str] = inspect.signature(procedure).parameters
    if name in BY_NAME:
        arguments = [argument.name for argument in BY_NAME[name].arguments]
        udf.__doc__ = BY_NAME[name].description
    udf.__name__ = name
    udf.__annotations__ = {}
    # xlwings puts an argument's default in the place of one that was left out.
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    udf.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter(argument, kind, default=wire.OMITTED) for argument in arguments]
    )
    for argument in arguments:
        xlwings.arg(argument, "raw")(udf)
    return xlwings.func(xlwings.ret("raw")(udf))


globals().update((name, _udf(name, procedure)) for name, procedure in PROCEDURES.items())
