"""Bounds that the solved grandchildren of a node give for its other grandchildren.

A grandchild is a box: the node's rows on one side of a cut and on one side of a second cut. A box
that contains a solved one costs at least as much, in whichever order the two cuts were made. So a
child starts with a bound for most of its cuts, from the work on its siblings.

A side of an axis is called an edge. Along an edge, a row's *reach* is its place, or minus its place
for a right side, so that a box holds the rows up to some reach on each of its two edges.
"""

import numpy as np

from optitrees.engines.exact.open_intervals import OpenIntervals, budget_range
from optitrees.engines.scan.family import LEFT, RIGHT
from optitrees.engines.scan.node import SearchNode
from optitrees.engines.scan.params import BOXES, SearchParams, count_steps
from optitrees.engines.scan.rows import Rows, last_place_left
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Records, Struct
from optitrees.model.arrays import Ints

_SMALL_FIELDS = ("reach", "other_edge", "other_reach", "depth", "budget")
BOX = np.dtype(
    (np.record, [("lower", np.int64), *((name, np.int32) for name in _SMALL_FIELDS)]), align=True
)
#: The most memory for one level of one thread. Beyond it, a new box replaces the oldest.
MAX_BYTES = 16 << 20


class Boxes(Struct):
    """Those of one level and one thread. They belong to the parent of the level's node."""

    params: SearchParams
    intervals: OpenIntervals
    #: (edges, room), and how many each edge has had. A box is listed under both of its edges.
    boxes: Records
    counts: Ints
    #: The `parent_number` of the nodes that they are for.
    parent_number: int = 0
    #: The edge of the level's node, or -1 if it is no side of a cut, and the reach of its rows.
    edge: int = -1
    reach: int = 0


def empty_boxes(params: SearchParams, intervals: OpenIntervals) -> Boxes:
    n_edges = 2 * len(intervals.n_live)
    boxes = np.empty((n_edges, max(1, MAX_BYTES // BOX.itemsize // n_edges)), BOX)
    return Boxes(
        params=params, intervals=intervals, boxes=boxes, counts=np.zeros(n_edges, np.int64)
    )


@kernel
def recall_boxes(state: Boxes, node: SearchNode) -> None:
    """Raise the known bounds of a node that has just made its first intervals."""
    state.edge = -1
    if not (node.parent_number and state.params.bounds & BOXES):
        return
    for edge in range(len(state.counts) if node.parent_number != state.parent_number else 0):
        state.counts[edge] = 0
    state.parent_number = node.parent_number
    state.edge, state.reach, next_reach = _edge_of(node)
    rows, known, boxes = node.rows, state.intervals.known, state.boxes[state.edge]
    budget, n_live = budget_range(node.depth, node.budget)[1], state.intervals.n_live
    n_boxes = min(state.counts[state.edge], len(boxes))
    for k in range(n_boxes):
        box = boxes[k]
        axis, side = box.other_edge >> 1, box.other_edge & 1
        is_as_free = box.budget >= budget and box.depth >= min(node.depth - 1, budget)
        if box.reach < next_reach and is_as_free and n_live[axis]:
            cut = _cut_after(rows, axis, -box.other_reach - 1 if side else box.other_reach)
            known[axis, cut, side] = max(known[axis, cut, side], box.lower)
    for axis in range(len(known) if n_boxes else 0):
        own, last = known[axis], rows.n_blocks[axis] if n_live[axis] else 0
        for cut in range(last):
            own[cut + 1, LEFT] = max(own[cut + 1, LEFT], own[cut, LEFT])
            own[last - cut - 1, RIGHT] = max(own[last - cut - 1, RIGHT], own[last - cut, RIGHT])
    count_steps(state.params, 20 * n_boxes)


@kernel
def record_box(state: Boxes, child: SearchNode) -> None:
    """Keep the bound of a solved child of the level's node, unless it rests on a leaf size."""
    if state.edge >= 0 and child.lower and child.min_leaf == 1:
        edge, reach, _ = _edge_of(child)
        _add(state, state.edge, state.reach, edge, reach, child)
        _add(state, edge, reach, state.edge, state.reach, child)


@subkernel
def _edge_of(node: SearchNode) -> tuple[int, int, int]:
    """A child's edge, the reach of its last row, and that of the parent's next row."""
    side = RIGHT if node.start else LEFT
    cut = node.start if side else node.stop
    below = last_place_left(node.parent, node.axis, cut)
    above = last_place_left(node.parent, node.axis, cut + 1)
    return 2 * node.axis + side, -above if side else below, -below if side else above


@subkernel
def _cut_after(rows: Rows, axis: int, place: int) -> int:
    """The cut that sends left the rows up to and including a place."""
    low, high = 0, rows.n_blocks[axis]
    while low < high:
        middle = (low + high) // 2
        if last_place_left(rows, axis, middle + 1) <= place:
            low = middle + 1
        else:
            high = middle
    return low


@subkernel
def _add(
    state: Boxes, edge: int, reach: int, other_edge: int, other_reach: int, child: SearchNode
) -> None:
    box = state.boxes[edge, state.counts[edge] % state.boxes.shape[1]]
    box.reach, box.other_edge, box.other_reach = reach, other_edge, other_reach
    box.depth, box.budget, box.lower = child.depth, child.budget, child.lower
    state.counts[edge] += 1
