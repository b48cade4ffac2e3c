"""The engines that stand behind each bundled model's network, in the order to try them."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from minmc_xl import reference
from minmc_xl.engines.budget import out_of_time
from minmc_xl.engines.interface import Engine, Prices, Trades
from minmc_xl.reference.base import take

_SLOW = {
    "black-scholes-asian": "finite differences",
    "heston-asian": "finite differences",
    "black-scholes-barrier": "finite differences",
    "heston-barrier": "finite differences",
    "heston-forward-start": "formula",
    "rough-bergomi": "simulation",
}


@dataclass(frozen=True)
class _FlatEngine:
    """A reference, for rows on flat rates with no rebate and no digital."""

    model: str
    name: str
    method: str
    slow: bool

    def value(self, trades: Trades) -> Prices:
        columns = dict(trades.columns)
        if self.model == "black-scholes-barrier":
            variance = columns["vol"] ** 2
            columns |= dict.fromkeys(("kappa", "sigma", "rho"), 0 * variance)
            columns |= {"v0": variance, "theta": variance}
        pricer = reference.find(self.model.replace("black-scholes-barrier", "heston-barrier"))
        assert pricer
        plain = np.ones(len(trades), dtype=bool)
        for term in ("payoff", "rebate"):
            plain &= columns.get(term, 0) == 0
        if trades.curves is not None:
            plain &= np.array([curves is None for curves in trades.curves], dtype=bool)
        found = np.full((2, len(trades)), np.nan)
        if not self.slow:
            found[0, plain] = pricer.exact(take(columns, plain))
            return Prices(found[0], 0 * found[0])
        for row in np.flatnonzero(plain):
            if not out_of_time():
                found[:, [row]] = pricer.check(take(columns, slice(row, row + 1)))
        return Prices(*found)


@cache
def engines_for(name: str | None) -> tuple[Engine, ...]:
    """Formulas, then finite differences, then simulation, for the reference that a card names."""
    if name in ("black-scholes", "heston", "bates"):
        return (_FlatEngine(name, "formula", "a closed form or a Fourier integral", False),)
    if name not in _SLOW:
        return ()
    return (
        _FlatEngine(name, "formula", "the contract's terms, or a tight bound", False),
        _FlatEngine(name, _SLOW[name], _SLOW[name], True),
    )


def check(name: str | None, trades: Trades) -> Prices:
    """The most accurate independent estimate. NaN where there is none, or time ran out."""
    if name is None or not engines_for(name):
        return Prices(*np.full((2, len(trades)), np.nan))
    return _FlatEngine(name, "", "", True).value(trades)
