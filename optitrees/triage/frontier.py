"""The trade-off between sensitivity and specificity, as rules, as a table and as a picture."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from optitrees.model.tree import Tree
from optitrees.triage.monotonic import pooled_risks
from optitrees.triage.task import Rule, Task


def by_risk(task: Task, tree: Tree, estimated: Tree) -> list[Rule]:
    """The rules of a finished risk tree: each flags the leaves from some estimated risk up."""
    risks = pooled_risks(estimated, task.data.schema, task.direction, task.positive)
    rules = []
    for least in np.unique(risks[tree.leaves]):
        labels = np.where(risks >= least, task.positive, 1 - task.positive)
        rules.append(Rule.of(replace(tree, labels=labels), task.positive))
    return rules


def frontier(rules: list[Rule], chosen: Rule) -> list[Rule]:
    """The chosen rule and those that no other beats, the most sensitive first.

    A guard or a guarantee can turn down a rule that beats the chosen one on the training rows.
    Such a rule is left out.
    """
    others = [
        rule
        for rule in rules
        if rule.sensitivity
        and (rule.sensitivity < chosen.sensitivity or rule.specificity < chosen.specificity)
    ]
    kept: list[Rule] = []
    for rule in sorted([chosen, *others], key=lambda r: (-r[1], -r[2], r.tree.n_splits)):
        if not kept or rule.specificity > kept[-1].specificity:
            kept.append(rule)
    return kept


def as_table(rules: list[Rule], chosen: Rule) -> pd.DataFrame:
    rows = [(*rule[1:], rule.tree.n_splits + 1, rule is chosen) for rule in rules]
    return pd.DataFrame(rows, columns=[*Rule._fields[1:], "leaves", "chosen"])


def plot(table: pd.DataFrame, floor: float, ax: Any) -> Any:
    from matplotlib import pyplot
    from matplotlib.ticker import PercentFormatter

    from optitrees.export.palette import colour

    if ax is None:
        ax = pyplot.subplots(figsize=(5.5, 4), layout="constrained")[1]
    points, chosen = table[["specificity", "sensitivity"]].to_numpy(), table["chosen"].to_numpy()
    ax.axhline(floor, color="0.45", linestyle="--", linewidth=1, label=f"floor, {100 * floor:.4g}%")
    # Steps, because no rule lies on the straight line between two others.
    ax.step(*points.T, "o-", where="pre", color=colour(0), markersize=4, label="best rules")
    ax.plot(
        *points[chosen].T,
        "D",
        color=colour(1),
        markeredgecolor="black",
        markersize=8,
        label="chosen rule",
    )
    ax.set(xlabel="Specificity on training rows", ylabel="Sensitivity on training rows")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.grid(color="0.92")
    ax.legend(loc="lower left", frameon=False)
    return ax
