"""The rows at a node, sorted along every axis, and the cuts between them."""

from typing import Any

import numpy as np

from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Struct
from optitrees.model.arrays import Ints

# An entry packs, from the lowest bit up: the row's number, its class, whether the rows at its
# place are of more than one class, and its place on the axis.
CLASS_SHIFT, PLACE_SHIFT = 24, 39
MAX_ROWS, MAX_CLASSES = (1 << CLASS_SHIFT) - 1, 1 << 14
ROW_BITS = MAX_ROWS
CLASS_BITS = (MAX_CLASSES - 1) << CLASS_SHIFT
MIXED_BIT = 1 << (PLACE_SHIFT - 1)
PLACE_BITS = MAX_ROWS << PLACE_SHIFT


class Rows(Struct):
    """Rows are numbered from 0 within the node, in order of class.

    The rows at one place on an axis form a block, and cut k sends the first k blocks left. The
    fields from `n_blocks` on hold for an axis only once `index_cuts` has seen it.
    """

    size: int = 0
    #: The fewest of these rows that a leaf may have.
    min_leaf: int = 1
    #: The cost of all these rows in one leaf.
    leaf_cost: int = 0
    #: Each row's number in the dataset, and its class.
    source: Ints
    y: Ints
    #: The most that each row can add to a cost, in units of `SearchParams.scale`. A row of weight 0
    #: costs nothing in any leaf, but it counts towards `min_leaf`.
    weight: Ints
    entries: Ints  # (axes, rows), in order along the axis
    n_blocks: Ints  # (axes,)
    block: Ints  # (axes, rows), by row number
    rows_left: Ints  # (axes, cuts)
    weight_left: Ints  # (axes, cuts)


def empty_rows(n_axes: int, capacity: int) -> Rows:
    return Rows(
        source=np.empty(capacity, np.int32),
        y=np.empty(capacity, np.int32),
        weight=np.empty(capacity, np.int64),
        entries=np.empty((n_axes, capacity), np.int64),
        n_blocks=np.empty(n_axes, np.int64),
        block=np.empty((n_axes, capacity), np.int32),
        rows_left=np.empty((n_axes, capacity + 1), np.int32),
        weight_left=np.empty((n_axes, capacity + 1), np.int64),
    )


def with_one_mask(rows: Rows) -> Rows:
    """The same rows and entries, with a `block` of one axis in which a subset can be marked."""
    return _with(rows, block=np.empty((1, rows.size), np.int32))


def with_weights(rows: Rows, weight: Ints) -> Rows:
    """The same rows and cuts with other weights. `weight_left` stays that of the original."""
    return _with(rows, weight=weight)


def _with(rows: Rows, **arrays: Any) -> Rows:
    return Rows(**{name: getattr(rows, name) for name in Rows.__annotations__} | arrays)


@kernel
def pack_axis(order: Ints, places: Ints, rows: Rows, axis: int, unordered: int) -> int:
    """Fill an axis's entries from the rows in order and each row's place. Return its cuts.

    The blocks of an unordered axis count as mixed, so that none of them merge into a run.
    """
    y, entries = rows.y, rows.entries[axis]
    start, n_cuts = 0, -1
    for end in range(1, len(order) + 1):
        place = int(places[order[start]])
        if end == len(order) or places[order[end]] != place:
            mixed = MIXED_BIT if unordered or y[order[start]] != y[order[end - 1]] else 0
            for i in range(start, end):
                row = int(order[i])
                entries[i] = place << PLACE_SHIFT | mixed | int(y[row]) << CLASS_SHIFT | row
            start, n_cuts = end, n_cuts + 1
    return n_cuts


@subkernel
def index_cuts(rows: Rows, axis: int) -> None:
    """Number the blocks of an axis, and sum the rows and the weight left of each cut."""
    entries, block, weight = rows.entries[axis], rows.block[axis], rows.weight
    rows_left, weight_left = rows.rows_left[axis], rows.weight_left[axis]
    rows_left[0] = weight_left[0] = 0
    cut, total, previous = 0, 0, -1
    for i in range(rows.size):
        row, place = entries[i] & ROW_BITS, entries[i] >> PLACE_SHIFT
        cut += place != previous
        total += weight[row]
        block[row], previous = cut - 1, place
        rows_left[cut], weight_left[cut] = i + 1, total
    rows.n_blocks[axis] = cut


@subkernel
def last_place_left(rows: Rows, axis: int, cut: int) -> int:
    """A cut's number holds only within its node. The last place on its left names it everywhere."""
    return rows.entries[axis, rows.rows_left[axis, cut] - 1] >> PLACE_SHIFT
