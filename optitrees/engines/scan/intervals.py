"""Bounds on all the cuts between two cuts that have been tried.

Let L(t) and R(t) be the least costs of subtrees left and right of cut t, and W(s, t) the weight of
the rows between two cuts. For a < t < b:

- More rows never cost less, so L(t) >= L(a) and R(t) >= R(b). This is the monotone bound.
- A row adds at most its weight to a cost, so L(t) >= L(b) - W(t, b) and R(t) >= R(a) - W(a, t).
  This is the neighbour bound.

Both hold as well with lower bounds in the place of L and R at a and b.

A limit on leaf size breaks the monotone bound, because more rows allow more trees. So L(a) is then
computed with the rows between a and b added at weight 0. They count towards the size of a leaf and
cost nothing, so every tree that is allowed left of t is allowed there, and costs no more. The same
goes for R(b). Such relaxed costs are exact only for an interval with a single cut. A tried cut that
they do not rule out therefore becomes such an interval, and is tried again.
"""

import numpy as np

from optitrees.engines.scan.params import INFINITE, MONOTONE, NEIGHBOUR, SearchParams
from optitrees.engines.scan.rows import Rows
from optitrees.jit.kernel import subkernel
from optitrees.jit.struct import Record
from optitrees.model.arrays import Ints

_FIELDS = (
    "axis",
    # The most splits of the subtree on each side.
    "left_budget",
    "right_budget",
    # The interval's own cuts lie strictly between these two.
    "low",
    "high",
    # Lower bounds on L and R at those two cuts.
    "left_at_low",
    "right_at_low",
    "left_at_high",
    "right_at_high",
    # The least that the rows between them add, wherever the cut is. See `between`.
    "middle",
    # Its first and last open cut, and the target under which `narrow` found them, or -1.
    "first",
    "last",
    "narrowed_for",
    # Only the deeper search uses these. See `open_intervals`.
    "status",
    "bound",
    "first_rank",
)
INTERVAL = np.dtype((np.record, [(name, np.int64) for name in _FIELDS]))

#: With more rows of weight 0 than this many leaf sizes, the limit hardly binds. It is then dropped
#: altogether, which also gives a lower bound, and is quicker. A last split has fewer leaves to pad.
PADDING_OF_SUBTREE, PADDING_OF_LAST_SPLIT = 4, 1

#: The monotone bounds on L and R, and then the neighbour bounds as straight lines in the weight
#: left of a cut: their values at weight 0, and the slope, by which L rises and R falls.
_Lines = tuple[int, int, int, int, int]


@subkernel
def whole_axis(
    rows: Rows, axis: int, left_budget: int, right_budget: int, interval: Record
) -> None:
    """Make an interval of all the cuts of an axis, about which nothing is known."""
    interval.axis, interval.low, interval.high = axis, 0, rows.n_blocks[axis]
    interval.left_budget, interval.right_budget = left_budget, right_budget
    interval.left_at_low = interval.right_at_low = 0
    interval.left_at_high = interval.right_at_high = interval.middle = 0
    interval.narrowed_for = -1


@subkernel
def keep_only(interval: Record, cut: int, left: int, right: int) -> None:
    """Shrink an interval to one cut, with L(cut) >= left and R(cut) >= right."""
    interval.low, interval.high = cut - 1, cut + 1
    interval.left_at_low, interval.right_at_high = left, right
    interval.right_at_low = interval.left_at_high = 0


@subkernel
def monotone_bound(params: SearchParams, interval: Record) -> int:
    """Every cut of the interval costs at least penalty + L(low) + R(high) + its middle."""
    sides = interval.left_at_low + interval.right_at_high if params.bounds & MONOTONE else 0
    return params.split_penalty + sides + interval.middle


@subkernel
def narrow(
    params: SearchParams, rows: Rows, interval: Record, known: Ints, target: int
) -> tuple[int, int, int]:
    """The first and last cut that might cost less than `target`, and a bound on all the cuts.

    If there is no such cut, the first is above the last. `known` is empty, or has for each cut
    lower bounds on L and R from elsewhere.
    """
    first, last = interval.low + 1, interval.high - 1
    if first > last:
        return first, last, INFINITE
    bound = monotone_bound(params, interval)
    if bound >= target:
        return last + 1, last, bound
    lines, lowest = _lines(params, rows, interval), INFINITE
    rows_left, weight_left = rows.rows_left[interval.axis], rows.weight_left[interval.axis]
    while first <= last and rows_left[first] < rows.min_leaf:
        first += 1
    while first <= last and rows.size - rows_left[last] < rows.min_leaf:
        last -= 1
    room = target - params.split_penalty
    while first <= last:
        left, right = _on_lines(lines, weight_left, known, first)
        if left + right < room:
            break
        lowest, first = min(lowest, left + right), first + 1
    if first > last:
        return interval.high, interval.high - 1, min(params.split_penalty + lowest, INFINITE)
    while True:
        left, right = _on_lines(lines, weight_left, known, last)
        if last == first or left + right < room:
            return first, last, bound
        last -= 1


@subkernel
def side_bounds(
    params: SearchParams, rows: Rows, interval: Record, known: Ints, cut: int
) -> tuple[int, int]:
    """Lower bounds on L and R at one cut of an interval."""
    return _on_lines(_lines(params, rows, interval), rows.weight_left[interval.axis], known, cut)


@subkernel
def _lines(params: SearchParams, rows: Rows, interval: Record) -> _Lines:
    weight_left, slope = rows.weight_left[interval.axis], params.scale
    left = right = left_at_zero = right_at_zero = 0
    if params.bounds & MONOTONE:
        left, right = interval.left_at_low, interval.right_at_high
    if not params.bounds & NEIGHBOUR:
        return left, right, left_at_zero, right_at_zero, 0
    left_at_zero = interval.left_at_high - weight_left[interval.high] * slope
    right_at_zero = interval.right_at_low + weight_left[interval.low] * slope
    return left, right, left_at_zero, right_at_zero, slope


@subkernel
def _on_lines(lines: _Lines, weight_left: Ints, known: Ints, cut: int) -> tuple[int, int]:
    left, right, left_at_zero, right_at_zero, slope = lines
    if len(known):
        left, right = max(left, known[cut, 0]), max(right, known[cut, 1])
    rise = weight_left[cut] * slope
    return max(left, left_at_zero + rise), max(right, right_at_zero - rise)


@subkernel
def bound_for_supersets(params: SearchParams, rows: Rows, interval: Record, bound: int) -> int:
    """Weaken the bound of a closed interval so that it holds for any superset of the rows too.

    There, the axis may have a cut that leaves all of our rows on its right, which costs at least
    penalty + R(high), or all of them on its left, which costs at least penalty + L(low).
    """
    if interval.low == 0:
        bound = min(bound, params.split_penalty + interval.right_at_high + interval.middle)
    if interval.high == rows.n_blocks[interval.axis]:
        bound = min(bound, params.split_penalty + interval.left_at_low + interval.middle)
    return bound


@subkernel
def is_worth_padding(rows: Rows, axis: int, first_cut: int, last_cut: int, most: int) -> bool:
    """Whether to keep the limit on leaf size, with the rows between two cuts added at weight 0."""
    padding = rows.rows_left[axis, last_cut] - rows.rows_left[axis, first_cut]
    return rows.min_leaf > 1 and padding <= most * rows.min_leaf
