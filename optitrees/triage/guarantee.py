"""A floor on sensitivity that holds on new patients, by exact tests on held-out positives.

The rules are put in order before the held-out positives are seen, and tested in that order until
one fails. A rule under the floor can be accepted only if the first such rule in the order passes
its test, and that has a probability of at most 1 - confidence, however many rules there are.
"""

import math
from collections.abc import Iterable

import numpy as np
from scipy import special

#: The fewest positives that must be left for finding the rules.
FEWEST_TO_FIT = 10


def positives_needed(floor: float, confidence: float) -> int:
    """The fewest held-out positives with which a rule that misses none of them passes."""
    return max(1, math.ceil(math.log1p(-confidence) / math.log(floor)))


def misses_allowed(n_held_out: int, floor: float, confidence: float) -> int:
    """The most misses that reject "sensitivity is under the floor"; -1 if none does."""
    chances = special.bdtr(np.arange(n_held_out + 1), n_held_out, 1 - floor)
    return int(np.count_nonzero(chances <= (1 - confidence) * (1 + 1e-12))) - 1


def n_to_hold_out(n_positives: int, floor: float, confidence: float) -> int:
    """About half of the positives, less those that would not buy the test one more miss."""
    if floor == 1:
        raise ValueError(
            "No number of positives can show a sensitivity of 1 on new patients. Lower "
            "min_sensitivity, or set confidence=None."
        )
    needed = positives_needed(floor, confidence)
    if n_positives < needed + FEWEST_TO_FIT:
        raise ValueError(
            f"min_sensitivity={floor} at confidence={confidence} needs {needed} positives to hold "
            f"out and {FEWEST_TO_FIT} more to fit, {needed + FEWEST_TO_FIT} in all, but y has "
            f"{n_positives}. Lower either figure, or set confidence=None."
        )
    size = max(needed, min(n_positives // 2, n_positives - FEWEST_TO_FIT))
    allowed = misses_allowed(size, floor, confidence)
    while size > needed and misses_allowed(size - 1, floor, confidence) == allowed:
        size -= 1
    return size


def n_accepted(misses: Iterable[int], n_held_out: int, floor: float, confidence: float) -> int:
    """How many rules pass before the first that fails, given each one's held-out misses."""
    allowed, passed = misses_allowed(n_held_out, floor, confidence), 0
    for missed in misses:
        if missed > allowed:
            break
        passed += 1
    return passed
