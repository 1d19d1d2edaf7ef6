"""The contract between the branch and bound and the kernels of one family of objectives.

The branch and bound chooses cuts, and the family says what the best last split on each side of them
costs. Only whole numbers pass between the two, and the family's kernels are called through
closures. So a new family, or a new type of lane, compiles nothing but its own kernels.
"""

from typing import NamedTuple, Protocol

import numpy as np

from optitrees.engines.scan.axes import Axis
from optitrees.engines.scan.node import SearchNode
from optitrees.engines.scan.params import SearchParams
from optitrees.engines.scan.rows import Rows
from optitrees.jit.closure import Closure
from optitrees.jit.lanes import WIDTH, aligned
from optitrees.jit.struct import Struct
from optitrees.model.arrays import Bools, Ints
from optitrees.model.splits import Split
from optitrees.model.tree import Tree

LEFT, RIGHT = 0, 1


class Batch(Struct):
    """Up to sixteen cuts of a node, one in each lane, and the costs that a scan finds for them."""

    #: Set for a node's first batch. The scan clears it, and may keep what it learns of the rows.
    is_new_node: int = 0
    n_lanes: int = 0
    #: (WIDTH,) each. A row is left of a lane's cut if ``rows.block[axis, row] < cut``. Lanes of one
    #: axis are mostly side by side.
    axis: Ints
    cut: Ints
    #: (2, WIDTH). In a sized scan, the rows that count towards the size of a leaf on the left have
    #: ``block < reach[LEFT]``, and those on the right have ``block >= reach[RIGHT]``.
    reach: Ints
    #: (sweep axes,). Which axes to sweep. A scan that is stopped clears those that it leaves out.
    is_swept: Bools
    #: (2, WIDTH). The cost of each side as a leaf.
    leaf_costs: Ints
    #: (sweep axes, 2, WIDTH). For each swept axis, the least cost of each side with one split on it
    #: or with none, without the penalty. The first axis with the least cost must have it exactly.
    #: The others may have lower bounds that are no lower than that, and never go into a tree.
    split_costs: Ints


def empty_batch(n_sweep_axes: int) -> Batch:
    return Batch(
        axis=np.zeros(WIDTH, np.int64),
        cut=np.zeros(WIDTH, np.int64),
        reach=np.zeros((2, WIDTH), np.int64),
        is_swept=np.empty(n_sweep_axes, np.bool_),
        leaf_costs=aligned((2, WIDTH), np.int64),
        split_costs=aligned((n_sweep_axes, 2, WIDTH), np.int64),
    )


class Slab(Struct):
    """Some rows that are neighbours on an axis, and what they cost however a cut divides them."""

    axis: int = 0
    #: Their positions along the axis. Piece k begins at ``start + (stop - start) * k // WIDTH``.
    start: int = 0
    stop: int = 0
    #: The most leaves of the subtree on each side of the cut.
    left_leaves: int = 0
    right_leaves: int = 0
    #: (2, WIDTH). The least that the slab's rows before each piece cost in any left subtree, and
    #: that those after it cost in any right subtree.
    least: Ints


class Scans(NamedTuple):
    """Two closures over `Rows` that fill a batch. Both count their sweeps and steps in `params`."""

    #: Ignores the limit on leaf size.
    plain: Closure
    #: Allows only splits with `rows.min_leaf` rows in both leaves. Empty if there is no limit.
    sized: Closure


class Family(Protocol):
    """A class that is made from a `Problem`. All that it returns is for one thread."""

    #: The cost of an objective of 1. No leaf may cost more than 2**56.
    unit: int
    #: `SearchParams.scale` and `Rows.weight`. The weights times the scale sum to less than 2**59.
    #: If the objective has no `row_cap`, a weight says only whether the row costs anything.
    scale: int
    weight: Ints
    #: The most by which the cost of a leaf can be off, through rounding.
    rounding: int

    def leaf_scorer(self, params: SearchParams, like: Rows) -> Closure:
        """A closure that sets ``rows.leaf_cost``."""

    def scans(self, params: SearchParams, batch: Batch, like: Rows) -> Scans: ...

    def slab_bounder(self, params: SearchParams, slab: Slab, like: Rows) -> Closure | None:
        """A closure that fills ``slab.least``, if the family has a quick bound that is above 0."""

    def depth_three_solver(
        self, params: SearchParams, n_cuts: int, like: SearchNode
    ) -> Closure | None:
        """A solver for whole nodes of depth three, if one beats the branch and bound here."""

    def unavoidable_costs(self) -> Ints:
        """For each row, a cost. Over rows that agree in every column, these sum to no more than the
        cost of those rows as a leaf. Zeros are always right.
        """

    def loss(self, tree: Tree) -> int:
        """The summed cost of a tree's leaves."""

    def best_cut(self, rows: Rows, axis: int, inside: Bools) -> tuple[int, int]:
        """The least cost of one allowed cut of some of the dataset's rows, and its last place."""

    def best_subset(self, axis: Axis, inside: Bools) -> Split:
        """The best split of a categorical column for some rows, with no limit on leaf size."""
