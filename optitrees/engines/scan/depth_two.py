"""The best tree of depth two: branch and bound over root cuts, sixteen in each batch of the scan.

The first batches spread a few cuts over each axis. Later ones cut up the intervals that the bounds
leave open, and sweep only the axes on which a last split could still be part of a better tree.
"""

from optitrees.engines.scan.between import bound_middle
from optitrees.engines.scan.depth_two_state import (
    FIRST_TAKEN,
    PILE,
    DepthTwoState,
    record_bound,
    split_taken,
    take_top,
)
from optitrees.engines.scan.family import LEFT, RIGHT
from optitrees.engines.scan.intervals import PADDING_OF_LAST_SPLIT, is_worth_padding, whole_axis
from optitrees.engines.scan.node import LAST_SPLIT, LEAF, SearchNode, finish_node, search_target
from optitrees.engines.scan.params import COLUMN, INFINITE, INHERITED, count_steps
from optitrees.engines.scan.rows import index_cuts, last_place_left
from optitrees.jit.atomic import peek
from optitrees.jit.closure import call
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.lanes import WIDTH, load, smaller, store

_FIRST_CUTS = 4


@kernel
def solve_depth_two(state: DepthTwoState, node: SearchNode) -> None:
    """The solver for nodes with a budget of one to three splits."""
    batch = state.batch
    batch.is_new_node, state.between.per_row = 1, -1
    if node.budget == 1:
        _solve_stump(state, node)
        return
    _queue_axes(state, node)
    # With two splits, each axis has two first intervals, as either side may get the second split.
    n_first = len(state.queue) * (4 - node.budget)
    state.n_open = n_opened = 0
    refining, first_batch = False, True
    while state.n_open or n_opened < n_first:
        state.n_taken = batch.n_lanes = 0
        while batch.n_lanes < WIDTH and (state.n_open if refining else n_first - n_opened):
            if refining:
                take_top(state, node, (WIDTH - batch.n_lanes) // state.n_open)
            else:
                _open_axis(state, node, n_opened)
                n_opened += 1
        if batch.n_lanes:
            _score_lanes(state, node, _scan_batch(state, node))
            split_taken(state, node)
        # The most promising axes are worked off at once, which finds a good incumbent early.
        is_due = first_batch or state.n_open > PILE or n_opened == n_first
        refining, first_batch = state.n_open > 0 and (refining or is_due), False
    finish_node(node, state.axis_bounds)


@subkernel
def _solve_stump(state: DepthTwoState, node: SearchNode) -> None:
    """The best single split is the best last split left of a cut that sends all rows left."""
    params, batch, rows = state.params, state.batch, node.rows
    index_cuts(rows, 0)
    batch.n_lanes, batch.axis[0] = 1, 0
    batch.cut[0] = batch.reach[LEFT, 0] = batch.reach[RIGHT, 0] = rows.n_blocks[0]
    for k in range(len(batch.is_swept)):
        batch.is_swept[k] = True
    call(state.sized_scan if rows.min_leaf > 1 else state.plain_scan, rows)
    for k in range(len(batch.is_swept)):
        cost = params.split_penalty + (batch.split_costs[k, LEFT, 0] if batch.is_swept[k] else 0)
        node.lower = min(node.lower, cost)
        if batch.is_swept[k] and cost < node.cost:
            node.cost, node.tree[0].axis, node.tree[0].place = (
                cost,
                params.sweep_axes[k],
                LAST_SPLIT,
            )


@subkernel
def _queue_axes(state: DepthTwoState, node: SearchNode) -> None:
    """Sort the axes by their inherited bounds. Most are equal, which suits an insertion sort."""
    queue, known = state.queue, node.axis_bounds
    for axis in range(len(queue)):
        k = axis
        while k and known[queue[k - 1]] > known[axis]:
            queue[k] = queue[k - 1]
            k -= 1
        queue[k], state.axis_bounds[axis] = axis, INFINITE


@subkernel
def _open_axis(state: DepthTwoState, node: SearchNode, number: int) -> None:
    """Give lanes to the whole of an axis, for one share of the budget, unless no cut can win."""
    params, top, n_shares = state.params, state.n_open, 4 - node.budget
    axis, left_budget = state.queue[number // n_shares], 1 - number % n_shares
    bound = max(params.split_penalty, node.axis_bounds[axis] if params.bounds & INHERITED else 0)
    if bound >= search_target(params, node):
        record_bound(state, node, axis, bound)
        return
    if left_budget:  # The first share of each axis gives the left side a split.
        index_cuts(node.rows, axis)
        count_steps(params, node.rows.size)
    whole_axis(node.rows, axis, left_budget, node.budget - 1 - left_budget, state.intervals[top])
    needed = search_target(params, node) - params.split_penalty
    bound_middle(state.between, node.rows, state.intervals[top], needed)
    for k in range(len(params.sweep_axes)):
        state.split_bounds[top, LEFT, k] = state.split_bounds[top, RIGHT, k] = 0
    state.n_open += 1
    take_top(state, node, _FIRST_CUTS)


@subkernel
def _scan_batch(state: DepthTwoState, node: SearchNode) -> bool:
    """Fill the batch's costs and their minima. Return whether they honour the leaf size."""
    batch, rows, is_sized = state.batch, node.rows, False
    for lane in range(batch.n_lanes):
        reach = batch.reach[RIGHT, lane], batch.reach[LEFT, lane]
        is_sized |= is_worth_padding(
            rows, batch.axis[lane], reach[0], reach[1], PADDING_OF_LAST_SPLIT
        )
    for k in range(len(batch.is_swept)):
        batch.is_swept[k] = _could_win(state, node, k)
    call(state.sized_scan if is_sized else state.plain_scan, rows)
    count_steps(state.params, 1000 + 60 * len(batch.is_swept))
    for side in range(2):
        swept = of_all = load(batch.leaf_costs, side * WIDTH)
        for k in range(len(batch.is_swept)):
            costs = batch.split_costs[k, side]
            if batch.is_swept[k]:
                swept = smaller(swept, load(costs, 0))
            else:
                for lane in range(batch.n_lanes):
                    costs[lane] = state.split_bounds[state.lane_slot[lane], side, k]
            of_all = smaller(of_all, load(costs, 0))
        store(state.least_swept, side * WIDTH, swept)
        store(state.least_of_all, side * WIDTH, of_all)
    return is_sized or rows.min_leaf == 1


@subkernel
def _could_win(state: DepthTwoState, node: SearchNode, k: int) -> bool:
    """Whether a last split on the k-th sweep axis could be in a better tree, in any interval.

    With that split on the left, a tree costs at least 2 * penalty + the split's cost left of the
    low end + R(high), and likewise on the right. This is the column bound.
    """
    params = state.params
    if peek(params.stop):
        return False
    room = search_target(params, node) - 2 * params.split_penalty
    for slot in range(FIRST_TAKEN, FIRST_TAKEN + state.n_taken):
        interval, known = state.intervals[slot], state.split_bounds[slot]
        if interval.left_budget and known[LEFT, k] + interval.right_at_high < room:
            return True
        if interval.right_budget and known[RIGHT, k] + interval.left_at_low < room:
            return True
    return not params.bounds & COLUMN


@subkernel
def _score_lanes(state: DepthTwoState, node: SearchNode, honours_size: bool) -> None:
    """Turn the batch's costs into bounds for each cut, and perhaps into a new incumbent."""
    params, batch = state.params, state.batch
    for lane in range(batch.n_lanes):
        interval, cut = state.intervals[state.lane_slot[lane]], batch.cut[lane]
        bound = cost = params.split_penalty
        for side in range(2):
            budget = interval.right_budget if side else interval.left_budget
            leaf, penalty = (
                batch.leaf_costs[side, lane],
                params.split_penalty if budget else INFINITE,
            )
            least = min(leaf, penalty + state.least_of_all[side, lane])
            least = max(least, interval.right_at_high if side else interval.left_at_low)
            state.side_bounds[side, lane] = least
            bound += least
            cost += min(leaf, penalty + state.least_swept[side, lane])
        is_padded = node.min_leaf > 1 and batch.reach[LEFT, lane] != batch.reach[RIGHT, lane]
        state.is_settled[lane] = honours_size and not is_padded
        if state.is_settled[lane]:
            record_bound(state, node, interval.axis, bound)
            if cost < node.cost:
                node.cost, node.tree_size, root = cost, 3, node.tree[0]
                root.axis, root.place = (
                    interval.axis,
                    last_place_left(node.rows, interval.axis, cut),
                )
                _write_side(state, node, lane, LEFT, interval.left_budget)
                _write_side(state, node, lane, RIGHT, interval.right_budget)


@subkernel
def _write_side(state: DepthTwoState, node: SearchNode, lane: int, side: int, budget: int) -> None:
    """Write one side of the incumbent: a leaf, or a last split on the first of the best axes."""
    batch, least, entry = state.batch, state.least_swept[side, lane], node.tree[1 + side]
    entry.axis, entry.place = LEAF, LAST_SPLIT
    if budget and state.params.split_penalty + least < batch.leaf_costs[side, lane]:
        k = 0
        while not (batch.is_swept[k] and batch.split_costs[k, side, lane] == least):
            k += 1
        entry.axis = state.params.sweep_axes[k]
