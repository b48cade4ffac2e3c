"""American chains: how their prices give them away, and what parity shows of their premium.

Early exercise adds more to an option the deeper in the money it is. So call less put, which is
straight in the strike for Europeans, bends; and its slope no longer gives the interest rate.
"""

import numpy as np

from minmc_xl.arrays import Flags, Floats, Rows
from minmc_xl.quotes.batch import Batch
from minmc_xl.quotes.parity import Pairs, median

_FEWEST_PAIRS = 6
_LONGEST = 3
"""The expiries that are searched for a bend: the premium grows with time."""
_NOISE_OF_MIDS = 0.01
"""Of the straddle: a bend must exceed this where no spread says how good the prices are."""
_FLAT = 0.12
"""A wing this much flatter than the other shows that its in-the-money side holds no premium."""
_LARGEST_SHARE = 0.2
"""The most that `a` may be, however noisy the prices: it is 0.1 for two years at 5%."""


def looks_american(pairs: list[Pairs]) -> bool:
    """Whether call less put bends one way, by more than the spreads, at most long expiries."""
    bends = [_bend(item) for item in pairs if len(item.strikes) >= _FEWEST_PAIRS][-_LONGEST:]
    return 2 * abs(sum(bends)) >= len(bends) > 0


def _bend(pairs: Pairs) -> int:
    """+1 where puts hold a premium, -1 where calls do, and 0 where no spread rules out a line."""
    pairs = pairs.take(np.abs(pairs.gaps) <= 4 * pairs.straddle)
    strikes, gaps, slack = pairs.strikes, pairs.gaps, pairs.slack
    if len(strikes) < _FEWEST_PAIRS:
        return 0

    def bends(low: Rows, middle: Rows, high: Rows) -> tuple[Floats, Floats]:
        share = (strikes[middle] - strikes[low]) / (strikes[high] - strikes[low])
        spreads = slack[middle] + (1 - share) * slack[low] + share * slack[high]
        return gaps[middle] - (1 - share) * gaps[low] - share * gaps[high], spreads / 2

    rows = np.arange(len(strikes))
    noise = median(np.abs(bends(rows[:-2], rows[1:-1], rows[2:])[0]))
    count = max(len(rows) // 4, 2)
    low = rows[:count]
    bend, allowed = bends(low, low + (len(rows) - count) // 2, rows[-count:])
    least = max(median(allowed) or _NOISE_OF_MIDS * pairs.straddle, 3 * noise)
    return int((bend > least).mean() > 0.5) - int((bend < -least).mean() > 0.5)


def remove_premiums(batch: Batch, pairs: list[Pairs]) -> None:
    """Take from prices the premium that parity shows, and drop those that hold more of it.

    At a known discount factor D, C - P + D K is the discounted forward, plus the call's premium,
    less the put's. Near and out of the money a premium is close to a p (1 + 2 p / s), with p the
    price and s the straddle, so a regression gives each side's a.
    """
    from scipy.optimize import nnls

    premium = np.zeros(batch.size)
    unusable = np.zeros(batch.size, dtype=bool)
    smiles = {float(batch["expiry"][smile.start]): smile for smile in batch.smiles()}
    for item in pairs:
        smile = smiles[item.expiry]
        price, side = batch["price"][smile], batch["side"][smile]
        levels = item.gaps + batch["discount"][item.puts] * item.strikes
        sides, used = _exercised(item, levels)
        if used.sum() < len(sides) + 2:
            continue
        shape = price * (1 + 2 * price / item.straddle)
        rows = [item.puts[used] - smile.start + (each > 0) for each in sides]
        terms = np.column_stack([np.ones(used.sum()), *(side[at] * shape[at] for at in rows)])
        weights = 1 / (item.slack[used] + 1e-3 * item.straddle)
        shares = nnls(terms * weights[:, None], levels[used] * weights)[0][1:]
        for each, at, share in zip(sides, rows, shares, strict=True):
            premium[smile] += (side == each) * min(share, _LARGEST_SHARE) * shape
            unusable[smile] |= (side == each) & (price > price[at].max())
    is_price = batch["price"] == batch["mid"]
    for name in ("bid", "ask", "mid"):
        batch[name] = batch[name] - premium * is_price
    batch["price"] = batch["price"] - premium
    batch.drop(unusable, "in the money", "it is American, and may be worth exercising early")


def _exercised(pairs: Pairs, levels: Floats) -> tuple[tuple[int, ...], Flags]:
    """The sides that hold a premium, and the pairs to measure it on.

    Where only one does, its out-of-the-money wing leads to the forward, and is the best guide.
    """
    strikes, distance = pairs.strikes, np.abs(pairs.gaps)
    step = max(len(strikes) // 6, 1)
    if len(strikes) > 3:
        low, high = (
            median(np.diff(levels[part].reshape(2, -1), axis=0)[0])
            / median(np.diff(strikes[part].reshape(2, -1), axis=0)[0])
            for part in (slice(2 * step), slice(-2 * step, None))
        )
        money = strikes[distance.argmin()]
        if abs(low) < -_FLAT * high and (strikes <= money).sum() > 2:
            return (-1,), strikes <= money
        if abs(high) < -_FLAT * low and (strikes >= money).sum() > 2:
            return (1,), strikes >= money
    return (-1, 1), distance <= max(pairs.straddle, np.sort(distance)[:_FEWEST_PAIRS].max())
