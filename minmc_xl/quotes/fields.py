"""From a table of cells to a batch of numbers, in years and decimals."""

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.quotes import symbols
from minmc_xl.quotes.batch import Batch
from minmc_xl.quotes.bid_ask import Quoted, RemainingCells, read_quoted
from minmc_xl.quotes.columns import EXPIRY_KEYS, STRIKE_KEYS
from minmc_xl.quotes.selection import Calendar, one_underlying
from minmc_xl.quotes.settings import Settings
from minmc_xl.quotes.symbols import Pillar
from minmc_xl.quotes.table import QuoteTable
from minmc_xl.tables.headings import heading
from minmc_xl.tables.numbers import Numbers

_POSITIVE = ("spot", "forward", "discount")
_RATES = ("rate", "dividend")
_SURELY_DECIMAL, _SURELY_PERCENT = 0.2, 1.0


class Fields:
    """Reads a table into `batch`, sorted by expiry and strike.

    Its columns are side, pillar, bid, ask and mid (in `quoted.measure`), price (a mid price, or
    NaN), and any of spot, forward, discount, rate, dividend, weight, age and volume.
    """

    def __init__(self, table: QuoteTable, numbers: Numbers, settings: Settings, notes: list[str]):
        self._settings = settings
        table, self.underlying = one_underlying(table, settings, notes)
        _expand_symbols(table)
        calendar = Calendar(table, numbers, settings, notes)
        self._table = table = calendar.one_date(table)
        expiry, expiry_key = calendar.expiries(table)
        self.valuation_date = calendar.valuation_date
        self.batch = batch = Batch(notes, row=np.array(table.cells["row"], float), expiry=expiry)
        self._source = source = RemainingCells(table, numbers, batch)
        if (age := calendar.ages(table)) is not None:
            batch["age"] = age
        strike_key = table.first_of(STRIKE_KEYS)
        if strike_key is None:
            raise InputError("no column of strikes goes with the quotes; set columns to name one")
        source.require_unrivalled(strike_key, "strike")
        self._read_strikes(strike_key)
        self._read_sides()
        source.drop_unreadable(np.isnan(batch["expiry"]), "expiry", expiry_key)
        source.drop_unreadable(np.isnan(batch["strike"]), "strike", strike_key)
        source.drop_unreadable(np.isnan(batch["side"]), "option type", "option_type")
        batch.sort()

        self.strike_heading = table.headings[strike_key]
        self.strikes_in_percent = bool(source.has_percent_sign(strike_key).any())
        self.by_delta = strike_key == "delta" or bool((batch["pillar"] > Pillar.ATM).any())
        self.quoted: Quoted = read_quoted(source, settings, by_delta=self.by_delta)
        self._read_market()

    def _read_strikes(self, key: str) -> None:
        cells = self._table.cells[key]
        strikes, pillars = self._source.values(key), np.zeros(len(cells))
        rest = np.flatnonzero(np.isnan(strikes)).tolist()
        found = symbols.each_distinct(symbols.pillar, [cells[index] for index in rest])
        for index, pillar in zip(rest, found, strict=True):
            if pillar:
                pillars[index], strikes[index] = pillar
        self.batch.update(strike=strikes, pillar=pillars)

    def _read_sides(self) -> None:
        cells = self._table.cells
        sides = np.array(cells["side"], dtype=np.float64)
        if "option_type" in cells:
            written = np.array(symbols.each_distinct(symbols.side, cells["option_type"]))
            sides = np.where(sides == 0, written, sides)
        elif self._settings.option_type is not None:
            sides[sides == 0] = self._settings.option_type
        self.batch["side"] = sides

    def _read_market(self) -> None:
        batch, table = self.batch, self._table
        given = {key: getattr(self._settings, key) for key in (*_POSITIVE, *_RATES)}
        keys = [*given, "weight", *["volume"] * self.quoted.from_last]
        written = [key for key in keys if key in table.cells and given.get(key) is None]
        for key in written:
            if not np.isnan(values := self._source.values(key)).all():
                batch[key] = values
        self._scale_rates()
        for key, value in given.items():
            if value is not None:
                batch[key] = np.full(batch.size, value)
                if key in table.cells and key not in table.from_title:
                    batch.notes.append(f"The setting {key} replaces the file's own column.")
            elif key in batch and key in table.from_title:
                batch.notes.append(f"The {key}, {batch[key][0]:.10g}, comes from the title.")
        unused = {"volume", *("spot", "dividend") * ("forward" in batch)}
        for key in written:
            if key in batch and key not in unused:
                low = 0 if key in _POSITIVE else -1 if key in _RATES else -1e-300
                high = 2 if key in ("discount", *_RATES) else 1e100
                self._source.drop_unreadable(~((batch[key] > low) & (batch[key] <= high)), key, key)

    def _scale_rates(self) -> None:
        """A column of rates is in percent if it plainly is, or if its neighbours are."""
        batch, headings = self.batch, self._table.headings
        plain = {key: ~self._source.has_percent_sign(key) for key in _RATES if key in batch}
        sizes = {key: _size(batch[key][rows]) for key, rows in plain.items()}
        in_percent = any(size > _SURELY_PERCENT for size in sizes.values())
        for key, size in sizes.items():
            doubtful = size > _SURELY_DECIMAL
            marked = "percent" in headings[key].ideas
            if size and (in_percent or marked or (doubtful and self.quoted.in_percent)):
                batch[key] = np.where(plain[key], batch[key] / 100, batch[key])
                batch.notes.append(f"{headings[key].text} was read as a {key} in percent.")
            elif doubtful:
                raise InputError(
                    f"{headings[key].text} reaches {size:g}, which may be {size:g}% or "
                    f"{100 * size:g}%; write it with a % sign, or set {key}"
                )


def _size(rates: Floats) -> float:
    """How large the rates get, whatever a stray cell or two may hold."""
    sizes = np.abs(rates[~np.isnan(rates)])
    return float(np.quantile(sizes, 0.9, method="lower")) if len(sizes) else 0.0


def _expand_symbols(table: QuoteTable) -> None:
    """Take from the contract symbols whatever has no column of its own."""
    lacking = {
        "expiry_date": not table.first_of(EXPIRY_KEYS),
        "strike": "strike" not in table.cells,
        "option_type": "option_type" not in table.cells and not any(table.cells["side"]),
    }
    if "symbol" not in table.cells or not any(lacking.values()):
        return
    contracts = [symbols.contract(cell) or (cell, cell, cell) for cell in table.cells["symbol"]]
    for (key, is_lacking), cells in zip(lacking.items(), zip(*contracts, strict=True), strict=True):
        if is_lacking:
            table.cells[key], table.headings[key] = list(cells), heading(key)
