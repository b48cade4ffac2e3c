"""Python's own tables as rows of cells. pandas is never imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from minmc_xl.errors import InputError
from minmc_xl.tables.arrays import as_array, require_aligned
from minmc_xl.tables.grids import Rows, rectangle


def is_frame(table: object) -> bool:
    return hasattr(table, "columns") and hasattr(table, "to_numpy")


def as_rows(table: Any) -> Rows:
    """Equally long rows, header first, from a data frame, a mapping of columns, or rows."""
    if is_frame(table):
        table = _frame_rows(table)
    elif isinstance(table, Mapping):
        table = _mapping_rows(table)
    elif isinstance(table, np.ndarray):
        table = as_array("quotes", table).tolist()
    if not (isinstance(table, list | tuple) and all(isinstance(r, list | tuple) for r in table)):
        raise InputError("quotes must be a file's path, a data frame, or rows of cells")
    rows = rectangle(table)
    kinds = {type(cell) for row in rows for cell in row}
    if all(kind.__module__ in ("builtins", "datetime") and kind.__hash__ for kind in kinds):
        return rows
    return [list(map(_cell, row)) for row in rows]


def _frame_rows(frame: Any) -> list[list[Any]]:
    """An index is a column, such as a pivot table's expiries, unless it only numbers the rows."""
    index = getattr(frame, "index", None)
    if index is not None and (any(index.names) or index.dtype.kind not in "iu"):
        names = [name or "" for name in index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    labels = [label if isinstance(label, tuple) else (label,) for label in frame.columns]
    header = [list(level) for level in zip(*labels, strict=True)]
    cells = frame.astype(object) if index is not None else frame
    return header + [list(map(_cell, row)) for row in cells.to_numpy().tolist()]


def _mapping_rows(columns: Mapping[Any, Any]) -> list[list[Any]]:
    require_aligned(columns)
    arrays = {name: as_array(str(name), column) for name, column in columns.items()}
    shapes = {array.shape for array in arrays.values()} - {()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1:
        sizes = ", ".join(f"{name} has {array.size}" for name, array in arrays.items())
        raise InputError(f"the quotes' columns must be equally long lists: {sizes[:200]}")
    cells = (map(_cell, np.broadcast_to(array, shape)) for array in arrays.values())
    return [list(arrays), *map(list, zip(*cells, strict=True))]


def _cell(value: Any) -> Any:
    """None for what is missing, and text for what no cell could hold."""
    if value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if isinstance(value, np.generic):
        value = str(value) if isinstance(value, np.timedelta64) else value.item()
    if type(value).__hash__ is None:
        return str(value)
    return None if value != value else value
