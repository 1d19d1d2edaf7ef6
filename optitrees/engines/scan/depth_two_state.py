"""The open intervals of one depth-two search, and how they are dealt out to the lanes."""

import numpy as np

from optitrees.engines.scan.between import Between, bound_middle
from optitrees.engines.scan.family import LEFT, RIGHT, Batch, Scans
from optitrees.engines.scan.intervals import (
    INTERVAL,
    bound_for_supersets,
    keep_only,
    monotone_bound,
    narrow,
)
from optitrees.engines.scan.node import SearchNode, search_target
from optitrees.engines.scan.params import SearchParams
from optitrees.jit.closure import Closure
from optitrees.jit.kernel import subkernel
from optitrees.jit.lanes import WIDTH, aligned
from optitrees.jit.struct import Record, Records, Struct
from optitrees.model.arrays import Ints

#: Intervals pile up to this number before they are worked off, last in first out. That adds at most
#: three for each lane and each halving of the rows.
PILE = 256
#: The slot of the first interval that the present batch has taken.
FIRST_TAKEN = PILE + 3 * WIDTH * 26
#: In place of a lane: the end of the interval itself.
_NO_LANE = -1
#: The rows between so few cuts are not worth a bound of their own.
_FEW_CUTS = 8


class DepthTwoState(Struct):
    params: SearchParams
    batch: Batch
    plain_scan: Closure
    sized_scan: Closure
    between: Between
    #: The open intervals as a stack, and from `FIRST_TAKEN` on, those of the present batch.
    intervals: Records
    n_open: int = 0
    n_taken: int = 0
    #: (intervals, 2, sweep axes). For each sweep axis, a lower bound on the cost with a last split
    #: on it, left of the interval's low end and right of its high end.
    split_bounds: Ints
    #: (WIDTH,). The slot of each lane's interval.
    lane_slot: Ints
    #: (2, WIDTH) each. The least of a side's `split_costs` over the swept axes, and over all axes.
    least_swept: Ints
    least_of_all: Ints
    #: (2, WIDTH). Lower bounds on L and R at each lane's cut.
    side_bounds: Ints
    #: (WIDTH,). Whether a lane's cut needs no second try. See `intervals` on leaf sizes.
    is_settled: Ints
    #: The axes, most promising first, and the least bound of each one's closed intervals.
    queue: Ints
    axis_bounds: Ints
    #: The empty `known` of `narrow`.
    nothing_known: Ints


def empty_state(
    params: SearchParams, batch: Batch, scans: Scans, between: Between, n_axes: int
) -> DepthTwoState:
    return DepthTwoState(
        params=params,
        batch=batch,
        plain_scan=scans.plain,
        sized_scan=scans.sized,
        between=between,
        intervals=np.empty(FIRST_TAKEN + WIDTH, INTERVAL),
        split_bounds=np.empty((FIRST_TAKEN + WIDTH, 2, len(params.sweep_axes)), np.int64),
        lane_slot=np.empty(WIDTH, np.int64),
        least_swept=aligned((2, WIDTH), np.int64),
        least_of_all=aligned((2, WIDTH), np.int64),
        side_bounds=np.empty((2, WIDTH), np.int64),
        is_settled=np.empty(WIDTH, np.int64),
        queue=np.empty(n_axes, np.int64),
        axis_bounds=np.empty(n_axes, np.int64),
        nothing_known=np.empty((0, 2), np.int64),
    )


@subkernel
def record_bound(state: DepthTwoState, node: SearchNode, axis: int, bound: int) -> None:
    """Some trees with their root on this axis are done with, and none costs less than `bound`."""
    node.lower = min(node.lower, bound)
    state.axis_bounds[axis] = min(state.axis_bounds[axis], bound)


@subkernel
def take_top(state: DepthTwoState, node: SearchNode, n_wanted: int) -> None:
    """Close the interval on top of the stack, or spread some of the free lanes over it."""
    state.n_open -= 1
    batch, top, slot = state.batch, state.n_open, FIRST_TAKEN + state.n_taken
    interval = state.intervals[top]
    if interval.narrowed_for != search_target(state.params, node):
        _narrow_or_close(state, node, interval)
    first, last = interval.first, interval.last
    if first > last:
        return
    state.intervals[slot] = interval
    for k in range(len(batch.is_swept)):
        state.split_bounds[slot, LEFT, k] = state.split_bounds[top, LEFT, k]
        state.split_bounds[slot, RIGHT, k] = state.split_bounds[top, RIGHT, k]
    n_cuts = min(max(1, n_wanted), last - first + 1, WIDTH - batch.n_lanes)
    previous = interval.low
    for k in range(n_cuts):
        lane, cut = batch.n_lanes + k, first - 1 + (k + 1) * (last - first + 2) // (n_cuts + 1)
        state.lane_slot[lane], batch.axis[lane], batch.cut[lane] = slot, interval.axis, cut
        batch.reach[LEFT, lane], batch.reach[RIGHT, lane] = interval.high - 1, previous + 1
        if k:
            batch.reach[LEFT, lane - 1] = cut - 1
        previous = cut
    state.n_taken += 1
    batch.n_lanes += n_cuts


@subkernel
def split_taken(state: DepthTwoState, node: SearchNode) -> None:
    """Put on the stack the pieces between the cuts of this batch that are still open."""
    n_lanes = state.batch.n_lanes
    for done in range(n_lanes):
        lane = n_lanes - 1 - done
        slot = state.lane_slot[lane]
        if lane + 1 == n_lanes or state.lane_slot[lane + 1] != slot:
            _push_piece(state, node, slot, lane, _NO_LANE)
        before = lane - 1 if lane and state.lane_slot[lane - 1] == slot else _NO_LANE
        _push_piece(state, node, slot, before, lane)
        if not state.is_settled[lane]:
            _push_piece(state, node, slot, lane, lane)


@subkernel
def _push_piece(state: DepthTwoState, node: SearchNode, slot: int, low: int, high: int) -> None:
    """The piece of a taken interval between two lanes; from a lane to itself, its cut alone."""
    top, batch, bounds = state.n_open, state.batch, state.side_bounds
    state.intervals[top] = state.intervals[slot]
    piece = state.intervals[top]
    if low != _NO_LANE:
        piece.low = batch.cut[low]
        piece.left_at_low, piece.right_at_low = bounds[LEFT, low], bounds[RIGHT, low]
    if high != _NO_LANE:
        piece.high = batch.cut[high]
        piece.left_at_high, piece.right_at_high = bounds[LEFT, high], bounds[RIGHT, high]
    piece.middle = 0
    if low == high:
        keep_only(piece, piece.low, piece.left_at_low, piece.right_at_high)
    elif piece.high - piece.low > _FEW_CUTS:
        needed = search_target(state.params, node) - monotone_bound(state.params, piece)
        bound_middle(state.between, node.rows, piece, needed)
    _narrow_or_close(state, node, piece)
    if piece.first > piece.last:
        return
    known, found = state.split_bounds, batch.split_costs
    for k in range(len(found)):
        known[top, LEFT, k] = known[slot, LEFT, k] if low == _NO_LANE else found[k, LEFT, low]
        known[top, RIGHT, k] = known[slot, RIGHT, k] if high == _NO_LANE else found[k, RIGHT, high]
    state.n_open += 1


@subkernel
def _narrow_or_close(state: DepthTwoState, node: SearchNode, interval: Record) -> None:
    params, target = state.params, search_target(state.params, node)
    first, last, bound = narrow(params, node.rows, interval, state.nothing_known, target)
    if first > last:
        node.lower, axis = min(node.lower, bound), interval.axis
        bound = bound_for_supersets(params, node.rows, interval, bound)
        state.axis_bounds[axis] = min(state.axis_bounds[axis], bound)
    interval.first, interval.last, interval.narrowed_for = first, last, target
