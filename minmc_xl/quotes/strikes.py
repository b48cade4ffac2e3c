"""Strikes from moneyness, and from the deltas in which FX smiles are quoted."""

import numpy as np

from minmc_xl.errors import InputError
from minmc_xl.quotes.batch import Batch
from minmc_xl.quotes.settings import DELTA_CONVENTIONS, Settings
from minmc_xl.quotes.symbols import Pillar
from minmc_xl.tables.headings import Heading

_NEAR = 2.0
"""The middle strike is within this factor of what it is measured against."""


def from_moneyness(batch: Batch, name: Heading, in_percent: bool, settings: Settings) -> None:
    """Make strikes absolute, where they are shares of the spot or of the forward."""
    at_the_money = batch["pillar"] == Pillar.ATM
    values = batch["strike"][~at_the_money]
    base = settings.strikes or _base(batch, name, values, in_percent)
    if base == "absolute":
        batch["strike"] = np.where(at_the_money, batch["forward"], batch["strike"])
        return
    if base not in batch:
        raise InputError("the strikes are shares of the spot; set spot, or set strikes to forward")
    shares = batch["strike"] / (100 if len(values) and np.median(np.abs(values)) > 4 else 1)
    if "log" in name.ideas:
        shares = np.exp(shares)
    elif (values <= 0).any():
        if not (in_percent or "percent" in name.ideas or np.abs(values).max() > 4):
            raise InputError(
                "the moneyness goes below zero; name it log moneyness if it is ln(K/F), "
                "or write it with % signs if it is a distance from the money"
            )
        shares = 1 + batch["strike"] / (100 if np.abs(values).max() > 1 else 1)
    batch["strike"] = np.where(at_the_money, 1.0, shares) * batch[base]
    if not settings.strikes:
        batch.notes.append(f"Strikes were read as shares of the {base}; set strikes if not.")


def _base(batch: Batch, name: Heading, values: np.ndarray, in_percent: bool) -> str:
    relative = "spot"
    if "forward" in name.ideas or ("log" in name.ideas and "spot" not in name.ideas):
        relative = "forward"
    if in_percent or name.ideas & {"moneyness", "percent", "log"} or not len(values):
        return relative
    middle, level = np.median(values), float(np.median(batch.get("spot", batch["forward"])))

    def is_near(target: float) -> bool:
        return bool(target / _NEAR < middle < target * _NEAR)

    if not (is_near(1) or is_near(100)):
        return "absolute"
    if not (is_near(level) or values.min() <= level <= values.max()):
        return relative if (values == 1).any() or (values == 100).any() else "absolute"
    centred = (values == (1 if is_near(1) else 100)).any() and level not in (1, 100)
    if "strike" in name.ideas or not centred:
        return "absolute"
    raise InputError(
        f"the labels {values.min():g} to {values.max():g} may be strikes or shares of the spot, "
        f"{level:g}; set strikes to absolute, spot or forward"
    )


def require_delta_facts(batch: Batch, settings: Settings) -> None:
    """A delta is a strike only once the convention and both currencies' rates are known."""
    missing = []
    if settings.delta_convention is None:
        missing.append(f"delta_convention ({', '.join(DELTA_CONVENTIONS)})")
    by_spot = settings.atm == "spot" or (settings.delta_convention or "").endswith("spot")
    if "spot" not in batch and ("forward" not in batch or by_spot):
        missing.append("spot")
    has_rate = bool(batch.keys() & {"rate", "discount"})
    if not has_rate and ("forward" not in batch or (by_spot and "dividend" not in batch)):
        missing.append("rate (domestic)")
    if not batch.keys() & {"dividend", "forward"}:
        missing.append("dividend (the foreign rate)")
    if missing:
        raise InputError(
            f"the quotes are by delta; to find their strikes, set {', '.join(missing)}"
        )
    if not has_rate and {"spot", "dividend"} <= batch.keys():
        growth = batch["forward"] / batch["spot"]
        batch["discount"] = np.exp(-batch["dividend"] * batch["expiry"]) / growth


def name_pillars(batch: Batch) -> None:
    """Turn plain deltas into calls and puts, and risk reversals and butterflies into both."""
    plain = batch["pillar"] == Pillar.NONE
    deltas = batch["strike"] / (100 if (np.abs(batch["strike"][plain]) > 1).any() else 1)
    is_put = (deltas < 0) | (batch["side"] < 0)
    if (plain & ~is_put & (batch["side"] == 0)).any():
        batch.notes.append("Deltas with no sign or option type were read as calls' deltas.")
    batch["pillar"] = np.where(plain, np.where(is_put, Pillar.PUT, Pillar.CALL), batch["pillar"])
    batch["strike"] = np.where(plain, np.abs(deltas), batch["strike"])
    batch["side"] = np.zeros(batch.size)
    if (batch["pillar"] > Pillar.PUT).any():
        _from_strategies(batch)


def _from_strategies(batch: Batch) -> None:
    """A wing's vol is the at-the-money vol, plus the butterfly, plus or less half the reversal."""
    pillars = batch["pillar"]
    for kind, name in (
        (Pillar.ATM, "atm"),
        (Pillar.RISK_REVERSAL, "25D RR"),
        (Pillar.BUTTERFLY, "25D BF"),
    ):
        if kind not in pillars:
            raise InputError(
                f"risk reversals and butterflies make a smile together with at-the-money vols, "
                f"and there is no {name}; if a column holds it, set columns, as in {name}=NAME"
            )
    places = list(zip(batch["expiry"].tolist(), batch["strike"].tolist(), strict=True))
    vols = dict(zip(zip(pillars.tolist(), places, strict=True), batch["mid"].tolist(), strict=True))
    rows = np.flatnonzero(pillars > Pillar.PUT)
    level, reversal, butterfly = (
        np.array(
            [
                vols.get((kind, (expiry, 0.5 if kind is Pillar.ATM else delta)), np.nan)
                for expiry, delta in (places[row] for row in rows)
            ]
        )
        for kind in (Pillar.ATM, Pillar.RISK_REVERSAL, Pillar.BUTTERFLY)
    )
    is_call = pillars[rows] == Pillar.RISK_REVERSAL
    for name in ("mid", "bid", "ask"):
        batch[name] = batch[name].copy()
        batch[name][rows] = np.nan
    batch["mid"][rows] = level + butterfly + np.where(is_call, 0.5, -0.5) * reversal
    pillars[rows] = np.where(is_call, Pillar.CALL, Pillar.PUT)
    batch.notes.append(
        "Butterflies were read as smile strangles, the mean of the call's and the put's vols less "
        "the at-the-money vol, and risk reversals as the call's vol less the put's."
    )


def from_deltas(batch: Batch, settings: Settings) -> None:
    """Each pillar's strike, at its own vol."""
    from minmc_xl.reference.fx import strikes_from_deltas

    pillars, deltas = batch["pillar"], batch["strike"]
    if settings.atm is None and (pillars == Pillar.ATM).any():
        batch.notes.append("At the money was read as the delta-neutral straddle; set atm if not.")
    signs = (pillars == Pillar.CALL).astype(float) - (pillars == Pillar.PUT)
    batch["strike"] = strikes_from_deltas(
        signs * deltas,
        batch["mid"] * np.sqrt(batch["expiry"]),
        batch.get("spot", batch["forward"]),
        batch["forward"],
        batch["discount"],
        convention=str(settings.delta_convention),
        atm=settings.atm or "delta-neutral",
    )
    batch.drop(np.isnan(batch["strike"]), "no strike", "no strike has a delta of {:g}", deltas)
