"""A node of the search: some rows, the limits on their subtree, and what is known of the best one.

Every solver is a kernel ``solver(its own memory, node)``, which is called after `open_node`. It
leaves in the node a tree, that tree's cost, and a lower bound. Unless the search was stopped, the
bound is at least min(cost, cap), so a tree that costs less than the cap is the best.
"""

import numpy as np

from optitrees.engines.scan.params import INFINITE, SearchParams, count_steps
from optitrees.engines.scan.rows import ROW_BITS, Rows
from optitrees.jit.atomic import peek
from optitrees.jit.closure import Closure, call
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Records, Struct
from optitrees.model.arrays import Bools, Ints

#: A tree is a list of these, with each split followed by its left and then its right subtree.
TREE_ENTRY = np.dtype((np.record, [("axis", np.int32), ("place", np.int32)]))
#: The axis of a leaf.
LEAF = -1
#: The place of a split into two leaves. Its best cut is found only when the final tree is built,
#: and the leaves are not listed. Its axis may be `ANY_AXIS`, which means the best of all axes.
LAST_SPLIT, ANY_AXIS = -1, -2
#: The axis of a node whose rows are already in place.
NO_PARENT = -1


class SearchNode(Struct):
    """Its rows are those of the parent in a range of blocks along an axis."""

    parent: Rows
    #: The number that the deeper search gave the parent, or 0 if this is no side of its cuts.
    parent_number: int = 0
    axis: int = NO_PARENT
    start: int = 0
    stop: int = 0
    #: The rows in this wider range are kept too, with weight 0. See `intervals` on leaf sizes.
    outer_start: int = 0
    outer_stop: int = 0
    rows: Rows
    #: For each of the parent's rows, its number here, or -1.
    renumbered: Ints

    depth: int = 0
    #: The most splits.
    budget: int = 0
    min_leaf: int = 1
    #: Trees that cost this much or more are of no interest.
    cap: int = INFINITE
    #: A lower bound that was known before the search, which ends as soon as a tree meets it.
    known_lower: int = 0
    #: The search may leave out the trees that beat its best one by no more than this.
    gap: int = 0
    #: For each axis, a lower bound on the trees whose root is on it. It comes in from any subset of
    #: these rows, and goes out for any superset, since more rows never cost less. Under a
    #: leaf size, the superset must stay within these rows and their padding.
    axis_bounds: Ints

    lower: int = 0
    cost: int = INFINITE
    tree: Records
    #: 0 if a tree of that cost is known to exist, but is not at hand.
    tree_size: int = 0
    #: Whether the deeper search has made its first intervals.
    is_started: int = 0
    #: The node's key in the cache.
    key_a: int = 0
    key_b: int = 0
    key_limits: int = 0


def empty_node(parent: Rows, rows: Rows, depth: int) -> SearchNode:
    n_axes, capacity = rows.entries.shape
    return SearchNode(
        parent=parent,
        rows=rows,
        renumbered=np.empty(capacity, np.int32),
        axis_bounds=np.zeros(n_axes, np.int64),
        tree=np.empty(2 * min(2**depth, capacity) + 8, TREE_ENTRY),
    )


def select_subset(node: SearchNode, masked: Rows, inside: Bools) -> None:
    """Make a node stand for any subset of some rows, which come from `with_one_mask`."""
    masked.block[0], node.axis_bounds[:] = inside, 0
    node.parent, node.axis, node.parent_number = masked, 0, 0
    node.start, node.stop = node.outer_start, node.outer_stop = 1, 2


@kernel
def open_node(params: SearchParams, score_leaf: Closure, node: SearchNode) -> bool:
    """Gather a node's rows, and make a leaf its tree. Return whether a solver has work to do."""
    rows = node.rows
    if node.axis != NO_PARENT:
        _select_rows(node)
    rows.min_leaf = node.min_leaf
    call(score_leaf, rows)
    node.cost = node.lower = rows.leaf_cost
    node.tree[0].axis, node.tree_size, node.is_started = LEAF, 1, 0
    # A tree with k splits has k + 1 leaves, so k <= rows // min_leaf - 1.
    most_splits = rows.size // node.min_leaf - 1 if node.min_leaf > 1 else INFINITE
    if most_splits < 3:
        node.budget = min(node.budget, most_splits)
    node.depth = min(node.depth, node.budget)
    if node.depth <= 0:
        return False
    node.budget = min(node.budget, (1 << node.depth) - 1)
    least_with_split = max(params.split_penalty, node.known_lower)
    if least_with_split < min(node.cost, node.cap) and _copy_entries(params, node):
        params.n_nodes += 1
        return True
    node.lower = min(node.lower, least_with_split)
    return False


@subkernel
def least_weight(node: SearchNode) -> int:
    """The parent's rows of weight 0 matter to a side of a cut only under a limit on leaf size."""
    return int(node.parent_number != 0 and node.min_leaf == 1)


@subkernel
def _select_rows(node: SearchNode) -> None:
    parent, rows, renumbered = node.parent, node.rows, node.renumbered
    block, size = parent.block[node.axis], 0
    start, stop, outer_start, outer_stop = node.start, node.stop, node.outer_start, node.outer_stop
    least = least_weight(node)
    for row in range(parent.size):
        own = block[row]
        keep = (outer_start <= own) & (own < outer_stop) & (parent.weight[row] >= least)
        renumbered[row] = size if keep else -1
        rows.source[size], rows.y[size] = parent.source[row], parent.y[row]
        rows.weight[size] = parent.weight[row] * ((start <= own) & (own < stop))
        size += keep
    rows.size = size


@subkernel
def _copy_entries(params: SearchParams, node: SearchNode) -> bool:
    """Return False if the search is stopped before all axes are copied."""
    parent, renumbered = node.parent, node.renumbered
    for axis in range(0 if node.axis == NO_PARENT else len(parent.entries)):
        if peek(params.stop):
            return False
        source, target, size = parent.entries[axis], node.rows.entries[axis], 0
        for i in range(parent.size):  # Writing every entry, kept or not, avoids a branch.
            entry = source[i]
            row = renumbered[entry & ROW_BITS]
            target[size] = entry & ~ROW_BITS | row
            size += row >= 0
        count_steps(params, 20 + parent.size)
    return True


@subkernel
def search_target(params: SearchParams, node: SearchNode) -> int:
    """Trees that cost this much or more need not be looked at."""
    if peek(params.stop) or node.cost <= node.known_lower:
        return 0
    return max(0, min(node.cap, node.cost - node.gap))


@subkernel
def finish_node(node: SearchNode, axis_bounds: Ints) -> None:
    """Combine the bounds that a solver has found with those that were known before."""
    node.lower = max(node.lower, node.known_lower)
    for axis in range(len(axis_bounds)):
        node.axis_bounds[axis] = max(node.axis_bounds[axis], axis_bounds[axis], node.lower)
