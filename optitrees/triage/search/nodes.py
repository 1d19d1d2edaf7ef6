"""Rules as the kernels hold them, and the checks on their form.

A rule is an array of nodes with the root first. A node sends left the rows whose code on its axis
is at most its cut. A leaf has the axis `LEAF`, and its label in place of a cut.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optitrees.kernel import subkernel
from optitrees.model.arrays import Bools, Floats
from optitrees.reference import by_reference

Int32s = NDArray[np.int32]
#: Calls pass `np.int64`: numba would compile a kernel again for each width.
Index = int | np.integer[Any]

AXIS, CUT, LEFT, RIGHT = range(4)
LABEL = CUT
LEAF = -1
CLEAR, FLAG = 0, 1
_NO_LIMIT = 2**31 - 1


@by_reference
class Sample(NamedTuple):
    """Weighted rows on ordered axes. Rows are routed by their codes, and cuts found by bins."""

    codes: Int32s  # (axes, rows)
    bins: Int32s  # (rows, axes): bins are numbered through all the axes
    starts: Int32s  # (axes + 1,): each axis's first bin
    highest: Int32s  # (bins,): the highest code in each bin
    is_case: Int32s
    weight: Floats
    size: Floats  # how many of the user's rows each row stands for; 0 for a jittered copy


@by_reference
class Form(NamedTuple):
    """The rules that are allowed."""

    is_list: bool
    max_depth: int
    max_splits: int
    max_features: int
    min_rows: float  # in a leaf
    min_cases: float  # in a leaf that flags
    feature: Int32s  # (axes,)
    direction: Int32s  # (axes,): 1 if a higher code may never clear a row, -1 if a lower
    is_monotonic: bool


@by_reference
class Scratch(NamedTuple):
    rows: Int32s  # the rows, grouped by node
    order: Int32s  # (nodes,): filled by `walk`
    stack: Int32s  # (nodes, 4): node, start, end, depth
    backup: Int32s  # (nodes, 4)
    boxes: Int32s  # (nodes, axes, 2): the lowest and highest code that reaches a node
    leaf_sizes: Floats  # (nodes, 2): rows and cases
    histogram: Floats  # (bins, 3): controls, cases and rows
    options: Floats  # (2 * axes + 4, 4): cost, cut, missed and alarms of each move at a node
    open_axes: Bools
    totals: Floats  # missed, alarms, and the weights of all cases and all controls
    n_used: Int32s  # (1,): nodes from here on are free
    random: NDArray[np.uint64]  # (1,)


def scratch_for(sample: Sample, form: Form, seed: int) -> Scratch:
    n_axes, n_rows = sample.codes.shape
    n_nodes = capacity(form)
    controls, cases = np.bincount(sample.is_case, sample.weight, 2)
    return Scratch(
        np.arange(n_rows, dtype=np.int32),
        np.zeros(n_nodes, np.int32),
        np.zeros((n_nodes, 4), np.int32),
        np.zeros((n_nodes, 4), np.int32),
        np.zeros((n_nodes * form.is_monotonic, n_axes, 2), np.int32),
        np.zeros((n_nodes, 2)),
        np.zeros((len(sample.highest), 3)),
        np.zeros((2 * n_axes + 4, 4)),
        np.ones(n_axes, np.bool_),
        np.array([0, 0, cases, controls]),
        np.ones(1, np.int32),
        np.random.SeedSequence(seed).generate_state(1, np.uint64).astype(np.uint64),
    )


def capacity(form: Form) -> int:
    """A pass frees no node, and may build a whole rule beside the one that it began with."""
    return 6 * form.max_splits + 8


@subkernel
def uniform(state: NDArray[np.uint64]) -> float:
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(state[0] >> np.uint64(11)) / 2.0**53


@subkernel
def leaf_of(rule: Int32s, node: Index, codes: Int32s, row: Index) -> Any:
    while rule[node, AXIS] != LEAF:
        node = rule[node, LEFT + (codes[rule[node, AXIS], row] > rule[node, CUT])]
    return node


@subkernel
def walk(rule: Int32s, root: Index, order: Int32s) -> int:
    """List the nodes from `root` down, parents first, and return how many there are."""
    order[0], size, done = root, 1, 0
    while done < size:
        node = order[done]
        if rule[node, AXIS] != LEAF:
            order[size], order[size + 1] = rule[node, LEFT], rule[node, RIGHT]
            size += 2
        done += 1
    return size


@subkernel
def copy_node(source: Int32s, node: Index, target: Int32s, place: Index) -> None:
    for field in range(4):
        target[place, field] = source[node, field]


@subkernel
def copy_compact(source: Int32s, target: Int32s, order: Int32s) -> int:
    """Copy a rule without its dead nodes, and return its number of nodes."""
    size, free = walk(source, 0, order), 1
    for place in range(size):
        copy_node(source, np.int64(order[place]), target, place)
        if target[place, AXIS] != LEAF:
            target[place, LEFT], target[place, RIGHT] = free, free + 1
            free += 2
    return size


@subkernel
def partition(rule: Int32s, node: Index, codes: Int32s, rows: Int32s) -> int:
    """Put first the rows that go left, and return how many they are."""
    column, cut, n_left = codes[rule[node, AXIS]], rule[node, CUT], 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[n_left] = rows[n_left], row
        n_left += column[row] <= cut
    return n_left


@subkernel
def is_allowed(
    rule: Int32s, node: Index, rows: Int32s, sample: Sample, form: Form, scratch: Scratch
) -> bool:
    """Whether a rule keeps its form after a change at `node`, which `rows` reach."""
    order = scratch.order[: walk(rule, 0, scratch.order)]
    if len(order) // 2 > form.max_features and _n_features(rule, order, form) > form.max_features:
        return False
    if form.is_monotonic and not _is_monotonic(rule, order, form.direction, scratch.boxes):
        return False
    if len(order) == 1 or (form.min_rows <= 1 and form.min_cases <= 0):
        return True
    below = scratch.order[: walk(rule, node, scratch.order)]
    return _has_full_leaves(rule, below, rows, sample, form, scratch.leaf_sizes)


@subkernel
def _n_features(rule: Int32s, order: Int32s, form: Form) -> int:
    count = 0
    for place in range(len(order)):
        axis = rule[order[place], AXIS]
        is_new = axis != LEAF
        for earlier in order[:place]:
            other = rule[earlier, AXIS]
            is_new &= other == LEAF or form.feature[other] != form.feature[axis]
        count += is_new
    return count


@subkernel
def _has_full_leaves(
    rule: Int32s, below: Int32s, rows: Int32s, sample: Sample, form: Form, sizes: Floats
) -> bool:
    for node in below:
        sizes[node, 0] = sizes[node, 1] = 0.0
    for row in rows:
        leaf = leaf_of(rule, np.int64(below[0]), sample.codes, row)
        sizes[leaf, 0] += sample.size[row]
        sizes[leaf, 1] += sample.size[row] * sample.is_case[row]
    full = True
    for node in below:
        if rule[node, AXIS] == LEAF:
            full &= sizes[node, 0] >= form.min_rows
            full &= sizes[node, 1] >= form.min_cases * rule[node, LABEL]
    return full


@subkernel
def _is_monotonic(rule: Int32s, order: Int32s, direction: Int32s, boxes: Int32s) -> bool:
    """Whether no row can pass from a leaf that flags to one that clears by getting worse."""
    _fill_boxes(rule, order, boxes)
    for flags in order:
        if rule[flags, AXIS] == LEAF and rule[flags, LABEL] == FLAG:
            for clears in order:
                is_clear = rule[clears, AXIS] == LEAF and rule[clears, LABEL] == CLEAR
                if is_clear and _can_pass(boxes[flags], boxes[clears], direction):
                    return False
    return True


@subkernel
def _fill_boxes(rule: Int32s, order: Int32s, boxes: Int32s) -> None:
    for axis in range(boxes.shape[1]):
        boxes[0, axis, 0], boxes[0, axis, 1] = 0, _NO_LIMIT
    for node in order:
        asked, cut, left, right = rule[node, 0], rule[node, 1], rule[node, 2], rule[node, 3]
        if asked != LEAF:
            for axis in range(boxes.shape[1]):
                for end in range(2):
                    boxes[left, axis, end] = boxes[right, axis, end] = boxes[node, axis, end]
            boxes[left, asked, 1] = min(cut, boxes[node, asked, 1])
            boxes[right, asked, 0] = max(cut + 1, boxes[node, asked, 0])


@subkernel
def _can_pass(start: Int32s, end: Int32s, direction: Int32s) -> bool:
    for axis in range(len(direction)):
        if direction[axis] >= 0 and start[axis, 0] > end[axis, 1]:
            return False
        if direction[axis] <= 0 and start[axis, 1] < end[axis, 0]:
            return False
    return True
