"""A calibration from a range of quotes and a block of labelled settings, as a sheet has them."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from minmc_xl.calibration.fit import Fit
from minmc_xl.calibration.search import calibrate
from minmc_xl.errors import InputError
from minmc_xl.pricing import load
from minmc_xl.quotes import from_cells, settings_from_labels
from minmc_xl.quotes.settings import ignored_labels
from minmc_xl.tables import vocabulary
from minmc_xl.tables.grids import Rows, is_blank
from minmc_xl.tables.numbers import Numbers

_BUNDLED_PARAMETERS = (
    *("kappa", "theta", "sigma", "rho", "v0", "vol"),
    *("jump_intensity", "jump_mean", "jump_vol", "hurst", "eta"),
)


def calibrate_cells(model: str, grid: Rows, settings: Mapping[Any, Any] | None = None) -> Fit:
    """Fit a model to a range of quotes. `split_settings` says which labels are understood."""
    loaded = load(model)
    options, reading = split_settings(settings or {}, loaded.card.parameters)
    return calibrate(loaded, from_cells(grid, **reading), **options)


def split_settings(
    settings: Mapping[Any, Any], parameters: Collection[str] = _BUNDLED_PARAMETERS
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A block's keywords for `calibrate`, and its keywords for the reader of quotes.

    The former are weights; prior weight; and start, fix, min, max or prior beside a parameter's
    name. A parameter alone is a start, and the rest of a calibration's result is passed over, so
    an earlier result can be given whole. Any other label is refused, unless `ignore` lists it.
    """
    own, ignored = frozenset(parameters), ignored_labels(settings)
    by_option: dict[str, dict[str, Any]] = {option: {} for option in vocabulary.FIT_OPTIONS}
    options: dict[str, Any] = {}
    reading = {}
    for label, cell in settings.items():
        label, value = str(label), "" if is_blank(cell) else cell
        if vocabulary.key(label) in ignored or _is_result(label, own):
            continue
        name = vocabulary.name_of(label, own)
        if found := (("start", name) if name in own else vocabulary.fit_option(label, own)):
            number = Numbers([[value]]).cell(value)
            _put(by_option[found[0]], str(found[1]), value if math.isnan(number) else number)
        elif name in ("weights", "prior_weight"):
            _put(options, name, value)
        else:
            reading[label] = value
    low, high = by_option.pop("min"), by_option.pop("max")
    bounds = {name: (low.get(name), high.get(name)) for name in low | high}
    return options | by_option | {"bounds": bounds}, settings_from_labels(reading)


def _is_result(label: str, parameters: frozenset[str]) -> bool:
    spelling = vocabulary.key(label)
    of_error = {spelling.removeprefix("se"), spelling.removesuffix("se")} - {spelling}
    return (
        vocabulary.is_fit_result(label.rstrip("0123456789"))
        or vocabulary.is_carried_market(label)
        or vocabulary.name_of(label) == "model"
        or any(vocabulary.name_of(rest, parameters) in parameters for rest in of_error)
    )


def _put(values: dict[str, Any], name: str, value: Any) -> None:
    if name in values and values[name] != value:
        raise InputError(f"{name} is given twice, as {values[name]} and {value}; keep one")
    values[name] = value
