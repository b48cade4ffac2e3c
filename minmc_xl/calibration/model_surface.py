"""A model's implied vols at the quoted options, for one set of parameters."""

from functools import cached_property

import numpy as np

from minmc_xl import black
from minmc_xl.arrays import Columns, Flags, Floats
from minmc_xl.calibration.parameters import Space
from minmc_xl.pricing import Book, Model
from minmc_xl.quotes import Quotes
from minmc_xl.reference.implied import implied_vol

BUMP = 1e-4
_SMALLEST_PRICE = 2e-15
"""Of the forward. The reference cannot tell a smaller time value from zero."""


def has_exact_prices(model: Model) -> bool:
    return model.reference is not None and model.reference.estimate is None


def contracts(model: Model, quotes: Quotes, parameters: dict[str, float]) -> Book:
    """Each quote's out-of-the-money option on a unit forward, with any free parameter at 0."""
    ratio = quotes.strike / quotes.forward
    terms = {"spot": 1.0, "strike": ratio, "expiry": quotes.expiry, "rate": 0.0, "dividend": 0.0}
    book = model.book(dict.fromkeys(model.card.parameters, 0.0) | parameters | terms)
    book.columns["option_type"][:] = ratio < 1
    return book


class ModelSurface:
    """The network's `vols` and `slopes`, (coordinates, quotes), and the reference's on demand.

    Where `covered` is false the network extrapolates, which may steer a search but is no result.
    """

    def __init__(self, model: Model, space: Space, contracts: Book, x: Floats) -> None:
        self.x, self._model, self._space = x, model, space
        self._book = book = Book(contracts.names, contracts.matrix.copy(), contracts.shape)
        book.matrix[space.rows] = space.values(x)[:, None]
        if model.card.output == "implied_vol":
            vols, covered, gradient = model.network.run(book.matrix, 1)
            slopes = gradient[space.rows]
        else:
            values = model.evaluate(book, "jacobian").values
            vols = values["implied_vol"]
            slopes = np.reshape([values[f"d_{name}"] for name in space.free], (len(x), len(vols)))
            covered = np.isfinite(vols)
        if not np.isfinite(vols.sum() + slopes.sum()):
            lost = ~np.isfinite(vols + slopes.sum(axis=0))
            vols[lost], slopes[:, lost], covered[lost] = 0.0, 0.0, False
        self.vols: Floats = vols
        self.slopes: Floats = slopes * space.slopes(x)[:, None]
        self.covered: Flags = covered

    def exact_vols(self, rows: Flags) -> Floats:
        """Every quote's vol that is known so far, which includes `rows`."""
        prices, vols = self._exact[:2]
        if (rows := rows & np.isnan(prices)).any():
            columns = self._columns(self._book.matrix[:, rows])
            prices[rows] = self._prices(columns)
            sign = 1 - 2 * columns["option_type"]
            vols[rows] = implied_vol(prices[rows], 1.0, columns["strike"], columns["expiry"], sign)
        return vols

    def exact_slopes(self, rows: Flags) -> Floats:
        """Likewise, from one-sided differences, for rows whose exact vols are known."""
        (prices, vols), slopes = self._exact[:2], self._exact[2:]
        if (rows := rows & np.isnan(slopes).any(axis=0)).any():
            x, space, matrix = self.x, self._space, self._book.matrix[:, rows]
            bumps = np.where(x + BUMP > space.high, -BUMP, BUMP)
            trials = np.tile(matrix, len(x))
            trials[space.rows] = space.values(x + np.diag(bumps)).T.repeat(matrix.shape[1], axis=1)
            moves = self._prices(self._columns(trials)).reshape(len(x), -1) - prices[rows]
            columns = self._columns(matrix)
            root = np.sqrt(columns["expiry"])
            vega = root * black.partials(columns["spot"], columns["strike"], vols[rows] * root, 1).s
            found = moves / (bumps[:, None] * vega)
            slopes[:, rows] = np.where(np.isfinite(found), found, 0.0)
        return slopes

    @property
    def unresolved(self) -> int:
        """How many exact prices were too small to tell. Their vols are upper bounds."""
        return int(np.count_nonzero(self._exact[0] == _SMALLEST_PRICE))

    @cached_property
    def _exact(self) -> Floats:
        """Rows of prices, vols and then slopes; NaN until they are asked for."""
        return np.full((2 + len(self.x), len(self.vols)), np.nan)

    def _columns(self, matrix: Floats) -> Columns:
        return dict(zip(self._book.names, matrix, strict=True))

    def _prices(self, columns: Columns) -> Floats:
        assert self._model.reference
        prices = self._model.reference.exact(columns)
        return np.where(prices <= 0, _SMALLEST_PRICE, prices)
