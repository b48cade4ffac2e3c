"""From a table of cells to a batch of numbers, in years and decimals."""

import re
from collections import Counter
from itertools import compress
from typing import Any

import numpy as np

from minmc_xl.arrays import Flags, Floats
from minmc_xl.errors import InputError
from minmc_xl.quotes import symbols
from minmc_xl.quotes.batch import Batch
from minmc_xl.quotes.bid_ask import Quoted, RemainingCells, read_quoted
from minmc_xl.quotes.columns import EXERCISE_STYLES, EXPIRY_KEYS, MEASURES, STRIKE_KEYS
from minmc_xl.quotes.expiries import Calendar
from minmc_xl.quotes.settings import Settings
from minmc_xl.quotes.symbols import Pillar
from minmc_xl.quotes.table import QuoteTable
from minmc_xl.quotes.underlyings import one_underlying
from minmc_xl.tables import vocabulary
from minmc_xl.tables.grids import is_blank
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
        self._settings, self._numbers = settings, numbers
        table, self.underlying = one_underlying(table, settings, notes)
        _expand_symbols(table)
        calendar = Calendar(table, numbers, settings, notes)
        self._table = table = calendar.one_date(table)
        expiry, expiry_key = calendar.expiries(table)
        self.valuation_date = calendar.valuation_date
        self.batch = batch = Batch(notes, row=np.array(table.cells["row"], float), expiry=expiry)
        batch.rejections += table.left_out
        self._source = source = RemainingCells(table, numbers, batch)
        if (age := calendar.ages(table)) is not None:
            batch["age"] = age
        strike_key = table.first_of(STRIKE_KEYS)
        if strike_key is None:
            raise InputError("no column of strikes goes with the quotes; set columns to name one")
        table.require_unrivalled(strike_key, "strike")
        self._read_strikes(strike_key)
        self._pass_over_text()
        self._read_sides()
        source.drop_unreadable(np.isnan(batch["expiry"]), "expiry", expiry_key)
        source.drop_unreadable(np.isnan(batch["strike"]), "strike", strike_key)
        source.drop_unreadable(np.isnan(batch["side"]), "option type", "option_type")
        source.note_loose_names([expiry_key, strike_key])
        self.exercise = settings.exercise or self._read_exercise()
        batch.sort()

        self.strike_heading = table.headings[strike_key]
        self.strikes_in_percent = bool(source.has_percent_sign(strike_key).any())
        self.by_delta = strike_key == "delta" or bool((batch["pillar"] > Pillar.ATM).any())
        self.quoted: Quoted = read_quoted(source, settings, by_delta=self.by_delta)
        self._read_market()
        self._require_whole_carry()

    def _read_strikes(self, key: str) -> None:
        cells = self._table.cells[key]
        strikes, pillars = self._source.values(key), np.zeros(len(cells))
        sides = np.array(self._table.cells["side"], dtype=np.float64)
        rest = np.flatnonzero(np.isnan(strikes)).tolist()
        texts = [cells[index] for index in rest]
        found = symbols.each_distinct(symbols.pillar, texts)
        suffixed = symbols.each_distinct(symbols.strike_and_side, texts)
        in_deltas = key != "strike" or self._table.is_grid or self._settings.delta_convention
        if in_deltas or any(one and not other for one, other in zip(found, suffixed, strict=True)):
            _refuse_market_strangles(set(compress(texts, found)))
            for index, pillar in zip(rest, found, strict=True):
                if pillar:
                    pillars[index], strikes[index] = pillar
        elif any(suffixed):
            strikes[rest] = self._numbers.column([item[0] if item else "" for item in suffixed])
            sides[rest] = [item[1] if item else 0 for item in suffixed]
        self.batch.update(strike=strikes, pillar=pillars, side=sides)

    def _pass_over_text(self) -> None:
        """A row with no strike and no quote, such as a heading or a footnote, is not an option."""
        is_text = np.isnan(self.batch["strike"])
        rows = np.flatnonzero(is_text).tolist()
        for key in self._table.quote_keys(*MEASURES) if rows else ():
            cells = self._table.cells[key]
            is_text[rows] &= np.isnan(self._numbers.column([cells[row] for row in rows]))
        if is_text.any():
            self.batch.keep(~is_text)

    def _read_sides(self) -> None:
        sides, table = self.batch["side"], self._table
        if sides.all():
            return
        if "option_type" in table.cells:
            table.require_unrivalled("option_type", "option_type")
            self._source.note_loose_names(["option_type"])
            written = np.array(
                symbols.each_distinct(symbols.side, self._source.cells("option_type"))
            )
            self.batch["side"] = np.where(sides == 0, written, sides)
            self._require_known_types("option_type", np.isnan(self.batch["side"]), fewest=1)
        elif "unknown_type" in table.cells and not sides.any():
            self._require_known_types("unknown_type", sides == 0, fewest=2)
        if "option_type" not in table.cells and self._settings.option_type is not None:
            sides[sides == 0] = self._settings.option_type

    def _require_known_types(self, key: str, unknown: Flags, *, fewest: int) -> None:
        """Refuse `fewest` or more words that stand for options throughout. Strays are dropped."""
        cells = compress(self._source.cells(key), unknown & (self.batch["strike"] > 0))
        counts = Counter(str(cell).strip()[:30] for cell in cells if not is_blank(cell))
        words = [word for word, count in counts.items() if count > max(1, self.batch.size / 20)]
        if len(words) >= fewest:
            name = self._table.headings[key].text
            shown, word = " and ".join(map(repr, sorted(words)[:3])), min(words)
            remedy = f", or set columns to say which, as in call={word} or put={word}"
            is_word = word[0].isalpha() and word not in ("True", "False")
            raise InputError(f"{name} holds {shown}; write call and put{remedy * is_word}")

    def _read_exercise(self) -> str | None:
        cells = set(self._source.cells("exercise")) if "exercise" in self._table.cells else ()
        styles = {vocabulary.choice_of(cell, EXERCISE_STYLES) for cell in cells}
        return next((style for style in ("american", "european") if style in styles), None)

    def _read_market(self) -> None:
        batch, table = self.batch, self._table
        given = {key: getattr(self._settings, key) for key in (*_POSITIVE, *_RATES)}
        keys = [*given, "weight", *["volume"] * self.quoted.from_last]
        written = [key for key in keys if key in table.cells and given.get(key) is None]
        for key in written:
            if key == "spot" and key in table.rivals and "forward" in table.cells:
                continue
            if key != "volume":
                table.require_unrivalled(key, key)
                self._source.note_loose_names([key])
            if not np.isnan(values := self._source.values(key)).all():
                batch[key] = values
            if key in _POSITIVE and (values < 0).any():
                at = int(np.nanargmin(values))
                raise InputError(
                    f"the {key} is {values[at]:g} on row {batch['row'][at]:.0f}; it must be "
                    f"positive, so correct it, or set {key} or ignore"
                )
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

    def _require_whole_carry(self) -> None:
        """A borrow cost or a cash dividend is not read, so the spot cannot give the forward."""
        batch, table = self.batch, self._table
        if "carry" not in table.cells or "forward" in batch or self._settings.dividend is not None:
            return
        has_pairs = {-1, 1} <= set(batch["side"][batch["price"] > 0].tolist())
        from_spot = {"spot", "rate", "dividend"} <= batch.keys() or not has_pairs
        if from_spot and np.nan_to_num(self._source.values("carry")).any():
            raise InputError(
                f"{table.headings['carry'].text} changes the forward, and is not read; add a "
                "column of forwards, or set dividend to the whole yield"
            )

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


def _refuse_market_strangles(pillars: set[str]) -> None:
    for name in sorted(pillars):
        if re.search(r"(market|broker|mkt)\W*(str|fly|bf|butterfly)", name, re.IGNORECASE):
            raise InputError(
                f"{name} is a market strangle, and only smile strangles can be read; convert it, "
                "or give the vols of the calls and puts"
            )


def _size(rates: Floats) -> float:
    """How large the rates get, whatever a stray cell or two may hold."""
    sizes = np.abs(rates[~np.isnan(rates)])
    return float(np.quantile(sizes, 0.9, method="lower")) if len(sizes) else 0.0


def _terms(symbol: Any) -> tuple[Any, Any, Any]:
    """A symbol's expiry, strike and type. Those that state a time, the coins', state it in UTC."""
    if terms := symbols.contract(symbol):
        return terms.expiry + " UTC" * (":" in terms.expiry), terms.strike, terms.option_type
    return symbol, symbol, symbol


def _expand_symbols(table: QuoteTable) -> None:
    """Take from the contract symbols whatever has no column of its own."""
    lacking = {
        "expiry_date": not table.first_of(EXPIRY_KEYS),
        "strike": "strike" not in table.cells,
        "option_type": "option_type" not in table.cells and not any(table.cells["side"]),
    }
    if "symbol" not in table.cells or not any(lacking.values()):
        return
    contracts = [_terms(cell) for cell in table.cells["symbol"]]
    for (key, is_lacking), cells in zip(lacking.items(), zip(*contracts, strict=True), strict=True):
        if is_lacking:
            table.cells[key], table.headings[key] = list(cells), heading(key)
