"""A market for people: its curves and its surface, beside a model's fit to the same quotes."""

from collections.abc import Sequence

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.calibration import report
from minmc_xl.calibration.fit import Fit
from minmc_xl.market import Market, summary
from minmc_xl.quotes import Quotes
from minmc_xl.reports import Facts, Notes, Picture, Section, Table, new_figure, picture
from minmc_xl.tables import dates

_MOST_DENSITIES = 5


def figures(market: Market, quotes: Quotes) -> dict[str, float | None]:
    """How well the surface fits. Errors are in implied vol, as decimals."""
    vols = market.implied_vol(quotes.strike, quotes.expiry)
    return {
        "quotes_used": len(quotes),
        "rmse": summary.rmse(vols - quotes.iv),
        "max_error": float(np.abs(vols - quotes.iv).max()),
        "inside_spread": summary.inside_spread(quotes.bid_iv, quotes.ask_iv, vols),
    }


def headline(market: Market, quotes: Quotes | None, fit: Fit | None) -> dict[str, str]:
    if quotes is None:
        return {}
    fits = {"the surface": figures(market, quotes)} | ({fit.model: fit.summary()} if fit else {})
    shown = {}
    for name, found in fits.items():
        if (share := found.get("inside_spread")) is not None:
            shown[f"Inside the spread: {name}"] = f"{share:.1%}"
    for name, found in fits.items():
        shown[f"RMSE in vol points: {name}"] = f"{100 * (found['rmse'] or 0):.3f}"
    return shown


def facts(market: Market) -> dict[str, str]:
    """What is known of the market as a whole."""
    today, cash = market.valuation_date, market.curves.cash
    known = {
        "Underlying": market.name,
        "Currency": market.currency,
        "Valuation date": today and str(dates.to_date(today)),
        "Spot": market.spot and f"{market.spot:.8g}",
        "Forward today": market.spot is None and market.level and f"{market.level:.8g}",
        "Discounting": not market.discount_is_known and "none is in the quotes",
        "Cash dividends": cash and f"{len(cash)}, of {sum(cash):.6g} in all",
    }
    return {label: str(value) for label, value in known.items() if value}


def sections(
    market: Market, quotes: Quotes | None, fit: Fit | None, notes: Sequence[str] = ()
) -> list[Section]:
    """The body of the HTML report."""
    top = [Facts(headline(market, quotes, fit), headline=True), Facts(facts(market))]
    found = [Section("", [block for block in top if block.values])]
    if quotes is not None:
        lines = {"surface": lambda strikes, expiry: (strikes, market.implied_vol(strikes, expiry))}
        lines |= {fit.model: report.model_smile(fit)} if fit else {}
        found.append(Section("Smiles", [report.smiles(quotes, lines)]))
    found.append(Section("Curves", [_curves(market), _by_expiry(market, quotes, fit)]))
    if market.smiles:
        found.append(Section("Density", [_densities(market)]))
    if quotes is not None:
        vols = market.implied_vol(quotes.strike, quotes.expiry)
        found.append(
            Section("Quotes", [Notes(notes), *report.quote_tables(quotes, vols, "surface")])
        )
    return found


def _by_expiry(market: Market, quotes: Quotes | None, fit: Fit | None) -> Table:
    header = ["Years", "Forward", "Discount", "At the money", "Quotes", "RMSE", "Inside"]
    rows = summary.by_expiry(market, quotes)
    if fit:
        header += [f"RMSE, {fit.model}", f"Inside, {fit.model}"]
        for row in rows:
            at = fit.quotes.expiry == row[0]
            spreads = (fit.quotes.bid_iv[at], fit.quotes.ask_iv[at], fit.model_iv[at])
            row += [summary.rmse(fit.residuals[at]) if at.any() else None]
            row += [summary.inside_spread(*spreads)]
    forms = (".4f", ".6g", ".5f", ".2%", ",", ".2%", ".0%", ".2%", ".0%")
    known = [at for at in range(len(header)) if any(row[at] is not None for row in rows)]
    return Table(
        [header[at] for at in known],
        [[row[at] for at in known] for row in rows],
        dict(zip(header, forms, strict=False)),
    )


def _curves(market: Market) -> Picture:
    points = summary.expiries(market)
    end = 1.05 * max([points[-1], *market.curves.ex_dates[-1:]])
    times = np.linspace(end / 1000, min(end, 100), 1000)
    drawn = {
        "Forward": market.forward,
        "Zero rate, in percent": lambda at: -100 * np.log(market.discount(at)) / at + 0.0,
    }
    if market.smiles:
        times = times[times <= market.smiles.horizon]
        drawn["At-the-money vol, in percent"] = lambda at: (
            100 * market.implied_vol(market.forward(at), at)
        )
    figure, axes = new_figure(1, len(drawn), row_height=2.7)
    for plot, (title, curve) in zip(axes, drawn.items(), strict=True):
        (line,) = plot.plot(times, curve(times).round(10), linewidth=1.4)
        plot.plot(points, curve(points).round(10), "o", markersize=2.5, color=line.get_color())
        plot.set_title(title, fontsize=9)
        plot.set_xlabel("years", fontsize=9)
    return picture(figure, "Dots mark the expiries, or the curves' own points.")


def _densities(market: Market) -> Picture:
    assert market.smiles is not None
    figure, (linear, logarithmic) = new_figure(1, 2, row_height=3.0)
    deviations = np.linspace(-5, 4, 500)
    for expiry in report.spread_out(np.array(market.smiles.expiries), _MOST_DENSITIES):
        width: Floats = market.implied_vol(market.forward(expiry), expiry) * np.sqrt(expiry)
        moneyness = np.exp(deviations * width)
        density = market.smiles.evaluate(moneyness, expiry, "density") * moneyness * width
        for plot in (linear, logarithmic):
            plot.plot(deviations, density, linewidth=1.3, label=report.tenor(expiry))
            plot.set_xlabel("at-the-money standard deviations from the forward", fontsize=9)
    logarithmic.set(yscale="log", ylim=(1e-5, 2))
    linear.legend(fontsize=8, frameon=False)
    return picture(figure, "The density of the log spot under the surface, on two scales.")
