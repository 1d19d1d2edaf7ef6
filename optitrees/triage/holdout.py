"""Set positives aside before the search, and let them choose among the rules that it finds."""

from typing import Any, NamedTuple

import numpy as np

from optitrees.model.arrays import Bools
from optitrees.triage import guarantee
from optitrees.triage.task import Rule, Task


class Holdout(NamedTuple):
    task: Task
    confidence: float
    is_held: Bools

    @classmethod
    def draw(cls, task: Task, confidence: float, seed: int) -> "Holdout":
        if np.ptp(task.data.sample_weight[task.is_case]):
            raise ValueError(
                "confidence needs each positive row to be one patient, but sample_weight differs "
                "among them. Repeat the rows, or set confidence=None."
            )
        cases = np.flatnonzero(task.is_case)
        size = guarantee.n_to_hold_out(len(cases), task.floor, confidence)
        is_held = np.zeros(task.data.n_rows, np.bool_)
        is_held[np.random.default_rng(seed).choice(cases, size, replace=False)] = True
        return cls(task, confidence, is_held)

    def accept(self, rules: list[Rule]) -> tuple[Rule, dict[str, Any]]:
        """The most specific rule that passes, and the record of its test.

        The rules must have been found without the held-out rows, and one must flag everyone.
        """
        data, size = self.task.data, int(self.is_held.sum())
        held = np.ascontiguousarray(data.matrix[data.source[self.is_held]])
        rules = sorted(rules, key=lambda rule: (rule.specificity, rule.tree.n_splits))
        flags = (rule.tree.labels[rule.tree.apply(held)] == self.task.positive for rule in rules)
        misses = [size - int(flagged.sum()) for flagged in flags]
        last = guarantee.n_accepted(misses, size, self.task.floor, self.confidence) - 1
        record = {"confidence": float(self.confidence), "held_out": size, "missed": misses[last]}
        return rules[last], record
