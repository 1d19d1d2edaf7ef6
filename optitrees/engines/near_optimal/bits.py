"""Expand the open nodes of a table with few cuts, two classes and no weights, by counting bits.

Such a table has no long axes, so bounds between neighbouring cuts save little, and sorting rows is
most of the exact search's work. Here each optimum is plain dynamic programming over sets of rows,
which the graph's own nodes remember.
"""

import numpy as np

from optitrees.engines.exact.worker import NodeResult
from optitrees.engines.near_optimal.bit_table import (
    BitTable,
    as_words,
    bit_table,
    count_cuts,
    errors_of_sides,
    is_new_division,
    take_side,
)
from optitrees.engines.near_optimal.graph import END
from optitrees.engines.near_optimal.last_splits import Sweeper
from optitrees.engines.near_optimal.store import (
    Store,
    add_pending,
    ask_for,
    check_memory,
    find_node,
    keep_pending,
    take_open,
)
from optitrees.engines.scan.class_weights.family import ClassWeights
from optitrees.engines.scan.encoded import EncodedProblem
from optitrees.engines.scan.node import LEAF
from optitrees.engines.scan.params import INFINITE
from optitrees.jit.atomic import peek
from optitrees.jit.closure import Closure, bind, call
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Struct
from optitrees.model.arrays import Bools, Ints
from optitrees.model.tree import MAJORITY

_FEW_CUTS, _MOST_CUTS, _CUTS_A_COLUMN = 48, 512, 2


def is_suited(encoded: EncodedProblem) -> bool:
    family, data = encoded.family, encoded.data
    most = min(_MOST_CUTS, max(_FEW_CUTS, _CUTS_A_COLUMN * data.n_features))
    is_plain = isinstance(family, ClassWeights) and data.n_classes == 2 and encoded.min_leaf == 1
    return is_plain and 0 < encoded.n_cuts <= most and bool((family.weight == 1).all())


class _Query(Struct):
    """Raise a node's `lower` to its optimum, or else above a cap."""

    index: int = END
    cap: int = INFINITE


class _Level(Struct):
    """The memory for one step of the recursion."""

    store: Store
    table: BitTable
    #: Only its prices are read.
    sweeper: Sweeper
    rows: Ints
    counts: Ints
    #: The solver for the level below, and that level's `rows`.
    below: Closure
    rows_below: Ints
    query: _Query


class BitExpander:
    """See `build.Expander`. The number of splits has no limit of its own."""

    def __init__(
        self, encoded: EncodedProblem, store: Store, sweeper: Sweeper, places: Ints, depth: int
    ) -> None:
        table, self._y = bit_table(encoded, places), encoded.data.y
        rows, query = np.empty((max(depth, 2), len(table.part)), np.int32), _Query()
        self._levels: list[_Level] = []
        for k in range(len(rows) - 1):  # The first is for depth two, and the last for any depth.
            below = bind(_solve, self._levels[-1], query) if k else bind(None, store, query)
            counts = np.empty((2, table.by_word.shape[1]), np.int32)
            self._levels.append(
                _Level(
                    store=store,
                    table=table,
                    sweeper=sweeper,
                    rows=rows[k + 1],
                    counts=counts,
                    below=below,
                    rows_below=rows[k],
                    query=query,
                )
            )

    def optimum(self, inside: Bools, depth: int, budget: int) -> NodeResult:
        level = self._levels[-1]
        key_a, key_b = np.bitwise_xor.reduce(level.store.row_bits[inside]).tolist()
        level.rows[:] = as_words(inside[None], self._y)[0]
        index = find_node(level.store, key_a, key_b, depth, budget, 0)
        _solve(level, _Query(index=index))
        least = int(level.store.nodes[index].lower)
        return NodeResult(least, least, [])

    def expand(self) -> None:
        every = as_words(np.ones((1, len(self._y)), np.bool_), self._y)[0]
        _expand_all(self._levels[-1], every)


@kernel
def _solve(level: _Level, query: _Query) -> None:
    store, penalty, scale = level.store, level.sweeper.penalty, level.sweeper.scale
    node, cap = store.nodes[query.index], query.cap
    best = min(count_cuts(level.table, level.rows, level.counts)) * scale
    for cut in range(len(level.table.axis) if node.depth else 0):
        room = min(best - 1, cap) - penalty
        if room < 0 or best <= node.lower:
            break
        if is_new_division(level.table, level.rows, level.counts, cut):
            left, right = _bound_sides(level, node.depth, cut, room)
            best = penalty + left + right if left + right <= room else best
    if not peek(store.params.stop):
        node.lower, node.is_solved = max(node.lower, min(best, cap + 1)), best <= cap


@subkernel
def _bound_sides(level: _Level, depth: int, cut: int, room: int) -> tuple[int, int]:
    """The optimum of each side of a cut, or else bounds that sum to more than the room."""
    penalty, scale = level.sweeper.penalty, level.sweeper.scale
    if depth <= 2:
        leaves = _leaf_costs(level, cut)
        if depth == 1:
            return leaves
        least = min(leaves[0], penalty), min(leaves[1], penalty)
        if least[0] + least[1] > room:
            return least
        left, right = errors_of_sides(level.table, level.rows, level.counts, cut)
        return min(leaves[0], penalty + left * scale), min(leaves[1], penalty + right * scale)
    store, query = level.store, level.query
    if peek(store.params.stop):
        return INFINITE, INFINITE
    sides = _side_node(level, depth, cut, 0), _side_node(level, depth, cut, 1)
    for k in range(2):
        node, other = store.nodes[sides[1 - k]], store.nodes[sides[k]]
        if node.lower + other.lower <= room and not node.is_solved:
            if k:  # The right side's rows are still in place.
                take_side(level.table, level.rows, cut, 0, level.rows_below)
            query.index, query.cap = sides[1 - k], room - other.lower
            call(level.below, query)
    check_memory(store)
    return store.nodes[sides[0]].lower, store.nodes[sides[1]].lower


@subkernel
def _leaf_costs(level: _Level, cut: int) -> tuple[int, int]:
    counts, whole, scale = level.counts, len(level.table.axis), level.sweeper.scale
    right = min(counts[0, whole] - counts[0, cut], counts[1, whole] - counts[1, cut])
    return int(min(counts[0, cut], counts[1, cut])) * scale, int(right) * scale


@subkernel
def _side_node(level: _Level, depth: int, cut: int, side: int) -> int:
    key = level.table.key
    take_side(level.table, level.rows, cut, side, level.rows_below)
    return find_node(level.store, key[0], key[1], depth - 1, (1 << depth - 1) - 1, 0)


@kernel
def _expand_all(level: _Level, every: Ints) -> None:
    store, rows, table = level.store, level.rows, level.table
    while not peek(store.params.stop):
        index = take_open(store)
        if index == END:
            return
        for w in range(len(rows)):
            rows[w] = every[w]
        node = store.nodes[index]
        while node.parent != END:
            left = table.by_cut[table.cut_of[node.axis, node.place]]
            for w in range(len(rows)):
                rows[w] &= left[w] ^ -node.side
            node = store.nodes[node.parent]
        _expand(level, index)
        if not peek(store.params.stop):
            store.lost_slack = -1
        check_memory(store)


@subkernel
def _expand(level: _Level, index: int) -> None:
    store, table, sweeper, node = level.store, level.table, level.sweeper, level.store.nodes[index]
    leaf = min(count_cuts(table, level.rows, level.counts)) * sweeper.scale
    if leaf <= node.cap:
        add_pending(store, leaf, LEAF, MAJORITY, END, END)
    room, depth = node.cap - sweeper.penalty, int(node.depth)
    for cut in range(len(table.axis) if depth and room >= 0 else 0):
        if not is_new_division(table, level.rows, level.counts, cut):
            continue
        least_left, least_right = _bound_sides(level, depth, cut, room)
        if least_left + least_right > room or peek(store.params.stop):
            continue
        axis, place, leaves = table.axis[cut], table.place[cut], _leaf_costs(level, cut)
        is_idle = leaf - leaves[0] - leaves[1] <= sweeper.least_gain
        if depth > 1:
            left, right = _side_node(level, depth, cut, 0), _side_node(level, depth, cut, 1)
            add_pending(store, sweeper.penalty, axis, place, left, right).is_idle = is_idle
            store.nodes[left].lower, store.nodes[right].lower = least_left, least_right
            ask_for(store, left, room - least_right, index, axis, place, 0)
            ask_for(store, right, room - least_left, index, axis, place, 1)
        elif not is_idle:
            add_pending(store, sweeper.penalty + least_left + least_right, axis, place, END, END)
    keep_pending(store, node)
