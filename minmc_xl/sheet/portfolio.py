"""From a formula's arguments to a blotter of trades with their markets."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any, cast

from minmc_xl.errors import InputError
from minmc_xl.market import Market
from minmc_xl.market import tables as market_tables
from minmc_xl.portfolio import Blotter, MarketData, labels
from minmc_xl.portfolio.markets import NOT_CONVERGED
from minmc_xl.portfolio.model_names import checked_name, load_named
from minmc_xl.pricing import Model
from minmc_xl.tables import dates, layout, vocabulary
from minmc_xl.tables.broadcast import Frame
from minmc_xl.tables.cells import Grid
from minmc_xl.tables.grids import is_blank
from minmc_xl.tables.layout import Entry

_TABLES = {
    "rate_curve": "rate_curves",
    "dividend_curve": "dividend_curves",
    "cash_dividends": "cash_dividends",
}
_OF_THE_MARKET = {"market", "cash_dividend", "ex_date", *_TABLES}
_AMOUNTS = ("cash_dividend", "cash_dividends")
_SETTLE_QUOTES = ("valuation_date", "spot", "rate", "dividend")


class Arguments:
    """`free` and `extra` are as for `Blotter`."""

    def __init__(
        self,
        model: Grid | None,
        grids: Sequence[Grid | None],
        *,
        free: str | None = None,
        extra: Entry | None = None,
    ) -> None:
        named: Any = one_model(model) if _is_one_cell(model) else None
        self._own = own = named.input_names if named else frozenset()
        self._ranges = ranges = layout.read_arguments(grids, own)
        if named:
            ranges[0].append(Entry("model", [named]))
        elif model is not None and layout.has_labels(model, own):
            ranges.append(layout.read_labelled(model, own))
        elif model is not None:
            ranges[0].append(layout.entry("model", model))
        self._data, warnings = MarketData(), []
        kinds = {_kind(entry.label, own) for entry in chain(*ranges) if type(entry.label) is str}
        if "converged" in kinds and not all(map(_has_converged, self._given("converged"))):
            warnings.append(NOT_CONVERGED)
        if kinds - {None, "converged"}:
            ranges = self._take_markets()
        self.blotter = Blotter(ranges, Frame, self._data, typed=True, free=free, extra=extra)
        self.blotter.warnings += warnings
        self.frame = cast(Frame, self.blotter.frame)

    def _given(self, name: str) -> set[Any]:
        """The distinct values under a label."""
        entries = (e for e in chain(*self._ranges) if isinstance(e.label, str))
        named = (
            e for e in entries if name in (vocabulary.name_of(str(e.label), self._own), e.label)
        )
        return {cell for entry in named for cell in entry.cells if not is_blank(cell)}

    def _take_markets(self) -> list[list[Entry]]:
        """The ranges without what describes markets, which goes to `_data`."""
        ignored = labels.ignored_labels(chain(*self._ranges))
        tables: list[tuple[str, Grid]] = []
        kept: list[list[Entry]] = []
        for at, entries in enumerate(self._ranges):
            kinds = [_kind(entry.label, self._own) for entry in entries]
            if at and _is_dividend_table(entries, kinds):
                columns = [[e.label, *e.cells] for e in entries if e.table]
                tables.append(("cash_dividends", list(zip(*columns, strict=True))))
                continue
            kept.append([])
            if "carried" in kinds:
                self._carry(
                    [e for e, kind in zip(entries, kinds, strict=True) if kind == "carried"]
                )
            by_underlying = at > 0 and any(map(_names_underlying, entries))
            for entry, kind in zip(entries, kinds, strict=True):
                is_column = at > 0 and (by_underlying or len(entry.cells) > 1)
                if kind in _AMOUNTS and (at or entry.width == 1):
                    kept[-1].append(entry._replace(label="cash_dividend"))
                elif (
                    kind in (None, "ex_date", "converged")
                    or vocabulary.key(str(entry.label)) in ignored
                ):
                    kept[-1].append(entry)
                elif kind == "market" and is_column:
                    kept[-1].append(_with_markets(entry))
                elif kind != "carried":
                    tables.append(
                        ("cash_dividends" if kind in _AMOUNTS else str(kind), _grid(entry))
                    )
        for kind, grid in sorted(tables, key=lambda table: table[0] != "market"):
            self._read(kind, grid)
        return kept

    def _carry(self, entries: Sequence[Entry]) -> None:
        """A block that was cut short still serves a formula that gives everything."""
        try:
            market = market_tables.from_carried({str(e.label): e.cells[0] for e in entries})
            self._data.add("carried", [(market.name, market)])
        except InputError as error:
            self._data.add("carried", [(None, str(error))])

    def _read(self, kind: str, grid: Grid) -> None:
        if kind == "market":
            self._data.add("markets", [(market.name, market) for market in self._markets(grid)])
        elif kind == "cash_dividends":
            self._data.add(kind, market_tables.read_cash_dividends(grid, self._today()).items())
        else:
            curves = market_tables.read_zero_curves(grid, self._today(), kind.replace("_", " "))
            self._data.add(_TABLES[kind], curves.items())

    def _markets(self, grid: Grid) -> list[Market]:
        """Quotes that lack a date or a spot take the formula's, but never in place of theirs."""
        try:
            return market_tables.read_markets(grid)
        except InputError as error:
            for settings in self._settings(str(error)):
                with suppress(InputError):
                    return market_tables.read_markets(grid, settings)
            raise

    def _settings(self, wanted: str) -> Iterator[dict[str, Any]]:
        given = {name: self._given(name) for name in _SETTLE_QUOTES}
        single = {name: values.pop() for name, values in given.items() if len(values) == 1}
        if asked := {name: value for name, value in single.items() if name in wanted}:
            yield asked
            yield single

    def _today(self) -> float | None:
        """The one date that tables' dates count from."""
        days = set(map(dates.serial, self._given("valuation_date")))
        markets = (*self._data.markets.values(), *self._data.carried.values())
        days = days or {
            m.valuation_date for m in markets if isinstance(m, Market) and m.valuation_date
        }
        return days.pop() if len(days) == 1 else None


@lru_cache(maxsize=4096)
def _kind(label: str | int, own: frozenset[str]) -> str | None:
    """What a label is, among those that the blotter itself does not read."""
    if isinstance(label, int):
        return None
    if vocabulary.is_carried_market(label):
        return "carried"
    name = vocabulary.name_of(label, own) or vocabulary.key(label)
    return name if name in (*_OF_THE_MARKET, "converged") and name not in own else None


def _has_converged(cell: Any) -> bool:
    return vocabulary.choice_of(cell, ("true", "false")) != "false"


def _names_underlying(entry: Entry) -> bool:
    return vocabulary.name_of(str(entry.label)) == "underlying"


def _is_dividend_table(entries: Sequence[Entry], kinds: Sequence[str | None]) -> bool:
    """Ex-dates and amounts alone are a schedule, not one dividend for each trade."""
    names = {vocabulary.name_of(str(entry.label)) for entry in entries}
    names -= {None, "underlying", "currency"}
    return (
        "ex_date" in kinds
        and names <= {"ex_date", "cash_dividend", "cash_dividends", "dividend"}
        and any(e.table for e in entries)
    )


def _grid(entry: Entry) -> Grid:
    return entry.table or [entry.cells]


def _with_markets(entry: Entry) -> Entry:
    """A column of market files' paths, as a column of markets."""
    paths = {cell for cell in entry.cells if not is_blank(cell)}
    try:
        read = {path: market_tables.read_markets([[path]])[0] for path in paths}
    except InputError as error:
        raise InputError(f"{error}; if {entry.label} is only a description, ignore it") from None
    return entry._replace(cells=[read.get(cell) for cell in entry.cells])  # type: ignore[misc]


def model_name(model: Grid | None) -> str:
    if model is None or not _is_one_cell(model):
        raise InputError('model must be one name, such as "heston"')
    return checked_name(model[0][0])


def one_model(model: Grid | None) -> Model:
    """The model that one cell names."""
    return load_named(model_name(model))


def input_names(model: Grid | None) -> frozenset[str]:
    """All that the model takes, where one cell names it."""
    return one_model(model).input_names if _is_one_cell(model) else frozenset()


def _is_one_cell(grid: Grid | None) -> bool:
    return grid is not None and len(grid) == len(grid[0]) == 1
