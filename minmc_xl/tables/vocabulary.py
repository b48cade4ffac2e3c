"""The one vocabulary of labels and values: what desks call things, in trades, quotes and settings.

Every reader asks here, so a spelling that works in a price works in a calibration.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from minmc_xl.tables.dates import tenor_years

INPUTS = {
    "valuation_date": "val date, pricing date, as of, as of date, today, quote date",
    "spot": "S, S0, spot price, underlying price, stock price, underlying spot, index level",
    "forward": "F, fwd, forward price",
    "discount": "DF, discount factor",
    "strike": "K, strike price, exercise price, strike level",
    "expiry": "T, τ, maturity, expiration, tenor, expiry date, maturity date, expiration date, "
    "exp date, time to expiry, time to maturity, TTM",
    "rate": "r, interest rate, risk-free rate, zero rate, domestic rate",
    "dividend": "q, div, div yield, dividend yield, foreign rate",
    "option_type": "type, put/call, call/put, C/P, P/C, call or put, put or call, CP flag, right",
    "kappa": "κ, mean reversion",
    "theta": "θ, long-run variance, long-term variance",
    "sigma": "σ, ξ, xi, vol of vol, vol of variance",
    "rho": "ρ, correlation, corr",
    "v0": "ν0, initial variance",
    "vol": "σ, sigma, volatility, implied vol, implied volatility, IV",
    "fixings": "number of fixings, future fixings",
    "past_fixings": "",
    "past_average": "running average",
    "first_fixing": "first fixing date",
    "barrier": "B, H, barrier level",
    "barrier_type": "",
    "monitoring": "barrier monitoring",
    "knocked": "barrier hit",
    "rebate": "rebate amount, cash rebate, barrier rebate",
    "moneyness": "",
    "start": "start date, strike date",
    "jump_intensity": "λ, lambda",
    "jump_mean": "",
    "jump_vol": "jump volatility",
    "hurst": "H, Hurst exponent",
    "eta": "η, vol of vol",
}
"""The models' inputs. Where two share a name, it means the first of them that the model has."""

TERMS = {
    "exercise": "style, exercise style, exercise type, option style, ex style, "
    "american/european, european/american",
    "product": "product type, instrument type, structure, contract type, security type",
    "payoff": "payoff type, payout type",
    "averaging": "average, average type, averaging type, averaging method, avg type",
    "strike_type": "strike style",
    "status": "state, trade status, barrier status, knock status",
    "quanto": "is quanto, quanto flag, quanto currency, quanto ccy",
}
"""Words that describe a contract. They must agree with the model, or set one of its inputs."""

MARKET = {
    "underlying": "ticker, underlier, underlyer, underlying symbol, underlying ticker, "
    "underlying name, asset",
    "market": "market file",
    "rate_curve": "rates curve, zero curve, discount curve, yield curve",
    "dividend_curve": "dividend yield curve, foreign rate curve",
    "cash_dividends": "discrete dividends, dividend schedule",
    "cash_dividend": "discrete dividend, dividend amount, div amount, cash div",
    "ex_date": "dividend time, dividend date, div date, ex-dividend date, ex-div date",
    "borrow": "borrow cost, borrow rate, borrow fee, stock borrow",
}

POSITION = {
    "quantity": "qty, position, units, lots, contracts, number of contracts",
    "side": "direction, buy/sell, B/S, long/short, L/S, bought/sold",
    "multiplier": "contract multiplier, contract size, lot size, mult",
    "currency": "ccy",
}

SETTINGS = {
    "model": "model name, pricing model",
    "ignore": "ignored",
    "delta_convention": "delta type",
    "weights": "weight",
    "prior_weight": "",
    "min_expiry": "",
    "max_expiry": "",
    "min_delta": "",
    "max_age": "",
    "max_quotes": "",
    "atm": "",
}
"""Those that may stand in a block of pricing inputs. A setting of units may not."""

NAMES = INPUTS | TERMS | MARKET | POSITION | SETTINGS

DESCRIPTIONS = (
    "id, trade id, trade, trade no, trade number, trade ref, deal, deal id, deal no, position id, "
    "ref, reference, booking ref, #, no, row, index, name, label, book, portfolio, desk, trader, "
    "counterparty, cpty, client, broker, account, strategy, symbol, isin, cusip, exchange, "
    "trade date, note, notes, comment, comments, remark, remarks, memo, description, parameter, "
    "input"
)
RESULTS = (
    "price, premium, market price, trade price, target, target price, pv, npv, mtm, value, "
    "market value, P&L, PnL, implied vol, implied volatility, IV, delta, gamma, vega, difference, "
    "reference error, source, engine, error, reason, refused, explanation, bid, ask, bid iv, "
    "ask iv, market iv, model iv, residual, dropped"
)
FIT_RESULTS = (
    "fitted model, rmse, max error, quotes used, quotes dropped, inside spread, feller ratio, "
    "converged, warning, warnings, note, notes"
)
SIZES = "notional, size, amount"
"""These change no price. A sum over trades passes over them only beside a quantity."""
STANDARD_ERROR = "std_error_"
OUR_RESULT = "minmc_"
CARRIED_MARKET = "market_"
"""How the labels start under which a calibration's block carries its market."""

VALUES = {
    "call": "c, calls, ce",
    "put": "p, puts, pe",
    "true": "yes, y, 1",
    "false": "no, n, 0",
    "up-out": "up-and-out, uo",
    "up-in": "up-and-in, ui",
    "down-out": "down-and-out, do",
    "down-in": "down-and-in, di",
    "continuous": "cont, intraday",
    "daily": "close, closing, daily close, eod, end of day",
    "vanilla": "plain, plain vanilla",
    "digital": "binary, cash-or-nothing",
    "european": "e, eu, eur, euro",
    "american": "a, am, amer",
    "option": "options, opt, equity option, index option, stock option, fx option, otc option, "
    "listed option, eq option",
    "asian": "average price, average rate",
    "arithmetic": "arith, arithmetic mean, arithmetic average",
    "knock-out": "ko",
    "knock-in": "ki",
    "forward-start": "forward starting, fwd start",
    "fixed": "fixed strike, absolute",
    "floating": "float, floating strike, average strike",
    "live": "open, active, alive, new, booked, confirmed, verified, validated, amended, "
    "not knocked, not hit",
    "dead": "cancelled, canceled, void, expired, matured, exercised, assigned, terminated, "
    "closed, unwound, knocked",
    "quanto": "true, yes, y, 1, composite, compo",
    "unsupported": "bermudan, bermuda, geometric, harmonic, lookback, cliquet, swap, future, "
    "forward, autocall, autocallable, basket, double, touch, straddle, strangle, spread, "
    "asset-or-nothing",
    "buy": "b, bought, bot, long, l",
    "sell": "s, sold, sld, short, written",
    "premium-adjusted-spot": "premium-adjusted, pa, pa spot, spot pa",
    "premium-adjusted-forward": "pa fwd, pa forward, forward pa",
    "forward": "fwd",
    "delta-neutral": "dns",
    "prices": "price",
    "vols": "vol",
    "dmy": "day first",
    "mdy": "month first",
}
"""Other spellings of the choices that inputs and settings take."""

TERM_WORDS = (
    *("call", "put", "vanilla", "digital", "european", "american", "option", "asian", "arithmetic"),
    *("barrier", "up-out", "up-in", "down-out", "down-in", "knock-out", "knock-in"),
    *("knocked-out", "knocked-in", "forward-start", "fixed", "floating", "live", "dead"),
    *("quanto", "unsupported"),
)
"""What the values under `TERMS` are made of, as in `European Digital Put`."""

FIT_OPTIONS = {
    "start": "initial",
    "fixed": "fix",
    "prior": "yesterday",
    "min": "lower",
    "max": "upper",
}
"""The words that stand beside a parameter's name in a calibration's settings: `fix kappa`."""

UNITS = {
    "percent": "%, pct, in %, in percent, % of spot",
    "days": "d, in days",
    "months": "m, in months",
    "years": "year, yrs, y, in years",
    "decimal": "continuous, annual, pa",
}
"""What a label may say of its unit, as in `Vol (%)` or `Expiry in days`."""

_LONGEST = 80
_IGNORED = re.compile(r"[\s_\-–/.,:&\ufeff]+")
_NUMBER, _WHOLE = re.compile(r"[-+]?[\d.,]+"), re.compile(r"\.0+$")
_GLOSS = re.compile(r"([^(\[]+)[(\[](.+)[)\]]")
_WITH_UNIT = {"dte": "days", "daystoexpiry": "days", "daystomaturity": "days", "days": "days"}
_UNIT_APPLIES = {
    "percent": {"vol", "rate", "dividend", "borrow", "strike", "barrier", "moneyness"},
    "days": {"expiry", "start", "first_fixing"},
    "months": {"expiry", "start", "first_fixing"},
}
_DATA_WORDS = (
    *("call", "put", "true", "false", "continuous", "daily"),
    *("up-out", "up-in", "down-out", "down-in"),
)


class Meaning(NamedTuple):
    """What a label stands for, and the unit that it states, if any."""

    name: str
    unit: str | None = None


@lru_cache(maxsize=4096)
def key(label: str) -> str:
    """A label or a value without its case, spaces and punctuation."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", label[:_LONGEST]).casefold())


def keys(names: str) -> frozenset[str]:
    """The keys of a list with commas between its items."""
    return frozenset(key(name) for name in names.split(",") if name.strip())


def spellings(table: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """For each key in one of the tables above, the names that it may stand for."""
    found: dict[str, tuple[str, ...]] = {}
    for name, others in table.items():
        for spelling in keys(f"{name},{others}"):
            found[spelling] = (*found.get(spelling, ()), name)
    return found


_MEANINGS, _UNITS = spellings(NAMES), spellings(UNITS)
_FIT_RESULTS, _SIZES = keys(FIT_RESULTS), keys(SIZES)
_BYSTANDERS = keys(DESCRIPTIONS) | keys(RESULTS) | _FIT_RESULTS | _SIZES


@lru_cache(maxsize=4096)
def meaning(label: str, own: frozenset[str] = frozenset()) -> Meaning | None:
    """What a label stands for: one of `own`, a model's inputs, if it can be. None if unknown."""
    spelling = key(label)
    found = [Meaning(name) for name in sorted(own) if key(name) == spelling]
    found += _meanings(spelling)
    for each in found:
        if each.name in own:
            return each
    return found[0] if found and spelling not in _BYSTANDERS else None


def name_of(label: str, own: frozenset[str] = frozenset()) -> str | None:
    """The name that a label stands for, unless it states a unit other than ours."""
    found = meaning(label, own)
    return found.name if found and found.unit not in _UNIT_APPLIES else None


def unit_of(word: str) -> str | None:
    """The unit that a word names, if numbers in it need converting."""
    return next((unit for unit in _UNITS.get(key(word), ()) if unit in _UNIT_APPLIES), None)


def _meanings(spelling: str) -> list[Meaning]:
    """A gloss may repeat the name or give a unit, as in "Spot (S)" or "Expiry (days)"."""
    if spelling in _MEANINGS:
        return [Meaning(name) for name in _MEANINGS[spelling]]
    if spelling in _WITH_UNIT:
        return [Meaning("expiry", _WITH_UNIT[spelling])]
    if glossed := _GLOSS.fullmatch(spelling):
        splits = [(glossed[1], glossed[2])]
    else:
        ends = (end for end in _UNITS if len(end) > 2 or end == "%")
        splits = [(spelling.removesuffix(end), end) for end in ends if spelling.endswith(end)]
    found = []
    for stem, gloss in splits:
        for name in _MEANINGS.get(stem, ()):
            if name in _MEANINGS.get(gloss, ()):
                found.append(Meaning(name))
            for unit in _UNITS.get(gloss, ()):
                if name in _UNIT_APPLIES.get(unit, INPUTS):
                    found.append(Meaning(name, unit))
    return found


def fit_option(label: str, parameters: Collection[str]) -> tuple[str, str] | None:
    """The option and the parameter in a label such as `fix kappa` or `ρ max`."""
    spelling, own = key(label), frozenset(parameters)
    for word, (option,) in spellings(FIT_OPTIONS).items():
        for rest in (spelling.removeprefix(word), spelling.removesuffix(word)):
            if rest != spelling and (name := name_of(rest, own)) in own:
                return option, str(name)
    return None


def is_bystander(label: str) -> bool:
    """Whether a label is known to name something that no price depends on."""
    sensitivity = label.startswith("d_") and label[2:] in INPUTS
    ours = sensitivity or label.startswith(OUR_RESULT) or is_fit_result(label)
    return ours or key(label) in _BYSTANDERS


def is_fit_result(label: str) -> bool:
    """Whether a calibration returns this label beside its parameters and its market."""
    return key(label) in _FIT_RESULTS or key(label).startswith(key(STANDARD_ERROR))


def is_carried_market(label: str) -> bool:
    """Whether a label is one of those under which a calibration's block carries its market."""
    return label.startswith(CARRIED_MARKET) and not is_bystander(label) and not meaning(label)


def is_size(label: str) -> bool:
    return key(label) in _SIZES


@cache
def _choices(choices: tuple[str, ...]) -> dict[str, str]:
    others = spellings({choice: VALUES.get(choice, "") for choice in choices})
    return {word: names[0] for word, names in others.items()} | {key(c): c for c in choices}


def choice_of(value: object, choices: tuple[str, ...]) -> str | None:
    """The one of `choices` that a value spells."""
    text = str(value).strip()
    if _NUMBER.fullmatch(text):  # without its punctuation, -1 would be 1 and 1.0 ten
        text = _WHOLE.sub("", text)
        return _choices(choices).get(text)
    return _choices(choices).get(key(text))


def is_word(cell: object) -> bool:
    """Whether a cell holds text that is no number, date, tenor or choice, and so may be a label."""
    return isinstance(cell, str) and _is_word(cell[:_LONGEST].strip())


@lru_cache(maxsize=4096)
def _is_word(text: str) -> bool:
    if not text or text[0] in "0123456789+-−.,($€£¥" or choice_of(text, _DATA_WORDS):
        return False
    return is_carried_market(text) or (tenor_years(text) is None and not re.search(r"\d\d", text))
