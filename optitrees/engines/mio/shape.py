"""The complete binary tree that every model is laid out on."""

from typing import NamedTuple

import numpy as np

from optitrees.model.arrays import Ints


class Shape(NamedTuple):
    """Node t has the children 2t + 1 and 2t + 2. Branches come first, and then the leaves.

    A branch that does not split sends every row to the right.
    """

    depth: int

    @property
    def n_branches(self) -> int:
        return self.n_leaves - 1

    @property
    def n_leaves(self) -> int:
        return 1 << self.depth

    @property
    def parents(self) -> Ints:
        """The parent of each branch but the root."""
        return np.arange(self.n_branches)[:-1] // 2

    def path(self, node: int) -> list[tuple[int, bool]]:
        """The ancestors of a node, nearest first, each with whether the way turns left there."""
        return [((node - 1) // 2, node % 2 == 1), *self.path((node - 1) // 2)] if node else []

    def leaves_below(self, node: int) -> range:
        """Counted from the first leaf."""
        width = self.n_leaves >> len(self.path(node))
        first = (node + 1) * width - self.n_leaves
        return range(first, first + width)
