"""The solver for nodes of depth three or more. It is one loop for every depth.

Each thread has a `Level` for each depth. A level tries cuts of its node, and solves the two sides
of each through a closure, which leads to the next level, to counting or to the depth-two solver.
"""

from optitrees.engines.exact.open_intervals import (
    OpenIntervals,
    budget_range,
    record_bound,
    split_interval,
    start_intervals,
    take_cut,
    wins_ties,
)
from optitrees.engines.scan.between import Between, bound_each_cut
from optitrees.engines.scan.family import LEFT, RIGHT
from optitrees.engines.scan.intervals import PADDING_OF_SUBTREE, is_worth_padding, side_bounds
from optitrees.engines.scan.node import SearchNode, finish_node, open_node
from optitrees.engines.scan.params import INFINITE, SearchParams, count_steps
from optitrees.engines.scan.rows import Rows, last_place_left
from optitrees.jit.atomic import swap
from optitrees.jit.closure import Closure, call
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Record, Struct

#: The number of the root, which is the same in all threads.
ROOT = -1


class Solvers(Struct):
    """What one thread solves the children of a level with. All but the first take a node."""

    params: SearchParams
    score_leaf: Closure
    depth_two: Closure
    depth_three: Closure
    deeper: Closure
    #: These two do nothing if there is no cache.
    look_up: Closure
    remember: Closure


class Level(Struct):
    solvers: Solvers
    intervals: OpenIntervals
    between: Between
    #: A number that no other node of this thread has, and the rows that its children are taken
    #: from. Both stay as they are for the root.
    number: int
    rows: Rows
    #: The present cut, and its two sides. They are solved one after the other, in the same `Rows`.
    slot: int = -1
    cut: int = 0
    target: int = 0
    left: SearchNode
    right: SearchNode
    #: The bounds of `similarity` and `boxes`. Two take the level's node, and two a solved child.
    bound_by_equal_rows: Closure
    recall_boxes: Closure
    bound_by_similarity: Closure
    record_box: Closure
    #: If set, `search_node` returns at each better tree, with `slot` at 0 or more. Its caller then
    #: sets `is_refuted`, and calls it again. See `hard_rows`.
    needs_checks: int = 0
    is_refuted: int = 0


@kernel
def search_node(level: Level, node: SearchNode) -> None:
    """Try cuts until none is left to take. The last thread to do so finishes the node."""
    params, intervals = level.solvers.params, level.intervals
    _lock(intervals)
    if not node.is_started:
        _start_node(level, node)
    while True:
        if level.slot >= 0:
            _record_result(level, node)
        level.slot, level.cut, level.target = take_cut(params, intervals, node)
        if level.slot < 0:
            break
        count_steps(params, 500 + 4 * intervals.n_slots + 4 * node.rows.size)
        swap(intervals.lock, 0)
        _solve_sides(level, node)
        level.is_refuted = 0
        if level.needs_checks and _cost_of_cut(level) < level.target:
            return
        _lock(intervals)
    if not intervals.n_busy:
        finish_node(node, intervals.axis_bounds)
        intervals.is_finished = 1
    swap(intervals.lock, 0)


@subkernel
def _lock(intervals: OpenIntervals) -> None:
    while swap(intervals.lock, 1):
        pass


@subkernel
def _start_node(level: Level, node: SearchNode) -> None:
    params, intervals = level.solvers.params, level.intervals
    if level.number != ROOT:
        level.number, level.rows = params.n_nodes, node.rows
    start_intervals(params, intervals, node)
    call(level.bound_by_equal_rows, node)
    call(level.recall_boxes, node)
    for slot in range(intervals.n_slots):
        _bound_each_cut(level, node, slot)


@subkernel
def _bound_each_cut(level: Level, node: SearchNode, slot: int) -> None:
    interval, most = level.intervals.slots[slot], budget_range(node.depth, node.budget)[1]
    bound_each_cut(level.between, level.rows, interval, level.intervals.known[interval.axis], most)


@subkernel
def _solve_sides(level: Level, node: SearchNode) -> None:
    """Solve both sides of the present cut as far as it helps.

    The open cuts from this one up are closed once penalty + L(cut) + the least of their bounds on R
    reaches the target, and so a higher L(cut) is of no use. The same goes for R(cut).
    """
    solvers, left, right, cut = level.solvers, level.left, level.right, level.cut
    interval, room = level.intervals.slots[level.slot], level.target - solvers.params.split_penalty
    _pose_child(level, node, LEFT)
    _pose_child(level, node, RIGHT)
    for side in range(2):
        child, least = (right, left.lower) if side else (left, right.lower)
        for other in range(interval.first if side else cut + 1, cut if side else interval.last + 1):
            least = min(least, _known_bound(level, node, other, 1 - side))
        solve_child(solvers, child, room - least)
    for side in range(2):
        child = right if side else left
        # The cache keeps costs but no trees, so a side of a new incumbent may need solving again.
        if _is_real(node, interval) and _cost_of_cut(level) < level.target and not child.tree_size:
            cap, child.cost = child.cost + 1, INFINITE
            solve_child(solvers, child, cap)
        budget = interval.right_budget if side else interval.left_budget
        if budget == budget_range(node.depth, node.budget)[1]:  # Else it bounds no other budget.
            call(level.bound_by_similarity, child)
            call(level.record_box, child)


@subkernel
def _cost_of_cut(level: Level) -> int:
    return level.solvers.params.split_penalty + level.left.cost + level.right.cost


@subkernel
def _is_real(node: SearchNode, interval: Record) -> bool:
    """Whether the sides of a cut of this interval obey the leaf size, and so make a tree."""
    return node.min_leaf == 1 or interval.high - interval.low == 2


@subkernel
def _known_bound(level: Level, node: SearchNode, cut: int, side: int) -> int:
    interval = level.intervals.slots[level.slot]
    known = level.intervals.known[interval.axis]
    left, right = side_bounds(level.solvers.params, node.rows, interval, known, cut)
    return right if side else left


@subkernel
def _pose_child(level: Level, node: SearchNode, side: int) -> None:
    """Describe one side of the cut in its node, and note all that is already known about it."""
    intervals, child = level.intervals, level.right if side else level.left
    interval, cut = intervals.slots[level.slot], level.cut
    axis, n_blocks = interval.axis, node.rows.n_blocks[interval.axis]
    first, last = (interval.low + 1, cut) if side else (cut, interval.high - 1)
    child.min_leaf = node.min_leaf
    if not is_worth_padding(node.rows, axis, first, last, PADDING_OF_SUBTREE):
        child.min_leaf, first, last = 1, cut, cut
    child.parent, child.parent_number, child.axis = level.rows, level.number, axis
    child.start, child.stop = (cut, n_blocks) if side else (0, cut)
    child.outer_start, child.outer_stop = (first, n_blocks) if side else (0, last)
    child.budget = interval.right_budget if side else interval.left_budget
    child.depth = min(node.depth - 1, child.budget)
    child.lower = interval.right_at_high if side else interval.left_at_low
    if child.min_leaf == node.min_leaf and first == last:
        child.lower = max(child.lower, _known_bound(level, node, cut, side))
    child.cost, child.tree_size = INFINITE, 0
    is_at_end = interval.high == n_blocks if side else interval.low == 0
    inherited = intervals.child_bounds[level.slot, side]
    for other in range(len(inherited)):
        child.axis_bounds[other] = 0 if is_at_end else inherited[other]
    call(level.solvers.look_up, child)


@kernel
def solve_child(solvers: Solvers, child: SearchNode, cap: int) -> None:
    """Search a node up to a cap, unless what is known about it is enough."""
    if child.lower >= min(cap, child.cost):
        return
    child.cap, child.known_lower = cap, child.lower
    if open_node(solvers.params, solvers.score_leaf, child):
        solver = solvers.depth_three if child.depth == 3 else solvers.deeper
        call(solvers.depth_two if child.depth <= 2 else solver, child)
        call(solvers.remember, child)


@subkernel
def _record_result(level: Level, node: SearchNode) -> None:
    """A cut that is not ruled out is tried again by itself, if its sides did not make a tree."""
    params, intervals, left, right = level.solvers.params, level.intervals, level.left, level.right
    interval, bound = intervals.slots[level.slot], params.split_penalty + left.lower + right.lower
    is_tree = _is_real(node, interval) and not level.is_refuted
    is_settled = is_tree or bound >= level.target
    if is_settled:
        record_bound(intervals, node, interval.axis, bound)
    cost, rank = _cost_of_cut(level), interval.first_rank + level.cut
    is_better = cost < min(level.target, node.cost + wins_ties(intervals, rank))
    if is_tree and is_better and left.tree_size and right.tree_size:
        node.cost, intervals.best_rank = cost, rank
        intervals.best_left_budget, intervals.best_left_cost = interval.left_budget, left.cost
        _write_tree(level, node, interval)
    above = split_interval(params, intervals, level.slot, level.cut, left, right, is_settled)
    _bound_each_cut(level, node, level.slot)
    _bound_each_cut(level, node, above)


@subkernel
def _write_tree(level: Level, node: SearchNode, interval: Record) -> None:
    tree, left, right, axis = node.tree, level.left, level.right, interval.axis
    tree[0].axis, tree[0].place = axis, last_place_left(node.rows, axis, level.cut)
    for k in range(left.tree_size):
        tree[1 + k] = left.tree[k]
    for k in range(right.tree_size):
        tree[1 + left.tree_size + k] = right.tree[k]
    node.tree_size = 1 + left.tree_size + right.tree_size
