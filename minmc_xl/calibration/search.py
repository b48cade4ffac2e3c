"""The calibration itself: search on the network, then finish on the reference if there is one."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.calibration.fit import Fit, assess
from minmc_xl.calibration.least_squares import Point, minimise
from minmc_xl.calibration.model_surface import ModelSurface, contracts, has_exact_prices
from minmc_xl.calibration.objective import Objective
from minmc_xl.calibration.parameters import Space
from minmc_xl.calibration.starts import default_starts
from minmc_xl.calibration.weights import read_weights
from minmc_xl.errors import InputError
from minmc_xl.pricing import Model, load
from minmc_xl.quotes import Quotes, read_quotes
from minmc_xl.quotes.frames import is_frame
from minmc_xl.quotes.settings import number

PRIOR_WEIGHT = 0.01
_TOLERANCE = 2e-7
"""0.002 bp of RMSE."""
_TRUSTED = 1e-5
"""On real surfaces, the gain that exact slopes find is at most a third of `_hidden_gain`."""
_SAMPLE = 250
"""More quotes than twice this are first fitted on about this many of them."""
_FEW_PARAMETERS, _WORTH_HAVING = 5, 1e-3
"""More parameters make long flat valleys; there a gain must be this share of the RMSE to count."""
_READMISSIONS = 2

ModelName = str | os.PathLike[str] | Model


def calibrate(
    model: ModelName,
    quotes: Quotes | Any,
    *,
    start: Mapping[str, float] | None = None,
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    weights: Any = None,
    prior: Mapping[str, float] | None = None,
    prior_weight: float = PRIOR_WEIGHT,
) -> Fit:
    """The parameters that minimise the weighted mean square error in implied vol.

    `quotes` may be a data frame, which is read as `read_quotes` reads it.
    `start` is tried beside a start read off the quotes, and the better fit wins. `weights` is
    "equal", "vega", "bid-ask", "given" or a number per quote. `prior` pulls towards earlier values:
    a move by a factor of e (by 1, for a signed parameter) costs as much as `prior_weight` of RMSE.
    """
    model = _european(model)
    if is_frame(quotes) and not (weights is None or isinstance(weights, str)):
        raise InputError("reading a data frame sorts and drops its rows; give it a weight column")
    quotes = _as_quotes(quotes)
    exact = has_exact_prices(model)
    space = Space(model.card, fixed, bounds, confined=not exact)
    scheme, weights = read_weights(weights, quotes)
    _require_enough(int(np.count_nonzero(weights)), space, quotes)
    hints = [space.point(space.read(*given)) for given in (("prior", prior), ("start", start))]
    objective = Objective(
        model,
        space,
        contracts(model, quotes, space.fixed),
        quotes.iv,
        weights,
        prior=hints[0],
        prior_weight=number("prior_weight", prior_weight, 0, 1e6),
    )
    with np.errstate(all="ignore"):
        starts = default_starts(space, quotes)
        starts += [
            np.where(np.isnan(x), starts[0], x).clip(space.low, space.high)
            for x in hints
            if not np.isnan(x).all()
        ]
        if exact:
            point, converged = _fit_exactly(objective, starts)
        else:
            point, converged, objective, quotes = _fit_within_domain(objective, starts, quotes)
        return assess(objective, point, quotes, scheme=scheme, converged=converged)


def model_vols(model: ModelName, quotes: Quotes, parameters: Mapping[str, float]) -> Floats:
    """The model's vol at each quote, priced as a fit's RMSE is. NaN where nothing answers."""
    model = _european(model)
    quotes = _as_quotes(quotes)
    values = Space(model.card, None, None, confined=False).read("parameters", parameters)
    if missing := [name for name in model.card.parameters if name not in values]:
        raise InputError(f"parameters lacks {', '.join(missing)}")
    book = contracts(model, quotes, values)
    if not has_exact_prices(model):
        return model.evaluate(book, "implied_vol", "network").values["implied_vol"]
    space = Space(model.card, values, None, confined=False)
    with np.errstate(all="ignore"):
        return ModelSurface(model, space, book, np.empty(0)).exact_vols(np.ones(len(quotes), bool))


def _european(model: ModelName) -> Model:
    model = model if isinstance(model, Model) else load(model)
    if not (model.card.european and model.card.parameters):
        raise InputError(
            f"{model.card.name} is not a model of European options; calibrate the one with the "
            "same dynamics, and price with its parameters"
        )
    return model


def _as_quotes(quotes: object) -> Quotes:
    if is_frame(quotes):
        quotes = read_quotes(quotes)
    if not isinstance(quotes, Quotes):
        raise InputError(
            "quotes must come from read_quotes(path) or Quotes(...), or be a data frame"
        )
    if not len(quotes):
        raise InputError(f"no quote is usable: {quotes.describe()}")
    return quotes


def _require_enough(count: int, space: Space, quotes: Quotes) -> None:
    if count < max(len(space.free), 1):
        raise InputError(
            f"{len(space.free)} parameters need at least as many quotes, and {count} can be used "
            f"({quotes.describe()}); add quotes, or fix some parameters"
        )


def _descend(
    evaluate: Callable[[Floats], Point], x: Floats, space: Space, *, steps: int, damping: float
) -> tuple[Point, bool]:
    point, box = evaluate(x), (space.low, space.high)
    tolerance = (_TOLERANCE, _WORTH_HAVING * (len(x) > _FEW_PARAMETERS))
    return minimise(evaluate, point, *box, tolerances=tolerance, steps=steps, damping=damping)


def _search(
    objective: Objective, starts: list[Floats], method: Callable[[Objective, Floats], Point]
) -> Point:
    """The best of the network's minima from these starts."""
    rows = np.flatnonzero(objective.weights)
    sample = objective
    if len(rows) > 2 * _SAMPLE:
        sample = objective.take(np.random.default_rng(0).choice(rows, _SAMPLE, replace=False))
    space = objective.space
    found = [
        _descend(lambda x: method(sample, x), x, space, steps=60, damping=1e-4)[0] for x in starts
    ]
    best = min(found, key=lambda point: point.cost)
    if sample is objective:
        return best
    return _descend(lambda x: method(objective, x), best.x, space, steps=30, damping=1e-6)[0]


def _fit_exactly(objective: Objective, starts: list[Floats]) -> tuple[Point, bool]:
    """A worthless option has no slope to follow, so a fit that meets one is finished again from
    inside the trained ranges, where the network's minimum can be relied on.
    """
    found = _search(objective, starts, Objective.on_network)
    fits = [_finish(objective, found)]
    inside = found.x.clip(objective.space.usual_low, objective.space.usual_high)
    if (fits[0][0].unresolved or fits[0][0].cost == np.inf) and (inside != found.x).any():
        fits.append(_finish(objective, objective.on_network(inside)))
    return min(fits, key=lambda fit: fit[0].cost)


def _finish(objective: Objective, point: Point) -> tuple[Point, bool]:
    """Gauss-Newton on the reference. From the network's minimum, one repricing often suffices."""
    space = objective.space
    if 0 < np.count_nonzero(~point.covered) < len(point.covered) / 2:
        point, _ = _descend(objective.on_both, point.x, space, steps=20, damping=1e-7)
    point, converged = _descend(objective.on_reference, point.x, space, steps=4, damping=1e-7)
    slack = 10 * _WORTH_HAVING * point.cost * (len(point.x) > _FEW_PARAMETERS)
    if converged and _hidden_gain(point) < max(_TRUSTED, slack):
        return point, True
    return _descend(objective.on_reference_alone, point.x, space, steps=100, damping=1e-7)


def _hidden_gain(point: Point) -> float:
    """How much better a fit might be than one where the network's Jacobian sees no gain.

    The error in the network's slopes is taken to be the size of its error in value. That tilts the
    minimum, and the more so along a direction that the quotes hardly constrain.
    """
    curvatures = np.linalg.eigvalsh(point.jacobian @ point.jacobian.T)
    tilt = point.network_error**2 * np.sum(1 / np.maximum(curvatures, 1e-300)) / 2
    return point.cost * min(float(tilt), 1.0)


def _fit_within_domain(
    objective: Objective, starts: list[Floats], quotes: Quotes
) -> tuple[Point, bool, Objective, Quotes]:
    """Fit the quotes that the network covers. Which those are depends on the fit, so repeat."""
    x, converged, rounds = starts[0], False, 0
    used = objective.on_network(x).covered
    while True:
        rows = np.flatnonzero(used)
        reason = f"it lies outside the domain of {objective.model.card.name}"
        if np.count_nonzero(objective.weights[rows]) < max(len(x), 1):
            book = objective.book.take(np.flatnonzero(~used)[:1])
            why = objective.model.evaluate(book, "price", "network").explain(0)
            raise InputError(f"only {len(rows)} of {len(used)} quotes can be fitted: {why}")
        part = objective.take(rows)
        if not rounds:
            x = _search(part, starts, Objective.within_domain).x
        point, converged = _descend(part.within_domain, x, part.space, steps=60, damping=1e-6)
        x, rounds = point.x, rounds + 1
        covered = objective.on_network(x).covered
        wanted = covered if rounds <= _READMISSIONS else covered & used
        if (wanted == used).all():
            return point, converged, part, quotes.without(~used, "outside the domain", reason)
        used = wanted
