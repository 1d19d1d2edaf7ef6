"""Try sixteen cuts of a node of depth two at once, and list the last splits of those that fit.

The exact search's scan gives each side's least cost for every column. So only the columns on which
some last split fits are swept one by one, and only for cuts that are in the set.
"""

from optitrees.engines.near_optimal.expanding import Expanding, side_node
from optitrees.engines.near_optimal.frontier import Frontier, is_allowed
from optitrees.engines.near_optimal.last_splits import list_last_splits
from optitrees.engines.near_optimal.store import add_pending, check_memory, side_limits
from optitrees.engines.scan.family import LEFT, RIGHT
from optitrees.engines.scan.params import INFINITE
from optitrees.engines.scan.rows import last_place_left
from optitrees.jit.atomic import peek
from optitrees.jit.closure import Closure, call
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Struct
from optitrees.model.arrays import Bools, Ints


class DepthTwo(Struct):
    #: It ignores the leaf size, which keeps its costs monotone and makes them lower bounds.
    scan: Closure
    #: For each axis, the number of the sweep axis that stands for it.
    sweep_of: Ints
    is_worth: Bools
    #: (2,). What each side pays to be a leaf, and to be a split. It is infinite if forbidden.
    leaf_price: Ints
    split_price: Ints
    #: (2,). A bound on each side of the present cut, among its subtrees that have a split.
    with_split: Ints


@kernel
def try_last_splits(state: DepthTwo, work: Expanding) -> None:
    frontier, params = work.frontier, work.frontier.params
    batch, node = frontier.batch, work.store.nodes[work.index]
    for side in range(2):
        budget, is_full = side_limits(node, work.share, side)
        state.leaf_price[side] = INFINITE if budget and is_full else 0
        state.split_price[side] = params.split_penalty if budget else INFINITE
    for k in range(frontier.width):
        batch.is_swept[k] = _could_fit(state, frontier, k)
    call(state.scan, frontier.rows)
    for lane in range(batch.n_lanes):
        if peek(params.stop):
            return
        for side in range(2):
            _bound_side(state, work, lane, side)
        if frontier.bounds[lane, LEFT] + frontier.bounds[lane, RIGHT] <= frontier.room:
            _add_cut(state, work, lane)


@subkernel
def _could_fit(state: DepthTwo, frontier: Frontier, k: int) -> bool:
    """Whether a last split on the k-th sweep axis could be in the set, in any taken interval."""
    for slot in range(frontier.lane_slot[frontier.batch.n_lanes - 1] + 1):
        interval, known = frontier.intervals[slot], frontier.known[slot]
        left = state.split_price[LEFT] + known[LEFT, k] + interval.right_at_high
        right = state.split_price[RIGHT] + known[RIGHT, k] + interval.left_at_low
        if min(left, right) <= frontier.room:
            return True
    return False


@subkernel
def _bound_side(state: DepthTwo, work: Expanding, lane: int, side: int) -> None:
    frontier = work.frontier
    batch, slot, found = frontier.batch, frontier.lane_slot[lane], frontier.found[lane, side]
    least = INFINITE
    for k in range(frontier.width):
        found[k] = frontier.known[slot, side, k]
        if batch.is_swept[k]:
            found[k] = max(found[k], batch.split_costs[k, side, lane])
        least = min(least, found[k])
    interval, leaf = frontier.intervals[slot], batch.leaf_costs[side, lane]
    known = interval.right_at_high if side else interval.left_at_low
    bound = max(known, min(leaf + state.leaf_price[side], least + state.split_price[side]))
    frontier.bounds[lane, side] = bound
    is_of_use = least < leaf - work.sweeper.least_gain
    state.with_split[side] = max(bound, least + state.split_price[side]) if is_of_use else INFINITE


@subkernel
def _add_cut(state: DepthTwo, work: Expanding, lane: int) -> None:
    frontier, store, sweeper = work.frontier, work.store, work.sweeper
    batch, rows, room = frontier.batch, frontier.rows, frontier.room
    axis, cut = batch.axis[lane], batch.cut[lane]
    left_bound, right_bound = frontier.bounds[lane, LEFT], frontier.bounds[lane, RIGHT]
    gain = rows.leaf_cost - batch.leaf_costs[LEFT, lane] - batch.leaf_costs[RIGHT, lane]
    is_idle = gain <= sweeper.least_gain
    with_split = min(state.with_split[LEFT] + right_bound, left_bound + state.with_split[RIGHT])
    if (is_idle and with_split > room) or not is_allowed(frontier, axis, cut):
        return
    left = _listed_side(state, work, lane, LEFT, room - right_bound)
    if store.nodes[left].lower + right_bound <= room:
        right = _listed_side(state, work, lane, RIGHT, room - store.nodes[left].lower)
        if store.nodes[left].lower + store.nodes[right].lower <= room:
            place = last_place_left(rows, axis, cut)
            add_pending(store, sweeper.penalty, axis, place, left, right).is_idle = is_idle
    check_memory(store)


@subkernel
def _listed_side(state: DepthTwo, work: Expanding, lane: int, side: int, cap: int) -> int:
    frontier, sweeper = work.frontier, work.sweeper
    batch, rows = frontier.batch, frontier.rows
    axis, cut, leaf = batch.axis[lane], batch.cut[lane], batch.leaf_costs[side, lane]
    index = side_node(work, axis, cut, side, True)
    node = work.store.nodes[index]
    if cap > node.cap or node.is_open:
        node.cap, node.is_open = max(cap, node.cap), 0
        most = min(node.cap - sweeper.penalty, leaf - sweeper.least_gain - 1)
        for other in range(len(state.is_worth)):
            state.is_worth[other] = frontier.found[lane, side, state.sweep_of[other]] <= most
        start, stop = (cut, rows.n_blocks[axis]) if side else (0, cut)
        own = rows.block[axis], start, stop
        list_last_splits(sweeper, work.store, node, rows, own, leaf, state.is_worth)
    return index
