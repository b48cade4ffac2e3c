"""The sheet functions that value trades."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.pricing import Result
from minmc_xl.pricing.evaluation import What
from minmc_xl.pricing.ladder import revalue
from minmc_xl.pricing.solve import find
from minmc_xl.sheet.portfolio import Part, Portfolio
from minmc_xl.surrogate.card import Input
from minmc_xl.tables import layout
from minmc_xl.tables.broadcast import Frame
from minmc_xl.tables.cells import Answer, Cell, CellError, Grid, clip
from minmc_xl.tables.grids import is_blank

QUANTITY = Input("quantity", "How many are held; negative for a short position", default=1.0)
TARGET = Input("target_price", "The price to reach", "money")

MAX_SHOCKS = 1001


class Valuation:
    """A portfolio's results, brought back into the order of its trades."""

    def __init__(self, portfolio: Portfolio, run: Callable[[Part], Result]) -> None:
        self.portfolio = portfolio
        self.results: list[tuple[Part, Result]] = []
        for part in portfolio.parts:
            try:
                self.results.append((part, run(part)))
            except InputError as error:
                portfolio.refuse_model(part.rows, error)
        self.names = list(dict.fromkeys(name for _, r in self.results for name in r.values))

    def cells(self, width: int) -> list[list[Cell]]:
        """All the values of one trade after all those of the last, in rows of `width`."""
        size = self.portfolio.frame.size
        if len(self.results) == 1 and len(self.results[0][0].rows) == size:
            result = self.results[0][1]
            if np.count_nonzero(result.source) == size:
                return np.array([*result.values.values()]).T.reshape(-1, width).tolist()

        cells = np.full((size, max(len(self.names), 1)), None)
        for part, result in self.results:
            for name, column in result.values.items():
                cells[part.rows, self.names.index(name)] = column
            cells[part.rows[result.refused]] = CellError.NUM
            cells[part.rows[list(part.book.unreadable)]] = CellError.VALUE
        cells[list(self.portfolio.faults)] = CellError.VALUE
        return cells.reshape(-1, width).tolist()

    def refusal(self, trade: int) -> str | None:
        """Why the trade at that position was refused, if it was."""
        for result, at in self._place(trade):
            return None if result.source[at] else result.explain(at)
        return self.portfolio.faults.get(trade)

    def words(self, trade: int) -> str | None:
        """Who answered for the trade at that position, or why it was refused. None for a blank."""
        if reason := self.refusal(trade):
            return _refusal(reason)
        for result, at in self._place(trade):
            unknown = ", ".join(self.portfolio.passed_over)
            return result.explain(at) + (f" Passed over: {unknown}." if unknown else "")
        return None

    def _place(self, trade: int) -> Iterator[tuple[Result, int]]:
        for part, result in self.results:
            at = int(part.rows.searchsorted(trade))
            if at < len(part.rows) and part.rows[at] == trade:
                yield result, at

    def _reason(self, trade: int) -> str:
        return self.words(trade) or "This row is blank."

    def surface(self) -> Answer:
        """One value for each trade, where its inputs are."""
        width = self.portfolio.frame.width
        return Answer(self.cells(width), lambda row, column: self._reason(row * width + column))

    def table(self) -> Answer:
        """A header, and a row for each trade. A surface of trades is read row by row."""
        header = self.names or ["price"]
        return Answer(
            [header, *self.cells(len(header))],
            lambda row, column: self._reason(row - 1) if row else "This is the header.",
        )


def _refusal(reason: str) -> str:
    return f"Refused: {reason}."


def evaluate(what: What, part: Part) -> Result:
    return part.model.evaluate(part.book, what)


def price(model: Grid | None = None, *inputs: Grid | None) -> Answer:
    return Valuation(Portfolio(model, inputs), partial(evaluate, "price")).surface()


def implied_vol(model: Grid | None = None, *inputs: Grid | None) -> Answer:
    return Valuation(Portfolio(model, inputs), partial(evaluate, "implied_vol")).surface()


def greeks(model: Grid | None = None, *inputs: Grid | None) -> Answer:
    return Valuation(Portfolio(model, inputs), partial(evaluate, "greeks")).table()


def check(model: Grid | None = None, *inputs: Grid | None) -> Answer:
    return Valuation(Portfolio(model, inputs), lambda part: part.model.check(part.book)).table()


def explain(model: Grid | None = None, *inputs: Grid | None) -> Answer:
    try:
        valuation = Valuation(Portfolio(model, inputs), partial(evaluate, "price"))
    except InputError as error:
        return Answer([[clip(_refusal(str(error)))]])
    frame = valuation.portfolio.frame
    texts = [text and clip(text) for text in map(valuation.words, range(frame.size))]
    return Answer([texts[at : at + frame.width] for at in range(0, frame.size, frame.width)])


def solve(
    model: Grid | None = None,
    input_name: Grid | None = None,
    target_price: Grid | None = None,
    *inputs: Grid | None,
) -> Answer:
    names = [cell for row in input_name or () for cell in row]
    if len(names) != 1 or not isinstance(names[0], str) or is_blank(names[0]):
        raise InputError('input_name must be one name, such as "strike"')
    if target_price is None:
        raise InputError("target_price is missing")
    if len(target_price) > 1 and layout.has_labels(target_price, frozenset()):
        target_price = target_price[1:]  # a column of prices, taken with its header
    portfolio = Portfolio(model, inputs, extra=TARGET, extra_cells=target_price, free=names[0])

    def run(part: Part) -> Result:
        return find(part.model, part.book, portfolio.extra[part.rows], str(portfolio.free))

    return Valuation(portfolio, run).surface()


def ladder(
    model: Grid | None = None,
    spot_shocks: Grid | None = None,
    vol_shocks: Grid | None = None,
    *inputs: Grid | None,
) -> Answer:
    """Spot runs down and vol across, unless the shocks themselves lie the other way round."""
    spots, vols = _Shocks("spot_shocks", spot_shocks), _Shocks("vol_shocks", vol_shocks)
    portfolio = Portfolio(model, inputs, extra=QUANTITY)
    for trade in sorted(portfolio.faults)[:1]:
        raise InputError(f"trade {trade + 1}: {portfolio.faults[trade]}")
    ladders = [
        (part, revalue(part.model, part.book, portfolio.extra[part.rows], spots.sizes, vols.sizes))
        for part in portfolio.parts
    ]
    profit = np.sum([each.profit for _, each in ladders], axis=0)
    cells = np.where(np.isfinite(profit), profit.astype(object), np.array(CellError.NUM))
    cells[spots.faulty], cells[:, vols.faulty] = CellError.VALUE, CellError.VALUE
    cells[spots.blank], cells[:, vols.blank] = None, None
    turned = not spots.run_down and not vols.run_across and (spots.run_across or vols.run_down)

    def reason(row: int, column: int) -> str:
        down, across = (column, row) if turned else (row, column)
        if spots.faulty[down] or vols.faulty[across]:
            return _refusal("this shock is not a number")
        for part, each in ladders:
            if (culprit := each.culprit[down, across]) >= 0:
                return _refusal(f"trade {part.rows[culprit] + 1}: {each.explain(down, across)}")
        return "Every trade was priced."

    return Answer((cells.T if turned else cells).tolist(), reason)


class _Shocks:
    """A row or a column of shocks. One that is blank or faulty has a size of zero."""

    def __init__(self, name: str, grid: Grid | None) -> None:
        if grid is None or all(map(layout.is_blank_row, grid)):
            raise InputError(f"{name} is missing; give 0 for none")
        entries: Sequence[layout.Entry] = [layout.entry(name, grid)]
        frame = Frame(entries)
        if min(frame.height, frame.width) > 1 or frame.size > MAX_SHOCKS:
            raise InputError(f"{name} must be one row or column of at most {MAX_SHOCKS:,} cells")
        self.run_down, self.run_across = frame.height > 1, frame.width > 1
        cells = np.ravel(frame.values(entries[0])).tolist()
        sizes: Floats = np.array([np.nan if isinstance(c, str) else c for c in cells], np.float64)
        self.blank = ~np.isin(np.arange(frame.size), frame.rows)
        self.faulty = ~np.isfinite(sizes) & ~self.blank
        self.sizes = np.where(np.isfinite(sizes), sizes, 0.0)
