"""What a set of trees needs to know of its task. Plain trees and triage rules each supply it."""

import math
from typing import Any, NamedTuple, Protocol

from optitrees.engines.near_optimal.forest import Forest
from optitrees.engines.near_optimal.graph import Shape
from optitrees.model.arrays import Bools, Floats
from optitrees.model.tree import Tree
from optitrees.problem.dataset import Dataset
from optitrees.problem.problem import Problem


class Extent(NamedTuple):
    """Which trees a search was to find, and how far it got."""

    tolerance: float
    best_objective: float
    #: Why the set may lack trees, as a sentence with the way out. None if it is proven complete.
    shortfall: str | None = None
    #: No tree is missing that is less than this far above the best.
    complete_within: float = math.inf
    #: "tree" or "rule".
    kind: str = "tree"
    #: A sentence on what else the members have in common.
    remark: str = ""
    #: The objective of the user's model on these rows, if it is fitted.
    own_objective: float = math.nan
    is_interrupted: bool = False
    #: It is proven that no tree at all has a lower objective.
    lower_bound: float = 0.0


class Source(Protocol):
    @property
    def forest(self) -> Forest: ...
    @property
    def extent(self) -> Extent: ...
    @property
    def problem(self) -> Problem:
        """It is on the user's rows, and has the price of a split."""

    @property
    def summed(self) -> Dataset:
        """The rows whose sums `admits` takes. A rule's objective gives its cases no weight."""

    def tree(self, shape: Shape) -> Tree:
        """A member of the forest, as a tree on the user's columns."""

    def pruned(self, tree: Tree) -> Tree:
        """The tree without the splits that can be dropped at no loss. It is a member too."""

    def estimator(self, tree: Tree) -> Any:
        """A fitted estimator that holds a member."""

    def least_without(self, features: frozenset[int]) -> float | None:
        """The proven best objective without some columns, if a new search can soon give it."""

    def admits(self, tree: Tree, sums: Floats, counts: Floats) -> Bools:
        """Which variants of a finished tree keep its labels, the limits and the tolerance.

        Both arrays are (variants, leaves, numbers): the objective's sums, and each class's rows.
        """
