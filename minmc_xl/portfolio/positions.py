"""How much of each trade is held: quantity x side x multiplier."""

from collections.abc import Mapping

import numpy as np

from minmc_xl.arrays import Floats, Rows
from minmc_xl.portfolio.columns import Faults, Values
from minmc_xl.pricing import values
from minmc_xl.surrogate.card import Input
from minmc_xl.tables import vocabulary

QUANTITY = Input("quantity", "How many are held; negative for a short position", default=1.0)
MULTIPLIER = Input("multiplier", "Units of the underlying in one contract", default=1.0)
SIDE = Input("side", "buy or sell", "choice", choices=("buy", "sell"))
ITEMS = {item.name: item for item in (QUANTITY, SIDE, MULTIPLIER)}

_SIGNS = {"buy": 1.0, "sell": -1.0, "1": 1.0, "1.0": 1.0, "+1": 1.0, "-1": -1.0, "-1.0": -1.0}


def positions(given: Mapping[str, Values], rows: Rows, faults: Faults) -> Floats:
    """Signed units of the underlying. A negative quantity beside a sale is sold once."""
    quantity, multiplier = (
        finite(item, given.get(item.name, 1.0), rows, faults) for item in (QUANTITY, MULTIPLIER)
    )
    faults.add(rows, multiplier <= 0, "multiplier must be positive")
    if SIDE.name not in given:
        return quantity * multiplier
    words, codes = values.texts(np.broadcast_to(np.asarray(given[SIDE.name], object), len(rows)))
    spelt = [vocabulary.choice_of(word, SIDE.choices) or word for word in words]
    sign = np.array([_SIGNS.get(str(word), np.nan) for word in spelt])[codes]
    faults.add(
        rows,
        np.isnan(sign),
        lambda at: f"side is {words[codes[at]] or 'blank'!s:.40}; it must be buy or sell",
    )
    faults.add(
        rows,
        (sign > 0) & (quantity < 0),
        lambda at: f"quantity is {quantity[at]:g} on a purchase; change the sign, or the side",
    )
    return np.abs(quantity) * sign * multiplier


def finite(item: Input, given: Values, rows: Rows, faults: Faults) -> Floats:
    """One number for each of `rows`; a row that has none gets a fault."""
    array = np.asarray(given, None if isinstance(given, np.ndarray | float) else object)
    numbers, reasons, _ = values.read(item, np.broadcast_to(array, len(rows)))
    faults.add(rows, ~np.isfinite(numbers), lambda at: reasons.get(at, f"{item.name} is blank"))
    return numbers
