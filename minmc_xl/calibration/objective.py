"""A fit's residuals and their Jacobian, from the network, from the reference, or from both."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Flags, Floats
from minmc_xl.calibration.least_squares import Point
from minmc_xl.calibration.model_surface import BUMP, ModelSurface
from minmc_xl.calibration.parameters import Space
from minmc_xl.pricing import Book, Model

_GOOD_ENOUGH = 1e-3
"""Outside its domain, the network's slopes still steer while its vol is this close to exact."""
_MARGIN = 0.01
"""A confined search is pushed back once it is within this share of a limit of the domain."""


@dataclass
class Objective:
    """Weighted errors in implied vol, whose length is the RMSE; then the pull to the prior."""

    model: Model
    space: Space
    book: Book
    market: Floats
    weights: Floats
    prior: Floats
    """A point of the space, NaN where a parameter is not pulled."""
    prior_weight: float
    _latest: ModelSurface | None = field(default=None, init=False)

    def take(self, rows: NDArray[np.intp]) -> "Objective":
        """The same fit to some of the quotes."""
        book = self.book.take(rows)
        return replace(self, book=book, market=self.market[rows], weights=self.weights[rows])

    def on_network(self, x: Floats) -> Point:
        """Outside the domain this extrapolates, which may steer a search but is never a result."""
        surface = self._surface(x)
        return self._point(surface, surface.vols, lambda: surface.slopes)

    def within_domain(self, x: Floats) -> Point:
        """`on_network`, with a wall at each limit that depends on the parameters alone."""
        point = self.on_network(x)
        trials = x + BUMP * np.eye(len(x) + 1, len(x), -1)
        matrix = np.repeat(self.book.matrix[:, :1], len(trials), axis=1)
        matrix[self.space.rows] = self.space.values(trials).T
        limits, low, high = self._walls
        measures = self.model.network.measures(matrix)[limits].T
        size = np.maximum(np.abs(np.where(measures < low, low, high)), _MARGIN)
        beyond = (measures - measures.clip(low, high)) / size
        jacobian = np.hstack([point.jacobian, (beyond[1:] - beyond[0]) / BUMP])
        residuals = np.concatenate([point.residuals, beyond[0]])
        return Point(x, residuals, lambda: jacobian, point.vols, point.covered)

    def walls_met(self, point: Point) -> list[str]:
        """The limits that are pushing back at a point that `within_domain` gave."""
        beyond = point.residuals[len(self.market) + np.count_nonzero(self._pulled) :]
        if not beyond.any():
            return []
        limits = np.flatnonzero(self._walls[0])[beyond != 0]
        return [self.model.card.domain[index].name for index in limits]

    def on_both(self, x: Floats) -> Point:
        """The network inside its domain, and the reference outside it."""
        surface = self._surface(x)
        return self._mixed(surface, ~surface.covered, exact_slopes=False)

    def on_reference(self, x: Floats) -> Point:
        """The reference's vols, with the network's slopes wherever its vols are good."""
        return self._mixed(self._surface(x), np.ones(len(self.market), bool), exact_slopes=False)

    def on_reference_alone(self, x: Floats) -> Point:
        return self._mixed(self._surface(x), np.ones(len(self.market), bool), exact_slopes=True)

    def _mixed(self, surface: ModelSurface, priced: Flags, *, exact_slopes: bool) -> Point:
        vols = np.where(priced, surface.exact_vols(priced), surface.vols)
        errors = vols - surface.vols
        bumped = exact_slopes | (~surface.covered & ~(np.abs(errors) < _GOOD_ENOUGH))
        point = self._point(
            surface, vols, lambda: np.where(bumped, surface.exact_slopes(bumped), surface.slopes)
        )
        point.network_error = float(np.linalg.norm((self._scale * errors)[~bumped]))
        point.unresolved = surface.unresolved
        return point

    def _surface(self, x: Floats) -> ModelSurface:
        """Each stage of a fit starts where the last one ended, so the latest surface is kept."""
        if self._latest is None or self._latest.x is not x:
            self._latest = ModelSurface(self.model, self.space, self.book, x)
        return self._latest

    def _point(self, surface: ModelSurface, vols: Floats, slopes: Callable[[], Floats]) -> Point:
        x, residuals = surface.x, self._scale * (vols - self.market)
        if not self._pulled.any():
            return Point(x, residuals, lambda: slopes() * self._scale, vols, surface.covered)
        pull = self.prior_weight * np.eye(len(x))[:, self._pulled]
        residuals = np.concatenate([residuals, self.prior_weight * (x - self.prior)[self._pulled]])
        return Point(
            x, residuals, lambda: np.hstack([slopes() * self._scale, pull]), vols, surface.covered
        )

    @cached_property
    def _scale(self) -> Floats:
        return np.sqrt(self.weights / self.weights.sum())

    @cached_property
    def _pulled(self) -> Flags:
        return ~np.isnan(self.prior)

    @cached_property
    def _walls(self) -> tuple[Flags, Floats, Floats]:
        """The limits, other than a parameter's own, that two unlike contracts measure alike."""
        probe = self.book.take(np.zeros(2, dtype=np.intp))
        probe.matrix[self.space.rows] = self.space.values(self.space.middle)[:, None]
        probe.columns["expiry"][:] = 0.3, 0.7
        probe.columns["strike"][:] = 0.9, 1.05
        first, second = self.model.network.measures(probe.matrix).T
        domain = self.model.card.domain
        limits = np.isclose(first, second) & [limit.name not in probe.names for limit in domain]
        low, high = np.array([(limit.low, limit.high) for limit in domain])[limits].T
        return limits, low + _MARGIN * np.abs(low), high - _MARGIN * np.abs(high)
