"""The paper's four kinds of figure, drawn from our rows."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from minmc_training.paper.exhibit import Exhibit
from minmc_training.paper.experiments import EXACT, MONTE_CARLO, NETWORK, OURS, OURS_RAW, Row
from minmc_xl.reports import COLOURS, Picture, new_figure, picture

_COLOUR = dict(zip((EXACT, NETWORK, OURS_RAW, None, OURS, MONTE_CARLO), COLOURS, strict=True))
"""By kind of method. None is the paper."""
_ERROR = "mean squared error"


def curves(exhibit: Exhibit, rows: Sequence[Row]) -> Picture:
    experiment = exhibit.experiment
    (study,) = experiment.studies
    vols = study.model_inputs({"x": study.grid[0]})["vol"]
    figure, plots = new_figure(len(experiment.draws), 2)
    for plot, (draws, kind) in zip(plots, product(experiment.draws, (EXACT, NETWORK)), strict=True):
        fits = {row.method: row.values for row in rows if row.setting.draws == draws}
        plot.plot(vols, study.truth, color="black", linestyle="--", label="true", zorder=3)
        for (own, ridge), values in fits.items():
            if own == kind and (ridge or kind == NETWORK):
                plot.plot(vols, values, label=f"ridge {ridge:g}", linewidth=1.2)
        missing = "" if len(plot.lines) > 1 else ": not run"
        plot.set_title(f"{kind}, N = {draws:,}{missing}", fontsize=9)
        plot.legend(fontsize=8, frameon=False)
    figure.supxlabel("volatility", fontsize=9)
    figure.supylabel("price", fontsize=9)
    return picture(figure, "The exact fit at ridge 0 is left out: it follows the raw payoffs.")


def boxes(exhibit: Exhibit, rows: Sequence[Row]) -> Picture:
    figure, (plot,) = new_figure(row_height=4.0)
    for place, row in enumerate(rows):
        colour = _COLOUR[row.method.kind]
        plot.boxplot(
            row.errors,
            positions=[place],
            widths=0.4,
            boxprops={"color": colour},
            medianprops={"color": colour, "linewidth": 2},
            flierprops={"marker": ".", "markersize": 2, "markeredgecolor": colour},
        )
        if paper := exhibit.published(row):
            arms = [[paper.median - paper.q25], [paper.q75 - paper.median]]
            plot.errorbar(place + 0.33, paper.median, arms, fmt="D", ms=4, color=_COLOUR[None])
    names = [f"{row.method.name}\n({len(row.errors)})" for row in rows]
    plot.set_xticks(range(len(rows)), names, fontsize=7, rotation=30)
    plot.set_yscale("log")
    plot.set_ylabel(_ERROR, fontsize=9)
    return picture(figure, "Repeats in brackets. Red diamonds: the paper's median and quartiles.")


def by_averaging(exhibit: Exhibit, rows: Sequence[Row]) -> Picture:
    experiment = exhibit.experiment
    panels = list(product(experiment.studies, experiment.ridges))
    figure, plots = new_figure(len(panels) // 2, 2, row_height=3.6)
    for plot, (study, ridge) in zip(plots, panels, strict=True):
        shown = [r for r in rows if r.setting.study is study and r.method.ridge in (ridge, None)]
        for kind in (MONTE_CARLO, NETWORK, EXACT, OURS_RAW, OURS):
            if own := [row for row in shown if row.method.kind == kind]:
                _band(plot, own, experiment.averagings)
        best, median = exhibit.best[ridge]
        style = {"color": _COLOUR[None], "label": "paper's best"}
        if median is None:
            plot.axvline(best, linestyle=":", **style)
        else:
            plot.plot(best, median, "D", **style)
        plot.set(xscale="log", yscale="log")
        ticks = [m for m in experiment.averagings if m not in (80, 125)]  # these would overlap
        plot.set_xticks(ticks, map(str, ticks))
        plot.minorticks_off()
        plot.set_xlabel("M", fontsize=9)
        plot.set_title(f"{study.name}, ridge {ridge:g}", fontsize=9)
    lines = {line.get_label(): line for plot in plots for line in plot.lines}
    figure.legend(handles=list(lines.values()), loc="outside lower center", ncols=6, frameon=False)
    figure.supylabel(_ERROR, fontsize=9)
    return picture(figure, "Medians, in bands from the lower to the upper quartile.")


def _band(plot: Any, rows: Sequence[Row], averagings: Sequence[int]) -> None:
    """One method's errors against M. A method that takes no M is level."""
    kind, level = rows[0].method.kind, rows[0].setting.averaging is None
    places = averagings if level else [row.setting.averaging or 1 for row in rows]
    median, low, high = np.broadcast_to([row.quartiles for row in rows], (len(places), 3)).T
    plot.plot(
        places,
        median,
        "--" if kind == MONTE_CARLO else "-" if level else "o-",
        color=_COLOUR[kind],
        ms=3,
        label=kind,
    )
    plot.fill_between(places, low, high, color=_COLOUR[kind], alpha=0.15, linewidth=0)


def heat_maps(exhibit: Exhibit, rows: Sequence[Row]) -> Picture:
    (study,) = exhibit.experiment.studies
    (across, width), (up, height) = study.box.items()
    panels = {"QuantLib's price": study.truth}
    for kind in (NETWORK, OURS_RAW, OURS):
        if row := next((row for row in rows if row.method.kind == kind), None):
            title = kind + (f", M = {row.setting.averaging}" if row.setting.averaging else "")
            panels |= {f"{title}: price": row.values, f"{title}: error": row.values - study.truth}
    titles = sorted(panels, key=lambda title: title.endswith("error"))
    columns = (len(titles) + 1) // 2
    figure, plots = new_figure(2, columns, row_height=2.4)
    plots.pop(columns).set_visible(False)
    for plot, title in zip(plots, titles, strict=True):
        values, is_error = panels[title], title.endswith("error")
        size = float(values.abs().max())
        low, high = (-size, size) if is_error else map(float, study.truth.aminmax())
        image = plot.imshow(
            values.view(study.side, -1).T.numpy(),
            origin="lower",
            extent=(*width, *height),
            aspect="auto",
            cmap="RdBu_r" if is_error else "viridis",
            vmin=low,
            vmax=high,
        )
        figure.colorbar(image).ax.tick_params(labelsize=7)
        plot.set_title(title, fontsize=8)
        plot.grid(False)
    figure.supxlabel(across, fontsize=9)
    figure.supylabel(up, fontsize=9)
    return picture(figure, "An error is the fit less QuantLib's price. Each has its own scale.")
