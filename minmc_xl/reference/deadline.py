"""When slow pricers must stop. `minmc_xl.engines.budget` sets it."""

import math
import time
from contextvars import ContextVar

DEADLINE: ContextVar[float] = ContextVar("deadline", default=math.inf)
"""On the clock of `time.monotonic`."""


class OutOfTime(Exception):
    """The deadline passed while a price was being worked out."""


def out_of_time() -> bool:
    """Whether the time limit, if there is one, has passed."""
    return time.monotonic() >= DEADLINE.get()


def checkpoint() -> None:
    """Slow loops call this at each step."""
    if out_of_time():
        raise OutOfTime
