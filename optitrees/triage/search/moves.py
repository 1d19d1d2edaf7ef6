"""Change one node of a rule for the better, with every other node and label held.

A row matters to a node only if its two subtrees give the row different answers. One histogram of
those rows gives the misses and false alarms of the whole rule for every question at that node, so
the floor is searched under directly, with no weights.
"""

from typing import NamedTuple

import numpy as np

from optitrees.kernel import subkernel
from optitrees.model.arrays import Floats
from optitrees.triage.search.nodes import (
    AXIS,
    CLEAR,
    CUT,
    FLAG,
    LABEL,
    LEAF,
    LEFT,
    RIGHT,
    Form,
    Index,
    Int32s,
    Sample,
    Scratch,
    copy_node,
    is_allowed,
    leaf_of,
    uniform,
    walk,
)

MISSED, ALARMS, CASES, CONTROLS = range(4)


class Goal(NamedTuple):
    """Costs, in false alarms."""

    allowed: float  # the weight of cases that may be missed
    fine: float  # for each case missed beyond that
    price: float  # for each split
    tie: float  # for each case missed, and too small to be worth a false alarm


@subkernel
def cost_of(goal: Goal, missed: float, alarms: float, n_splits: int) -> float:
    excess = max(0.0, missed - goal.allowed)
    return alarms + goal.fine * excess + goal.price * n_splits + goal.tie * missed


@subkernel
def improve(
    rule: Int32s,
    node: Index,
    rows: Int32s,
    depth: int,
    sample: Sample,
    form: Form,
    goal: Goal,
    scratch: Scratch,
) -> bool:
    """Make the best allowed move at a node, if one lowers the cost."""
    is_leaf, totals, options = rule[node, AXIS] == LEAF, scratch.totals, scratch.options
    if form.is_list and is_leaf and rule[node, LABEL] == FLAG:
        return False
    n_splits = walk(rule, 0, scratch.order) // 2
    below = walk(rule, node, scratch.order) // 2
    current = cost_of(goal, totals[MISSED], totals[ALARMS], n_splits)
    may_split = not is_leaf or (depth < form.max_depth and n_splits < form.max_splits)
    _start_options(options)
    _tally(rule, node, rows, below <= 1, may_split, sample, form.min_rows > 1, scratch)
    _price_prunings(rule, node, n_splits - below, below, form, goal, scratch)
    if may_split:
        for axis in range(len(scratch.open_axes)):
            if scratch.open_axes[axis]:
                _sweep(axis, n_splits + is_leaf, sample, form.min_rows, goal, scratch)
    move = make_best(rule, node, rows, below <= 1, current - goal.price / 8, sample, form, scratch)
    if move >= 0:
        totals[MISSED], totals[ALARMS] = options[move, 2], options[move, 3]
    return move >= 0


@subkernel
def split_by_gini(
    rule: Int32s,
    node: Index,
    rows: Int32s,
    sample: Sample,
    form: Form,
    case_weight: float,
    scratch: Scratch,
) -> None:
    """Split a leaf as CART would. It sees promise in a split that changes no label yet.

    Now and then the split is a random one, since some pay only two levels down.
    """
    histogram, options = scratch.histogram, scratch.options
    at_random = uniform(scratch.random) < 0.15
    _start_options(options)
    _tally(rule, node, rows, True, True, sample, form.min_rows > 1, scratch)
    cases, controls = (
        case_weight * (options[-4, 2] - options[-3, 2]),
        options[-3, 3] - options[-4, 3],
    )
    for axis in range(len(scratch.open_axes)):
        a, b, size = 0.0, 0.0, 0.0
        for k in range(sample.starts[axis], sample.starts[axis + 1] - 1):
            a, b, size = (
                a - case_weight * histogram[k, 1],
                b - histogram[k, 0],
                size + histogram[k, 2],
            )
            if scratch.open_axes[axis] and _is_balanced(size, options[-1, 1], form.min_rows):
                c, d = cases - a, controls - b
                impurity, move = a * b / (a + b) + c * d / (c + d), 2 * axis + (a * d > b * c)
                impurity *= uniform(scratch.random) if at_random else 1.0
                if impurity < options[move, 0]:
                    options[move, 0], options[move, 1] = impurity, sample.highest[k]
    whole = 0.9999 * cases * controls / (cases + controls)
    make_best(rule, node, rows, True, whole, sample, form, scratch)


@subkernel
def make_best(
    rule: Int32s,
    node: Index,
    rows: Int32s,
    is_stump: bool,
    limit: float,
    sample: Sample,
    form: Form,
    scratch: Scratch,
) -> int:
    """Make the cheapest allowed move of those that cost less than `limit`; -1 if there is none."""
    options, n_used = scratch.options, scratch.n_used[0]
    while True:
        move = 0
        for other in range(len(options)):
            move = other if options[other, 0] < options[move, 0] else move
        if not options[move, 0] < limit:
            return -1
        copy_node(rule, node, scratch.backup, 0)
        _make(rule, node, move, is_stump, scratch)
        if is_allowed(rule, node, rows, sample, form, scratch):
            return move
        copy_node(scratch.backup, 0, rule, node)
        options[move, 0], scratch.n_used[0] = np.inf, n_used


@subkernel
def _make(rule: Int32s, node: Index, move: int, is_stump: bool, scratch: Scratch) -> None:
    """Moves are two for each axis, the second with the subtrees swapped, and then four prunings:
    to a leaf that clears, a leaf that flags, the left subtree and the right subtree."""
    pruning = move - 2 * len(scratch.open_axes)
    if pruning >= 2:
        copy_node(rule, np.int64(rule[node, pruning]), rule, node)
    elif pruning >= 0:
        rule[node, AXIS], rule[node, LABEL] = LEAF, pruning
    else:
        left, right = rule[node, LEFT], rule[node, RIGHT]
        if is_stump:
            left, right = scratch.n_used[0], scratch.n_used[0] + 1
            rule[left, AXIS], rule[left, LABEL] = LEAF, CLEAR
            rule[right, AXIS], rule[right, LABEL] = LEAF, FLAG
            scratch.n_used[0] += 2
        rule[node, AXIS], rule[node, CUT] = move // 2, int(scratch.options[move, 1])
        rule[node, LEFT + move % 2], rule[node, RIGHT - move % 2] = left, right


@subkernel
def _start_options(options: Floats) -> None:
    for move in range(len(options)):
        options[move, 0] = np.inf
        options[move, 1] = options[move, 2] = options[move, 3] = 0.0


@subkernel
def _tally(
    rule: Int32s,
    node: Index,
    rows: Int32s,
    is_stump: bool,
    fill: bool,
    sample: Sample,
    count: bool,
    scratch: Scratch,
) -> None:
    """Find the totals after each pruning, and the histogram of what going left would flag more.

    A leaf, or a split into two leaves, is taken as clearing on the left and flagging on the right.
    """
    histogram, options, codes, bins = scratch.histogram, scratch.options, sample.codes, sample.bins
    for k in range(len(histogram) * fill):
        histogram[k, 0] = histogram[k, 1] = histogram[k, 2] = 0.0
    left, right = np.int64(rule[node, LEFT]), np.int64(rule[node, RIGHT])
    for row in rows:
        now, on_left, on_right = rule[leaf_of(rule, node, codes, row), LABEL], CLEAR, FLAG
        if not is_stump:
            goes_left = codes[rule[node, AXIS], row] <= rule[node, CUT]
            other = rule[leaf_of(rule, right if goes_left else left, codes, row), LABEL]
            on_left, on_right = (now, other) if goes_left else (other, now)
        is_case, weight = sample.is_case[row], sample.weight[row]
        change, field = weight * (1 - 2 * is_case), 3 - is_case
        options[-4, field] -= change * now
        options[-3, field] += change * (1 - now)
        options[-2, field] += change * (on_left - now)
        options[-1, field] += change * (on_right - now)
        if fill and on_left != on_right:
            for axis in range(bins.shape[1]):
                histogram[np.uint32(bins[row, axis]), np.uint32(is_case)] += weight * (
                    on_left - on_right
                )
        if fill and count:
            options[-1, 1] += sample.size[row]
            for axis in range(bins.shape[1]):
                histogram[np.uint32(bins[row, axis]), 2] += sample.size[row]
    for move in range(-4, 0):
        options[move, 2] += scratch.totals[MISSED]
        options[move, 3] += scratch.totals[ALARMS]


@subkernel
def _price_prunings(
    rule: Int32s, node: Index, elsewhere: int, below: int, form: Form, goal: Goal, scratch: Scratch
) -> None:
    """Nothing may prune to the rule that flags all: it meets every floor, and is a dead end."""
    options, must_not_flag = scratch.options, form.is_list or node == 0
    for pruning in range(4 if below > 1 else 2):
        n_splits, flags_all = elsewhere, pruning == FLAG
        if pruning >= 2:
            n_splits += walk(rule, np.int64(rule[node, pruning]), scratch.order) // 2
            flags_all = n_splits == elsewhere and rule[rule[node, pruning], LABEL] == FLAG
        if not (must_not_flag and flags_all):
            move = pruning - 4
            options[move, 0] = cost_of(goal, options[move, 2], options[move, 3], n_splits)


@subkernel
def _is_balanced(on_left: float, size: float, min_rows: float) -> bool:
    return min_rows <= 1 or min(on_left, size - on_left) >= min_rows


@subkernel
def _sweep(
    axis: int, n_splits: int, sample: Sample, min_rows: float, goal: Goal, scratch: Scratch
) -> None:
    """The best cut of an axis each way round. Of a run of equal cuts, the middle one."""
    histogram, options = scratch.histogram, scratch.options
    for swapped in range(2):
        missed, alarms = options[-1 - swapped, 2], options[-1 - swapped, 3]
        sign, size, move = 1 - 2 * swapped, 0.0, 2 * axis + swapped
        least, first, last = np.inf, 0, 0
        for k in range(sample.starts[axis], sample.starts[axis + 1] - 1):
            missed, alarms = missed - sign * histogram[k, 1], alarms + sign * histogram[k, 0]
            size += histogram[k, 2]
            cost = cost_of(goal, missed, alarms, n_splits)
            if cost <= least and _is_balanced(size, options[-1, 1], min_rows):
                if cost < least:
                    least, first, last = cost, k, k
                    options[move, 2], options[move, 3] = missed, alarms
                elif last == k - 1 and missed == options[move, 2]:
                    last = k
        options[move, 0], options[move, 1] = least, sample.highest[(first + last) // 2]
