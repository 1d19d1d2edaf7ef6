"""The formulation without big M: ordered Booleans for thresholds, and clauses for the rest.

In the formulas, i is a point, j a column, v a cell, t a branch, l a leaf and k a class.
"""

from functools import partial

import numpy as np

from optitrees.engines.mio import skeleton as shared
from optitrees.engines.mio.program import TRUE, holds
from optitrees.engines.mio.skeleton import Skeleton, Splits, Way
from optitrees.model.arrays import Ints


def formulate(skeleton: Skeleton) -> Splits:
    sends = ordered_cells(skeleton)
    chosen = sends[:, skeleton.candidates.first_cells]
    shared.one_column(skeleton, chosen)
    left = directions(skeleton, sends)

    def ways_to(node: int) -> list[Way]:
        return [[left[t] if to_left else ~left[t] for t, to_left in skeleton.shape.path(node)]]

    in_use = leaves_in_use(skeleton)
    shared.one_label(skeleton, in_use)
    siblings_differ(skeleton)
    if skeleton.problem.min_samples_leaf > 1:
        reached = shared.one_leaf(skeleton)
        for leaf in range(skeleton.shape.n_leaves):
            for step in ways_to(skeleton.shape.n_branches + leaf)[0]:
                skeleton.program.any_of("on_the_way", ~reached[:, leaf], step)
        shared.leaf_sizes(skeleton, reached, in_use)
    present = skeleton.candidates.sample_weight > 0
    counted = (skeleton.costs.error > 0) | (present & skeleton.floored)
    wrong = shared.errors(skeleton, ways_to, counted)
    skeleton.program.pay(skeleton.costs.error, wrong)
    one_class_a_point(skeleton, wrong)
    return Splits(chosen, wrong, ways_to, partial(holds, literals=sends))


def ordered_cells(skeleton: Skeleton) -> Ints:
    """sends[t, v]: branch t splits on the column of v, and v goes left.

    A column's first cell always goes left, so its Boolean is also the choice of the column. For
    numbers, sends[t, v] <= sends[t, v - 1]. A level or the missing value needs only the choice.
    """
    candidates = skeleton.candidates
    cells, first = np.arange(candidates.n_cells), candidates.first_cells[candidates.cell_column]
    last = np.append(np.diff(candidates.cell_column) > 0, True)[: len(cells)]
    sends_all = last & (candidates.is_ordered | (cells == first + 1))
    sends = skeleton.program.booleans(
        "sends", skeleton.start.left_cells, where=~sends_all, keys=candidates.cell_keys
    )
    needs, later = np.where(candidates.is_ordered, cells - 1, first), cells > first
    skeleton.program.any_of("ordered_cells", ~sends[:, later], sends[:, needs[later]])
    return sends


def directions(skeleton: Skeleton, sends: Ints) -> Ints:
    """left[t, i] = sum_j sends[t, cell(i, j)] + by_plane[t, i]; by_plane[t, i] <= oblique[t]."""
    program, start = skeleton.program, skeleton.start
    left = program.booleans("left", start.left, implied=True)
    by_plane = program.booleans(
        "by_plane", start.left & start.oblique[:, None], where=skeleton.has_planes
    )
    program.any_of("by_plane", ~by_plane, skeleton.oblique[:, None])
    of_points = sends[:, skeleton.candidates.cells]
    program.exactly_one("direction", of_points, by_plane[..., None], ~left[..., None])
    return left


def leaves_in_use(skeleton: Skeleton) -> Ints:
    """A leaf is in use if the branch of the last left turn on the way to it splits."""
    shape = skeleton.shape
    paths = (shape.path(shape.n_branches + leaf) for leaf in range(shape.n_leaves))
    turns = ([skeleton.splits[t] for t, to_left in path if to_left] for path in paths)
    return np.array([left_turns[0] if left_turns else TRUE for left_turns in turns])


def siblings_differ(skeleton: Skeleton) -> None:
    """label[2m, k] + label[2m + 1, k] <= 1, since a split between equal labels is of no use."""
    skeleton.program.any_of("siblings_differ", ~skeleton.label[:-1:2], ~skeleton.label[1::2])


def one_class_a_point(skeleton: Skeleton, wrong: Ints) -> None:
    """sum_k (1 - wrong[i, k]) <= 1, over the classes that share point i."""
    counted = wrong > 0
    shared_points = counted.sum(axis=1) > 1
    right = (counted[shared_points], ~wrong[shared_points])
    skeleton.program.linear("one_class_a_point", right, upper=1)
