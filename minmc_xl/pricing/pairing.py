"""Numbers that go with a book without being inputs of its model: quantities, targets, shocks."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.pricing import values
from minmc_xl.pricing.book import Book
from minmc_xl.pricing.reader import MAX_ROWS
from minmc_xl.surrogate.card import Input
from minmc_xl.tables.arrays import as_array


def finite(name: str, given: ArrayLike) -> Floats:
    array = as_array(name, given)
    numbers = values.read(Input("number", name), array).values
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} must hold finite numbers only")
    return numbers


def paired(book: Book, name: str, given: ArrayLike) -> tuple[Book, Floats]:
    """The book and one number for each of its rows, broadcast together."""
    rows = np.arange(book.matrix.shape[1]).reshape(book.shape)
    numbers = finite(name, given)
    try:
        rows, numbers = np.broadcast_arrays(rows, numbers)
    except ValueError:
        raise InputError(f"{name} has shape {numbers.shape}, and the inputs {book.shape}") from None
    if rows.size > MAX_ROWS:
        raise InputError(f"the inputs make {rows.size:,} rows; the limit is {MAX_ROWS:,}")
    return replace(book.take(rows.ravel()), shape=rows.shape), numbers.ravel()
