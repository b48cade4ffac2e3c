"""A mixed book in Python, from mappings or data frames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.market import Market
from minmc_xl.portfolio.blotter import Blotter
from minmc_xl.portfolio.columns import Values
from minmc_xl.portfolio.ladder import of_blotter, require_whole
from minmc_xl.portfolio.markets import NOT_CONVERGED, MarketData
from minmc_xl.portfolio.valuation import Valuation
from minmc_xl.pricing.evaluation import What
from minmc_xl.pricing.pairing import finite
from minmc_xl.tables.arrays import as_array, require_aligned


class Portfolio:
    """Trades under any models, on any underlyings, read by the rules of a sheet's labels.

    Each table is a data frame, a mapping from labels to values or columns, a list of such
    mappings, or a calibration's fit. Tables that name an `underlying` are joined by it. `market`
    is one `Market`, several that have names, or a mapping from names to them. Results have one
    entry for each trade, in order.
    """

    def __init__(
        self,
        *tables: Any,
        market: Market | Iterable[Market] | Mapping[str, Market] | None = None,
        ignore: str | Iterable[str] = (),
        **inputs: Any,
    ) -> None:
        data, fits = MarketData(), list(filter(_is_fit, tables))
        data.add("markets", _named_markets(market))
        data.add("carried", [(fit.market.name, fit.market) for fit in fits])
        listed = _Column("ignore", [ignore] if isinstance(ignore, str) else list(ignore), None)
        given = [table.parameters if _is_fit(table) else table for table in tables]
        columns = [[*_columns(inputs), listed], *map(_columns, given)]
        self._blotter = Blotter(columns, _Frame, data, typed=False)
        self._blotter.warnings += [NOT_CONVERGED] * (not all(fit.converged for fit in fits))

    def __len__(self) -> int:
        return self._blotter.frame.size

    def price(self) -> Floats:
        """Each trade's price for one unit. Raises `InputError` if any is refused."""
        return self._answer("price")["price"]

    def error(self) -> Floats:
        """The error to expect in each price."""
        return self._answer("error")["error"]

    def greeks(self) -> dict[str, Floats]:
        """As `Model.greeks`, with NaN for a parameter that a trade's model lacks."""
        return self._answer("greeks")

    def results(self) -> dict[str, Any]:
        """Columns for a data frame: price, error, engine, and why a trade was refused."""
        valuation = Valuation(self._blotter, "error")
        values = {
            name: valuation.values.get(name, np.full(len(self), np.nan))
            for name in ("price", "error")
        }
        reasons = [
            valuation.refusal(row) if bad else None for row, bad in enumerate(valuation.refused)
        ]
        return values | {"engine": valuation.engines, "refused": reasons}

    def explain(self) -> list[str | None]:
        """Who answered for each trade and what was assumed, or why it was refused."""
        return list(map(Valuation(self._blotter, "error").words, range(len(self))))

    def ladder(self, spot_shocks: ArrayLike, vol_shocks: ArrayLike) -> Floats:
        """As `minmc_xl.ladder`, weighted by quantity x side x multiplier."""
        spots, vols = finite("spot_shocks", spot_shocks), finite("vol_shocks", vol_shocks)
        return require_whole(of_blotter(self._blotter, spots.ravel(), vols.ravel(), first=0))

    def _answer(self, what: What) -> dict[str, Floats]:
        valuation = Valuation(self._blotter, what)
        if valuation.refused.any():
            row, count = int(valuation.refused.argmax()), valuation.refused.sum()
            raise InputError(f"{valuation.refusal(row)} (at index {row}; {count} refused)")
        return valuation.values


class _Column(NamedTuple):
    label: str
    cells: Any
    given: Any
    """As the caller gave it, with its index."""

    @property
    def height(self) -> int:
        return len(self.cells)


class _Frame:
    """Columns of one length, and single values."""

    def __init__(self, columns: Sequence[_Column]) -> None:
        lengths = {len(column.cells): column.label for column in columns if len(column.cells) != 1}
        if len(lengths) > 1:
            sizes = ", ".join(f"{label} has {length}" for length, label in lengths.items())
            raise InputError(f"the inputs' sizes do not match: {sizes}")
        require_aligned({c.label: c.given for c in columns if len(c.cells) > 1})
        self.size = next(iter(lengths), 1)
        self.rows = np.arange(self.size)

    def values(self, column: _Column) -> Values:
        if not self.is_shared(column):
            return column.cells
        return column.cells[0] if column.cells.dtype.kind == "M" else column.cells.item()

    def is_shared(self, column: _Column) -> bool:
        return len(column.cells) == 1


def _is_fit(table: Any) -> bool:
    """Told by what it has, so that pricing never waits for the calibration's imports."""
    return hasattr(type(table), "residuals")


def _columns(table: Any) -> list[_Column]:
    if isinstance(table, Sequence) and table and all(isinstance(row, Mapping) for row in table):
        labels = dict.fromkeys(label for row in table for label in row)
        table = {label: [row.get(label) for row in table] for label in labels}
    if not hasattr(table, "items"):
        raise InputError(f"a table is {table!r:.40}; give a mapping or a data frame")
    items = list(table.items())
    if hasattr(table, "columns") and table.index.dtype.kind not in "iu":
        items.append((table.index.name or "index", table.index.to_numpy()))
    columns = []
    for label, given in items:
        cells = as_array(str(label), given)
        if cells.ndim > 1:
            raise InputError(f"{label} has {cells.ndim} dimensions; give one value, or a column")
        columns.append(_Column(str(label), cells.reshape(-1), given))
    return columns


def _named_markets(market: Any) -> list[tuple[str | None, Market]]:
    if isinstance(market, Mapping):
        pairs = list(market.items())
    else:
        given = () if market is None else market if isinstance(market, Iterable) else [market]
        pairs = [(getattr(one, "name", None), one) for one in given]
    for _, one in pairs:
        if not isinstance(one, Market):
            raise InputError(f"market is {market!r:.60}; give a Market, or several")
    return pairs
