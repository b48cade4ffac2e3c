"""A blotter's results, brought back into the order of its trades."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from minmc_xl.arrays import Flags, Floats
from minmc_xl.errors import InputError
from minmc_xl.portfolio.blotter import Blotter, Part
from minmc_xl.pricing import Result
from minmc_xl.pricing.evaluation import What


class Valuation:
    """Arrays have one entry for each place in the blotter's frame."""

    def __init__(self, blotter: Blotter, run: What | Callable[[Part], Result]) -> None:
        self.blotter = blotter
        self.results: list[tuple[Part, Result]] = []
        for part in blotter.parts:
            try:
                result = run(part) if callable(run) else part.model.evaluate(part.book, run)
                self.results.append((part, result))
            except InputError as error:
                blotter.refuse_model(part.rows, error)

    @cached_property
    def values(self) -> dict[str, Floats]:
        """NaN for a blank or a refused trade, and for a value that its model lacks."""
        size = self.blotter.frame.size
        if len(self.results) == 1 and len(self.results[0][0].rows) == size:
            return self.results[0][1].values
        values: dict[str, Floats] = {}
        for part, result in self.results:
            for name, column in result.values.items():
                if name not in values:
                    values[name] = np.full(size, np.nan)
                values[name][part.rows] = column
        return values

    @cached_property
    def refused(self) -> Flags:
        refused = np.zeros(self.blotter.frame.size, dtype=bool)
        for part, result in self.results:
            refused[part.rows] = result.refused
        if self.blotter.faults:
            refused[list(self.blotter.faults)] = True
        return refused

    @property
    def unreadable(self) -> list[int]:
        """The refused trades whose inputs could not be read, as against those with no value."""
        rows = (part.rows[list(part.book.unreadable)].tolist() for part, _ in self.results)
        return [*self.blotter.faults, *(row for some in rows for row in some)]

    @property
    def engines(self) -> list[str | None]:
        """The kind of engine that answered for each trade."""
        names = np.full(self.blotter.frame.size, None)
        for part, result in self.results:
            names[part.rows] = result.engine_names()
        return list(names)

    def refusal(self, trade: int) -> str | None:
        """Why the trade at that place was refused, if it was."""
        if trade in self.blotter.faults:
            return self.blotter.faults[trade]
        for result, at in self._find(trade):
            return None if result.source[at] else result.explain(at)
        return None

    def words(self, trade: int) -> str | None:
        """Who answered for the trade at that place, or why it was refused. None for a blank."""
        if reason := self.refusal(trade):
            return refused(reason)
        for result, at in self._find(trade):
            return " ".join([*self.blotter.warnings, result.explain(at)])
        return None

    def _find(self, trade: int) -> Iterator[tuple[Result, int]]:
        for part, result in self.results:
            at = int(part.rows.searchsorted(trade))
            if at < len(part.rows) and part.rows[at] == trade:
                yield result, at


def refused(reason: str) -> str:
    return f"Refused: {reason}."
