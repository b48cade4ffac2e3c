"""Which model each trade names."""

from collections.abc import Sequence

import numpy as np

from minmc_xl.arrays import Rows
from minmc_xl.errors import InputError
from minmc_xl.portfolio.columns import Faults, Values, at_rows
from minmc_xl.pricing import Model, load

MAX_MODEL_NAMES = 1000


def load_named(name: object) -> Model:
    return name if isinstance(name, Model) else load(checked_name(name))


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        shown = "blank" if name is None or isinstance(name, str) else getattr(name, "value", name)
        raise InputError(f'model is {shown}; give a name such as "heston"')
    return name


def by_model(given: Sequence[Values], rows: Rows, faults: Faults) -> list[tuple[Model, Rows]]:
    """Each model with its trades. A name that is wrong for all of them raises."""
    if not given:
        raise InputError('no model is named; give one, such as "heston", or a model column')
    if not any(type(names) is np.ndarray for names in given):
        return [(_agreed(given), rows)]
    rows_of: dict[tuple[object, ...], list[int]] = {}
    columns = (np.broadcast_to(at_rows(names, rows), len(rows)).tolist() for names in given)
    for row, names in zip(rows.tolist(), zip(*columns, strict=True), strict=True):
        rows_of.setdefault(names, []).append(row)
    if len(rows_of) > MAX_MODEL_NAMES:
        raise InputError(f"{len(rows_of):,} models are named; the limit is {MAX_MODEL_NAMES:,}")
    groups: dict[Model, list[int]] = {}
    for names, found in rows_of.items():
        try:
            groups.setdefault(_agreed(names), []).extend(found)
        except InputError as error:
            faults.add(np.array(found), True, str(error))
    return [(model, np.sort(found)) for model, found in groups.items()]


def _agreed(names: Sequence[object]) -> Model:
    first, *others = map(load_named, names)
    if any(other is not first for other in others):
        raise InputError(f"model is given twice, as {' and '.join(map(str, names))}")
    return first
