"""Names for the array types that pass between the layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

#: An encoded table, rows by columns: float32 or float64, contiguous in either order. A level is
#: its index in the column's levels, and a missing value is NaN.
Matrix = NDArray[np.floating[Any]]
