"""Where good trees err on few rows, search only the rows that decide between them.

Most rows then lie far from the boundaries of every good tree. Fewer rows never cost more, so a
search without them gives true lower bounds, and sooner. Its trees may be worse than they seem. Each
new incumbent is therefore checked on all rows, and rows that refute it are kept from then on.
"""

import numpy as np

from optitrees.engines.scan.axes import equal_row_groups
from optitrees.engines.scan.class_weights.family import ClassWeights
from optitrees.engines.scan.encoded import EncodedProblem, tree_of
from optitrees.engines.scan.node import SearchNode
from optitrees.engines.scan.rows import with_weights
from optitrees.model.arrays import Bools, Floats, Ints
from optitrees.model.tree import Tree
from optitrees.problem.dataset import Dataset

#: At first each class keeps its hardest rows, up to this many times the cost of a good tree.
TIMES_THE_COST = 1.5
#: It keeps this many more, and a refuted tree adds at least as many if it errs on them.
FEW_ROWS = 25
#: Rows are left out only if at most this share is kept, and if the checks will pay: the others'
#: number times the axes to the power of the depth must be this large.
MOST_SHARE, LEAST_SAVING = 0.5, 2e6
_N_BINS = 32


class HardRows:
    """All threads share one. Rows are only ever added, so every earlier bound stays true."""

    def __init__(self, encoded: EncodedProblem, is_kept: Bools) -> None:
        self._encoded = encoded
        #: The dataset's rows, with weight 0 for those that are left out.
        self.rows = with_weights(encoded.rows, encoded.rows.weight * is_kept)

    def refutes(self, side: SearchNode) -> bool:
        """Whether the tree of a root's child costs more on all of its rows than the search found.

        Some of the rows that it errs on are then kept, so that the next search does better.
        """
        encoded, data, weight = self._encoded, self._encoded.data, self._encoded.rows.weight
        block, kept_weight = self.rows.block[side.axis], self.rows.weight.copy()
        inside = (side.start <= block) & (block < side.stop)
        tree = Tree.from_node(encoded.build(tree_of(side), inside & (kept_weight > 0)))
        leaves, n_cells = tree.apply(data.matrix)[data.source], tree.n_nodes * data.n_classes
        sums = np.bincount(leaves * data.n_classes + data.y, kept_weight * inside, n_cells)
        labels = sums.reshape(tree.n_nodes, -1).argmax(axis=1)
        wrong = np.flatnonzero(inside & (labels[leaves] != data.y))
        new = wrong[kept_weight[wrong] < weight[wrong]]
        new = new[: max(2 * FEW_ROWS, np.count_nonzero(kept_weight) // 10)]
        self.rows.weight[new] = weight[new]
        errors = int(weight[wrong].sum()) * encoded.family.scale
        return errors + tree.n_splits * encoded.split_penalty > side.cost


def choose_hard_rows(
    encoded: EncodedProblem, depth: int, cost: int, unavoidable: Ints
) -> HardRows | None:
    """The rows to start with, for trees of about this cost. None if all rows should be searched."""
    data, family = encoded.data, encoded.family
    if type(family) is not ClassWeights or encoded.min_leaf > 1:
        return None  # Under a leaf size, a row that is left out may be needed to fill a leaf.
    classes = np.split(np.arange(data.n_rows), np.searchsorted(data.y, range(1, data.n_classes)))
    enough = TIMES_THE_COST * cost / family.scale
    counts = [FEW_ROWS + np.searchsorted(family.weight[own].cumsum(), enough) for own in classes]
    n_kept = int(np.minimum(counts, list(map(len, classes))).sum())
    saving = (data.n_rows - n_kept) * float(len(encoded.axes)) ** min(depth, 8)
    if n_kept > MOST_SHARE * data.n_rows or saving < LEAST_SAVING:
        return None
    is_kept, margins = np.zeros(data.n_rows, np.bool_), _margins(data)
    for own, count in zip(classes, counts, strict=True):
        is_kept[own[np.argsort(margins[own], kind="stable")[:count]]] = True
        is_kept[own[: count // 4]] = True  # The rows of a class are in random order.
    if unavoidable.any():  # The bound from equal rows needs all of a group or none.
        group = equal_row_groups(data)
        is_kept |= np.bincount(group, unavoidable > 0)[group] > 0
    return HardRows(encoded, is_kept)


def _margins(data: Dataset) -> Floats:
    """How clearly naive Bayes puts each row in its own class."""
    n_classes, own = data.n_classes, (np.arange(data.n_rows), data.y)
    scores = np.tile(np.log(np.bincount(data.y, minlength=n_classes) + 0.5), (data.n_rows, 1))
    for ranks, n_values in zip(data.ranks, data.n_values, strict=True):
        bins = ranks.astype(np.intp) * _N_BINS // (int(n_values) + 1)
        counts = np.bincount(bins * n_classes + data.y, minlength=_N_BINS * n_classes) + 0.5
        counts = counts.reshape(_N_BINS, n_classes)
        scores += np.log(counts / counts.sum(axis=0)).take(bins, axis=0)
    margins, scores[own] = scores[own], -np.inf
    return np.asarray(margins - scores.max(axis=1))
