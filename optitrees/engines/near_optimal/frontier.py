"""The cuts of a node that no bound has ruled out yet, as a stack of intervals.

With L and R the least costs of the two sides, no cut between a and b beats L(a) + R(b), as more
rows never cost less. And where a row adds at most its weight, L(t) >= L(b) - weight(t, b), and
likewise for R. The exact search closes an interval once it cannot beat the best tree. Here the
target never falls, so every cut that stays under it is tried.
"""

import numpy as np

from optitrees.engines.near_optimal.cuts import LEVELS, Overlaps, is_listed, places_present
from optitrees.engines.scan.family import LEFT, RIGHT, Batch
from optitrees.engines.scan.params import NEIGHBOUR, SearchParams
from optitrees.engines.scan.rows import PLACE_SHIFT, Rows, index_cuts, last_place_left
from optitrees.jit.kernel import subkernel
from optitrees.jit.lanes import WIDTH
from optitrees.jit.struct import Record, Records, Struct
from optitrees.model.arrays import Ints

#: The cuts from `first` to `last` are open. The bounds on L and R are at the cuts `low` and `high`.
_FIELDS = "axis first last low high left_at_low right_at_low left_at_high right_at_high"
INTERVAL = np.dtype((np.record, [(name, np.int64) for name in _FIELDS.split()]))
#: A batch takes up to `WIDTH` intervals and puts back twice as many, at most half as long.
_MOST_PILED = 2 * WIDTH * 26
_CUTS_AT_ONCE = 3


class Frontier(Struct):
    params: SearchParams
    overlaps: Overlaps
    rows: Rows
    batch: Batch
    #: The most that the two sides of a cut may cost together.
    room: int = 0
    #: The first `WIDTH` slots hold the intervals that the present batch has taken.
    intervals: Records
    top: int = WIDTH
    next_axis: int = 0
    #: (slots, 2, axes). For each axis, a bound on the subtrees that begin with a split on it, left
    #: of the interval's low end and right of its high end. Only the first `width` are in use.
    known: Ints
    width: int = 0
    #: (WIDTH,). The slot of each lane's interval.
    lane_slot: Ints
    #: (WIDTH, 2) and (WIDTH, 2, axes). What has been learned of each lane's cut.
    bounds: Ints
    found: Ints
    #: For each first axis of a column of levels, its places in these rows.
    present: Ints


def empty_frontier(params: SearchParams, overlaps: Overlaps, rows: Rows, batch: Batch) -> Frontier:
    n_axes, n_slots = len(overlaps.kind), 2 * WIDTH + _MOST_PILED
    return Frontier(
        params=params,
        overlaps=overlaps,
        rows=rows,
        batch=batch,
        intervals=np.empty(n_slots, INTERVAL),
        known=np.empty((n_slots, 2, n_axes), np.int64),
        lane_slot=np.zeros(WIDTH, np.int64),
        bounds=np.empty((WIDTH, 2), np.int64),
        found=np.empty((WIDTH, 2, n_axes), np.int64),
        present=np.zeros(n_axes, np.int64),
    )


@subkernel
def index_axes(frontier: Frontier) -> None:
    rows, overlaps = frontier.rows, frontier.overlaps
    for axis in range(len(overlaps.kind)):
        index_cuts(rows, axis)
        if overlaps.kind[axis] == LEVELS and overlaps.first_axis[axis] == axis:
            frontier.present[axis] = places_present(rows.entries[axis], rows.size)


@subkernel
def is_allowed(frontier: Frontier, axis: int, cut: int) -> bool:
    """Whether a cut is listed, and leaves enough rows on both sides."""
    rows, overlaps = frontier.rows, frontier.overlaps
    if min(rows.rows_left[axis, cut], rows.size - rows.rows_left[axis, cut]) < rows.min_leaf:
        return False
    place, first_place = last_place_left(rows, axis, cut), rows.entries[axis, 0] >> PLACE_SHIFT
    return is_listed(
        overlaps, axis, place, first_place, frontier.present[overlaps.first_axis[axis]]
    )


@subkernel
def fill_batch(frontier: Frontier, n_lanes: int) -> None:
    """Spread up to so many lanes over the intervals on top, and over new axes if those run out."""
    batch, intervals, n_taken = frontier.batch, frontier.intervals, 0
    batch.n_lanes = 0
    while batch.n_lanes < n_lanes:
        while frontier.top == WIDTH and frontier.next_axis < len(frontier.present):
            _open_axis(frontier)
        if frontier.top == WIDTH:
            return
        frontier.top -= 1
        intervals[n_taken] = intervals[frontier.top]
        for side in range(2):
            _copy(frontier.known[frontier.top, side], frontier.known[n_taken, side], frontier.width)
        n_waiting = frontier.top - WIDTH + len(frontier.present) - frontier.next_axis
        interval, n_free = intervals[n_taken], n_lanes - batch.n_lanes
        length = interval.last - interval.first + 1
        n_cuts = min(length, n_free, max(_CUTS_AT_ONCE, n_free // (n_waiting + 1)))
        for k in range(n_cuts):
            lane, cut = (
                batch.n_lanes + k,
                interval.first - 1 + (k + 1) * (length + 1) // (n_cuts + 1),
            )
            frontier.lane_slot[lane], batch.axis[lane], batch.cut[lane] = (
                n_taken,
                interval.axis,
                cut,
            )
            batch.reach[LEFT, lane] = batch.reach[RIGHT, lane] = cut
        batch.n_lanes += n_cuts
        n_taken += 1


@subkernel
def put_back(frontier: Frontier) -> None:
    """Put on the stack what is still open between the cuts of the batch."""
    n_lanes, slots = frontier.batch.n_lanes, frontier.lane_slot
    for lane in range(n_lanes):
        _push_piece(
            frontier, slots[lane], lane - 1 if lane and slots[lane - 1] == slots[lane] else -1, lane
        )
        if lane + 1 == n_lanes or slots[lane + 1] != slots[lane]:
            _push_piece(frontier, slots[lane], lane, -1)


@subkernel
def _open_axis(frontier: Frontier) -> None:
    interval, axis = frontier.intervals[frontier.top], frontier.next_axis
    frontier.next_axis += 1
    interval.axis, interval.low, interval.high = axis, 0, frontier.rows.n_blocks[axis]
    interval.first, interval.last = 1, interval.high - 1
    interval.left_at_low = interval.right_at_low = 0
    interval.left_at_high = interval.right_at_high = 0
    if _narrow(frontier, interval):
        for k in range(frontier.width):
            frontier.known[frontier.top, LEFT, k] = frontier.known[frontier.top, RIGHT, k] = 0
        frontier.top += 1


@subkernel
def _push_piece(frontier: Frontier, slot: int, low: int, high: int) -> None:
    """The piece of a taken interval between two lanes. A lane of -1 is the interval's own end."""
    top, cuts, bounds, known = frontier.top, frontier.batch.cut, frontier.bounds, frontier.known
    frontier.intervals[top] = frontier.intervals[slot]
    piece = frontier.intervals[top]
    if low >= 0:
        piece.low, piece.first = cuts[low], cuts[low] + 1
        piece.left_at_low, piece.right_at_low = bounds[low, LEFT], bounds[low, RIGHT]
    if high >= 0:
        piece.high, piece.last = cuts[high], cuts[high] - 1
        piece.left_at_high, piece.right_at_high = bounds[high, LEFT], bounds[high, RIGHT]
    if _narrow(frontier, piece):
        left = frontier.found[low, LEFT] if low >= 0 else known[slot, LEFT]
        right = frontier.found[high, RIGHT] if high >= 0 else known[slot, RIGHT]
        _copy(left, known[top, LEFT], frontier.width)
        _copy(right, known[top, RIGHT], frontier.width)
        frontier.top += 1


@subkernel
def _narrow(frontier: Frontier, interval: Record) -> bool:
    """Drop the cuts at both ends that cannot be in the set. Return whether any is left."""
    if interval.left_at_low + interval.right_at_high > frontier.room:
        return False
    while interval.first <= interval.last and not _is_open(frontier, interval, interval.first):
        interval.first += 1
    while interval.first < interval.last and not _is_open(frontier, interval, interval.last):
        interval.last -= 1
    return interval.first <= interval.last


@subkernel
def _is_open(frontier: Frontier, interval: Record, cut: int) -> bool:
    left, right, params = interval.left_at_low, interval.right_at_high, frontier.params
    if params.bounds & NEIGHBOUR:
        weight = frontier.rows.weight_left[interval.axis]
        left = max(
            left, interval.left_at_high - (weight[interval.high] - weight[cut]) * params.scale
        )
        right = max(
            right, interval.right_at_low - (weight[cut] - weight[interval.low]) * params.scale
        )
    return left + right <= frontier.room and is_allowed(frontier, interval.axis, cut)


@subkernel
def _copy(source: Ints, target: Ints, size: int) -> None:
    for k in range(size):
        target[k] = source[k]
