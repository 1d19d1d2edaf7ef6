"""Every tree that meets the floor at no more than some cost.

A subtree has two costs: the cases that it misses, and its false alarms with the price of its
splits. A first pass finds for each set of rows the front of such pairs that no other beats. The
second pass keeps a subtree only if some pair of the rest of the tree completes it to a rule that
fits. Only the limit on the number of splits is left out of the fronts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from optitrees.model.arrays import Bools, Floats, Ints
from optitrees.model.tree import Branch, Leaf, Node
from optitrees.near_optimal.rules.questions import Budget, Questions, TooMuchWork
from optitrees.triage.task import Task

#: (pairs, 2): the missed weight, which rises, and the cost, which falls.
Front = Floats


class _Subtree(NamedTuple):
    missed: float
    cost: float
    n_splits: int
    node: Node


def all_trees(task: Task, questions: Questions, cap: float, budget: Budget) -> Iterator[Node]:
    """`cap` is in false alarms. No split has two leaves with the same answer."""
    depth = task.problem.depth_limit
    if (
        depth > 1
        and float(len(questions.cuts)) ** min(depth, 3) * task.data.n_rows > 100 * budget.cells
    ):
        raise TooMuchWork
    search, rows = _Search(task, questions, cap, budget), np.arange(task.data.n_rows)
    return (tree.node for tree in search.subtrees(rows, depth, np.zeros((1, 2))))


class _Search:
    def __init__(self, task: Task, questions: Questions, cap: float, budget: Budget) -> None:
        self.task, self.questions, self.budget = task, questions, budget
        self.limits = np.array([task.allowed, cap])
        #: (rows, 4): the weight as a case and as a control, 1, and whether the row is a case.
        ones = np.ones(task.data.n_rows)
        self.statistics = np.column_stack([questions.cases, questions.controls, ones, task.is_case])
        self.by_row = np.ascontiguousarray(questions.left.T)
        self.fronts: dict[tuple[int, bytes], Front] = {}

    def front(self, rows: Ints, depth: int) -> Front:
        if (key := (depth, rows.tobytes())) not in self.fronts:
            parts = [*self._leaves(self.statistics[rows].sum(axis=0))]
            if depth == 1:
                parts += [*self._last_splits(rows)[1]]
            elif depth:
                for _, left, right in self._divisions(rows):
                    parts.append(
                        self._joined(self.front(left, depth - 1), self.front(right, depth - 1))
                    )
            self.fronts[key] = self._unbeaten(np.vstack(parts))
        return self.fronts[key]

    def subtrees(self, rows: Ints, depth: int, rest: Front) -> Iterator[_Subtree]:
        task, leaves = self.task, self._leaves(self.statistics[rows].sum(axis=0))
        labels = task.positive, 1 - task.positive
        for k in np.flatnonzero(self._fits(leaves, rest)):
            yield _Subtree(leaves[k, 0], leaves[k, 1], 0, Leaf(labels[k]))
        for index, left, right in self._divisions(rows) if depth else ():
            on_left, on_right = self.front(left, depth - 1), self.front(right, depth - 1)
            if not self._fits(self._joined(on_left, on_right), rest).any():
                continue
            lefts = self.subtrees(left, depth - 1, self._unbeaten(self._joined(rest, on_right)))
            rights = list(
                self.subtrees(right, depth - 1, self._unbeaten(self._joined(rest, on_left)))
            )
            split, pairs = self.questions.split(index), np.array([tree[:2] for tree in rights])
            for a in lefts if rights else ():
                self.budget.spend(10 * len(rights))
                both = pairs + np.array([a.missed, a.cost + task.split_penalty])
                for k in np.flatnonzero(self._fits(both, rest)):
                    b = rights[k]
                    n_splits = a.n_splits + b.n_splits + 1
                    self.budget.spend(0)
                    is_idle = n_splits == 1 and a.node == b.node
                    if n_splits <= task.problem.split_limit and not is_idle:
                        yield _Subtree(
                            both[k, 0], both[k, 1], n_splits, Branch(split, a.node, b.node)
                        )

    def _leaves(self, sums: Floats) -> Floats:
        """(2, ..., 2): the pair of a leaf that flags, and of one that clears."""
        zero, has_enough = np.zeros_like(sums[..., 0]), sums[..., 3] >= self.task.min_cases
        flagging = np.stack([zero, np.where(has_enough, sums[..., 1], np.inf)], axis=-1)
        return np.stack([flagging, np.stack([sums[..., 0], zero], axis=-1)])

    def _last_splits(self, rows: Ints) -> tuple[Ints, Floats]:
        """The questions that leave enough rows on both sides, and their pairs both ways round."""
        self.budget.spend(3 * len(rows) * self.by_row.shape[1] + 100_000)
        left, whole = self.by_row[rows].T @ self.statistics[rows], self.statistics[rows].sum(axis=0)
        smaller = np.minimum(left[:, 2], len(rows) - left[:, 2])
        allowed = np.flatnonzero(smaller >= self.task.limits.min_samples_leaf)
        pairs = self._leaves(left[allowed]) + self._leaves(whole - left[allowed])[::-1]
        return allowed, pairs + np.array([0, self.task.split_penalty])

    def _divisions(self, rows: Ints) -> Iterator[tuple[int, Ints, Ints]]:
        """One question for each way in which a column divides some rows."""
        seen = set[tuple[int, bytes]]()
        for index in self._last_splits(rows)[0].tolist():
            self.budget.spend(len(rows))
            is_left = self.questions.left[index, rows] > 0
            key = self.questions.features[index], (is_left == is_left[0]).tobytes()
            if key not in seen:
                seen.add(key)
                yield index, rows[is_left], rows[~is_left]

    def _joined(self, left: Front, right: Front) -> Floats:
        """The pairs of a split, given those of its two sides."""
        self.budget.spend(20 * len(left) * len(right))
        return np.reshape(left[:, None] + right + np.array([0, self.task.split_penalty]), (-1, 2))

    def _unbeaten(self, pairs: Floats) -> Front:
        pairs = pairs[(pairs <= self.limits).all(axis=1)]
        pairs = pairs[np.lexsort(pairs.T[::-1])]
        earlier = np.minimum.accumulate(np.append(np.inf, pairs[:, 1]))[:-1]
        return np.asarray(pairs[pairs[:, 1] < earlier])

    def _fits(self, pairs: Floats, rest: Front) -> Bools:
        n_affordable = rest[:, 0].searchsorted(self.limits[0] - pairs[:, 0], "right")
        return np.asarray(
            pairs[:, 1] + np.append(np.inf, rest[:, 1])[n_affordable] <= self.limits[1]
        )
