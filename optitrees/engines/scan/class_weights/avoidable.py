"""Misclassification without the errors that no tree avoids.

Rows that agree in every column always share a leaf, so all but their heaviest class are errors in
every tree. The monotone bound takes the rows between two cuts to cost nothing, and is weak if much
of their cost is of this kind. That is so for the weighted copies that stand for label costs. With
this part taken off every cost, the best tree is the same, and more rows still never cost less.
"""

import numpy as np

from optitrees.engines.scan.class_weights.family import ClassWeights
from optitrees.engines.scan.family import LEFT, RIGHT, Batch, Scans, Slab
from optitrees.engines.scan.node import SearchNode
from optitrees.engines.scan.params import SearchParams
from optitrees.engines.scan.rows import Rows
from optitrees.jit.closure import Closure, bind, call
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Struct
from optitrees.model.arrays import Bools, Ints
from optitrees.model.tree import Tree
from optitrees.problem.problem import Problem


class AvoidableErrors(ClassWeights):
    """Its costs hold only for sets of rows that keep equal rows together, as splits do."""

    def __init__(self, problem: Problem, unavoidable: Ints) -> None:
        super().__init__(problem)
        self._unavoidable, self._total = unavoidable, int(unavoidable.sum())

    def leaf_scorer(self, params: SearchParams, like: Rows) -> Closure:
        state = LeafScorer(of_all=super().leaf_scorer(params, like), unavoidable=self._unavoidable)
        return bind(score_avoidable, state, like)

    def scans(self, params: SearchParams, batch: Batch, like: Rows) -> Scans:
        n_axes, n_rows = like.entries.shape
        left, is_summed = np.empty((n_axes, n_rows + 1), np.int64), np.zeros(n_axes, np.bool_)

        def reduced(scan: Closure) -> Closure:
            state = AvoidableScan(
                of_all=scan,
                batch=batch,
                unavoidable=self._unavoidable,
                left=left,
                is_summed=is_summed,
            )
            return bind(scan_avoidable, state, like)

        return Scans(*map(reduced, super().scans(params, batch, like)))

    def slab_bounder(self, params: SearchParams, slab: Slab, like: Rows) -> None:
        return None

    def depth_three_solver(self, params: SearchParams, n_cuts: int, like: SearchNode) -> None:
        return None

    def unavoidable_costs(self) -> Ints:
        return np.zeros_like(self._unavoidable)

    def loss(self, tree: Tree) -> int:
        return super().loss(tree) - self._total


class LeafScorer(Struct):
    of_all: Closure
    unavoidable: Ints


class AvoidableScan(Struct):
    of_all: Closure
    batch: Batch
    unavoidable: Ints
    #: (axes, cuts). The unavoidable cost left of each cut, for the axes that are marked as summed.
    left: Ints
    is_summed: Bools


@kernel
def score_avoidable(state: LeafScorer, rows: Rows) -> None:
    call(state.of_all, rows)
    total = 0
    for row in range(rows.size):
        total += state.unavoidable[rows.source[row]] * (rows.weight[row] > 0)
    rows.leaf_cost -= total


@kernel
def scan_avoidable(state: AvoidableScan, rows: Rows) -> None:
    batch = state.batch
    for axis in range(len(state.is_summed) if batch.is_new_node else 0):
        state.is_summed[axis] = False
    call(state.of_all, rows)
    for lane in range(batch.n_lanes):
        axis = batch.axis[lane]
        if not state.is_summed[axis]:
            _sum_axis(state, rows, axis)
        left = state.left[axis, batch.cut[lane]]
        right = state.left[axis, rows.n_blocks[axis]] - left
        batch.leaf_costs[LEFT, lane] -= left
        batch.leaf_costs[RIGHT, lane] -= right
        for k in range(len(batch.is_swept)):
            if batch.is_swept[k]:
                batch.split_costs[k, LEFT, lane] -= left
                batch.split_costs[k, RIGHT, lane] -= right


@subkernel
def _sum_axis(state: AvoidableScan, rows: Rows, axis: int) -> None:
    left, block = state.left[axis], rows.block[axis]
    for cut in range(rows.n_blocks[axis] + 1):
        left[cut] = 0
    for row in range(rows.size):
        left[block[row] + 1] += state.unavoidable[rows.source[row]] * (rows.weight[row] > 0)
    for cut in range(rows.n_blocks[axis]):
        left[cut + 1] += left[cut]
    state.is_summed[axis] = True
