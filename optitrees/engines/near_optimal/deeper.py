"""Try one cut of a node of depth three or more, by asking the exact search for each side's optimum.

A side's cap is what the other side's optimum leaves of the room.
"""

from optitrees.engines.exact.level import Solvers, solve_child
from optitrees.engines.near_optimal.expanding import Expanding, side_node
from optitrees.engines.near_optimal.frontier import is_allowed
from optitrees.engines.near_optimal.last_splits import score_cuts, take_entries
from optitrees.engines.near_optimal.store import add_pending, ask_for, check_memory, side_limits
from optitrees.engines.scan.family import LEFT, RIGHT
from optitrees.engines.scan.node import SearchNode
from optitrees.engines.scan.params import INFINITE
from optitrees.engines.scan.rows import last_place_left
from optitrees.jit.atomic import peek
from optitrees.jit.closure import call
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Struct

#: With more than so many leaves' worth of free rows, the leaf size hardly binds, but is still slow.
_MOST_PADDING = 4


class Deeper(Struct):
    solvers: Solvers
    child: SearchNode


@kernel
def try_subtrees(state: Deeper, work: Expanding) -> None:
    """The batch has one lane."""
    frontier, store = work.frontier, work.store
    interval, bounds, room = frontier.intervals[0], frontier.bounds[0], frontier.room
    axis, cut = interval.axis, frontier.batch.cut[0]
    bounds[LEFT], bounds[RIGHT] = interval.left_at_low, interval.right_at_high
    if interval.first < interval.last:
        # A side's cost is of use up to where it closes all the cuts beyond this one.
        _bound_side(state, work, LEFT, room - interval.right_at_high)
        is_lowest = cut == interval.first
        _bound_side(
            state, work, RIGHT, room - (bounds[LEFT] if is_lowest else interval.left_at_low)
        )
    if bounds[LEFT] + bounds[RIGHT] <= room and is_allowed(frontier, axis, cut):
        least_right = max(
            bounds[RIGHT], store.nodes[side_node(work, axis, cut, RIGHT, False)].lower
        )
        least_left = _solve_side(state, work, LEFT, room - least_right)
        least_right = _solve_side(state, work, RIGHT, room - least_left)
        if least_left + least_right <= room and not peek(frontier.params.stop):
            _add_cut(work, least_left, least_right)
    check_memory(store)


@subkernel
def _add_cut(work: Expanding, least_left: int, least_right: int) -> None:
    frontier, store, sweeper, rows = work.frontier, work.store, work.sweeper, work.frontier.rows
    axis, cut = frontier.batch.axis[0], frontier.batch.cut[0]
    left, right = side_node(work, axis, cut, LEFT, True), side_node(work, axis, cut, RIGHT, True)
    store.nodes[left].lower = max(store.nodes[left].lower, least_left)
    store.nodes[right].lower = max(store.nodes[right].lower, least_right)
    take_entries(sweeper, rows, axis, rows.block[axis], 0, rows.n_blocks[axis])
    score_cuts(sweeper, rows)
    gain = rows.leaf_cost - sweeper.losses[rows.rows_left[axis, cut] - 1]
    place = last_place_left(rows, axis, cut)
    option = add_pending(store, sweeper.penalty, axis, place, left, right)
    option.is_idle = gain <= sweeper.least_gain
    ask_for(store, left, frontier.room - store.nodes[right].lower, work.index, axis, place, LEFT)
    ask_for(store, right, frontier.room - store.nodes[left].lower, work.index, axis, place, RIGHT)


@subkernel
def _bound_side(state: Deeper, work: Expanding, side: int, cap: int) -> None:
    """Find a bound for this side that holds for the interval's cuts that make it larger, too.

    Under a leaf size, more rows can cost less, as they allow more splits. So the rows that the side
    may gain count towards the size at no cost, or else the size is ignored.
    """
    frontier, child, rows = work.frontier, state.child, work.frontier.rows
    interval, cut, found = frontier.intervals[0], frontier.batch.cut[0], frontier.found[0, side]
    if rows.min_leaf == 1:
        frontier.bounds[0, side] = _solve_side(state, work, side, cap)
        for axis in range(len(found)):
            found[axis] = child.axis_bounds[axis]
        return
    _pose_child(state, work, side)
    first, last = (interval.first, cut) if side else (cut, interval.last)
    padding = rows.rows_left[interval.axis, last] - rows.rows_left[interval.axis, first]
    if padding <= _MOST_PADDING * rows.min_leaf:
        child.outer_start, child.outer_stop = (first, child.stop) if side else (0, last)
    else:
        child.min_leaf = 1
    call(state.solvers.look_up, child)
    solve_child(state.solvers, child, cap + 1)
    frontier.bounds[0, side] = max(frontier.bounds[0, side], child.lower)


@subkernel
def _solve_side(state: Deeper, work: Expanding, side: int, cap: int) -> int:
    """A bound on a side. Unless it is above the cap, it is the optimum for the side's budget."""
    child, frontier, batch = state.child, work.frontier, work.frontier.batch
    node = work.store.nodes[side_node(work, batch.axis[0], batch.cut[0], side, False)]
    _pose_child(state, work, side)
    node.lower = max(node.lower, frontier.bounds[0, side])
    if not node.is_solved and node.lower <= cap:
        child.lower = node.lower
        call(state.solvers.look_up, child)
        solve_child(state.solvers, child, cap + 1)
        node.lower, node.is_solved = max(node.lower, child.lower), child.lower >= child.cost
    return node.lower


@subkernel
def _pose_child(state: Deeper, work: Expanding, side: int) -> None:
    frontier, child, rows = work.frontier, state.child, work.frontier.rows
    node, axis, cut = work.store.nodes[work.index], frontier.batch.axis[0], frontier.batch.cut[0]
    child.parent, child.axis, child.min_leaf = rows, axis, rows.min_leaf
    child.start, child.stop = (cut, rows.n_blocks[axis]) if side else (0, cut)
    child.outer_start, child.outer_stop = child.start, child.stop
    child.budget = side_limits(node, work.share, side)[0]
    child.depth = min(node.depth - 1, child.budget)
    child.lower, child.cost, child.tree_size = 0, INFINITE, 0
    for other in range(len(child.axis_bounds)):
        child.axis_bounds[other] = frontier.known[0, side, other] if rows.min_leaf == 1 else 0
