"""How much each column does in a tree."""

import numpy as np

from optitrees.model.arrays import Floats
from optitrees.model.tree import Tree


def feature_importances(tree: Tree, n_features: int) -> Floats:
    """Each column's share of the fall in weighted Gini impurity; all zero if there is none."""
    weights = tree.weights / tree.weights[0].sum()
    totals = weights.sum(axis=1)
    impurity = totals - (weights * (weights / totals[:, None])).sum(axis=1)
    falls = np.zeros(n_features)
    for node, split in enumerate(tree.splits):
        if split:
            fall = impurity[node] - impurity[tree.left[node]] - impurity[tree.right[node]]
            falls[list(split.features)] += max(fall, 0) / len(split.features)
    return falls / falls.sum() if falls.any() else falls
