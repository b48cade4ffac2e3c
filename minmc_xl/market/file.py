"""The market file: JSON, with a version. Numbers are written in full, so a round trip is exact."""

import json
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import msgspec

from minmc_xl.errors import InputError
from minmc_xl.market import checks
from minmc_xl.market.curves import Curves, ZeroCurve
from minmc_xl.market.surface import Smiles
from minmc_xl.tables import date_system, dates

KIND = "minmc market"
FORMAT = 1
MAX_BYTES = 16 * 2**20

_Positive = Annotated[float, msgspec.Meta(gt=0, lt=1e100)]
_Finite = Annotated[float, msgspec.Meta(gt=-1e100, lt=1e100)]


class _Curve(msgspec.Struct, forbid_unknown_fields=True):
    times: Annotated[tuple[_Positive, ...], msgspec.Meta(min_length=1)]
    rates: tuple[_Finite, ...]

    def __post_init__(self) -> None:
        _require_one_each(self.times, self.rates)
        if any(abs(time * rate) > 250 for time, rate in zip(self.times, self.rates, strict=True)):
            raise ValueError("a rate is out of range")


class _Cash(msgspec.Struct, forbid_unknown_fields=True):
    times: tuple[_Positive, ...]
    amounts: tuple[_Positive, ...]

    def __post_init__(self) -> None:
        _require_one_each(self.times, self.amounts)


class _Surface(msgspec.Struct, forbid_unknown_fields=True):
    expiries: Annotated[tuple[_Positive, ...], msgspec.Meta(min_length=1)]
    slopes: tuple[tuple[_Positive, ...], ...]

    def __post_init__(self) -> None:
        _require_one_each(self.expiries, self.slopes)


class _Market(msgspec.Struct, forbid_unknown_fields=True):
    kind: str
    format: int
    name: str | None
    currency: str | None
    valuation_date: str | float | None
    spot: _Positive | None
    level: _Positive | None
    implied: bool
    discount_is_known: bool
    rate: _Curve
    dividend: _Curve
    cash_dividends: _Cash
    surface: _Surface | None

    def __post_init__(self) -> None:
        if self.spot not in (None, self.level):
            raise ValueError("its spot and its level differ")
        if self.level is None and (self.implied or self.surface):
            raise ValueError("it has no level")
        checks.name("name", self.name)
        checks.name("currency", self.currency)


def _require_one_each(times: tuple[float, ...], values: tuple[Any, ...]) -> None:
    if len(times) != len(values) or any(later <= time for time, later in pairwise(times)):
        raise ValueError("times must ascend, with one value for each")


def as_json(market: Mapping[str, Any]) -> dict[str, Any]:
    """The file's object, from a market's attributes."""
    curves, smiles, today = market["curves"], market["smiles"], market["valuation_date"]
    is_whole_day = today is not None and today % 1 == 0
    content = _Market(
        kind=KIND,
        format=FORMAT,
        valuation_date=str(dates.to_date(today)) if is_whole_day else today,
        rate=_Curve(curves.rate.times, curves.rate.rates),
        dividend=_Curve(curves.dividend.times, curves.dividend.rates),
        cash_dividends=_Cash(curves.ex_dates, curves.cash),
        surface=smiles and _Surface(smiles.expiries, smiles.slopes),
        **{name: market[name] for name in _AS_THEY_ARE},
    )
    return json.loads(json.dumps(msgspec.to_builtins(content)))


_AS_THEY_ARE = ("name", "currency", "spot", "level", "implied", "discount_is_known")


def encode(content: Mapping[str, Any]) -> bytes:
    """One line to a field."""
    lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in content.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def from_json(content: Any, source: str) -> dict[str, Any]:
    """A market's attributes, from the file's object or from a fit's JSON."""
    if _is_fit(content):
        if "market" not in content:
            raise InputError(f"{source} is a fit that carries no market; calibrate again")
        content = content["market"]
    if not _is_market(content):
        raise InputError(f"{source} is not a market file; make one with minmc market")
    if isinstance(version := content.get("format"), int) and version > FORMAT:
        raise InputError(
            f"{source} is in format {version}, from a later release; this one reads up to "
            f"{FORMAT}, so upgrade minmc-xl"
        )
    try:
        saved = msgspec.convert(content, _Market)
        smiles = saved.surface and Smiles(saved.surface.expiries, saved.surface.slopes)
        if smiles:
            smiles.require_no_arbitrage()
        today = checks.date(saved.valuation_date)
        if today is not None and not isinstance(saved.valuation_date, str):
            today = date_system.from_usual(today)
    except ValueError as error:
        raise InputError(f"{source} is damaged ({str(error)[:200]}); make it again") from None
    rate, dividend = (ZeroCurve(one.times, one.rates) for one in (saved.rate, saved.dividend))
    return {name: getattr(saved, name) for name in _AS_THEY_ARE} | {
        "valuation_date": today,
        "curves": Curves(rate, dividend, saved.cash_dividends.times, saved.cash_dividends.amounts),
        "smiles": smiles,
    }


def _is_fit(content: object) -> bool:
    return isinstance(content, dict) and "parameters" in content


def _is_market(content: object) -> bool:
    return isinstance(content, dict) and content.get("kind") == KIND


def read(path: Path) -> dict[str, Any]:
    """A market's attributes, from a file."""
    return from_json(_content(path), str(path))


def is_market_file(path: Path) -> bool:
    """Whether a file is a market file that this release can open. A fit's JSON is none."""
    try:
        return _is_market(content := _content(path)) and bool(from_json(content, ""))
    except InputError:
        return False


def _content(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is no file's name"
        raise InputError(f"cannot read {str(path)[:200]}: {cause}") from None
    try:
        # Windows PowerShell redirects output as UTF-16, which json tells from the bytes.
        return json.loads(data) if len(data) <= MAX_BYTES else None
    except (ValueError, RecursionError):
        raise InputError(
            f"{path} is not a market file, or is damaged; make one with minmc market"
        ) from None
