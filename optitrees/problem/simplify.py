"""Drop the splits of a tree that do not pay for themselves."""

import functools
from typing import NamedTuple

import numpy as np

from optitrees.model.arrays import Bools, Floats, Ints
from optitrees.model.splits import Split
from optitrees.model.tree import MAJORITY, Branch, Leaf, Node, Tree
from optitrees.problem.objective import resolve_labels, total_loss
from optitrees.problem.problem import Problem


class _Subtree(NamedTuple):
    root: Node
    weights: Floats  # (leaves, classes)
    labels: Ints  # (leaves,)
    n_terms: int


def simplify(problem: Problem, tree: Tree) -> Tree:
    """Replace each node by a leaf, or by one of its children, if that costs nothing.

    Leaves only gain rows and the tree only loses splits, so every limit on size still holds. Under
    `min_recall` the labels are part of the solution, and no class may lose correct rows.
    """
    simplifier = _Simplifier(problem)
    return Tree.from_node(simplifier.visit(tree.to_node(), np.arange(problem.dataset.n_rows)).root)


class _Simplifier:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.data = problem, problem.dataset
        self.values = functools.cache(self.data.values)
        self.keeps_labels = problem.min_recall is not None
        self.slack = 0.0 if problem.counts_errors else 1e-14 * self.data.total_weight
        # A class that weighs nothing can still have a floor: its rows are tallied, not paid for.
        self.paid = self.data.class_weight > 0
        self.tallied = np.where(self.paid[self.data.y], self.data.weight, self.data.sample_weight)

    def visit(self, node: Node, rows: Ints) -> _Subtree:
        if isinstance(node, Leaf):
            weights = self._leaf_weights(node, rows)
            labels = np.array([node.label if self.keeps_labels else MAJORITY])
            if self.keeps_labels:
                labels = resolve_labels(weights * self.paid, labels)
            return _Subtree(Leaf(int(labels[0])), weights, labels, 0)
        goes_left = self._goes_left(node.split, rows)
        sides = rows.compress(goes_left), rows.compress(~goes_left)
        if not (len(sides[0]) and len(sides[1])):
            return self.visit(node.left if len(sides[0]) else node.right, rows)
        left, right = self.visit(node.left, sides[0]), self.visit(node.right, sides[1])
        whole = _Subtree(
            Branch(node.split, left.root, right.root),
            np.concatenate([left.weights, right.weights]),
            np.concatenate([left.labels, right.labels]),
            left.n_terms + right.n_terms + len(node.split.features),
        )
        label = whole.labels[:1]
        smaller = [_Subtree(Leaf(int(label[0])), whole.weights.sum(0, keepdims=True), label, 0)]
        for child, other_rows in ((left, sides[1]), (right, sides[0])):
            if child.n_terms:
                gained = self._leaf_weights(child.root, other_rows)
                smaller.append(child._replace(weights=child.weights + gained))
        affordable = self._cost(whole) + self.slack
        for candidate in smaller:
            if self._cost(candidate) <= affordable and self._keeps_recall(candidate, whole):
                return self.visit(candidate.root, rows)
        return whole

    def _cost(self, subtree: _Subtree) -> float:
        penalty = self.problem.complexity * self.data.total_weight * subtree.n_terms
        weights = subtree.weights * self.paid
        return total_loss(self.problem.criterion, weights, subtree.labels) + penalty

    def _keeps_recall(self, candidate: _Subtree, whole: _Subtree) -> bool:
        if not self.keeps_labels:
            return True
        before, after = (
            (tree.weights * (tree.labels[:, None] == np.arange(self.data.n_classes))).sum(axis=0)
            for tree in (whole, candidate)
        )
        return bool((after >= before * (1 - 1e-14)).all())

    def _leaf_weights(self, node: Node, rows: Ints) -> Floats:
        if isinstance(node, Leaf):
            sums = np.bincount(self.data.y[rows], self.tallied[rows], self.data.n_classes)
            return np.asarray(sums, np.float64)[None]
        goes_left = self._goes_left(node.split, rows)
        left = self._leaf_weights(node.left, rows.compress(goes_left))
        return np.concatenate([left, self._leaf_weights(node.right, rows.compress(~goes_left))])

    def _goes_left(self, split: Split, rows: Ints) -> Bools:
        return split.goes_left(lambda feature: self.values(feature)[rows])
