"""The big-M formulation of Bertsimas and Dunn, "Optimal classification trees" (2017), on ranks.

With ranks for values, the paper's epsilon is 1, which no tolerance can hide. In the formulas, i is
a point, j a column, v a cell, t a branch, l a leaf and k a class.
"""

from typing import NamedTuple

import numpy as np

from optitrees.engines.mio import skeleton as shared
from optitrees.engines.mio.program import holds
from optitrees.engines.mio.skeleton import Skeleton, Splits, Way
from optitrees.model.arrays import Bools, Floats, Ints

#: Ten times the tolerance of a floating-point solver.
_LEAST_SHARE = 1e-5


class _Rule(NamedTuple):
    """Point i goes left at t if position[t, i] + 1 <= b[t].

    Its position is its rank in the chosen column. Levels and missing values, which the paper does
    not have, are at 0 or at M, as `sent_right` says.
    """

    a: Ints  # (branches, columns)
    b: Ints  # (branches,)
    sent_right: Ints  # (branches, cells)
    ranks: Ints  # (cells,)
    big_m: int


def formulate(skeleton: Skeleton) -> Splits:
    candidates, shape = skeleton.candidates, skeleton.shape
    rule = split_rules(skeleton)
    z = shared.one_leaf(skeleton)
    routing(skeleton, rule, z)
    occupied_leaves(skeleton, z)
    light = light_weights(skeleton)
    leaf_losses(skeleton, z, skeleton.costs.error * ~light)

    def ways_to(node: int) -> list[Way]:
        return [[z[:, leaf]] for leaf in shape.leaves_below(node)]

    def left_cells(solution: Floats) -> Bools:
        below = rule.ranks + 0.5 < solution[rule.b][:, None]
        return np.where(candidates.is_ordered, below, ~holds(solution, rule.sent_right))

    floored = (candidates.sample_weight > 0) & skeleton.floored
    wrong = shared.errors(skeleton, ways_to, floored | light)
    skeleton.program.pay(skeleton.costs.error * light, wrong)
    return Splits(rule.a, wrong, ways_to, left_cells)


def split_rules(skeleton: Skeleton) -> _Rule:
    """sum_j a[t, j] = axis[t], axis[t] <= b[t] <= M axis[t], and sent_right[t, v] <= a[t, j(v)]."""
    program, candidates, start = skeleton.program, skeleton.candidates, skeleton.start
    ordered, column = candidates.is_ordered, candidates.cell_column
    ranks = np.arange(candidates.n_cells) - candidates.first_cells[column]
    big_m = int(ranks[ordered].max(initial=0)) + 1
    a = program.booleans("a", start.chosen, keys=candidates.column_keys)
    shared.one_column(skeleton, a)
    cut = np.maximum((start.left_cells & ordered).sum(axis=1), start.chosen.any(axis=1))
    b = program.numbers("b", cut, 0, big_m, integer=True)
    axis = skeleton.axis[:, None]
    program.linear("threshold", (1, b[:, None]), (-1, axis), lower=0)
    program.linear("threshold", (1, b[:, None]), (-big_m, axis), upper=0)
    right = start.chosen[:, column] & ~start.left_cells
    sent_right = program.booleans("sent_right", right, where=~ordered, keys=candidates.cell_keys)
    program.any_of("sent_right", ~sent_right, a[:, column])
    return _Rule(a, b, sent_right, ranks, big_m)


def routing(skeleton: Skeleton, rule: _Rule, z: Ints) -> None:
    """For each leaf l and each of its ancestors t:

    position[t, i] + 1 <= b[t] + (M + 1) (1 - z[i, l]) + oblique[t]   if l is left of t,
    position[t, i] >= b[t] - M (1 - z[i, l])                          if l is right of t.
    """
    program, shape, cells = skeleton.program, skeleton.shape, skeleton.candidates.cells
    ordered = skeleton.candidates.is_ordered[cells]
    factors = np.where(ordered, rule.ranks[cells], rule.big_m)
    for leaf in range(shape.n_leaves):
        elsewhere = ~z[:, [leaf]]
        for t, to_left in shape.path(shape.n_branches + leaf):
            position = (factors, np.where(ordered, rule.a[t], rule.sent_right[t, cells]))
            beyond = (position, (-1, rule.b[t]))
            if to_left:
                relaxed = ((-rule.big_m - 1, elsewhere), (-1, skeleton.oblique[t]))
                program.linear("go_left", *beyond, *relaxed, upper=-1)
            else:
                program.linear("go_right", *beyond, (rule.big_m, elsewhere), lower=0)


def occupied_leaves(skeleton: Skeleton, z: Ints) -> None:
    """z[i, l] <= occupied[l], and an occupied leaf has a label and enough rows."""
    occupied = skeleton.program.booleans("occupied", skeleton.start.label.any(axis=1))
    skeleton.program.any_of("occupied", ~z, occupied)
    shared.one_label(skeleton, occupied)
    shared.leaf_sizes(skeleton, z, occupied)


def light_weights(skeleton: Skeleton) -> Bools:
    """The (i, k) whose weight is paid for wrong[i, k], and left out of the leaves' losses.

    In one row with the big M, which is the total weight, they mislead a floating-point solver.
    """
    weight = skeleton.costs.error
    least = 0 if skeleton.program.whole else _LEAST_SHARE * weight.sum()
    return np.asarray((weight > 0) & (weight < least))


def leaf_losses(skeleton: Skeleton, z: Ints, weight: Floats) -> None:
    """With N[l, k] = sum_i weight[i, k] z[i, l] and W the total weight, minimise sum_l L[l]:

    L[l] >= sum_c N[l, c] - N[l, k] - W (1 - label[l, k]),
    L[l] <= sum_c N[l, c] - N[l, k] + W (1 - label[l, k]).
    """
    program, start = skeleton.program, skeleton.start
    total, whole = float(weight.sum()), skeleton.costs.whole
    in_leaves = start.reached.T @ weight
    counts = program.numbers("N", in_leaves, 0, total, integer=whole)
    loss = program.numbers("L", (in_leaves * ~start.label).sum(axis=1), 0, total, integer=whole)
    for k in range(weight.shape[1]):
        program.linear("class_weight", (weight[:, k], z.T), (-1, counts[:, [k]]), lower=0, upper=0)
        excess = ((1, loss[:, None]), (-1, np.delete(counts, k, axis=1)))
        program.linear("loss", *excess, (total, ~skeleton.label[:, [k]]), lower=0)
        program.linear("loss", *excess, (-total, ~skeleton.label[:, [k]]), upper=0)
    program.pay(1, loss)
