"""Make an engine's tree into a user's: readable thresholds, a way for every value, and counts."""

import functools
from dataclasses import replace

import numpy as np

from optitrees.model.arrays import Bools, Ints
from optitrees.model.rounding import shortest_between
from optitrees.model.splits import (
    MissingSplit,
    PlaneSplit,
    Split,
    SubsetSplit,
    ThresholdSplit,
    Values,
)
from optitrees.model.tree import Branch, Leaf, Node, NodeStatistics, Tree
from optitrees.problem.dataset import Dataset
from optitrees.problem.margin import centre_planes
from optitrees.problem.objective import resolve_labels


def finish(data: Dataset, tree: Tree) -> Tree:
    """The same partition of the training rows, in its final form and with its statistics.

    Every split must have rows on both sides, as it has after `simplify`.
    """
    column = functools.cache(data.values)
    counts = np.empty((tree.n_nodes, data.n_classes), np.int64)
    weights = np.empty(counts.shape)
    n_missing: list[int] = []

    def visit(node: Node, rows: Ints) -> Node:
        if isinstance(node, Leaf):
            y, index = data.y[rows], len(n_missing)
            counts[index] = np.bincount(y, data.multiplicity[rows], data.n_classes)
            weights[index] = np.bincount(y, data.weight[rows], data.n_classes)
            n_missing.append(0)
            return node
        at_node = {feature: column(feature)[rows] for feature in node.split.features}
        goes_left = node.split.goes_left(at_node.__getitem__)
        missing = functools.reduce(np.logical_or, map(np.isnan, at_node.values()))
        n_missing.append(int(data.multiplicity[rows[missing]].sum()))
        left, right = rows.compress(goes_left), rows.compress(~goes_left)
        missing_left = node.split.missing_left
        if not n_missing[-1]:
            missing_left = bool(data.sample_weight[left].sum() >= data.sample_weight[right].sum())
        if not isinstance(node.split, PlaneSplit) and np.array_equal(missing, goes_left):
            split = MissingSplit(node.split.feature)  # which has the missing rows on its right
            return Branch(split, visit(node.right, right), visit(node.left, left))
        final = _final_split(
            data, node.split, at_node.__getitem__, goes_left, missing, missing_left
        )
        return Branch(final, visit(node.left, left), visit(node.right, right))

    shaped = Tree.from_node(visit(centre_planes(data, tree).to_node(), np.arange(data.n_rows)))
    for node in np.flatnonzero(shaped.left >= 0)[::-1]:
        for sums in (counts, weights):
            sums[node] = sums[shaped.left[node]] + sums[shaped.right[node]]
    statistics = NodeStatistics(counts, weights, np.array(n_missing))
    labels = resolve_labels(statistics.weights, shaped.labels)
    return replace(shaped, labels=labels, statistics=statistics)


def _final_split(
    data: Dataset,
    split: Split,
    values: Values,
    goes_left: Bools,
    missing: Bools,
    missing_left: bool,
) -> Split:
    if isinstance(split, PlaneSplit):
        return replace(split, missing_left=missing_left)
    feature = split.feature
    left, right = values(feature)[goes_left & ~missing], values(feature)[~(goes_left | missing)]
    if not len(right):
        return MissingSplit(feature)
    if isinstance(split, ThresholdSplit):
        threshold = shortest_between(float(left.max()), float(right.min()))
        return ThresholdSplit(feature, threshold, missing_left)
    # A level that no training row brought to this node goes the way of missing values.
    if missing_left:
        levels = set(range(data.n_values[feature])) - set(map(int, np.unique(right)))
    else:
        levels = set(map(int, np.unique(left)))
    return SubsetSplit(feature, frozenset(levels), missing_left)
