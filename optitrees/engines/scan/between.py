"""A bound on the rows between two cuts, which the monotone bound takes to cost nothing.

A subtree costs at least L(a) on the rows left of cut a, and at least some amount of its own on the
rows from there to a later cut. A family may know such an amount: see `Family.slab_bounder`.
"""

import numpy as np

from optitrees.engines.scan.family import LEFT, RIGHT, Family, Slab
from optitrees.engines.scan.params import BETWEEN, INFINITE, SearchParams
from optitrees.engines.scan.rows import Rows
from optitrees.jit.closure import Closure, bind, call
from optitrees.jit.kernel import subkernel
from optitrees.jit.lanes import WIDTH
from optitrees.jit.struct import Record, Struct
from optitrees.model.arrays import Ints


class Between(Struct):
    slab: Slab
    bound_slab: Closure
    #: The bound is 0 for subtrees with this many leaves or more.
    too_many_leaves: int
    #: The bound for all the node's rows over their number, or -1 until it has been found.
    per_row: int = -1


def new_between(family: Family, params: SearchParams, like: Rows, n_classes: int) -> Between:
    slab = Slab(least=np.zeros((2, WIDTH), np.int64))
    bounder = family.slab_bounder(params, slab, like) if params.bounds & BETWEEN else None
    return Between(
        slab=slab,
        bound_slab=bounder or bind(None, params, like),
        too_many_leaves=n_classes if bounder else 0,
    )


@subkernel
def bound_middle(between: Between, rows: Rows, interval: Record, needed: int) -> None:
    """Set an interval's `middle`, if that is likely to reach the amount that would close it.

    A node's first interval must be a whole axis.
    """
    rows_left, least = rows.rows_left[interval.axis], between.slab.least
    n_rows = rows_left[interval.high] - rows_left[interval.low]
    is_likely = between.per_row < 0 or 0 < needed <= between.per_row * n_rows
    if is_likely and _bound_pieces(between, rows, interval):
        interval.middle = INFINITE
        for piece in range(WIDTH):
            interval.middle = min(interval.middle, least[LEFT, piece] + least[RIGHT, piece])
        if between.per_row < 0:
            between.per_row = max(least[RIGHT, 0], least[LEFT, WIDTH - 1]) // n_rows


@subkernel
def bound_each_cut(
    between: Between, rows: Rows, interval: Record, known: Ints, most_splits: int
) -> None:
    """Raise `known` for the cuts of an interval. It is for subtrees of up to `most_splits`."""
    slab, rows_left, piece = between.slab, rows.rows_left[interval.axis], 0
    if interval.high - interval.low < 2:
        return
    if not _bound_pieces(between, rows, interval):
        return
    for cut in range(interval.low + 1, interval.high):
        while rows_left[cut] > slab.start + (slab.stop - slab.start) * (piece + 1) // WIDTH:
            piece += 1
        if interval.left_budget == most_splits:
            known[cut, LEFT] = max(known[cut, LEFT], interval.left_at_low + slab.least[LEFT, piece])
        if interval.right_budget == most_splits:
            right = interval.right_at_high + slab.least[RIGHT, piece]
            known[cut, RIGHT] = max(known[cut, RIGHT], right)


@subkernel
def _bound_pieces(between: Between, rows: Rows, interval: Record) -> bool:
    """Fill the slab for the rows of an interval, unless all its bounds would be 0."""
    slab = between.slab
    slab.left_leaves, slab.right_leaves = interval.left_budget + 1, interval.right_budget + 1
    if min(slab.left_leaves, slab.right_leaves) >= between.too_many_leaves:
        return False
    slab.axis, rows_left = interval.axis, rows.rows_left[interval.axis]
    slab.start, slab.stop = rows_left[interval.low], rows_left[interval.high]
    call(between.bound_slab, rows)
    return True
