"""One underlying's market."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.files import write_atomically
from minmc_xl.market import checks, file, quoted_curves
from minmc_xl.market.curves import Curves, ZeroCurve
from minmc_xl.market.surface import Smiles, Surface

if TYPE_CHECKING:
    from minmc_xl.quotes import Quotes

Rates = float | Mapping[Any, Any] | ZeroCurve


@dataclass(frozen=True, init=False, repr=False)
class Market:
    """A spot with its curves, and perhaps a vol surface. It never changes.

    `rate` and `dividend` (a yield, a borrow cost or a foreign rate) are each a number, or a mapping
    from times to continuous zero rates. `cash_dividends` maps ex-dates to amounts. A time is years,
    a tenor, or a date if there is a `valuation_date`.
    """

    name: str | None
    currency: str | None
    valuation_date: float | None
    """A serial number."""
    spot: float | None
    """None where it is not known, as with quotes that give only forwards."""
    level: float | None
    """The forward at time 0: the spot, or what the forwards imply. None if there are none."""
    curves: Curves
    implied: bool
    """Whether the forwards came from quotes. Another rate then changes only the discounting."""
    discount_is_known: bool
    """False where quotes neither gave nor implied discount factors, which are then 1."""
    smiles: Smiles | None
    """The surface by strike over forward."""

    def __init__(
        self,
        spot: float | None = None,
        *,
        rate: Rates = 0.0,
        dividend: Rates = 0.0,
        cash_dividends: Mapping[Any, Any] | None = None,
        valuation_date: object = None,
        name: str | None = None,
        currency: str | None = None,
    ) -> None:
        today = checks.date(valuation_date)
        spot = None if spot is None else checks.positive("spot", spot)
        curves = Curves(
            checks.curve("rate", rate, today),
            checks.curve("dividend", dividend, today),
            *checks.cash_dividends(cash_dividends, today),
        )
        self._fill(name=name, currency=currency, valuation_date=today, spot=spot, level=spot)
        self._fill(curves=curves, implied=False, discount_is_known=True, smiles=None)
        self._check()

    def _fill(self, **attributes: Any) -> None:
        self.__dict__.update(attributes)

    def _check(self) -> None:
        self._fill(name=checks.name("name", self.name))
        self._fill(currency=checks.name("currency", self.currency))
        if self.level is not None and (taken := self.curves.escrow(np.inf)) >= self.level:
            raise InputError(
                f"cash_dividends are worth {taken:g} today, which leaves nothing of a spot of "
                f"{self.level:g}; give them per share, in the spot's units"
            )

    def replace(self, **attributes: Any) -> "Market":
        """A copy with other values, in their own types, for some of the attributes above."""
        if unknown := attributes.keys() - self.__dataclass_fields__.keys():
            raise TypeError(f"a Market has no attribute {min(unknown)}")
        market = object.__new__(Market)
        market._fill(**self.__dict__ | attributes)
        market._check()
        return market

    @classmethod
    def from_quotes(
        cls, quotes: "Quotes", *, name: str | None = None, currency: str | None = None
    ) -> "Market":
        """The quotes' forwards and discount factors, and a vol surface free of arbitrage."""
        market = cls.curves_from_quotes(quotes)
        market = market.replace(name=market.name if name is None else name, currency=currency)
        return market.with_surface(quotes)

    def with_surface(self, quotes: "Quotes") -> "Market":
        """A copy whose surface is fitted to the quotes' vols, on this market's forwards."""
        from minmc_xl.market.surface_fit import fit_smiles

        return self.replace(smiles=fit_smiles(quotes, self.forward(quotes.expiry)))

    @classmethod
    def curves_from_quotes(cls, quotes: "Quotes") -> "Market":
        """The market, with no surface, that has each expiry's forward and discount factor."""
        from minmc_xl.quotes import Quotes

        if not isinstance(quotes, Quotes):
            raise InputError(f"quotes is a {type(quotes).__name__}; give what read_quotes returns")
        if not len(quotes):
            raise InputError(f"no quotes are left to make a market from: {quotes.describe()}")
        level, curves = quoted_curves.through(quoted_curves.pillars(quotes), quotes.spot)
        market = cls(quotes.spot, valuation_date=quotes.valuation_date, name=quotes.underlying)
        return market.replace(
            level=level, curves=curves, implied=True, discount_is_known=quotes.discount_is_known
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Market":
        """Open a market file, or the market in a fit's JSON."""
        return cls().replace(**file.read(Path(path)))

    @classmethod
    def from_json(cls, content: object) -> "Market":
        """The market that `as_json` gave."""
        return cls().replace(**file.from_json(content, "the market"))

    def as_json(self) -> dict[str, Any]:
        """The object that a market file holds."""
        return file.as_json(self.__dict__)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), file.encode(self.as_json()))

    @property
    def surface(self) -> Surface | None:
        """The vols by absolute strike, for arrays whose bad rows are to be NaN."""
        if self.smiles is None or self.level is None:
            return None
        return Surface(self.smiles, self.level, self.curves)

    def forward(self, time: ArrayLike) -> Floats:
        if self.level is None:
            raise InputError("the market has no spot, and so no forwards; give it a spot")
        return self.curves.forward(self.level, checks.times("time", time, self.valuation_date))

    def discount(self, time: ArrayLike) -> Floats:
        return self.curves.discount(checks.times("time", time, self.valuation_date))

    def implied_vol(self, strike: ArrayLike, expiry: ArrayLike) -> Floats:
        """The surface's Black vol, on the market's forward. The text "90%" is a share of spot."""
        if (surface := self.surface) is None:
            raise InputError("the market has no vol surface; make one with Market.from_quotes")
        strikes, years = checks.options(strike, expiry, self.spot, self.valuation_date)
        vols = surface.implied_vol(strikes, years)
        if np.isnan(vols).any():
            at = int(np.isnan(vols).argmax())
            raise InputError(surface.why_none(strikes.flat[at], years.flat[at]))
        return vols[()]

    def __repr__(self) -> str:
        facts = [] if self.spot is None else [f"spot {self.spot:g}"]
        facts += ["curves from quotes" if self.implied else "curves"]
        facts += [f"{len(self.curves.cash)} cash dividends"] * bool(self.curves.cash)
        facts += ["a vol surface"] * (self.smiles is not None)
        return f"<Market{f' {self.name}' if self.name else ''}: {', '.join(facts)}>"
