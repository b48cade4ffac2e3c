"""Names for the array types that cross module boundaries."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Rows = NDArray[np.intp]

Columns = Mapping[str, Floats]
"""A model's inputs by name, each of shape (rows,). A choice is its index in `Input.choices`."""
