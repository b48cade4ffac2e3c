"""The day from which serial numbers count: 30 December 1899, unless a workbook says otherwise."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta

_USUAL = datetime(1899, 12, 30)
_DAY_ZERO = ContextVar("day_zero", default=_USUAL)


def day_zero() -> datetime:
    """What the serial number 0 stands for. A cache that holds serial numbers must key on it."""
    return _DAY_ZERO.get()


def to_serial(moment: datetime) -> float:
    """The days since `day_zero`, on the moment's own clock."""
    return (moment.replace(tzinfo=None) - day_zero()) / timedelta(days=1)


def from_usual(serial: float) -> float:
    """A serial number that a file holds, in the date system of the calling workbook."""
    return serial + to_serial(_USUAL)


@contextmanager
def starting_later(days: float) -> Iterator[None]:
    """Within this block, dates given and returned are in a workbook's system: 1,462 for 1904."""
    token = _DAY_ZERO.set(_USUAL + timedelta(days=days))
    try:
        yield
    finally:
        _DAY_ZERO.reset(token)
