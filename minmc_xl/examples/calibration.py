"""Workbooks that calibrate to the bundled SPY quotes."""

from typing import Any

from minmc_xl.examples import parts
from minmc_xl.pricing import load
from minmc_xl.sheet import pages, smiles
from minmc_xl.sheet.page_builder import Draft, Term, call
from minmc_xl.sheet.pages import Area, Page

_MODELS = {"heston": "Heston", "bates": "Bates", "rough-bergomi": "Rough Bergomi"}


def fitted(draft: Draft, row: int, column: int, model: str, name: str, *inputs: Term) -> Term:
    """A calibration under its model's title, with the parameters marked."""
    result = call("MINMC_CALIBRATE", model, *inputs)
    block = draft.block(row, column, _MODELS[model], result, name, pages.NUMBER)
    parameters = Area(row + 1, column + 1, len(load(model).card.parameters))
    draft.format(parameters, pages.RESULT, "0.0000")
    return block


def _residuals(draft: Draft, row: int, column: int, content: Term, name: str) -> list[Any]:
    formats = {"difference": smiles.DIFFERENCE, "expiry": "0.0000"}
    return list(draft.table(row, column, content, name, pages.NUMBER, formats).cells[1:])


def heston() -> list[Page]:
    sheet, quotes = parts.spy_quotes()
    draft = Draft(
        "Calibration",
        "Heston calibrated to SPY",
        "The quotes are on the next sheet. Any pricing formula takes the block named Fit.\n"
        'weights may be equal, vega or bid-ask. To hold kappa, change its "min" to "fix".',
        [18, 11, 11, 11, 11, 3],
    )
    settings = draft.block(
        draft.top, 0, "Settings", {"weights": "equal", "min kappa": 0.1}, "Settings"
    )
    fit = fitted(draft, draft.top + 4, 0, "heston", "Fit", quotes.table, settings)
    row = draft.top + len(fit.cells) + 6
    rows = _residuals(
        draft, row, 0, call("MINMC_RESIDUALS", "heston", quotes.table, fit), "Residuals"
    )
    smiles.add_charts(draft, Area(draft.top, 7), rows, Area(row + 1, 0), {"Heston": 3})
    return [draft.page(), sheet]


def three_models() -> list[Page]:
    sheet, quotes = parts.spy_quotes()
    blocks = Draft(
        "Fits",
        "Three calibrations",
        "Each block is one MINMC_CALIBRATE on the same quotes.",
        [24, 13, 50] * len(_MODELS),
    )
    fits = {
        model: fitted(blocks, blocks.top, 3 * at, model, f"{title.split()[-1]}_fit", quotes.table)
        for at, (model, title) in enumerate(_MODELS.items())
    }

    draft = Draft(
        "Smiles",
        "Heston, Bates and rough Bergomi on the same quotes",
        "Each model is calibrated on the next sheet. MINMC_IV then gives its vol at every quote.",
        [9, 9, 11, 11, 11, 14, 3],
    )
    top, row = draft.top, draft.top + 5
    figures = ("rmse", "max_error", "inside_spread")
    draft.header(top, 0, ["Fit", None, None, *_MODELS.values()])
    draft.put(top + 1, 0, [[figure] for figure in figures])
    draft.put(row, 0, [["expiry", "strike", "market", *_MODELS.values()]], pages.HEADER)
    market = [quotes.columns[name] for name in ("expiry", "strike", "iv")]
    for column, form in enumerate(("0.0000", "#,##0.00", "0.00%")):
        draft.put(row + 1, column, market[column], pages.NUMBER, form)
    for column, (model, fit) in enumerate(fits.items(), start=3):
        for at, figure in enumerate(figures, start=top + 1):
            draft.put(at, column, parts.lookup(figure, fit), pages.RESULT, "0.000%")
        vols = call("MINMC_IV", model, fit, quotes.table)
        draft.put(row + 1, column, vols, pages.NUMBER, "0.00%")
    rows = list(zip(*map(parts.numbers, market), strict=True))
    columns = {title: column for column, title in enumerate(_MODELS.values(), start=3)}
    smiles.add_charts(draft, Area(top, 7), rows, Area(row + 1, 0), columns)
    return [draft.page(), blocks.page(), sheet]
