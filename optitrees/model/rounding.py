"""Thresholds that people can read."""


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
        if low < rounded < high:
            return rounded
    return low
