"""The result of a calibration, and the checks on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.calibration.least_squares import Point
from minmc_xl.calibration.model_surface import has_exact_prices
from minmc_xl.calibration.objective import Objective
from minmc_xl.errors import InputError
from minmc_xl.market import Market
from minmc_xl.market.summary import inside_spread, rmse
from minmc_xl.quotes import Quotes

_POOR_FIT = 0.05
_TERM_PARAMETERS = ("kappa", "theta")


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Fitted parameters, and how well they fit. Errors are in implied vol, as decimals."""

    model: str
    parameters: dict[str, float]
    standard_errors: dict[str, float]
    """0 for a fixed parameter; infinite for one that the quotes leave open."""
    fixed: tuple[str, ...]
    quotes: Quotes
    """Those that were used. Its `dropped` holds the rest."""
    model_iv: Floats
    """From the reference where the model has an exact one, and otherwise from the network."""
    priced_by: str
    weights: str
    converged: bool
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    """What was inferred in reading the quotes and in fitting them."""

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value:.6g}" for name, value in self.parameters.items())
        return f"<Fit {self.model}: {values}; rmse {self.rmse:.6f} on {self.quotes_used:,} quotes>"

    @cached_property
    def market(self) -> Market:
        """The curves that give the quotes' forwards and discount factors. It has no surface."""
        return Market.curves_from_quotes(self.quotes)

    @property
    def residuals(self) -> Floats:
        """Model less market."""
        return self.model_iv - self.quotes.iv

    @property
    def rmse(self) -> float:
        """Unweighted, whatever the weights, so that fits can be compared."""
        return rmse(self.residuals)

    @property
    def max_error(self) -> float:
        return float(np.abs(self.residuals).max())

    @property
    def quotes_used(self) -> int:
        return len(self.quotes)

    @property
    def inside_spread(self) -> float | None:
        """Of the quotes with a bid and an ask, the share whose model vol lies between them."""
        return inside_spread(self.quotes.bid_iv, self.quotes.ask_iv, self.model_iv)

    @property
    def feller_ratio(self) -> float | None:
        """2 kappa theta / sigma^2. Below 1, as in most real fits, the variance can touch zero."""
        values = self.parameters
        if not (values.keys() >= {"kappa", "theta", "sigma"} and values["sigma"] > 0):
            return None
        return 2 * values["kappa"] * values["theta"] / values["sigma"] / values["sigma"]

    def summary(self) -> dict[str, Any]:
        """The figures in `SUMMARY` that this fit has."""
        return {name: value for name in SUMMARY if (value := getattr(self, name)) is not None}

    @property
    def quotes_dropped(self) -> int:
        return sum(self.quotes.dropped_counts.values())

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """The quotes' own table, with each one's model vol and residual."""
        header, rows = self.quotes.table()
        fitted = zip(rows, self.model_iv.tolist(), self.residuals.tolist(), strict=True)
        return [*header, "model_iv", "residual"], [[*row, *rest] for row, *rest in fitted]


SUMMARY = (
    *("rmse", "max_error", "quotes_used", "quotes_dropped"),
    *("inside_spread", "feller_ratio", "converged"),
)


def assess(
    objective: Objective, point: Point, quotes: Quotes, *, scheme: str, converged: bool
) -> Fit:
    """Turn the end of a search into a `Fit`."""
    model, space = objective.model, objective.space
    if not np.isfinite(point.vols).all():
        row = quotes.row[~np.isfinite(point.vols)][0]
        raise InputError(f"{model.card.name} has no implied vol for the quote on row {row}")
    parameters = space.parameters(point.x)
    errors = _standard_errors(objective, point)
    by_name = dict(zip(space.free, (errors * space.slopes(point.x)).tolist(), strict=True))
    exact = has_exact_prices(model)
    notes = list(quotes.notes)
    if exact and (outside := int(np.count_nonzero(~point.covered))):
        notes.append(
            f"At these parameters {outside:,} of the quotes lie outside the network's domain; "
            "the exact formula prices such options, more slowly."
        )
    return Fit(
        model=model.card.name,
        parameters=parameters,
        standard_errors={name: by_name.get(name, 0.0) for name in parameters},
        fixed=tuple(space.fixed),
        quotes=quotes,
        model_iv=point.vols,
        priced_by="the exact formula" if exact else "the network",
        weights=scheme,
        converged=converged and not space.on_bounds(point.x) and not objective.walls_met(point),
        warnings=tuple(_warnings(objective, point, quotes, errors, converged=converged)),
        notes=tuple(notes),
    )


def _standard_errors(objective: Objective, point: Point) -> Floats:
    """Of each coordinate, as if the errors were independent noise about a true model."""
    count, unknowns = int(np.count_nonzero(objective.weights)), len(point.x)
    if count <= unknowns or not unknowns:
        return np.full(unknowns, np.inf)
    misses = point.residuals[: len(objective.market)]
    sizes, directions = np.linalg.eigh(point.jacobian @ point.jacobian.T)
    variances = directions**2 @ (1 / np.maximum(sizes, 1e-16 * sizes[-1] + 1e-300))
    return np.sqrt(variances * (misses @ misses) / (count - unknowns))


def _warnings(
    objective: Objective, point: Point, quotes: Quotes, errors: Floats, *, converged: bool
) -> Iterator[str]:
    space, name = objective.space, objective.model.card.name
    for parameter, bound in space.on_bounds(point.x).items():
        yield f"{parameter} is on its bound, {bound:g}, so the fit has not converged."
    for limit in objective.walls_met(point):
        yield f"The fit is held at the limit that {name} sets on {limit}, so it has not converged."
    if not converged:
        yield "The search ran out of steps while the fit was still improving."
    one_expiry = quotes.expiry.max() < 1.01 * quotes.expiry.min()
    open_terms = [term for term in _TERM_PARAMETERS if one_expiry and term in space.free]
    if open_terms:
        yield (
            f"One expiry cannot identify {' and '.join(open_terms)}: fix them, give a prior, "
            "or add expiries, before pricing any other."
        )
    if loose := [
        n for n, e in zip(space.free, errors, strict=True) if e > 1 and n not in open_terms
    ]:
        yield f"The quotes say little about {', '.join(loose)}: see the standard errors."
    if point.unresolved:
        yield (
            f"The model prices {point.unresolved:,} of the quotes at nothing, so their model vols "
            "are upper bounds; raise min_delta to leave such wings out."
        )
    if outside := quotes.dropped_counts.get("outside the domain"):
        yield f"{outside:,} quotes lie outside the domain of {name}, and were left out."
    if (error := rmse(point.vols - quotes.iv)) > _POOR_FIT:
        yield f"The fit is poor, at {100 * error:.1f} vol points: check how the quotes were read."
