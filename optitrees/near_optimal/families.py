"""Families: one structure, with the range that each of its thresholds may take."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from optitrees.engines.near_optimal.structures import best_structures
from optitrees.model.arrays import Floats, Ints
from optitrees.model.conditions import Model
from optitrees.model.cut_offs import CutOffs
from optitrees.model.splits import ThresholdSplit
from optitrees.model.tree import Leaf, Node, Tree
from optitrees.near_optimal.members import Members
from optitrees.near_optimal.range_text import range_text
from optitrees.near_optimal.source import Source
from optitrees.problem.dataset import Dataset

#: So many structures are looked at for each that is asked for, as some have a useless split.
_SPARE = (4, 40)


@dataclass(frozen=True)
class Family:
    """Trees that ask the same column at each node.

    Attributes
    ----------
    tree : estimator
        The best of them, fitted.
    ranges : DataFrame
        For each ``node`` with a threshold: its ``column`` and ``threshold``. While the others stay,
        the question may be ``x <= t`` for any t from ``low`` up to but not including ``high``. The
        tree then keeps its labels and its limits, and stays within the tolerance. Where the model
        has `thresholds`, only those count.
    """

    tree: Any
    ranges: pd.DataFrame
    #: The only cut-offs that some columns may have.
    _cut_offs: Mapping[int, CutOffs] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        lines = [f"  {line}" for line in self._sentences(self.tree._model())]
        heading = ["", "One threshold at a time can move within the tolerance:"] if lines else []
        return "\n".join([self.tree.to_text(), *heading, *lines])

    def _sentences(self, model: Model) -> list[str]:
        """`model` is the tree in the reader's words."""
        rows = self.ranges[["low", "high"]].itertuples()
        lines = (range_text(model, node, low, high, self._cut_offs) for node, low, high in rows)
        return [line for line in lines if line]


def families_of(members: Members, k: int) -> list[Family]:
    source, trees = members.source, list[Tree]()
    for most in (k * spare for spare in _SPARE):
        shapes = best_structures(source.forest, members.selection, most)
        useful = _useful(members, map(source.tree, shapes))
        trees = list(itertools.islice(members.distinct(useful), k))
        if len(trees) == k or len(shapes) < most:
            break
    return [
        family_of(source, tree) for tree in trees or itertools.islice(members.in_order(), min(k, 1))
    ]


def _useful(members: Members, trees: Iterable[Tree]) -> Iterator[Tree]:
    seen = set[object]()
    for tree in trees:
        structure = _structure(members.source.problem.dataset, tree.to_node())
        is_wanted = structure not in seen and members.selection.required <= tree.features_used
        if is_wanted and members.source.pruned(tree).n_splits == tree.n_splits:
            seen.add(structure)
            yield tree


def _structure(data: Dataset, node: Node) -> object:
    """The sides of a question about levels have no order."""
    if isinstance(node, Leaf):
        return node.label
    (feature,), sides = node.split.features, tuple(_structure(data, child) for child in node[1:])
    return feature, frozenset(sides) if data.is_categorical[feature] else sides


def family_of(source: Source, tree: Tree) -> Family:
    model = source.estimator(tree)
    rows = [
        (node, model.schema_.names[split.feature], split.threshold, *ends)
        for node, split in enumerate(model.tree_.splits)
        if isinstance(split, ThresholdSplit) and not split.pinned
        if (ends := _range(source, model.tree_, node, split))
    ]
    table = pd.DataFrame(rows, columns=["node", "column", "threshold", "low", "high"])
    return Family(model, table.set_index("node"), source.summed.cut_offs)


def _range(source: Source, tree: Tree, node: int, split: ThresholdSplit) -> tuple[float, ...]:
    """Move the node's rows from right to left in order of value, and score every cut at once."""
    problem, data = source.problem, source.summed
    leaves, values = problem.leaves(tree), data.values(split.feature)
    last = node + Tree.from_node(tree.to_node(node)).n_nodes
    rows = np.flatnonzero((node <= leaves) & (leaves < last) & ~np.isnan(values))
    rows = rows[values[rows].argsort(kind="stable")]
    cuts = 1 + np.flatnonzero(np.diff(data.ranks[split.feature, rows]))
    own = int(cuts.searchsorted(np.count_nonzero(values[rows] <= split.threshold)))
    if own == len(cuts):
        return ()
    matrix = data.matrix[data.source[rows]]
    left, right = (
        child + Tree.from_node(tree.to_node(child)).apply(matrix)
        for child in (tree.left[node], tree.right[node])
    )
    leaves[rows], every = right, np.arange(data.n_rows)

    def at_cuts(by_row: Floats) -> Floats:
        sums = np.zeros((len(cuts) + 1, tree.n_nodes, by_row.shape[1]))
        block: Ints = cuts.searchsorted(np.arange(len(rows)), "right")
        np.add.at(sums[0], leaves, by_row)
        np.add.at(sums, (block, left), by_row[rows])
        np.subtract.at(sums, (block, right), by_row[rows])
        return np.asarray(sums.cumsum(axis=0)[:-1, tree.leaves])

    sums = at_cuts(problem.objective.sums(data, every, every, data.n_rows))
    counts = at_cuts(np.eye(data.n_classes)[data.y] * data.multiplicity[:, None])
    with np.errstate(invalid="ignore", divide="ignore"):  # A leaf may lose all its rows.
        barred = np.flatnonzero(~source.admits(tree, sums, counts))
    lowest = barred[barred < own].max(initial=-1) + 1
    highest = barred[barred > own].min(initial=len(cuts)) - 1
    return float(values[rows[cuts[lowest] - 1]]), float(values[rows[cuts[highest]]])
