"""The one table of sheet functions. Hosts and the manual are generated from it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name

from minmc_xl.errors import InputError
from minmc_xl.tables.cells import Answer, Cell, CellError, Grid, clip

SLOW_SECONDS = 30.0
"""What a formula may spend on slow engines. Excel complains of a server that takes much longer."""


@dataclass(frozen=True)
class Argument:
    """One argument, as the function wizard shows it."""

    name: str
    description: str
    optional: bool = False


@dataclass(frozen=True)
class Function:
    """One sheet function. Its code is imported when it is first called."""

    name: str
    description: str
    arguments: tuple[Argument, ...]
    code: str
    """Where it lives, as "module:function" under minmc_xl.sheet."""
    slow: bool = False
    """True where a host must not call it on each keystroke in the function wizard."""
    says_why: bool = False
    """True where a failure puts its reason in the cell to the right of the error."""

    def call(self, *grids: Grid | None) -> Grid:
        """The result: a rectangle of at least one cell, with no NaN. This never raises."""
        return self.answer(*grids).cells

    def answer(self, *grids: Grid | None) -> Answer:
        """The result, with the reason for each of its errors."""
        try:
            from minmc_xl.engines import budget  # not before a host needs it: it loads numpy

            with budget.time_limit(SLOW_SECONDS):
                return self._code(*grids)
        except (InputError, OSError) as error:
            reason = str(error)
        except Exception as error:
            # A host would show the traceback as text, which IFERROR misses and SUM skips.
            logging.getLogger(__name__).exception("%s failed", self.name)
            reason = f"{self.name} failed: {type(error).__name__}: {error}"
        cells: list[Cell] = [CellError.VALUE, clip(reason)]
        return Answer([cells if self.says_why else cells[:1]], lambda row, column: reason)

    @cached_property
    def _code(self) -> Callable[..., Answer]:
        return resolve_name(f"minmc_xl.sheet.{self.code}")


_MODEL = Argument("model", 'A name from MINMC_MODELS(), such as "heston", or a path to a model')
_MODELS = Argument(
    "model",
    'A name from MINMC_MODELS(), such as "heston", or a range of names, one for each trade. '
    "Leave it out if the trades have a model column",
    optional=True,
)
_HESTON_INPUTS = {
    "kappa": "mean reversion",
    "theta": "long-run variance, 0.04 for a vol of 20%",
    "sigma": "volatility of variance",
    "rho": "correlation of spot and variance",
    "v0": "initial variance, 0.04 for a vol of 20%",
    "spot": "spot price",
    "strike": "strike",
    "expiry": "years, a tenor such as 3M, or a date if valuation_date is given by label",
    "rate": "continuous interest rate, as a decimal; default 0",
    "dividend": "continuous dividend yield, as a decimal; default 0",
    "option_type": "call (default) or put",
}
_BY_LABEL = "Or a name/value block, or a table with a header row"
INPUTS = (
    *(
        Argument(name, f"Input {n} of the model. For Heston: {meaning}. {_BY_LABEL}", optional=True)
        for n, (name, meaning) in enumerate(_HESTON_INPUTS.items(), start=1)
    ),
    *(
        Argument(f"input_{n}", f"Input {n} of the model: see MINMC_INFO. {_BY_LABEL}", True)
        for n in range(len(_HESTON_INPUTS) + 1, 21)
    ),
)
_QUOTES = Argument("quotes", "The quotes with their headers: a table, an option chain or a grid")
_SETTINGS = Argument(
    "settings", "A name/value block: valuation_date, spot, rate and so on", optional=True
)

FUNCTIONS = (
    Function(
        "MINMC_PRICE",
        "The price of each option. Inputs go by position or by label. "
        "The wizard's input names are Heston's",
        (_MODELS, *INPUTS),
        "trades:price",
    ),
    Function(
        "MINMC_IV",
        "The Black implied volatility of each European option. "
        "The wizard's input names are Heston's",
        (_MODELS, *INPUTS),
        "trades:implied_vol",
    ),
    Function(
        "MINMC_GREEKS",
        "A table with a header: price, Greeks and parameter sensitivities, per unit. "
        "The wizard's input names are Heston's",
        (_MODELS, *INPUTS),
        "trades:greeks",
    ),
    Function(
        "MINMC_CHECK",
        "A table with a header: our price, the reference price, their difference and the "
        "reference's own error. The wizard's input names are Heston's",
        (_MODELS, *INPUTS),
        "trades:check",
        slow=True,
    ),
    Function(
        "MINMC_EXPLAIN",
        "In words, for each option: who answered and what was assumed, or why it was refused. "
        "The wizard's input names are Heston's",
        (_MODELS, *INPUTS),
        "trades:explain",
    ),
    Function(
        "MINMC_LADDER",
        "The book's profit and loss under spot and vol shocks, weighted by quantity. "
        "The wizard's input names are Heston's",
        (
            _MODELS,
            Argument("spot_shocks", "A row or column of relative moves: -0.1 is spot down 10%"),
            Argument("vol_shocks", "A row or column of moves in vol: 0.01 is up one point"),
            *INPUTS,
        ),
        "trades:ladder",
        slow=True,
    ),
    Function(
        "MINMC_SOLVE",
        "The strike, barrier or parameter that gives a target price. "
        "The wizard's input names are Heston's",
        (
            _MODELS,
            Argument("input_name", 'The input to solve for, such as "strike" or "barrier"'),
            Argument("target_price", "The price to reach: one value, or one for each trade"),
            *INPUTS,
        ),
        "trades:solve",
        slow=True,
    ),
    Function(
        "MINMC_QUOTES",
        "The cleaned quotes, then each dropped row with its reason",
        (_QUOTES, _SETTINGS),
        "fits:quotes",
        slow=True,
        says_why=True,
    ),
    Function(
        "MINMC_CALIBRATE",
        "Fits a model to quotes. A name/value block of parameters, fit, warnings and market, "
        "which the pricing functions take as it is",
        (_MODEL, _QUOTES, _SETTINGS),
        "fits:calibrate",
        slow=True,
        says_why=True,
    ),
    Function(
        "MINMC_RESIDUALS",
        "Market vol, model vol and their difference, for each quote",
        (
            _MODEL,
            _QUOTES,
            Argument("parameters", "A name/value block, such as MINMC_CALIBRATE returns"),
            _SETTINGS,
        ),
        "fits:residuals",
        slow=True,
        says_why=True,
    ),
    Function(
        "MINMC_MARKET",
        "By expiry: the forward, the discount factor, the at-the-money vol, and how well a vol "
        "surface free of arbitrage fits the quotes",
        (_QUOTES, _SETTINGS),
        "markets:market",
        slow=True,
        says_why=True,
    ),
    Function(
        "MINMC_VOL",
        "The implied vol at each strike and expiry, on a surface free of arbitrage",
        (
            Argument("market", "A range of quotes with their headers, or a market file's path"),
            Argument("strike", 'A strike, or a share of the spot as text such as "90%"'),
            Argument("expiry", "Years, a tenor such as 3M, or a date if there is a valuation date"),
            _SETTINGS,
        ),
        "markets:vol",
        slow=True,
    ),
    Function(
        "MINMC_INFO",
        "A model's inputs, trained domain, measured errors and hash",
        (_MODEL,),
        "catalogue:info",
        says_why=True,
    ),
    Function("MINMC_MODELS", "The list of models", (), "catalogue:models", says_why=True),
)
BY_NAME = {function.name: function for function in FUNCTIONS}
