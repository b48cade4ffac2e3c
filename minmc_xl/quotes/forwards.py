"""Forwards and discount factors: as given, from put-call parity, or from the spot and its carry."""

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.quotes import checks, early_exercise
from minmc_xl.quotes.batch import Batch
from minmc_xl.quotes.parity import Pairs, find_pairs, median

_CURVE_SPREAD = 0.01
"""How far one expiry's interest rate is expected to lie from the curve's mean."""
_SLIGHT_INTEREST = 0.005
"""Up to this much interest to expiry, early exercise adds little to a put."""
_LONGEST_WITHOUT_RATE = 1.0
"""Years. Beyond it, prices are not read with no rate at all."""


def add_forwards(batch: Batch, *, in_coin: bool, exercise: str | None) -> None:
    """Fill the columns forward and discount. Needs sorting, and one quote per strike and side."""
    checks.require_one_spot(batch)
    if "discount" not in batch and ("rate" in batch or in_coin):
        batch["discount"] = np.exp(-batch.get("rate", 0.0) * batch["expiry"])
        batch.discount_is_known = "rate" in batch
    source = "forward" if "forward" in batch else None
    if not source and {"spot", "rate", "dividend"} <= batch.keys():
        batch["forward"], source = _carried(batch), "spot, rate and dividend"
    pairs = find_pairs(batch)
    if not (in_coin or exercise == "european"):
        pairs = _as_europeans(batch, pairs, is_stated=exercise == "american")
    pairs = [item.near_the_money() for item in pairs]
    if "discount" not in batch:
        batch["discount"] = np.exp(-_parity_rates(batch, pairs) * batch["expiry"])
    elif not in_coin:
        checks.require_given_rates(batch, pairs)
    if not source:
        batch["forward"] = _parity_forwards(batch, pairs, in_coin) if pairs else _from_spot(batch)
    checks.require_parity(batch, pairs, source, in_coin=in_coin)
    if not source:
        reason = "its expiry has no call and put at one strike; set spot, rate and dividend"
        batch.drop(~(batch["forward"] > 0), "no forward", reason)


def trusted_spot(batch: Batch) -> float | None:
    """The spot, unless it varies by expiry, or no plausible carry leads to the first forward."""
    if "spot" not in batch or not (batch["spot"] > 0).any():
        return None
    spots = batch["spot"][batch["spot"] > 0]
    spot, first = median(spots), batch["expiry"].argmin()
    is_near = abs(np.log(batch["forward"][first] / spot)) < 0.05 + 0.25 * batch["expiry"][first]
    is_carried = "dividend" in batch and _carried(batch)[first] == batch["forward"][first]
    return spot if (is_near or is_carried) and np.ptp(spots) <= 0.01 * spot else None


def _carried(batch: Batch) -> Floats:
    dividend = batch.get("dividend", 0.0)
    return batch["spot"] * np.exp(-dividend * batch["expiry"]) / batch["discount"]


def _as_europeans(batch: Batch, pairs: list[Pairs], *, is_stated: bool) -> list[Pairs]:
    if not pairs:
        puts = (batch["price"] == batch["mid"]) & (batch["side"] <= 0)
        discount = batch.get("discount", np.zeros(batch.size))
        if is_stated and (discount[puts] < 1 - _SLIGHT_INTEREST).any():
            raise InputError(
                "the puts are American, and the value of early exercise may be large; set rate, "
                "and add the calls at their strikes, lower max_expiry, or give vols"
            )
        return pairs
    if not (is_stated or early_exercise.looks_american(pairs)):
        return pairs
    if "discount" not in batch:
        why = (
            "the options are" if is_stated else "call less put bends with the strike, so they look"
        )
        raise InputError(
            f"{why} American, and parity gives no interest rate for those; set rate"
            + ("" if is_stated else ", or set exercise to european")
        )
    early_exercise.remove_premiums(batch, pairs)
    batch.notes.append(
        "The options were read as American, less the value of early exercise that parity shows"
        + ("." if is_stated else "; set exercise if not.")
    )
    return find_pairs(batch)


def _from_spot(batch: Batch) -> Floats:
    if "spot" not in batch:
        raise InputError(
            "the quotes have no forward, and no call and put prices at one strike to imply it "
            "from; set spot, with rate and dividend"
        )
    missing = ["rate"] * (not batch.discount_is_known) + ["dividend"] * ("dividend" not in batch)
    zeros = "".join(f"; {name} was not given, and was taken as 0" for name in missing)
    batch.notes.append(f"Forwards come from the spot{zeros}.")
    return _carried(batch)


def _parity_rates(batch: Batch, pairs: list[Pairs]) -> Floats:
    """Each expiry's rate, drawn towards the curve's mean as far as its own is uncertain."""
    sloped = [item for item in pairs if len(item.strikes) > 1]
    if not sloped:
        return _no_rates(batch)
    expiries = np.array([item.expiry for item in sloped])
    discounts, errors = np.array([item.discount() for item in sloped]).T
    plausible = np.abs(np.log(discounts.clip(1e-9))) < 0.2 + 0.3 * expiries
    if 2 * plausible.sum() < len(plausible):
        raise InputError(
            f"call less put falls by {median(discounts):.3g} per unit of strike, where parity "
            "gives about 1; check the units of strikes and prices, or set premium or use"
        )
    expiries, discounts, errors = expiries[plausible], discounts[plausible], errors[plausible]
    rates, variances = -np.log(discounts) / expiries, (errors / expiries) ** 2
    weights = 1 / (variances + _CURVE_SPREAD**2)
    mean = (weights @ rates) / (weights.sum() + 1 / (10 * _CURVE_SPREAD) ** 2)
    rates = mean + (rates - mean) * _CURVE_SPREAD**2 * weights
    checks.require_usual_rates(rates, expiries)
    batch.notes.append(
        "Discount factors come from put-call parity: a rate of "
        + " to ".join(dict.fromkeys((f"{rates.min():.2%}", f"{rates.max():.2%}")))
        + "."
    )
    return np.interp(batch["expiry"], expiries, rates)


def _no_rates(batch: Batch) -> Floats:
    batch.discount_is_known = False
    if (batch["price"] == batch["mid"]).any() and batch.keys() & {"spot", "forward"}:
        if (longest := batch["expiry"].max()) > _LONGEST_WITHOUT_RATE:
            raise InputError(
                f"the prices run to {longest:.3g} years, and nothing gives the interest rate that "
                "their vols depend on; set rate"
            )
        if "forward" in batch:
            batch.notes.append("rate was not given, so the prices were taken as undiscounted.")
    return np.zeros(batch.size)


def _parity_forwards(batch: Batch, pairs: list[Pairs], in_coin: bool) -> Floats:
    """Interpolated between the spot and the expiries that have pairs; NaN beyond them, unless the
    dividend is known.
    """
    expiries = [item.expiry for item in pairs]
    forwards = [
        median(p.strikes / (1 - p.gaps) if in_coin else p.strikes + p.gaps / discount)
        for p, discount in ((p, batch["discount"][p.puts[0]]) for p in pairs)
    ]
    checks.require_usual_forwards(batch, expiries, forwards)
    batch.notes.append(
        f"Forwards come from put-call parity: {forwards[0]:.6g} at the first expiry"
        + (f" and {forwards[-1]:.6g} at the last." if len(pairs) > 1 else ".")
    )
    if "spot" in batch:
        expiries, forwards = [0, *expiries], [median(batch["spot"]), *forwards]
    forward = np.exp(np.interp(batch["expiry"], expiries, np.log(forwards), np.nan, np.nan))
    if {"spot", "dividend"} <= batch.keys() and np.isnan(forward).any():
        batch.notes.append("Where parity gives none, forwards come from the spot.")
        return np.where(np.isnan(forward), _carried(batch), forward)
    return forward
