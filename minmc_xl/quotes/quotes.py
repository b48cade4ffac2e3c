"""Clean quotes, and the record of those that were dropped on the way."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from minmc_xl.arrays import Flags, Floats
from minmc_xl.errors import InputError
from minmc_xl.tables import dates
from minmc_xl.tables.arrays import as_array, require_aligned
from minmc_xl.tables.numbers import Numbers

MAX_QUOTES = 1_000_000
MAX_VOL = 10.0
MAX_EXPIRY = 100.0

_RANGES = {
    "expiry": (MAX_EXPIRY, "in years"),
    "strike": (1e100, "a price"),
    "forward": (1e100, "a price"),
    "discount": (2.0, "a discount factor"),
    "iv": (MAX_VOL, "a decimal (0.2 for 20%)"),
}


class Dropped(NamedTuple):
    """A quote that is not used. `kind` is a few words to count by; `reason` is a sentence."""

    row: int
    expiry: float
    strike: float
    kind: str
    reason: str


@dataclass(frozen=True)
class Rejection:
    """Quotes dropped for one cause. A chain drops thousands, so reasons are worded on demand."""

    kind: str
    template: str
    row: NDArray[Any]
    expiry: Floats
    strike: Floats
    details: Sequence[NDArray[Any]] = ()

    def __iter__(self) -> Iterator[Dropped]:
        columns = (self.row, self.expiry, self.strike, *self.details)
        for row, expiry, strike, *details in zip(*(c.tolist() for c in columns), strict=True):
            yield Dropped(int(row), expiry, strike, self.kind, self.template.format(*details))


class Quotes:
    """European implied vols, one per element of read-only arrays. The inputs broadcast.

    `expiry` is in years and vols are decimals. `bid_iv` and `ask_iv` are NaN where unknown. `row`
    is each quote's line in its source, and `notes` says what was inferred in reading it.

    `spot`, `underlying` and `valuation_date` are None where unknown; the date is kept as the serial
    number that expiries count from. Unless `discount_is_known`, no discount factor was given or
    implied, and `discount` holds ones.
    """

    def __init__(
        self,
        *,
        expiry: ArrayLike,
        strike: ArrayLike,
        forward: ArrayLike,
        discount: ArrayLike | None = None,
        iv: ArrayLike,
        bid_iv: ArrayLike | None = None,
        ask_iv: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        row: ArrayLike | None = None,
        spot: float | None = None,
        valuation_date: object = None,
        underlying: str | None = None,
        notes: Sequence[str] = (),
        rejections: Sequence[Rejection] = (),
    ) -> None:
        given = {"expiry": expiry, "strike": strike, "forward": forward, "iv": iv}
        optional = {"discount": discount, "bid_iv": bid_iv, "ask_iv": ask_iv}
        optional |= {"weight": weight, "row": row}
        given |= {name: value for name, value in optional.items() if value is not None}
        self._columns = columns = _broadcast(given)
        self._series = next((value for value in given.values() if _has_index(value)), None)
        for name, (high, meaning) in _RANGES.items():
            values = columns.get(name, np.ones(1))
            _require(name, values, (values > 0) & (values <= high), f"{meaning}, above 0", high)
        for name in columns.keys() & {"weight", "row"}:
            _require(name, columns[name], np.isfinite(columns[name]), "a number")
        unknown = np.broadcast_to(np.nan, len(columns["iv"]))
        self.expiry = columns["expiry"]
        self.strike = columns["strike"]
        self.forward = columns["forward"]
        self.discount = columns.get("discount", np.broadcast_to(1.0, len(self.expiry)))
        self.discount_is_known = discount is not None
        self.iv = columns["iv"]
        self.bid_iv = columns.get("bid_iv", unknown)
        self.ask_iv = columns.get("ask_iv", unknown)
        self.weight = columns.get("weight")
        self.row = columns.setdefault("row", np.arange(1.0, len(self) + 1)).astype(np.int64)
        _require("ask_iv", self.ask_iv, ~(self.ask_iv < self.bid_iv), "at least bid_iv")
        self.spot = None if spot is None else _spot(spot)
        self.valuation_date = None if valuation_date is None else _date(valuation_date)
        if not (underlying is None or (isinstance(underlying, str) and underlying.strip())):
            raise InputError(f"underlying is {str(underlying)[:60]!r}; it must be a name")
        self.underlying = underlying and underlying.strip()
        self.notes = tuple(notes)
        self._rejections = tuple(rejections)

    def __len__(self) -> int:
        return len(self.iv)

    def __repr__(self) -> str:
        return f"<Quotes: {self.describe()}>"

    @cached_property
    def dropped(self) -> tuple[Dropped, ...]:
        """Every quote that was not used, in the order of its source."""
        dropped = (item for rejection in self._rejections for item in rejection)
        return tuple(sorted(dropped, key=lambda item: item.row))

    @property
    def dropped_counts(self) -> dict[str, int]:
        """How many quotes were dropped for each kind of reason, commonest first."""
        counts: Counter[str] = Counter()
        for rejection in self._rejections:
            counts[rejection.kind] += len(rejection.row)
        return dict(counts.most_common())

    def describe(self) -> str:
        """One line: what was kept and what was dropped, and why if nothing is left."""
        expiries = len(np.unique(self.expiry))
        text = f"{len(self):,} quotes at {expiries} {'expiry' if expiries == 1 else 'expiries'}"
        if counts := self.dropped_counts:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
            text += f"; dropped: {kinds}"
            if not len(self):
                example = next(iter(max(self._rejections, key=lambda item: len(item.row))))
                text += f" (row {example.row}: {example.reason})"
        return text

    def without(self, rows: Flags, kind: str, reason: str, *details: NDArray[Any]) -> "Quotes":
        """A copy with `rows` dropped. Each of `details` fills one {} of the reason."""
        if not rows.any():
            return self
        where = (self.row[rows], self.expiry[rows], self.strike[rows])
        rejection = Rejection(kind, reason, *where, [detail[rows] for detail in details])
        kept: dict[str, Any] = {name: values[~rows] for name, values in self._columns.items()}
        facts = {name: getattr(self, name) for name in ("spot", "valuation_date", "underlying")}
        return Quotes(**kept | facts, notes=self.notes, rejections=(*self._rejections, rejection))

    def require_in_order(self, name: str, values: object) -> None:
        """Refuse a pandas Series of one value to a quote, unless the quotes have its index."""
        if self._series is not None:
            require_aligned({"the quotes": self._series, name: values})
        elif _has_index(values):
            raise InputError(
                f"{name} has an index, and the quotes have none: reading sorts and drops them; "
                "give the table a column named weight, or an array in the order of quotes.row"
            )

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """A header and one row per quote, with None for an unknown bid or ask."""
        names = ["row", "expiry", "strike", "forward", "discount", "iv"]
        names += ["bid_iv", "ask_iv"] * bool(np.isfinite(self.ask_iv - self.bid_iv).any())
        names += ["weight"] * (self.weight is not None)
        rows = zip(*(getattr(self, name).tolist() for name in names), strict=True)
        return names, [[None if math.isnan(value) else value for value in row] for row in rows]


def _has_index(value: object) -> bool:
    return hasattr(getattr(value, "index", None), "equals")


def _spot(value: object) -> float:
    if not (spot := Numbers([[value]]).cell(value)) > 0:
        raise InputError(f"spot is {str(value)[:60]!r}; it must be one positive number")
    return spot


def _date(value: object) -> float:
    try:
        return dates.serial(value)
    except InputError as error:
        raise InputError(f"valuation_date: {error}") from None


def as_numbers(name: str, value: Any) -> Floats:
    """A caller's numbers, NaN where they are masked or missing. Only a weight may be True."""
    array = as_array(name, value)
    kinds = set(map(type, array.flat)) if array.dtype.kind == "O" else {array.dtype.type}
    if kinds & {bool, np.bool_} and name not in ("weight", "weights"):
        raise InputError(f"{name} holds True or False; it must be numbers")
    try:
        if array.dtype.kind in "bfiuOU" and not kinds & {np.datetime64, np.timedelta64}:
            return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must be numbers; read_quotes reads dates and text")


def _broadcast(given: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    require_aligned(given)
    arrays = {name: as_numbers(name, value) for name, value in given.items()}
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        sizes = ", ".join(f"{name} has {array.shape}" for name, array in arrays.items())
        raise InputError(f"the quotes' sizes do not match: {sizes}") from None
    if math.prod(shape) > MAX_QUOTES:
        raise InputError(f"there are {math.prod(shape):,} quotes; the limit is {MAX_QUOTES:,}")
    columns = {name: np.broadcast_to(array, shape).flatten() for name, array in arrays.items()}
    for column in columns.values():
        column.flags.writeable = False
    return columns


def _require(name: str, values: Floats, good: Flags, allowed: str, high: float = 1e100) -> None:
    if not good.all():
        index = int(good.argmin())
        limit = f" and at most {high:g}" if high < 1e100 else ""
        raise InputError(
            f"{name} is {values[index]:g} at index {index}; it must be {allowed}{limit}"
        )
