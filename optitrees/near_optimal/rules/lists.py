"""Every list that meets the floor at no more than some cost, as the covers of a set of cases.

A list flags the union of its questions, in any order. The search takes a case that is not yet
flagged. Either one of the questions that flag it is the first such in the list, or the case is
missed and none of them is in the list. So each set of questions is met once.
"""

from collections.abc import Iterator

import numpy as np

from optitrees.model.arrays import Bools, Ints
from optitrees.model.tree import Branch, Leaf, Node
from optitrees.near_optimal.rules.questions import Budget, Questions
from optitrees.triage.task import Task


def all_lists(task: Task, questions: Questions, cap: float, budget: Budget) -> Iterator[Node]:
    """`cap` is in false alarms. Each question flags a case that no other does."""
    search = _Search(task, questions, budget)
    usable = np.flatnonzero(search.flags @ questions.controls <= cap)
    for chosen in search.covers([], usable, np.ones(task.data.n_rows, np.bool_), cap):
        if (node := search.in_order(chosen)) is not None:
            yield node


class _Search:
    """Question k flags the left side of cut k, and the later half flag the right sides."""

    def __init__(self, task: Task, questions: Questions, budget: Budget) -> None:
        self.task, self.questions, self.budget = task, questions, budget
        self.flags = np.vstack([questions.left, 1 - questions.left])
        self.of_cases = self.flags[:, task.is_case] > 0
        self.weights = questions.cases[task.is_case]

    def covers(
        self, chosen: list[int], usable: Ints, is_left: Bools, room: float
    ) -> Iterator[list[int]]:
        task = self.task
        self.budget.spend(2 * len(usable) * len(is_left))
        costs = self.flags[usable] @ (self.questions.controls * is_left) + task.split_penalty
        fits = (costs <= room) & (len(chosen) < task.problem.split_limit)
        usable, costs = usable[fits], costs[fits]
        is_open, own = is_left[task.is_case], self.of_cases[chosen]
        # A further question must leave each chosen one a case of its own.
        alone = own & (own.sum(axis=0) == 1)
        fits = (~self.of_cases[usable] @ alone.T).all(axis=1)
        usable, costs = usable[fits], costs[fits]
        while True:
            self.budget.spend(2 * len(usable) * len(is_open))
            n_flagging = self.of_cases[usable].sum(axis=0) * is_open
            if self.weights @ (is_open & (n_flagging == 0)) > task.allowed:
                return
            if not n_flagging.any():
                yield chosen
                return
            case = np.where(n_flagging > 0, n_flagging, len(usable) + 1).argmin()
            is_usable = np.ones(len(usable), np.bool_)
            for k in np.flatnonzero(self.of_cases[usable, case]):
                is_usable[k], rest = False, is_left & (self.flags[usable[k]] == 0)
                yield from self.covers(
                    [*chosen, usable[k]], usable[is_usable], rest, room - costs[k]
                )
            usable, costs = usable[is_usable], costs[is_usable]

    def in_order(self, chosen: list[int]) -> Node | None:
        """The list in an order that keeps the sizes of its leaves; None if there is none.

        Any question that has enough rows of its own can be last, as the others lose none to it.
        """
        task, n_cuts, rest = self.task, len(self.questions.cuts), list(chosen)
        node: Node = Leaf(1 - task.positive)
        while rest:
            alone = self.flags[rest] * (self.flags[rest].sum(axis=0) == 1)
            is_enough = alone @ task.is_case >= task.min_cases
            is_enough &= alone.sum(axis=1) >= task.limits.min_samples_leaf
            if not is_enough.any():
                return None
            last, flag = rest.pop(int(is_enough.argmax())), Leaf(task.positive)
            split = self.questions.split(last % n_cuts)
            node = Branch(split, flag, node) if last < n_cuts else Branch(split, node, flag)
        return node
