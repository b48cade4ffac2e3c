"""What a column's heading means: as a whole label of the vocabulary, or else word by word."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from minmc_xl.tables import vocabulary

UNITS = ("days", "weeks", "months", "years")
PARTS = ("spread", "bid", "ask", "mid", "mark", "last")

_NAMED_IDEAS = {
    **{name: name for name in ("strike", "moneyness", "expiry", "vol", "option_type", "exercise")},
    **{name: name for name in ("spot", "forward", "rate", "dividend", "discount", "currency")},
    "valuation_date": "date",
    "underlying": "name",
    "weights": "weight",
    **dict.fromkeys(("borrow", "cash_dividend", "cash_dividends"), "carry"),
}
"""The vocabulary's names that can head a column of quotes, and the idea in each."""

_WORDS_OF_LABELS = {
    "bid": "bid bids",
    "ask": "ask asks offer offers",
    "mid": "mid middle midpoint",
    "mark": "mark settle settlement sett",
    "last": "last ltp close closing latest",
    "spread": "spread",
    "price": "px pr premium premiums prem",
    "vol": "volatilities ivs ivol ivm",
    "strike": "strikes",
    "moneyness": "mny",
    "log": "log ln",
    "delta": "delta deltas δ",
    "expiry": "expiries expirations expire expires expir exp xpry maturities mat tenors term "
    "tte tau texp",
    "days": "day dte dtm",
    "weeks": "weeks",
    "years": "yr",
    "date": "date dates dt datetime timestamp time valuation snapshot",
    "spot": "under und index stock",
    "forward": "forwards future futures fut",
    "rate": "rates rd rf zero interest riskfree risk free domestic",
    "dividend": "dividends yield yld foreign",
    "volume": "volume",
    "name": "symbol name root pair",
    "implied": "implied impl imp",
    "filler": "option options opt to till until of in as the best market mkt factor level black "
    "bs quote trade traded sale val act pricing business data frac fraction unix utc creation x y",
    "other": "size sz qty quantity amount change chg chng net oi open gamma vega theta rho model "
    "fitted theo hist historical realized realised prev previous high low error points pts "
    "multiplier exchange exch",
}
"""The words that the vocabulary lacks, by the idea in them."""
_READ_OTHERWISE = {"underlying": "spot", "exercise": "strike", "exdate": "expiry", "style": "other"}
"""Among other words, as in `underlying bid` or `exercise px`; and a chain's `exdate` always."""


def _ideas_of_words() -> dict[str, str]:
    ideas = {word: idea for idea, words in _WORDS_OF_LABELS.items() for word in words.split()}
    named = {name: idea for name, idea in _NAMED_IDEAS.items() if name != "exercise"}
    tables = (
        *({idea: f"{name},{vocabulary.NAMES[name]}"} for name, idea in named.items()),
        {unit: vocabulary.UNITS[unit] for unit in ("percent", "days", "months", "years")},
        {side: vocabulary.VALUES[side] for side in ("call", "put")},
        {value[:-1]: f"{value},{vocabulary.VALUES[value]}" for value in ("prices", "vols")},
    )
    for table in tables:
        for word, (idea, *_) in vocabulary.spellings(table).items():
            if len(word) > 1 or idea not in UNITS:
                ideas.setdefault(word, idea)
    return ideas | _READ_OTHERWISE


_IDEA_OF = _ideas_of_words()
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_LONGEST_HEADING = 60

_ROLES = (
    ("carry", "moneyness", "strike", "delta", "discount", "dividend", "weight", "volume"),
    ("forward", "spot", "rate"),
)


@dataclass(frozen=True)
class Heading:
    """A column's name, the ideas in it, and whether every word of it was understood."""

    text: str
    ideas: frozenset[str]
    exact: bool

    @property
    def side(self) -> int:
        """+1 for calls, -1 for puts, 0 for neither or both."""
        return ("call" in self.ideas) - ("put" in self.ideas)

    @property
    def part(self) -> str | None:
        return next((part for part in PARTS if part in self.ideas), None)

    @property
    def measure(self) -> str:
        """Whether a quote is a "vol" or a "price"; "quote" if its name does not say."""
        if self.ideas & {"vol", "implied"}:
            return "vol"
        return "price" if self.ideas & {"price", "last"} else "quote"

    @property
    def role(self) -> str | None:
        """What the column holds: a field such as "strike", or "quote" for any price or vol."""
        ideas = self.ideas
        if "other" in ideas:
            return None
        if "exercise" in ideas:
            return "exercise"
        if ideas - {"filler"} in ({"option_type"}, {"call", "put"}, {"call", "put", "option_type"}):
            return "option_type"
        if {"last", "date"} <= ideas:
            return "traded"
        if ideas & {"expiry", *UNITS} and not ideas & {"vol", "rate", "forward", "discount"}:
            return "expiry"
        if "date" in ideas:
            return None if "mark" in ideas else "valuation_date"
        if ideas & {"name", "currency"}:
            return None if "forward" in ideas else "underlying"
        if role := next((role for role in _ROLES[0] if role in ideas), None):
            return role
        if role := next((role for role in _ROLES[1] if role in ideas), None):
            return None if ideas & {"vol", "bid", "ask", "spread"} else role
        if ideas & {"vol", "price"} or self.part or self.side:
            return "quote"
        return None


@lru_cache(maxsize=4096)
def heading(text: str) -> Heading:
    """Read a name such as `impliedVolatility`, `CALL_BID` or `Strike (USD)`."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if len(text) > _LONGEST_HEADING or text.upper() == "#DIV/0!":
        return Heading(text[:_LONGEST_HEADING], frozenset(), exact=False)
    label = vocabulary.meaning(text, frozenset(_NAMED_IDEAS))
    if label and vocabulary.key(text) not in ("underlying", "exdate"):
        if label.name not in _NAMED_IDEAS:
            return Heading(text, frozenset(), exact=False)
        unit = {label.unit} & {"percent", *UNITS}
        return Heading(text, frozenset({_NAMED_IDEAS[label.name], *map(str, unit)}), exact=True)
    ideas = {"percent"} if "%" in text else set()
    exact = True
    ratio = re.search(r"\bk ?/ ?([sf])0?\b", text, re.IGNORECASE)
    for word in _WORDS.findall(text):
        word = word.lower()
        found = {_IDEA_OF[word]} if word in _IDEA_OF else _run_together(word)
        ideas |= found
        exact &= bool(found)
    return Heading(text, frozenset(ideas | {"moneyness"} if ratio else ideas), exact)


@lru_cache(maxsize=4096)
def _run_together(word: str) -> frozenset[str]:
    """The ideas in `lasttradedate`; none unless known words make up all of it."""
    for cut in range(len(word), 1, -1):
        if word[:cut] in _IDEA_OF:
            rest = _run_together(word[cut:])
            if rest or cut == len(word):
                return rest | {_IDEA_OF[word[:cut]]}
    return frozenset()
