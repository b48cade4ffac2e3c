"""Dropping the quotes that should not be fitted, and implying vols from those that are left."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr

from minmc_xl.arrays import Flags, Floats
from minmc_xl.errors import InputError
from minmc_xl.quotes.batch import Batch
from minmc_xl.quotes.quotes import MAX_EXPIRY, MAX_VOL
from minmc_xl.quotes.settings import Settings

MIN_EXPIRY, LONGEST_EXPIRY = 7 / 365, 5.0
MIN_DELTA, MIN_MARKED_DELTA = 0.02, 1e-5
MAX_AGE, MAX_AGE_OF_LAST = 5.0, 0.0
MAX_QUOTES = 1_000
_FEWEST_STRIKES = 5
_WIDEST_SPREAD = 0.5
"""The ask's vol less the bid's, as a share of the mid's."""
_OUT_OF_LINE = 1.3
"""The most that a vol may differ, as a factor, from the median of five neighbouring strikes."""


def drop_expiries(batch: Batch, settings: Settings, *, is_marked: bool) -> None:
    """Expired quotes, and those outside the window. The default window never empties a file."""
    batch.drop(batch["expiry"] <= 0, "expired", "it expires on or before the valuation date")
    too_far = batch["expiry"] > MAX_EXPIRY
    batch.drop(too_far, "unreadable", "its expiry is {:g} years away", batch["expiry"])
    shortest, longest = settings.min_expiry, settings.max_expiry
    if shortest is None:
        shortest = MIN_EXPIRY * (not is_marked and (batch["expiry"] >= MIN_EXPIRY).any())
    if longest is None:
        limited = not is_marked and (batch["expiry"] <= LONGEST_EXPIRY).any()
        longest = LONGEST_EXPIRY if limited else MAX_EXPIRY
    # The margins let in a week or five years under any day count.
    batch.drop(
        batch["expiry"] < 0.995 * shortest,
        "too short",
        f"it expires in {{:.3g}} days, and min_expiry is {365 * shortest:.3g} days",
        365 * batch["expiry"],
    )
    batch.drop(
        batch["expiry"] > 1.005 * longest,
        "too long",
        f"it expires in {{:.3g}} years, and max_expiry is {longest:g}",
        batch["expiry"],
    )


def mark_pairs(batch: Batch) -> None:
    """Note which strikes list both a call and a put, whatever becomes of either."""
    place = np.cumsum(~batch.repeats("expiry", "strike"))
    calls, puts = (np.bincount(place, batch["side"] == side) > 0 for side in (1, -1))
    batch["paired"] = (calls & puts)[place].astype(np.float64)


def drop_dead_quotes(batch: Batch, settings: Settings, *, from_last: bool) -> None:
    """Missing, one-sided, crossed, stale and repeated quotes. Leaves the rest sorted."""
    quoted = (batch["bid"] > 0) | (batch["ask"] > 0)
    batch.drop(~quoted & ~(batch["mid"] > 0) & (batch["bid"] != 0), "no quote", "it has no quote")
    one_sided = ~(batch["bid"] > 0) & ~(np.isnan(batch["bid"]) & np.isnan(batch["ask"]))
    batch.drop(one_sided, "zero bid", "its bid is zero or missing")
    batch.drop((batch["bid"] > 0) & ~(batch["ask"] > 0), "no ask", "its ask is zero or missing")
    batch.drop(
        batch["bid"] > batch["ask"],
        "crossed",
        "its bid, {:g}, is above its ask, {:g}",
        batch["bid"],
        batch["ask"],
    )
    if "age" in batch:
        default = MAX_AGE_OF_LAST if from_last else MAX_AGE
        limit = default if settings.max_age is None else settings.max_age
        reason = f"it last traded {{:g}} days before the latest trade, and max_age is {limit:g}"
        batch.drop(batch["age"] > limit, "stale", reason, batch["age"])
    if from_last and "volume" in batch and settings.max_age is None and (batch["volume"] > 0).any():
        batch.drop(~(batch["volume"] > 0), "stale", "its last price is from an earlier day")

    spread = batch["ask"] - batch["bid"]
    batch.sort(batch["pillar"], batch["side"], spread, batch["mid"])
    same_option = batch.repeats("expiry", "strike", "pillar", "side")
    _require_one_market(batch, same_option)
    settled = (batch["ask"] > 0) | batch.repeats("mid")
    batch.drop(same_option & settled, "duplicate", "another row quotes the same option as tightly")


def _require_one_market(batch: Batch, repeated: Flags) -> None:
    """Many options quoted twice, far apart, differ in something that was not read."""
    rows = np.flatnonzero(repeated)
    bid, ask, mid = (np.array([batch[n][rows - 1], batch[n][rows]]) for n in ("bid", "ask", "mid"))
    apart = ~(bid.max(axis=0) <= ask.min(axis=0)) & (mid.max(axis=0) > 1.1 * mid.min(axis=0))
    if apart.sum() > max(2, 0.1 * batch.size):
        lines = sorted(batch["row"][rows[apart][0] - np.arange(2)])
        raise InputError(
            f"rows {lines[0]:.0f} and {lines[1]:.0f}, and many others, quote one option far apart; "
            "set columns to name the column that tells them apart, such as option_type, expiry, "
            "underlying or valuation_date, or add one"
        )


def drop_in_the_money(batch: Batch) -> None:
    """Where a strike lists both options, the out-of-the-money one is the better quoted."""
    in_the_money = np.where(batch["strike"] < batch["forward"], 1, -1) == batch["side"]
    reason = "the out-of-the-money option at its strike is used in its place"
    batch.drop(in_the_money & (batch["paired"] > 0), "in the money", reason)


def drop_impossible_prices(batch: Batch, *, dividend_assumed: bool) -> None:
    """Prices outside the bounds that hold under any model."""
    floor = batch["discount"] * np.maximum(batch["side"] * (batch["forward"] - batch["strike"]), 0)
    advice = "the forward may be wrong: check the dividend and the rate"
    if dividend_assumed:
        advice = "no dividend was given, and one would move the floor: set dividend"
    batch.drop(
        batch["mid"] <= floor,
        "below floor",
        f"its price, {{:.6g}}, is at or below its floor of {{:.6g}}; {advice}",
        batch["mid"],
        floor,
    )
    cap = batch["discount"] * np.where(batch["side"] > 0, batch["forward"], batch["strike"])
    reason = "its price, {:.6g}, is at or above its cap of {:.6g}"
    batch.drop(batch["mid"] >= cap, "above cap", reason, batch["mid"], cap)


def implied_vols(batch: Batch, name: str) -> Floats:
    """The vols of one column of prices."""
    from minmc_xl.reference.implied import implied_vol

    prices = batch[name] / batch["discount"]
    return implied_vol(prices, batch["forward"], batch["strike"], batch["expiry"], batch["side"])


def drop_wings(batch: Batch, settings: Settings, *, is_marked: bool) -> None:
    """Impossible vols, and strikes whose out-of-the-money option has too small a delta."""
    batch.drop(
        ~((batch["iv"] > 0) & (batch["iv"] <= MAX_VOL)),
        "no vol",
        f"its vol, {{:.0%}}, is not between 0 and {MAX_VOL:.0%}",
        batch["iv"],
    )
    limit = settings.min_delta
    if limit is None:
        limit = MIN_MARKED_DELTA if is_marked else MIN_DELTA
    total_vol = batch["iv"] * np.sqrt(batch["expiry"])
    distance = np.log(batch["forward"] / batch["strike"])
    delta = ndtr(np.where(distance > 0, -1, 1) * (distance / total_vol + total_vol / 2))
    reason = f"its delta, out of the money, is {{:.2g}}, and min_delta is {limit:g}"
    batch.drop(delta < limit, "far wing", reason, delta)


def drop_wide(batch: Batch) -> None:
    """Spreads too wide to tell a vol."""
    spread = batch["ask_iv"] - batch["bid_iv"]
    batch.drop(
        (batch["ask"] > 0) & ~(spread <= _WIDEST_SPREAD * batch["iv"]),
        "too wide",
        "its spread, {:g} to {:g}, is more than half of its vol",
        batch["bid"],
        batch["ask"],
    )


def drop_out_of_line(batch: Batch) -> None:
    """Vols that their neighbours have left behind."""
    usual = batch["iv"].copy()
    for smile in batch.smiles():
        if smile.stop - smile.start >= 5:
            windows = sliding_window_view(batch["iv"][smile], 5)
            usual[smile.start + 2 : smile.stop - 2] = np.sort(windows)[:, 2]
    batch.drop(
        np.abs(np.log(batch["iv"] / usual)) > np.log(_OUT_OF_LINE),
        "stale",
        "its vol, {:.1%}, is out of line with the {:.1%} at the strikes beside it",
        batch["iv"],
        usual,
    )


def thin(batch: Batch, settings: Settings, *, is_marked: bool) -> None:
    """Keep evenly spread strikes of a large chain, or its densest expiries would rule the fit."""
    limit = settings.max_quotes or (np.inf if is_marked else MAX_QUOTES)
    if batch.size <= limit:
        return
    smiles = list(batch.smiles())
    sizes = np.sort([smile.stop - smile.start for smile in smiles])
    shares = (limit - (sizes.cumsum() - sizes)) / np.arange(len(sizes), 0, -1)
    most = max(_FEWEST_STRIKES, int(shares.max()))
    surplus = np.ones(batch.size, dtype=bool)
    for smile in smiles:
        kept = np.linspace(smile.start, smile.stop - 1, min(most, smile.stop - smile.start))
        surplus[kept.round().astype(np.intp)] = False
    reason = f"its expiry keeps {most} evenly spread strikes; raise max_quotes to keep more"
    batch.drop(surplus, "thinned", reason)
