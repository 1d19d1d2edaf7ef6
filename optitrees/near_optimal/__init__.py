"""The other good trees: `near_optimal_trees`, and the set that it returns."""

from optitrees.near_optimal.families import Family
from optitrees.near_optimal.find import near_optimal_trees
from optitrees.near_optimal.tree_set import NearOptimalTrees

__all__ = ["Family", "NearOptimalTrees", "near_optimal_trees"]
