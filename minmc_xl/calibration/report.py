"""A fit for people and for programs: a page, a workbook, text and JSON."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.calibration.fit import Fit
from minmc_xl.quotes import Dropped, Quotes
from minmc_xl.reports import COLOURS, Facts, Notes, Picture, Section, Table, new_figure, picture
from minmc_xl.reports.workbook import workbook

Smile = Callable[[Floats, float], tuple[Floats, Floats]]
"""From strikes to draw and an expiry, to strikes and their vols."""

_MOST_SMILES = 16
_MOST_LISTED = 2_000


def as_json(fit: Fit) -> dict[str, Any]:
    """A standard error that is infinite is null."""
    errors = {name: e if math.isfinite(e) else None for name, e in fit.standard_errors.items()}
    return {
        "model": fit.model,
        "parameters": fit.parameters,
        "standard_errors": errors,
        **fit.summary(),
        "dropped": fit.quotes.dropped_counts,
        "weights": fit.weights,
        "priced_by": fit.priced_by,
        "warnings": fit.warnings,
        "notes": fit.notes,
        "market": fit.market.as_json(),
    }


def as_text(fit: Fit) -> str:
    lines = [f"{fit.model} fitted to {fit.quotes.describe()}"]
    for name, value, error in _parameter_rows(fit):
        spread = error if isinstance(error, str) else f"+- {error:.2g}"
        lines.append(f"  {name:<16}{value:>11.6g}  {spread}")
    lines += [f"  {label}: {figure}" for label, figure in _figures(fit).items()]
    lines += [f"Note: {note}" for note in fit.notes]
    lines += [f"Warning: {warning}" for warning in fit.warnings]
    return "\n".join(lines)


def as_workbook(fit: Fit) -> bytes:
    header, rows = fit.table()
    texts = [("warning", text) for text in fit.warnings] + [("note", text) for text in fit.notes]
    return workbook(
        {
            "Parameters": [("parameter", "value", "standard_error"), *_parameter_rows(fit)],
            "Fit": [("name", "value"), ("model", fit.model), *fit.summary().items(), *texts],
            "Residuals": [header, *rows],
            "Dropped": [Dropped._fields, *fit.quotes.dropped],
        }
    )


def sections(fit: Fit) -> list[Section]:
    """The body of the HTML report."""
    parameters = Table(
        ("Parameter", "Value", "Standard error"),
        _parameter_rows(fit),
        {"Standard error": ".2g"},
        f"Fitted with {fit.weights} weights. Standard errors treat the residuals as independent "
        "noise, so where the model itself misses the smile they understate the doubt.",
    )
    return [
        Section("", [Facts(_figures(fit), headline=True), Notes(fit.warnings, warning=True)]),
        Section("Parameters", [parameters]),
        Section("Smiles", [smiles(fit.quotes, {"model": model_smile(fit)}), _residuals(fit)]),
        Section("Quotes", [Notes(fit.notes), *quote_tables(fit.quotes, fit.model_iv, "model")]),
    ]


def _parameter_rows(fit: Fit) -> list[tuple[str, float, float | str]]:
    def error(name: str) -> float | str:
        if name in fit.fixed:
            return "fixed"
        return fit.standard_errors[name] if fit.standard_errors[name] < 1e4 else "undetermined"

    return [(name, value, error(name)) for name, value in fit.parameters.items()]


def _figures(fit: Fit) -> dict[str, str]:
    figures = {
        f"RMSE in vol points, priced by {fit.priced_by}": f"{100 * fit.rmse:.4f}",
        "Largest error in vol points": f"{100 * fit.max_error:.2f}",
    }
    if fit.inside_spread is not None:
        figures["Inside the spread"] = f"{fit.inside_spread:.0%}"
    if fit.feller_ratio is not None:
        figures["Feller ratio"] = f"{fit.feller_ratio:.3g}"
    return figures | {"Converged": "yes" if fit.converged else "no"}


def tenor(years: float) -> str:
    return f"{365 * years:.4g} days" if years < 1 else f"{years:.3g} years"


def spread_out(values: Floats, most: int) -> Floats:
    """At most so many of the values, evenly from the first to the last."""
    return values[np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)]


def model_smile(fit: Fit) -> Smile:
    """The model's vols at the quoted strikes."""

    def smile(_: Floats, expiry: float) -> tuple[Floats, Floats]:
        rows = np.flatnonzero(fit.quotes.expiry == expiry)
        rows = rows[np.argsort(fit.quotes.strike[rows])]
        return fit.quotes.strike[rows], fit.model_iv[rows]

    return smile


def smiles(quotes: Quotes, lines: Mapping[str, Smile]) -> Picture:
    every = np.unique(quotes.expiry)
    shown = spread_out(every, _MOST_SMILES)
    columns = min(len(shown), 2 if len(shown) <= 4 else 3 if len(shown) <= 9 else 4)
    figure, axes = new_figure(-(-len(shown) // columns), columns, row_height=3.4 - 0.35 * columns)
    for plot, expiry in zip(axes, shown, strict=False):
        rows = np.flatnonzero(quotes.expiry == expiry)
        strikes = quotes.strike[rows]
        bid, ask = 100 * quotes.bid_iv[rows], 100 * quotes.ask_iv[rows]
        plot.vlines(strikes, bid, ask, color=COLOURS[0], alpha=0.4, linewidth=1)
        plot.plot(strikes, 100 * quotes.iv[rows], "o", markersize=2.5, label="market")
        for name, smile in lines.items():
            across, vols = smile(np.linspace(strikes.min(), strikes.max(), 200), expiry)
            plot.plot(across, 100 * vols, linewidth=1.3, label=name)
        plot.axvline(quotes.forward[rows[0]], color=COLOURS[-1], linewidth=0.7, linestyle=":")
        plot.set_title(tenor(expiry), fontsize=9)
        plot.locator_params(nbins=5)
    for plot in axes[len(shown) :]:
        plot.set_visible(False)
    axes[0].legend(fontsize=8, frameon=False)
    some = f", at {len(shown)} of the {len(every)} expiries" if len(shown) < len(every) else ""
    return picture(
        figure,
        f"Implied vol in percent against strike{some}. Bars run from bid to ask where those are "
        "known, and the dotted line is the forward.",
    )


def _residuals(fit: Fit) -> Picture:
    quotes = fit.quotes
    figure, (by_strike, by_expiry) = new_figure(1, 2, row_height=2.6)
    deviations = np.log(quotes.strike / quotes.forward) / (quotes.iv * np.sqrt(quotes.expiry))
    for plot, values, label in (
        (by_strike, deviations, "standard deviations from the forward"),
        (by_expiry, quotes.expiry, "years to expiry"),
    ):
        plot.plot(values, 100 * fit.residuals, "o", markersize=2.5, alpha=0.6)
        plot.axhline(0, color=COLOURS[-1], linewidth=0.8)
        plot.set_xlabel(label, fontsize=9)
    return picture(figure, "Model less market, in vol points.")


def quote_tables(quotes: Quotes, vols: Floats, name: str) -> list[Table]:
    """The quotes used, beside the `vols` of a model or a surface, and those dropped."""
    header, rows = quotes.table()
    header += [f"{name}_iv", "residual"]
    for row, vol, residual in zip(rows, vols.tolist(), (vols - quotes.iv).tolist(), strict=True):
        row += [vol, residual]
    formats = dict.fromkeys(("iv", "bid_iv", "ask_iv", *header[-2:]), ".2%")
    formats |= {"row": "d", "expiry": ".4f", "discount": ".5f"}
    tables = [Table(header, rows[:_MOST_LISTED], formats, _listed("used", len(rows)), folded=True)]
    if quotes.dropped:
        examples = {item.kind: item for item in reversed(quotes.dropped)}
        counts = [
            (kind, count, f"Row {examples[kind].row}: {examples[kind].reason}")
            for kind, count in quotes.dropped_counts.items()
        ]
        tables.insert(0, Table(("Dropped", "Quotes", "For example"), counts))
        caption = _listed("dropped", len(quotes.dropped))
        tables.append(Table(Dropped._fields, quotes.dropped[:_MOST_LISTED], formats, caption, True))
    return tables


def _listed(which: str, count: int) -> str:
    if count <= _MOST_LISTED:
        return f"The {count:,} quotes {which}"
    return f"The first {_MOST_LISTED:,} of the {count:,} quotes {which}; calibrate --xlsx has all"
