"""The kinds of contract that the runtime knows, and their terms that no network takes."""

import re
from enum import Enum

from msgspec.structs import replace

from minmc_xl.surrogate.card import Card, Input

PAYOFF = Input(
    "payoff",
    "vanilla, or digital, which pays 1",
    "choice",
    "contract",
    0,
    1,
    0,
    ("vanilla", "digital"),
)
REBATE = Input(
    "rebate",
    "Paid at the hit for a knock-out, and at expiry for a knock-in that never hit",
    "money",
    low=0.0,
    default=0.0,
)
STRIKE_SET = Input("strike", "Once start has passed: the strike that was set", "money", low=1e-100)

BLACK_SCHOLES_BARRIER = "black-scholes-barrier"


class Contract(Enum):
    EUROPEAN = "european"
    ASIAN = "asian"
    BARRIER = "barrier"
    FORWARD_START = "forward-start"
    CUSTOM = "custom"
    """A user's own payoff, of which only the network knows."""

    @classmethod
    def of(cls, card: Card) -> "Contract":
        if card.european or card.output == "implied_vol":
            return cls.EUROPEAN
        return next(
            (kind for kind in cls if (card.reference or "").endswith(kind.value)), cls.CUSTOM
        )

    @property
    def optional_terms(self) -> tuple[Input, ...]:
        """A trade that uses one of these goes to an engine other than the network."""
        return _OPTIONAL_TERMS.get(self, ())

    @property
    def follows_the_path(self) -> bool:
        """Whether the price depends on more than two points of the forward curve."""
        return self not in (Contract.EUROPEAN, Contract.FORWARD_START)


_OPTIONAL_TERMS = {
    Contract.EUROPEAN: (PAYOFF,),
    Contract.BARRIER: (REBATE,),
    Contract.FORWARD_START: (STRIKE_SET,),
}


def conventions(card: Card) -> list[str]:
    """A card's conventions, less those limits of its network that the other engines lift."""
    lifted = r"No rebate\. | Rates and dividend yields are flat and continuous\."
    return [re.sub(lifted, "", text) if card.reference else text for text in card.conventions]


def black_scholes_barrier(black_scholes: Card, heston_barrier: Card) -> Card:
    """The card of a model that has formulas, and so needs no network."""
    return replace(
        heston_barrier,
        name=BLACK_SCHOLES_BARRIER,
        description="Barrier call or put under Black-Scholes",
        conventions=(
            "A spot at or beyond the barrier today has knocked, under either monitoring.",
            "Daily monitoring has max(1, round(252 expiry)) equally spaced dates, "
            "the last at expiry.",
            *black_scholes.conventions[1:],
        ),
        inputs=(
            *(item for item in black_scholes.inputs if item.role == "parameter"),
            *(item for item in heston_barrier.inputs if item.role != "parameter"),
        ),
        domain=(),
        reference=BLACK_SCHOLES_BARRIER,
        recipe={},
        training={},
        errors={},
        limits={},
    )
