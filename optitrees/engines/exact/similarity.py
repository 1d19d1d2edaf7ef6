"""Bounds that one solved set of rows gives for both sides of every cut of every axis.

Let f(S) be the least cost of a subtree for the rows S, and W(S) their weight. Rows that agree in
every column always share a leaf, so each group of them has a cost that no tree avoids. Let U(S) be
the sum of those costs. Then for any two sets of rows at a node,

    f(T) >= f(S) - W(rows of S that are not in T) + U(rows of T that are not in S).

With S inside T this is the bound by containment, and with S empty it is that of equal rows. Along
an axis, both sums are running sums, so one pass gives the bound for all cuts. Under a limit on leaf
size it holds only while T stays within S and the rows that S was padded with.
"""

from optitrees.engines.exact.open_intervals import OpenIntervals
from optitrees.engines.scan.node import SearchNode
from optitrees.engines.scan.params import NEIGHBOUR, SIMILARITY, SearchParams, count_steps
from optitrees.engines.scan.rows import ROW_BITS, Rows
from optitrees.jit.atomic import peek
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Struct
from optitrees.model.arrays import Ints


class Similarity(Struct):
    params: SearchParams
    intervals: OpenIntervals
    #: For each row of the dataset, its part of U.
    unavoidable: Ints
    #: For each row of the node, what it adds to the bound when T holds it.
    gain: Ints
    #: The bound after each number of rows has left T.
    after: Ints


@kernel
def bound_by_equal_rows(state: Similarity, node: SearchNode) -> None:
    """Bound the sides of all cuts of a node by f(T) >= U(T)."""
    rows, total = node.rows, 0
    for row in range(rows.size):
        state.gain[row] = state.unavoidable[rows.source[row]] * (rows.weight[row] > 0)
        total += state.gain[row]
    for axis in range(len(rows.entries) if total else 0):
        for side in range(2 if state.intervals.n_live[axis] else 0):
            _raise_bounds(state, rows, axis, side, total, 0, rows.size)


@kernel
def bound_by_similarity(state: Similarity, child: SearchNode) -> None:
    """Bound the sides of all cuts of a child's parent, with the child's rows as S.

    Threads do this without the lock. If two write one bound at once, either value is true.
    """
    params, rows = state.params, child.parent
    if not (child.lower and params.bounds & NEIGHBOUR and params.bounds & SIMILARITY):
        return
    block, of_all, gain = rows.block[child.axis], child.lower, state.gain
    start, stop, scale, unavoidable = child.start, child.stop, params.scale, state.unavoidable
    for row in range(rows.size):
        own = rows.weight[row] * scale
        added = min(own, unavoidable[rows.source[row]])
        is_inside = (start <= block[row]) & (block[row] < stop)
        gain[row] = own if is_inside else added
        of_all += 0 if is_inside else added
    least = child.lower // 10 * 7  # Weaker bounds seldom rule anything out.
    for axis in range(len(rows.entries)):
        for side in range(2 if state.intervals.n_live[axis] and not peek(params.stop) else 0):
            _raise_bounds(state, rows, axis, side, of_all, least, _most_rows(child, axis, side))


@subkernel
def _most_rows(child: SearchNode, axis: int, side: int) -> int:
    """The most rows on a side of a cut, if they must all be the child's own or its padding."""
    rows, count = child.parent, 0
    if child.min_leaf == 1:
        return rows.size
    entries, block = rows.entries[axis], rows.block[child.axis]
    while count < rows.size:
        own = block[entries[rows.size - 1 - count if side else count] & ROW_BITS]
        if own < child.outer_start or own >= child.outer_stop:
            break
        count += 1
    return count


@subkernel
def _raise_bounds(
    state: Similarity, rows: Rows, axis: int, side: int, of_all: int, least: int, most_rows: int
) -> None:
    """Raise the bounds of one side of the cuts of an axis, where it has at most `most_rows` rows.

    The side starts with all rows and the bound `of_all`. It loses them one by one, and each row's
    gain with it, until the bound has fallen to `least`.
    """
    entries, gain, after, n_rows = rows.entries[axis], state.gain, state.after, rows.size
    position, step = (0, 1) if side else (n_rows - 1, -1)
    n_lost, bound = 0, of_all
    while n_lost < n_rows and bound > least:
        bound -= gain[entries[position + step * n_lost] & ROW_BITS]
        n_lost += 1
        after[n_lost] = bound
    known, rows_left = state.intervals.known[axis], rows.rows_left[axis]
    cut = 1 if side else rows.n_blocks[axis] - 1
    while 0 < cut < rows.n_blocks[axis]:
        n_other = rows_left[cut] if side else n_rows - rows_left[cut]
        if n_other > n_lost:
            break
        if n_rows - n_other <= most_rows:
            known[cut, side] = max(known[cut, side], after[n_other])
        cut += step
    count_steps(state.params, 20 + n_lost)
