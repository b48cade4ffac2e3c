"""The validation report's pictures."""

from collections.abc import Mapping, Sequence

import numpy as np

from minmc_training.validation.comparison import Errors
from minmc_training.validation.regions import Axis
from minmc_xl.reports import COLOURS, Picture, new_figure, picture

_COLUMNS = 4
_BINS = 10


def distributions(errors: Mapping[str, Errors], titles: Mapping[str, str]) -> Picture:
    columns = len(errors) if len(errors) <= _COLUMNS + 1 else _COLUMNS
    figure, plots = new_figure(-(-len(errors) // columns), columns, row_height=2.7)
    for plot in plots[len(errors) :]:
        plot.set_visible(False)
    for plot, (name, found) in zip(plots, errors.items(), strict=False):
        measured = found.at(np.isfinite(found.signed))
        share = np.arange(len(measured.signed), 0, -1) / max(len(measured.signed), 1)
        sizes = np.sort(np.abs(measured.signed))
        plot.loglog(sizes, share, label="model")
        if len(sizes):
            low, high = max(np.median(sizes), 1e-12) / 30, max(sizes[-1], 1e-12) * 2
            plot.set_xlim(low, high)
            if measured.own.max() > low:
                plot.loglog(np.sort(measured.own), share, label="reference's own")
                plot.legend(fontsize=7, frameon=False, loc="lower left")
        plot.axhline(0.01, color=COLOURS[-1], linewidth=0.7, linestyle=":")
        plot.set_xlabel(titles[name], fontsize=8)
    return picture(figure, "The share of points whose error exceeds each size. Dotted: 1%.")


def by_axis(errors: Errors, axes: Sequence[Axis], title: str) -> Picture:
    shown = [axis for axis in axes if not axis.choices]
    figure, plots = new_figure(-(-len(shown) // _COLUMNS), _COLUMNS, row_height=1.9)
    for plot, axis in zip(plots, shown, strict=False):
        plot.plot(axis.values, errors.signed, ".", markersize=2, alpha=0.45, markeredgewidth=0)
        bins = [rows for rows in np.array_split(np.argsort(axis.values), _BINS) if len(rows)]
        centres = [np.median(axis.values[rows]) for rows in bins]
        plot.plot(centres, [errors.signed[rows].mean() for rows in bins], linewidth=1.3)
        low, high = np.quantile(axis.values, [0, 1])
        if low > 0 and high > 8 * np.median(axis.values):
            plot.set_xscale("log")
        plot.set_xlabel(axis.name, fontsize=8)
    for plot in plots[len(shown) :]:
        plot.set_visible(False)
    figure.supylabel(title, fontsize=9)
    return picture(figure, "Model less reference at every point. The line is the mean by decile.")
