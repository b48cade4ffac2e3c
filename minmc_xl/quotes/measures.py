"""Whether a table's quotes are prices or vols, calls or puts, and in which units."""

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.quotes.batch import Batch
from minmc_xl.quotes.settings import Settings

_SURELY_DECIMAL, _SURELY_PERCENT = 2.5, 5.0
_VOL_SPAN = 5.0
"""No vol in a smile is this many times its median, or that many times smaller."""
_STEEPEST_IN_COIN = 5.0
"""A price in coin moves by at most 1 / forward for a unit of strike."""
_SHAPES = {"calls": 1.0, "puts": -1.0, "out-of-the-money options": 0.0}


def _smiles(batch: Batch, values: Floats) -> list[tuple[Floats, Floats]]:
    """The strikes and positive values of each expiry that has at least three. Needs sorting."""
    found = []
    for smile in batch.smiles():
        usable = values[smile] > 0
        strikes, first = np.unique(batch["strike"][smile][usable], return_index=True)
        if len(strikes) >= 3:
            found.append((strikes, values[smile][usable][first]))
    return found


def _price_shape(values: Floats) -> str | None:
    """Calls fall with the strike, puts rise, and out-of-the-money options rise and then fall."""
    peak = int(values.argmax())
    steps = np.diff(values)
    against = np.abs(np.concatenate([steps[:peak].clip(max=0), steps[peak:].clip(min=0)])).sum()
    if against > 0.1 * np.abs(steps).sum():
        return None
    edge = 0.9 * values[peak]
    if (values[0] > edge) == (values[-1] > edge):
        return None if values[0] > edge else "out-of-the-money options"
    return "calls" if values[0] > edge else "puts"


def prices_or_vols(batch: Batch, values: Floats, names: str, *, is_grid: bool) -> str:
    """What untyped quotes are, by their shape. A grid holds vols unless it cannot."""
    smiles = _smiles(batch, values)
    middles = [float(np.median(smile)) for _, smile in smiles]
    like_vols = [
        middle < 300 and middle / _VOL_SPAN < smile.min() and smile.max() < middle * _VOL_SPAN
        for (_, smile), middle in zip(smiles, middles, strict=True)
    ]
    like_prices = [
        _price_shape(smile) is not None
        and 0.1 < np.abs(np.diff(smile) / np.diff(strikes)).max() < 2
        for strikes, smile in smiles
    ]
    grows = bool(smiles) and smiles[-1][1].min() > _VOL_SPAN * smiles[0][1].min()
    if not batch.size or (is_grid and not grows and sum(like_vols) >= 0.8 * len(smiles)):
        return "vol"
    are_vols = 2 * sum(like_vols) > len(smiles) and not grows
    if are_vols == (2 * sum(like_prices) > len(smiles)):
        raise InputError(
            f"{names.replace('The', 'the')} may be prices or vols; set use to say which"
        )
    measure = "vol" if are_vols else "price"
    batch.notes.append(f"{names} were read as {measure}s, from their shape across strikes.")
    return measure


def infer_sides(batch: Batch) -> None:
    """Tell calls from puts by how their prices run. Side 0 is left for out-of-the-money ones."""
    shapes = [_price_shape(smile) for _, smile in _smiles(batch, batch["price"])]
    shape = max(_SHAPES, key=shapes.count)
    if not shapes or shapes.count(shape) < 0.8 * len(shapes):
        raise InputError("the prices do not say whether they are calls or puts; set option_type")
    batch["side"] = np.full(batch.size, _SHAPES[shape])
    batch.notes.append(f"The prices were read as {shape}, from how they run with the strike.")


def _slopes(batch: Batch, side: int) -> Floats:
    """The change in one side's price for a unit of strike, between neighbouring strikes."""
    rows = (batch["side"] == side) & (batch["price"] > 0)
    price, strike, expiry = (np.diff(batch[name][rows]) for name in ("price", "strike", "expiry"))
    return (price / strike)[(expiry == 0) & (strike > 0)]


def _steepness(batch: Batch) -> float:
    """How steep the prices get. In the money it is 0.5 to 1, if they share the strikes' unit."""
    slopes = np.abs(np.concatenate([_slopes(batch, side) for side in (-1, 0, 1)]))
    return float(np.quantile(slopes, 0.8)) if len(slopes) else np.nan


def check_sides(batch: Batch) -> None:
    """Calls fall with the strike and puts rise. Swap the two if both do otherwise."""
    slopes = {side: side * _slopes(batch, side) for side in (1, -1)}
    wrong = [side for side, steps in slopes.items() if (steps > 0).sum() > 4 * (steps < 0).sum()]
    if len(wrong) == 2:
        batch["side"] = -batch["side"]
        batch.sort(batch["side"])
        batch.notes.append("Calls and puts were told apart by how their prices run.")
    elif wrong and len(slopes[wrong[0]]) > 2 and (batch["price"] == batch["mid"]).any():
        taken, run = ("calls", "rise") if wrong[0] > 0 else ("puts", "fall")
        raise InputError(
            f"the prices taken for {taken} {run} with the strike; check option_type, or head each "
            "block of prices with Calls or Puts, and with its expiry"
        )


def scale_strikes(batch: Batch) -> None:
    """Strikes in thousandths, as OptionMetrics has them, make prices a thousandth as steep."""
    level = batch.get("forward", batch.get("spot"))
    fits = level is None or 300 < np.median(batch["strike"] / level) < 3000
    if fits and 2e-4 < _steepness(batch) < 1.2e-3 and not (batch["strike"] % 1).any():
        batch["strike"] = batch["strike"] / 1000
        batch.notes.append("Strikes were read as thousandths, from how prices run with them.")


def vols_in_percent(vols: Floats, settings: Settings, *, likely: bool) -> bool:
    """Whether vols written without a % sign are percentages. They are `likely` to be in FX."""
    if settings.vol_unit:
        return settings.vol_unit == "percent"
    middle = float(np.median(vols[vols > 0])) if (vols > 0).any() else 0.0
    if middle >= _SURELY_PERCENT or (likely and middle > 1.5):
        return True
    if middle > _SURELY_DECIMAL:
        raise InputError(
            f"a typical vol is {middle:g}, which may be {middle:g}% or {100 * middle:g}%; "
            "set vol_unit to percent or decimal"
        )
    return False


def in_coin(batch: Batch, settings: Settings) -> bool:
    """Whether prices are in units of the underlying, as on coin exchanges."""
    if settings.premium:
        return settings.premium == "coin"
    if _steepness(batch) * np.median(batch["strike"]) > _STEEPEST_IN_COIN:
        return False
    level = batch.get("forward", batch.get("spot"))
    if level is None:
        level = np.full(batch.size, np.median(batch["strike"]))
    price, moneyness = batch["price"], batch["strike"] / level
    worth = batch["side"] * (1 - moneyness)
    deep = (worth > 0.05) & (price > 0)
    if deep.sum() >= 3:
        ratio = np.median(price[deep] / worth[deep])
        return bool(0.5 < ratio < 10 and ratio < 0.2 * np.median(level))
    near = (np.abs(moneyness - 1) < 0.05) & (price > 0)
    vol = (2.5 * price / np.sqrt(batch["expiry"]))[near].max(initial=0)
    return bool(0.05 < vol < min(5, 0.001 * np.median(level)))
