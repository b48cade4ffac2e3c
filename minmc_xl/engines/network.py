"""A trained network as an engine: it answers inside its domain, with exact derivatives."""

from functools import cached_property

import numpy as np

from minmc_xl.arrays import Flags, Floats
from minmc_xl.engines.european import European
from minmc_xl.engines.interface import Derivatives, Prices, Trades
from minmc_xl.surrogate.network import Network

_BP = 1e-4


class NetworkEngine:
    """Beside `value` it works on matrices of shape (inputs, rows), with flat rates.

    Each of those methods also returns where the network answers; elsewhere its values mean nothing.
    """

    name = "network"
    slow = False

    def __init__(self, network: Network) -> None:
        self._network = network
        self._card = card = network.card
        self._gives_vol = card.output == "implied_vol"
        self._names = [item.name for item in card.inputs]
        self.method = f"the {card.name} network"

    @cached_property
    def _european(self) -> European:
        return European(self._card)

    def value(self, trades: Trades) -> Prices:
        """The error is the 99th percentile that validation measured, at this trade's size."""
        matrix = np.array([trades.columns[name] for name in self._names])
        price, covered = self.price(matrix)
        errors, recipe = self._card.errors, self._card.recipe
        if "iv_p99_bp" in errors and self._gives_vol:
            vol, _ = self._network.run(matrix)
            error = _BP * errors["iv_p99_bp"] * self._european.vega(matrix, vol)
        elif "price_p99_bp" in errors:
            size = recipe.get("contract", {}).get("notional") or trades.columns["spot"]
            error = _BP * errors["price_p99_bp"] * size
        else:
            error = np.array(errors.get("error_rms", np.nan))
        return Prices(np.where(covered, price, np.nan), np.where(covered, error, np.nan))

    def price(self, matrix: Floats) -> tuple[Floats, Flags]:
        value, covered = self._network.run(matrix)
        if self._gives_vol:
            # numpy is several times faster on a scalar than on an array of one
            rows = 0 if len(value) == 1 else slice(None)
            value[rows] = self._european.price(matrix[:, rows], value[rows])
        return value, covered

    def derivatives(self, matrix: Floats) -> tuple[Derivatives, Flags]:
        value, covered, gradient, curvature = self._network.run(matrix, 2)
        if self._gives_vol:
            return self._european.derivatives(matrix, value, gradient, curvature), covered
        return Derivatives(value, gradient, curvature), covered

    def implied_vol(self, matrix: Floats, *, by_parameter: bool) -> tuple[list[Floats], Flags]:
        """A European's vol, and if asked for its derivative by each parameter."""
        if not self._gives_vol:
            matrix = self._european.out_of_the_money(matrix)
        vol, covered, *gradient = self._network.run(matrix, int(by_parameter))
        if not self._gives_vol:
            vol = self._european.implied_vol(matrix, np.where(covered, vol, np.nan))
            gradient = [slope / self._european.vega(matrix, vol) for slope in gradient]
        names = self._card.parameters if by_parameter else ()
        return [vol, *(gradient[0][self._names.index(name)] for name in names)], covered
