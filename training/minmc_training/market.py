"""The inputs that contracts share."""

import torch
from torch import Tensor

from minmc_training.interfaces import Tensors
from minmc_xl.surrogate.card import Input

SPOT = Input("spot", "The underlying's price today", "money", "market", low=1e-100)
STRIKE = Input("strike", "Strike, in the currency of the spot", "money", low=1e-100)
EXPIRY = Input("expiry", "Years to expiry, a tenor, or a date", "years", low=0, high=100)
RATE = Input("rate", "Interest rate, continuous", "rate", "market", -0.5, 0.9, default=0)
DIVIDEND = Input("dividend", "Dividend yield, continuous", "rate", "market", -0.5, 0.9, default=0)
OPTION_TYPE = Input(
    "option_type", "call or put", "choice", low=0, high=1, default=0, choices=("call", "put")
)
FIRST_FIXING = Input(
    "first_fixing",
    "Time of the next fixing; expiry / fixings for a new trade",
    "years",
    low=0,
    high=100,
    at_most="expiry",
    needed_with="past_fixings",
    stand_in=("expiry", "fixings"),
)

VANILLA = (SPOT, STRIKE, EXPIRY, RATE, DIVIDEND, OPTION_TYPE)
CONVENTIONS = (
    "Prices are in the currency of the spot, for one unit of the underlying.",
    "Times are in years, Act/365 Fixed. Rates and dividend yields are flat and continuous.",
)


def fixing_dates(inputs: Tensors) -> Tensor:
    """Equally spaced from first_fixing to expiry, as (fixings, sets). The sets share the count."""
    along = torch.linspace(0, 1, int(inputs["fixings"][0, 0]), dtype=torch.float64)[:, None]
    return torch.lerp(inputs["first_fixing"], inputs["expiry"], along)
