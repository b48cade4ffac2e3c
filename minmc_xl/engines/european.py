"""Between a European option's implied vol and its price, on matrices of shape (inputs, rows)."""

from operator import itemgetter

import numpy as np

from minmc_xl import black
from minmc_xl.arrays import Floats
from minmc_xl.engines.interface import Derivatives
from minmc_xl.reference.implied import implied_vol
from minmc_xl.surrogate.card import Card

SMALLEST_TIME_VALUE = 1e-10
"""As a share of the forward. Below it, a price's rounding would show in its implied vol."""

_NAMES = ("spot", "strike", "expiry", "rate", "dividend", "option_type")


class European:
    def __init__(self, card: Card) -> None:
        names = [item.name for item in card.inputs]
        self._index = [names.index(name) for name in _NAMES]
        self._pick = itemgetter(*self._index)

    def _black_terms(self, matrix: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The discounted forward, the discounted strike, the expiry and the sign."""
        spot, strike, expiry, rate, dividend, is_put = self._pick(matrix)
        return (
            spot / np.exp(dividend * expiry),
            strike / np.exp(rate * expiry),
            expiry,
            1.0 - 2.0 * is_put,
        )

    def price(self, matrix: Floats, vol: Floats) -> Floats:
        forward, strike, expiry, sign = self._black_terms(matrix)
        return black.price(forward, strike, vol * np.sqrt(expiry), sign)

    def derivatives(
        self, matrix: Floats, vol: Floats, vol_gradient: Floats, vol_curvature: Floats
    ) -> Derivatives:
        """The chain rule through Black, given the vol's gradient and its curvature in the spot."""
        at_spot, _, at_expiry, at_rate, _, _ = self._index
        spot, _, _, rate, dividend, _ = self._pick(matrix)
        forward, strike, expiry, sign = self._black_terms(matrix)
        root = np.sqrt(expiry)
        by = black.partials(forward, strike, vol * root, sign)
        growth, skew = forward / spot, root * vol_gradient[at_spot]
        gamma = growth * (growth * by.ff + 2 * skew * by.fs) + skew**2 * by.ss
        gamma += root * vol_curvature * by.s
        asset_leg, cash_leg = forward * by.f, strike * by.k
        gradient = vol_gradient * (root * by.s)
        gradient[at_spot] += growth * by.f
        gradient[at_expiry] += by.s * vol / (2 * root) - dividend * asset_leg - rate * cash_leg
        gradient[at_rate] -= expiry * cash_leg
        return Derivatives(asset_leg + cash_leg, gradient, gamma)

    def out_of_the_money(self, matrix: Floats) -> Floats:
        """A copy in which each row is the call or put whose price is all time value."""
        forward, strike, _, _ = self._black_terms(matrix)
        flipped = matrix.copy()
        flipped[self._index[-1]] += (strike < forward) - matrix[self._index[-1]]  # keeps NaN
        return flipped

    def implied_vol(self, matrix: Floats, price: Floats) -> Floats:
        """From out-of-the-money prices; NaN where there is none."""
        forward, strike, expiry, sign = self._black_terms(matrix)
        vol = np.full_like(price, np.nan)
        rows = (price > SMALLEST_TIME_VALUE * forward) & (expiry > 0)
        vol[rows] = implied_vol(price[rows], forward[rows], strike[rows], expiry[rows], sign[rows])
        return vol

    def vega(self, matrix: Floats, vol: Floats) -> Floats:
        forward, strike, expiry, sign = self._black_terms(matrix)
        root = np.sqrt(expiry)
        return root * black.partials(forward, strike, vol * root, sign).s
