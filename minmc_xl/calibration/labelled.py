"""A calibration from a range of quotes and a block of labelled settings, as a sheet has them."""

import re
from collections.abc import Mapping
from typing import Any

from minmc_xl.calibration.fit import SUMMARY, Fit
from minmc_xl.calibration.search import calibrate
from minmc_xl.pricing import load
from minmc_xl.quotes import from_cells
from minmc_xl.quotes.headings import squashed
from minmc_xl.tables.grids import Rows, is_blank
from minmc_xl.tables.numbers import Numbers

_OPTIONS = {
    **dict.fromkeys(("", "start", "initial"), "start"),
    **dict.fromkeys(("fix", "fixed"), "fixed"),
    **dict.fromkeys(("prior", "yesterday"), "prior"),
    **dict.fromkeys(("min", "lower"), "min"),
    **dict.fromkeys(("max", "upper"), "max"),
}
_GREEK = str.maketrans({"κ": "kappa", "θ": "theta", "σ": "sigma", "ρ": "rho", "η": "eta"})
_RESULTS = re.compile(rf"({'|'.join(map(squashed, SUMMARY))}|model|warnings?|notes?)\d*|se.+|.+se")


def calibrate_cells(model: str, grid: Rows, settings: Mapping[Any, Any] | None = None) -> Fit:
    """Labels are the reader's settings; weights; prior weight; and start, fix, min, max or prior
    beside a parameter's name. A parameter alone is a start, so an earlier result can be given.
    """
    loaded = load(model)
    labels = {}
    for name in loaded.card.parameters:
        for word, option in _OPTIONS.items():
            labels[word + squashed(name)] = labels[squashed(name) + word] = (option, name)
    by_option: dict[str, dict[str, Any]] = {option: {} for option in _OPTIONS.values()}
    options: dict[str, Any] = {}
    reading = {}
    for label, value in (settings or {}).items():
        spelt = squashed(label).translate(_GREEK)
        value = "" if is_blank(value) else value
        if spelt in labels:
            option, name = labels[spelt]
            number = Numbers([[value]]).cell(value)
            by_option[option][name] = number if number == number else value
        elif spelt in ("weights", "weight", "priorweight"):
            options["prior_weight" if spelt == "priorweight" else "weights"] = value
        elif not _RESULTS.fullmatch(spelt) or spelt == "use":
            reading[str(label)] = value
    low, high = by_option.pop("min"), by_option.pop("max")
    options |= by_option
    options["bounds"] = {name: (low.get(name), high.get(name)) for name in low | high}
    return calibrate(loaded, from_cells(grid, **reading), **options)
