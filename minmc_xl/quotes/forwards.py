"""Forwards and discount factors: as given, from put-call parity, or from the spot and its carry."""

import statistics
from typing import NamedTuple

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.quotes.batch import Batch

_FEWEST_PAIRS = 4
_STRADDLES = 1.5
"""Pairs count while call less put is within this many at-the-money straddles: 1.2 deviations."""
_WIDER = 1.5
"""...and while their spreads are within this factor of the tightest quarter's."""
_CURVE_SPREAD = 0.01
"""How far one expiry's interest rate is expected to lie from the curve's mean."""
_LARGEST_SPOT_DRIFT = 1.5


class _Pairs(NamedTuple):
    """One expiry's strikes near the money, and the call less the put at each."""

    expiry: float
    strikes: Floats
    gaps: Floats
    straddle: float


def add_forwards(batch: Batch, *, in_coin: bool) -> None:
    """Fill the columns forward and discount. Needs sorting, and one quote per strike and side."""
    _require_one_spot(batch)
    expiry = batch["expiry"]
    if "discount" not in batch and ("rate" in batch or in_coin):
        batch["discount"] = np.exp(-batch.get("rate", 0.0) * expiry)
        batch.discount_is_known = "rate" in batch
    if "forward" not in batch and {"spot", "rate", "dividend"} <= batch.keys():
        batch["forward"] = _carried(batch)
    pairs = [] if {"forward", "discount"} <= batch.keys() else _parity_pairs(batch)
    if "discount" not in batch:
        batch["discount"] = np.exp(-_parity_rates(batch, pairs) * expiry)
    if "forward" in batch:
        return
    if not pairs and "spot" not in batch:
        raise InputError(
            "the quotes have no forward, and no call and put prices at one strike to imply it "
            "from; set spot, with rate and dividend"
        )
    forward = _parity_forwards(batch, pairs, in_coin) if pairs else np.full(batch.size, np.nan)
    if "spot" in batch and np.isnan(forward).any():
        where = "Where parity gives none, forwards" if pairs else "Forwards"
        assumed = [name for name in ("rate", "dividend") if name not in batch]
        if (batch["discount"] != 1).any() and "rate" in assumed:
            assumed.remove("rate")
        zeros = "".join(f"; {name} was not given, and was taken as 0" for name in assumed)
        batch.notes.append(f"{where} come from the spot{zeros}.")
        forward = np.where(np.isnan(forward), _carried(batch), forward)
    batch["forward"] = forward
    batch.drop(
        ~(forward > 0),
        "no forward",
        "its expiry has no call and put at one strike to imply a forward from; set spot",
    )


def trusted_spot(batch: Batch) -> float | None:
    """The spot, unless it varies by expiry, or no plausible carry leads to the first forward."""
    if "spot" not in batch or not (batch["spot"] > 0).any():
        return None
    spots = batch["spot"][batch["spot"] > 0]
    spot = _median(spots)
    if np.ptp(spots) > 0.01 * spot:
        return None
    first = batch["expiry"].argmin()
    distance = abs(np.log(batch["forward"][first] / spot))
    is_carried = {"rate", "dividend"} <= batch.keys() and _carried(batch)[first]
    is_near = distance < 0.05 + 0.25 * batch["expiry"][first]
    return spot if is_near or is_carried == batch["forward"][first] else None


def _carried(batch: Batch) -> Floats:
    dividend = batch.get("dividend", 0.0)
    return batch["spot"] * np.exp(-dividend * batch["expiry"]) / batch["discount"]


def _require_one_spot(batch: Batch) -> None:
    for name in ("spot", "forward"):
        for smile in batch.smiles() if name in batch else ():
            low, high = batch[name][smile].min(), batch[name][smile].max()
            if high > _LARGEST_SPOT_DRIFT * low > 0:
                raise InputError(
                    f"the {name} runs from {low:g} to {high:g} within one expiry, so the quotes "
                    "are on several underlyings; name them in a column, and set underlying"
                )


def _parity_pairs(batch: Batch) -> list[_Pairs]:
    side, price = batch["side"], batch["price"]
    paired = np.zeros(batch.size, dtype=bool)
    paired[:-1] = batch.repeats("expiry", "strike")[1:] & (side[:-1] * side[1:] < 0)
    paired[:-1] &= (price[:-1] > 0) & (price[1:] > 0)
    spread = np.nan_to_num(batch["ask"] - batch["bid"])
    found = []
    for smile in batch.smiles():
        rows = smile.start + np.flatnonzero(paired[smile])
        if len(rows):
            gaps = side[rows] * (price[rows] - price[rows + 1])
            order = np.argsort(np.abs(gaps), kind="stable")
            straddle = _median((price[rows] + price[rows + 1])[order[:3]])
            count = max(_FEWEST_PAIRS, int((np.abs(gaps) <= _STRADDLES * straddle).sum()))
            widths = (spread[rows] + spread[rows + 1])[order[:count]]
            tight = np.sort(widths)
            widest = max(_WIDER * tight[len(tight) // 4], tight[:_FEWEST_PAIRS][-1])
            near = np.sort(order[:count][widths <= widest])
            expiry = float(batch["expiry"][smile.start])
            found.append(_Pairs(expiry, batch["strike"][rows[near]], gaps[near], straddle))
    return found


def _slope(pairs: _Pairs) -> tuple[float, float]:
    """The discount factor in C - P = D (F - K), and its standard error.

    It is the median slope between pairs half the strikes apart, which a stale quote cannot move.
    """
    strikes, gaps = pairs.strikes, pairs.gaps
    step = (len(strikes) + 1) // 2
    discount = _median((gaps[:-step] - gaps[step:]) / (strikes[step:] - strikes[:-step]))
    levels = gaps + discount * strikes
    noise = 2 * _median(np.abs(levels - _median(levels)))
    if len(strikes) < _FEWEST_PAIRS:
        noise = max(noise, 0.005 * pairs.straddle)
    return discount, max(noise / float(strikes.std() * len(strikes) ** 0.5), 1e-9)


def _parity_rates(batch: Batch, pairs: list[_Pairs]) -> Floats:
    """Each expiry's rate, drawn towards the curve's mean as far as its own is uncertain."""
    sloped = [item for item in pairs if len(item.strikes) > 1]
    if not sloped:
        if "forward" in batch and (batch["price"] == batch["mid"]).any():
            batch.notes.append("rate was not given, so the prices were taken as undiscounted.")
        batch.discount_is_known = False
        return np.zeros(batch.size)
    expiries = np.array([item.expiry for item in sloped])
    discounts, errors = np.array([_slope(item) for item in sloped]).T
    plausible = np.abs(np.log(discounts.clip(1e-9))) < 0.2 + 0.3 * expiries
    if 2 * plausible.sum() < len(plausible):
        raise InputError(
            f"call less put falls by {_median(discounts):.3g} per unit of strike, where parity "
            "gives about 1; check the units of strikes and prices, or set premium or use"
        )
    expiries, discounts, errors = expiries[plausible], discounts[plausible], errors[plausible]
    rates, variances = -np.log(discounts) / expiries, (errors / expiries) ** 2
    weights = 1 / (variances + _CURVE_SPREAD**2)
    mean = (weights @ rates) / (weights.sum() + 1 / (10 * _CURVE_SPREAD) ** 2)
    rates = mean + (rates - mean) * _CURVE_SPREAD**2 * weights
    batch.notes.append(
        "Discount factors come from put-call parity: a rate of "
        + " to ".join(dict.fromkeys((f"{rates.min():.2%}", f"{rates.max():.2%}")))
        + "."
    )
    return np.interp(batch["expiry"], expiries, rates)


def _parity_forwards(batch: Batch, pairs: list[_Pairs], in_coin: bool) -> Floats:
    """Interpolated between the expiries that have pairs, and NaN beyond them."""
    expiries = np.array([item.expiry for item in pairs])
    discounts = batch["discount"][np.searchsorted(batch["expiry"], expiries)]
    forwards = [
        _median(item.strikes / (1 - item.gaps) if in_coin else item.strikes + item.gaps / discount)
        for item, discount in zip(pairs, discounts.tolist(), strict=True)
    ]
    batch.notes.append(
        f"Forwards come from put-call parity: {forwards[0]:.6g} at the first expiry"
        + (f" and {forwards[-1]:.6g} at the last." if len(pairs) > 1 else ".")
    )
    return np.exp(np.interp(batch["expiry"], expiries, np.log(forwards), np.nan, np.nan))


def _median(values: Floats) -> float:
    """Ten times as fast as numpy's on the few values of one expiry."""
    return float(statistics.median(values.tolist()))
