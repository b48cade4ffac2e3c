"""A row's outcome in words. Each function takes a book of that row alone."""

import math

from minmc_xl.engines.interface import Engine
from minmc_xl.pricing import flat_equivalents
from minmc_xl.pricing.book import Book
from minmc_xl.pricing.contracts import Contract
from minmc_xl.pricing.evaluation import Evaluator
from minmc_xl.surrogate.card import Card
from minmc_xl.surrogate.network import Network

OUT_OF_TIME = (
    "it needs a slow engine, and the formula's time for those ran out; calculate it again to go on"
)
NO_VALUE = {
    "implied_vol": "the option has too little time value to imply a volatility",
    "greeks": "its price is known, but not its Greeks",
    "check": "the reference cannot price it",
}
"""Why a row that has a price may still be refused."""

_ONLY_ELSEWHERE = {
    "payoff": "digitals",
    "rebate": "rebates",
    "strike": "forward starts that struck",
}


class Explainer:
    def __init__(self, card: Card, network: Network | None, evaluator: Evaluator) -> None:
        self._card, self._network, self._evaluator = card, network, evaluator

    def answered(self, given: Book, engine: Engine, error: float) -> str:
        """Who answered, the error to expect if it is known, and what was assumed."""
        trade = self._evaluator.validity.complete(given)
        if engine.name == "network":
            who = f"The {self._card.name} network answered"
        elif trade.columns["expiry"][0] == 0:
            who = "At expiry: the payoff"
        else:
            since = f", since {why}" if (why := self.beyond_network(trade)) else ""
            method = f" ({engine.method})" if engine.name == "formula" else ""
            who = f"Priced by {engine.name}{method}{since}"
        within = "" if math.isnan(error) else f" Error: about {error:.2g}."
        return f"{who}.{within}{self._notes(given, trade)}"

    def beyond_network(self, trade: Book) -> str | None:
        """Why the network does not answer a valid trade."""
        card, contract = self._card, self._evaluator.contract
        if self._network is None:
            return None
        if self._evaluator.uses_optional_terms(trade)[0]:
            return (
                f"the {card.name} network has no {_ONLY_ELSEWHERE[contract.optional_terms[0].name]}"
            )
        measures = self._network.measures(flat_equivalents.matrix_of(trade, contract))
        for limit, value in zip(card.domain, measures[:, 0].tolist(), strict=True):
            if not limit.low <= value <= limit.high:
                meaning = f" ({limit.description})" if limit.description else ""
                return (
                    f"{limit.name}{meaning} is {value:.6g}, and the {card.name} network covers "
                    f"{limit.low:.6g} to {limit.high:.6g}"
                )
        if trade.curves and contract.follows_the_path:
            remedy = "; give spot, rate and dividend" * (contract is Contract.CUSTOM)
            return (
                f"the {card.name} network knows flat rates only, and these curves are not{remedy}"
            )
        return "it starts today" if contract is Contract.FORWARD_START else None

    def _notes(self, given: Book, trade: Book) -> str:
        """What came from a market or a default; and each variance as a vol, lest one was meant."""
        assumed = ["discount 1"] if "discount" in given.assumed else []
        supplied, vols = [], []
        values = zip(trade.matrix[:, 0].tolist(), given.matrix[:, 0].tolist(), strict=True)
        for item, (value, typed) in zip(self._card.inputs, values, strict=True):
            shown = f"{item.name} " + (item.choices[int(value)] if item.choices else f"{value:.6g}")
            if item.name in given.supplied and item.unit != "rate":
                supplied.append(shown)
            elif item.name in given.assumed or math.isnan(typed):
                assumed.append(shown)
            if item.unit == "variance":
                vols.append(f"{shown} is a vol of {math.sqrt(value):.1%}")
        if trade.curves:
            carry = trade.curves.at(trade.columns, trade.columns["expiry"])
            supplied.append(f"forward {carry.forward(trade.columns['spot'])[0]:.6g}")
            if trade.discount is None and (carry.interest[0] or "discount" not in given.assumed):
                assumed = [each for each in assumed if each != "discount 1"]
                supplied.append(f"discount {math.exp(-carry.interest[0]):.6g}")
        notes = ["Assumed " + ", ".join(assumed)] if assumed else []
        notes += ["From the market: " + ", ".join(supplied)] if supplied else []
        notes += ["; ".join(vols)] if vols else []
        return "".join(f" {note}." for note in notes)
