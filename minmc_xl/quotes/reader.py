"""The steps from a grid of cells to clean quotes, in order."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from minmc_xl.errors import InputError
from minmc_xl.quotes import checks, cleaning, forwards, measures, strikes
from minmc_xl.quotes.batch import Batch
from minmc_xl.quotes.fields import Fields
from minmc_xl.quotes.frames import as_rows
from minmc_xl.quotes.quotes import Quotes
from minmc_xl.quotes.renaming import renamed
from minmc_xl.quotes.settings import Settings, read_settings
from minmc_xl.quotes.table import read_table
from minmc_xl.tables.grids import Rows, read_grids
from minmc_xl.tables.numbers import Numbers


def read_quotes(path: Any, **settings: Any) -> Quotes:
    """Read a CSV file or a workbook, or a data frame in its place. `SETTINGS` lists the keywords.

    What would change the answer is never guessed: an `InputError` names the setting that is needed.
    """
    if not isinstance(path, str | PathLike):
        return from_cells(path, **settings)
    checked, grids = read_settings(settings), read_grids(path)
    return _read(grids, checked, grids.separator)


def from_cells(grid: Any, **settings: Any) -> Quotes:
    """Read rows of cells, header included, as `read_quotes` reads a file."""
    return _read({"": as_rows(grid)}, read_settings(settings))


@np.errstate(all="ignore")
def _read(grids: Mapping[str, Rows], settings: Settings, separator: str | None = None) -> Quotes:
    notes: list[str] = []
    numbers = Numbers([row for rows in grids.values() for row in rows], separator)
    table = read_table(renamed(grids, settings), numbers, settings, notes)
    fields = Fields(table, numbers, settings, notes)
    batch = fields.batch
    is_marked = _is_marked(fields)
    if is_marked and settings.min_expiry is settings.max_expiry is settings.min_delta is None:
        notes.append(
            "The vols were taken as a marked surface, so short expiries and wings are kept."
        )
    if fields.by_delta:
        strikes.require_delta_facts(batch, settings)
        strikes.name_pillars(batch)
    cleaning.drop_expiries(batch, settings, is_marked=is_marked)
    _require_one_expiry(batch, settings)
    cleaning.mark_pairs(batch)
    cleaning.drop_dead_quotes(batch, settings, from_last=fields.quoted.from_last)
    if batch.size:
        _add_vols(fields, settings, is_marked=is_marked)
    batch.sort()
    names = ("expiry", "strike", "forward", "discount", "iv", "bid_iv", "ask_iv", "row")
    columns: dict[str, Any] = {name: batch.get(name, np.empty(0)) for name in names}
    if not batch.discount_is_known:
        del columns["discount"]
    return Quotes(
        **columns,
        weight=batch.get("weight"),
        spot=forwards.trusted_spot(batch),
        valuation_date=fields.valuation_date,
        underlying=fields.underlying or None,
        notes=notes,
        rejections=batch.rejections,
    )


def _is_marked(fields: Fields) -> bool:
    """A surface that someone has already marked: one vol to a strike, and no dead quotes."""
    batch = fields.batch
    one_sided = (batch["ask"] > 0) & ~(batch["bid"] > 0)
    by_strike = fields.quoted.measure == "vol" and not fields.by_delta
    return by_strike and fields.quoted.has_marks and not batch["side"].any() and not one_sided.any()


def _require_one_expiry(batch: Batch, settings: Settings) -> None:
    for name in ("forward", "discount"):
        if getattr(settings, name) is not None and len(np.unique(batch["expiry"])) > 1:
            raise InputError(
                f"{name} is one number, and there are several expiries; set spot and rate"
            )


def _add_vols(fields: Fields, settings: Settings, *, is_marked: bool) -> None:
    batch = fields.batch
    from_prices = fields.quoted.measure == "price"
    if from_prices and not batch["side"].any():
        measures.infer_sides(batch)
    measures.check_sides(batch)
    in_coin = bool((batch["price"] > 0).any()) and measures.in_coin(batch, settings)
    if not (in_coin or fields.by_delta):
        measures.scale_strikes(batch)
    dividend_assumed = not batch.keys() & {"forward", "dividend"} and not batch["paired"].any()
    forwards.add_forwards(batch, in_coin=in_coin, exercise=fields.exercise)
    if fields.by_delta:
        strikes.from_deltas(batch, settings)
    elif batch.size:
        strikes.from_moneyness(batch, fields.strike_heading, fields.strikes_in_percent, settings)
    ratio = batch["strike"] / batch["forward"]
    reason = "its strike is {:g} times the forward"
    batch.drop(~((ratio > 1e-6) & (ratio < 1e6)), "unreadable", reason, ratio)
    in_range = (batch["discount"] > 0) & (batch["discount"] <= 2) & (batch["forward"] < 1e90)
    reason = "its forward is {:g} and its discount factor {:g}"
    batch.drop(~in_range, "unreadable", reason, batch["forward"], batch["discount"])

    if from_prices:
        out_of_the_money = np.where(batch["strike"] < batch["forward"], -1.0, 1.0)
        batch["side"] = np.where(batch["side"] == 0, out_of_the_money, batch["side"])
        if in_coin:
            batch.notes.append("Prices were read as units of the underlying; set premium if not.")
            for name in ("bid", "ask", "mid"):
                batch[name] = batch[name] * batch["forward"] * batch["discount"]
        checks.require_reachable_forward(batch)
        cleaning.drop_impossible_prices(batch, dividend_assumed=dividend_assumed)
    cleaning.drop_in_the_money(batch)
    batch["iv"] = cleaning.implied_vols(batch, "mid") if from_prices else batch["mid"]
    cleaning.drop_wings(batch, settings, is_marked=is_marked)
    is_chain = not (is_marked or fields.by_delta)
    if is_chain:
        cleaning.drop_out_of_line(batch)
    checks.require_joined_smiles(batch)
    cleaning.thin(batch, settings, is_marked=not is_chain)
    for name in ("bid", "ask"):
        batch[f"{name}_iv"] = cleaning.implied_vols(batch, name) if from_prices else batch[name]
    if is_chain:
        cleaning.drop_wide(batch)
