"""The open intervals of root cuts at one node of depth three or more, which threads may share.

A thread takes a cut of the most promising interval, solves both of its sides, and records the
result, which splits the interval in two. The caller holds the lock for all functions here.
"""

import numpy as np

from optitrees.engines.scan.family import LEFT, RIGHT
from optitrees.engines.scan.intervals import (
    INTERVAL,
    bound_for_supersets,
    keep_only,
    monotone_bound,
    narrow,
    whole_axis,
)
from optitrees.engines.scan.node import SearchNode, search_target
from optitrees.engines.scan.params import CACHE, INFINITE, INHERITED, SearchParams, count_steps
from optitrees.engines.scan.rows import Rows, index_cuts, last_place_left
from optitrees.jit.atomic import peek
from optitrees.jit.kernel import subkernel
from optitrees.jit.struct import Records, Struct
from optitrees.model.arrays import Ints

#: The status of a slot.
FREE, OPEN, BUSY = range(3)
#: With this many more intervals than at the start, the narrowest goes first. Each thread then adds
#: at most two for each halving of the rows, so memory is bounded.
ROOM = 2048
_HALVINGS = 26


class OpenIntervals(Struct):
    """An interval's `bound` holds for all its cuts, and its `first_rank` is the rank of cut 0."""

    lock: Ints
    slots: Records
    room: int
    n_slots: int = 0
    n_open: int = 0
    n_busy: int = 0
    #: The cuts of all intervals at the start, for the progress bar.
    n_cuts: int = 0
    is_finished: int = 0
    #: If set, the cut of lowest rank wins among equally good ones, whichever thread meets it when.
    is_ranked: int = 0
    best_rank: int = 0
    #: The budget and the cost of the incumbent's left subtree.
    best_left_budget: int = 0
    best_left_cost: int = 0
    #: (slots, 2, axes). The `axis_bounds` of the child left of an interval's low end, and of the
    #: child right of its high end. Those hold for the children of all the interval's cuts. At an
    #: end of the axis nothing is known, and the array holds no value.
    child_bounds: Ints
    #: (axes,). The least bound of each axis's closed intervals, and the number of its others.
    axis_bounds: Ints
    n_live: Ints
    #: (axes, cuts, 2). Lower bounds on L and R at each cut. See `similarity`.
    known: Ints


def empty_intervals(n_axes: int, n_rows: int, n_shares: int, n_threads: int) -> OpenIntervals:
    room = n_axes * n_shares + ROOM
    n_slots = room + 2 * _HALVINGS * (n_threads + 1)
    return OpenIntervals(
        lock=np.zeros(1, np.int64),
        slots=np.empty(n_slots, INTERVAL),
        room=room,
        child_bounds=np.empty((n_slots, 2, n_axes), np.int64),
        axis_bounds=np.empty(n_axes, np.int64),
        n_live=np.empty(n_axes, np.int64),
        known=np.empty((n_axes, n_rows + 1, 2), np.int64),
    )


@subkernel
def budget_range(depth: int, budget: int) -> tuple[int, int]:
    """The least and the most splits for the left subtree, when both together have budget - 1."""
    most = min((1 << (depth - 1)) - 1, budget - 1)
    return budget - 1 - most, most


@subkernel
def start_intervals(params: SearchParams, intervals: OpenIntervals, node: SearchNode) -> None:
    """Make one interval for each axis and each way to share out the budget."""
    rows, n_axes = node.rows, len(node.axis_bounds)
    least, most = budget_range(node.depth, node.budget)
    node.is_started, intervals.best_rank = 1, -1
    intervals.n_slots = intervals.n_busy = intervals.n_cuts = intervals.is_finished = 0
    for axis in range(n_axes):
        bound = max(
            params.split_penalty, node.axis_bounds[axis] if params.bounds & INHERITED else 0
        )
        intervals.axis_bounds[axis], intervals.n_live[axis] = INFINITE, 0
        if bound >= search_target(params, node):
            record_bound(intervals, node, axis, bound)
            continue
        index_cuts(rows, axis)
        count_steps(params, 50 + 2 * rows.size)
        for cut in range(rows.n_blocks[axis] + 1):
            intervals.known[axis, cut, LEFT] = intervals.known[axis, cut, RIGHT] = 0
        for left_budget in range(least, most + 1):
            slot = intervals.n_slots
            interval = intervals.slots[slot]
            whole_axis(rows, axis, left_budget, least + most - left_budget, interval)
            interval.status, interval.bound, interval.first_rank = OPEN, bound, slot * rows.size
            intervals.n_cuts += rows.n_blocks[axis] - 1
            intervals.n_live[axis] += 1
            intervals.n_slots += 1
    intervals.n_open = intervals.n_slots


@subkernel
def record_bound(intervals: OpenIntervals, node: SearchNode, axis: int, bound: int) -> None:
    """Some trees with their root on this axis are done with, and none costs less than `bound`."""
    node.lower = min(node.lower, bound)
    intervals.axis_bounds[axis] = min(intervals.axis_bounds[axis], bound)


@subkernel
def wins_ties(intervals: OpenIntervals, rank: int) -> int:
    """1 if a cut of this rank replaces an incumbent of the same cost, and 0 if not."""
    return int(intervals.is_ranked != 0 and rank < intervals.best_rank)


@subkernel
def take_cut(
    params: SearchParams, intervals: OpenIntervals, node: SearchNode
) -> tuple[int, int, int]:
    """Close intervals until one has a cut to try. Return its slot (or -1), the cut and a target."""
    slot = 0
    while intervals.n_open:
        target = search_target(params, node)
        is_closing = not target and (peek(params.stop) or not intervals.is_ranked)
        slot = _next_open(intervals, slot) if is_closing else _most_promising(intervals)
        interval = intervals.slots[slot]
        intervals.n_open -= 1
        if intervals.is_ranked and not is_closing:
            rank = interval.first_rank + interval.low + 1
            target = min(node.cap, node.cost - node.gap + wins_ties(intervals, rank))
        axis = interval.axis
        first, last, bound = narrow(params, node.rows, interval, intervals.known[axis], target)
        if first <= last and interval.bound < target:
            interval.status, interval.first, interval.last = BUSY, first, last
            intervals.n_busy += 1
            return slot, _middle_cut(params, node.rows, axis, first, last), target
        bound, interval.status = max(bound, interval.bound), FREE
        node.lower = min(node.lower, bound)
        bound = bound_for_supersets(params, node.rows, interval, bound)
        intervals.axis_bounds[axis] = min(intervals.axis_bounds[axis], bound)
        intervals.n_live[axis] -= 1
    return -1, 0, 0


@subkernel
def _middle_cut(params: SearchParams, rows: Rows, axis: int, first: int, last: int) -> int:
    """With a cache, the cut near the middle whose place is the roundest binary number.

    Nodes then choose the same thresholds, so that two orders of the same splits meet in the cache.
    """
    if not params.bounds & CACHE:
        return (first + last) // 2
    margin = (last - first + 1) // 4
    first, last = first + margin, last - margin
    low, high = last_place_left(rows, axis, first), last_place_left(rows, axis, last + 1)
    while high & (high - 1) > low:
        high &= high - 1
    while first < last:  # Find the last cut with only lower places on its left.
        middle = (first + last + 1) // 2
        if last_place_left(rows, axis, middle) < high:
            first = middle
        else:
            last = middle - 1
    return first


@subkernel
def _next_open(intervals: OpenIntervals, slot: int) -> int:
    """When all intervals are being closed, choosing among them would take quadratic time."""
    while intervals.slots[slot].status != OPEN:
        slot = (slot + 1) % intervals.n_slots
    return slot


@subkernel
def _most_promising(intervals: OpenIntervals) -> int:
    is_crowded = intervals.n_open + intervals.n_busy >= intervals.room
    best, lowest = 0, INFINITE * 4
    for slot in range(intervals.n_slots):
        interval = intervals.slots[slot]
        key = interval.high - interval.low if is_crowded else interval.bound
        if interval.status == OPEN and key < lowest:
            best, lowest = slot, key
    return best


@subkernel
def split_interval(
    params: SearchParams,
    intervals: OpenIntervals,
    slot: int,
    cut: int,
    left: SearchNode,
    right: SearchNode,
    is_settled: bool,
) -> int:
    """Keep the part below a tried cut in its slot, and put the part above in a free one, and
    return that.

    A cut that is not settled also becomes an interval of its own.
    """
    below, bounds = intervals.slots[slot], intervals.child_bounds
    below.status = OPEN
    first_new = 0
    for part in range(1 if is_settled else 2):
        new = _copy_interval(intervals, slot)
        first_new = first_new if part else new
        above = intervals.slots[new]
        above.low, above.left_at_low, above.right_at_low = cut, left.lower, right.lower
        if part:
            keep_only(above, cut, left.lower, right.lower)
        above.bound = max(above.bound, monotone_bound(params, above))
        for axis in range(len(left.axis_bounds)):
            bounds[new, LEFT, axis] = left.axis_bounds[axis]
            bounds[new, RIGHT, axis] = (
                right.axis_bounds[axis] if part else bounds[slot, RIGHT, axis]
            )
    below.high, below.left_at_high, below.right_at_high = cut, left.lower, right.lower
    below.bound = max(below.bound, monotone_bound(params, below))
    for axis in range(len(right.axis_bounds)):
        bounds[slot, RIGHT, axis] = right.axis_bounds[axis]
    intervals.n_open += 1
    intervals.n_busy -= 1
    return first_new


@subkernel
def _copy_interval(intervals: OpenIntervals, slot: int) -> int:
    slots, new = intervals.slots, 0
    while new < intervals.n_slots and slots[new].status != FREE:
        new += 1
    slots[new] = slots[slot]
    intervals.n_slots = max(intervals.n_slots, new + 1)
    intervals.n_open += 1
    intervals.n_live[slots[slot].axis] += 1
    return new
