"""How many rows are hard, and which."""

import numpy as np

from robust_split.arrays import Floats, Mask, kth_largest
from robust_split.checks import check_number
from robust_split.status import TOLERANCE


def count_hard_rows(hard_fraction: float, n_rows: int) -> int:
    """The k of stable regression: `round(hard_fraction * n_rows)`, and at least 1."""
    check_number("hard_fraction", hard_fraction, lambda v: 0 < v <= 1, "above 0 and at most 1")
    return max(round(float(hard_fraction) * n_rows), 1)


def hardest_rows(errors: Floats, k: int, rounding: float) -> Mask:
    """Mark exactly k rows with the largest errors; of rows tied at the boundary, the earliest.

    An optimal fit leaves about one row for each coefficient exactly at the boundary. Their computed
    errors differ in the last digits, which must not decide among them.
    """
    boundary = kth_largest(errors, k)
    tolerance = TOLERANCE * boundary + rounding
    hard = errors > boundary + tolerance
    tied = np.flatnonzero(np.abs(errors - boundary) <= tolerance)
    hard[tied[: k - hard.sum()]] = True
    return hard


def rounding_error(y: Floats) -> float:
    """The size below which a residual of y is taken for rounding error."""
    centre = float(np.median(y))
    return 1e-11 * float(np.abs(y - centre).mean()) + 1e-14 * abs(centre)
