"""The rules found so far. Two are the same if they ask the same columns and flag the same rows."""

import math
from dataclasses import replace

import numpy as np

from optitrees.engines.near_optimal.build import ROUNDING
from optitrees.model.tree import Tree
from optitrees.problem.simplify import simplify
from optitrees.triage.task import Rule, Task

Key = tuple[frozenset[int], bytes]


class Collection:
    """Costs are in false alarms. Of the same rules, the one with the fewest questions is kept."""

    def __init__(self, task: Task, tolerance: float) -> None:
        self.task, self._slack = task, (tolerance + ROUNDING) * task.controls
        self._rules: dict[Key, Rule] = {}
        self.cap, self.n_tried = math.inf, 0

    def cost(self, rule: Rule) -> float:
        return self.task.cost(rule)[0] * self.task.controls

    def rules(self) -> list[Rule]:
        """Those within the tolerance, the best first."""
        rules = (rule for rule in self._rules.values() if self.cost(rule) <= self.cap)
        return sorted(rules, key=self.task.cost)

    def offer(self, tree: Tree) -> None:
        """As `add`, but quick for a tree that is known."""
        known = self._rules.get(self._key(tree))
        if known is None or tree.n_splits < known.tree.n_splits:
            self.add(tree)

    def add(self, tree: Tree) -> Rule | None:
        """Drop the tree's useless questions, and keep it if it meets the floor and the limits."""
        self.n_tried += 1
        rule = self.task.rule(tree)
        if rule is None or not self.task.meets_floor(rule) or not self._keeps_limits(rule.tree):
            return None
        self.keep(rule)
        return rule

    def keep(self, rule: Rule) -> None:
        known = self._rules.setdefault(key := self._key(rule.tree), rule)
        if rule.tree.n_splits < known.tree.n_splits:
            self._rules[key] = rule
        self.cap = min(self.cap, self.cost(rule) + self._slack)

    def _keeps_limits(self, tree: Tree) -> bool:
        """The questions that ``missing="flag"`` adds are exempt. No row answers them with yes."""
        problem = self.task.problem
        if self.task.flags_missing:
            tree = simplify(replace(problem, dataset=self.task.data, complexity=0.0), tree)
        return not problem.violations(tree)

    def _key(self, tree: Tree) -> Key:
        is_flagged = tree.labels[self.task.problem.leaves(tree)] == self.task.positive
        return frozenset(tree.features_used), np.packbits(is_flagged).tobytes()
