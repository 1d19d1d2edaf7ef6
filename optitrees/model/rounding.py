"""Thresholds that people can read."""

import numpy as np


def shortest_between(low: float, high: float) -> float:
    """The number of fewest digits strictly between two values, and the most central of those.

    Between neighbouring floats there is none; `low` then separates them under ``<=``.

    Examples
    --------
    >>> shortest_between(3.0, 4.0), shortest_between(117.2, 126.0), shortest_between(-0.3, 8.0)
    (3.5, 120.0, 0.0)
    """
    if low < 0 < high:
        return 0.0
    # The interval is symmetric about its middle: if it holds any number of so many digits, it
    # holds the one nearest to the middle.
    middle = low / 2 + high / 2
    for decimals in range(17):
        rounded = float(f"{middle:.{decimals}e}")
        if low < rounded < high and rounded not in (_as_shown(low), _as_shown(high)):
            return rounded
    return low


def _as_shown(value: float) -> float:
    """In single precision, 0.2 is a little above 0.2, yet a reader takes it to be ``<= 0.2``."""
    is_single = abs(value) < 1e38 and float(np.float32(value)) == value
    return float(str(np.float32(value))) if is_single else value
