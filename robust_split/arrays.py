"""Array types, and the operations that dense and sparse matrices spell differently."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any
"""A two-dimensional NumPy array or a SciPy sparse array."""


def with_ones(X: Matrix) -> Matrix:
    """Append a column of ones, for the intercept."""
    ones = np.ones((X.shape[0], 1))
    return sparse.hstack([X, ones], format="csr") if sparse.issparse(X) else np.hstack([X, ones])


def largest(values: Floats, count: int) -> Indices:
    """The positions of the `count` largest values, in no order."""
    if count >= len(values):
        return np.arange(len(values))
    return np.argpartition(-values, count)[:count]


def kth_largest(values: Floats, k: int) -> float:
    """The k-th largest value, counting from 1."""
    return float(np.partition(values, -k)[-k])
