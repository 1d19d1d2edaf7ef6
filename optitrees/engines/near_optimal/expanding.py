"""The node that is being expanded: its rows, and the nodes on the two sides of its cuts."""

import numpy as np

from optitrees.engines.near_optimal.frontier import Frontier
from optitrees.engines.near_optimal.graph import END
from optitrees.engines.near_optimal.last_splits import Sweeper
from optitrees.engines.near_optimal.store import Store, find_node, side_limits
from optitrees.engines.scan.rows import ROW_BITS, Rows
from optitrees.jit.kernel import subkernel
from optitrees.jit.struct import Struct
from optitrees.model.arrays import Ints


class Expanding(Struct):
    store: Store
    frontier: Frontier
    sweeper: Sweeper
    all_rows: Rows
    #: `Splits.places`.
    places: Ints
    index: int = END
    #: See `side_limits`.
    share: int = 0
    #: For each row of the dataset, its number in the node, or -1.
    renumbered: Ints
    #: (axes, cuts, 2). The key of the rows left of each cut, for the axes that `has_keys` marks.
    keys: Ints
    has_keys: Ints


def new_expanding(
    store: Store, frontier: Frontier, sweeper: Sweeper, all_rows: Rows, places: Ints
) -> Expanding:
    n_axes, n_rows = all_rows.entries.shape
    return Expanding(
        store=store,
        frontier=frontier,
        sweeper=sweeper,
        all_rows=all_rows,
        places=places,
        renumbered=np.empty(n_rows, np.int32),
        keys=np.empty((n_axes, n_rows + 1, 2), np.int64),
        has_keys=np.empty(n_axes, np.int64),
    )


@subkernel
def gather_rows(work: Expanding) -> None:
    """Find the node's rows by the cuts that lead to it, and sort them along every axis."""
    every, rows, renumbered = work.all_rows, work.frontier.rows, work.renumbered
    for row in range(every.size):
        renumbered[row] = 0
    node = work.store.nodes[work.index]
    while node.parent != END:
        places, place, side = work.places[node.axis], node.place, node.side
        for row in range(every.size):
            renumbered[row] |= -np.int32((places[row] > place) != side)
        node = work.store.nodes[node.parent]
    size = 0
    for row in range(every.size):
        rows.source[size], rows.y[size], rows.weight[size] = row, every.y[row], every.weight[row]
        renumbered[row] |= size
        size += renumbered[row] >= 0
    rows.size, rows.min_leaf = size, work.sweeper.min_leaf
    for axis in range(len(work.has_keys)):
        source, target, size, work.has_keys[axis] = every.entries[axis], rows.entries[axis], 0, 0
        for i in range(every.size):
            row = renumbered[source[i] & ROW_BITS]
            target[size] = source[i] & ~ROW_BITS | row
            size += row >= 0


@subkernel
def side_node(work: Expanding, axis: int, cut: int, side: int, may_be_full: bool) -> int:
    """The node for one side of a cut, under the present share of the budget.

    Only a node that need not use its budget in full has a cost that is monotone in its rows.
    """
    store, rows, keys = work.store, work.frontier.rows, work.keys[axis]
    if not work.has_keys[axis]:
        work.has_keys[axis], key_a, key_b = 1, 0, 0
        for i in range(rows.size):
            row = rows.entries[axis, i] & ROW_BITS
            key_a ^= store.row_bits[rows.source[row], 0]
            key_b ^= store.row_bits[rows.source[row], 1]
            keys[rows.block[axis, row] + 1, 0], keys[rows.block[axis, row] + 1, 1] = key_a, key_b
    node = store.nodes[work.index]
    budget, is_full = side_limits(node, work.share, side)
    key_a, key_b = keys[cut, 0] ^ node.key_a * side, keys[cut, 1] ^ node.key_b * side
    return find_node(store, key_a, key_b, node.depth - 1, budget, is_full * may_be_full)
