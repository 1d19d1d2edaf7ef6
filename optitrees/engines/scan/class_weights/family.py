"""Misclassification as a kernel family: whole-number weights, and the choice of kernels."""

import itertools
import math
from typing import Any

import numpy as np

from optitrees.engines.scan.axes import MAX_ENUMERATED_LEVELS, Axis, equal_row_groups, level_weights
from optitrees.engines.scan.class_weights import (
    count_tables,
    counting,
    few_leaves,
    sized_sweeps,
    sweeps,
)
from optitrees.engines.scan.class_weights.lane_scan import (
    LaneMemory,
    LaneScan,
    empty_memory,
    scan_lanes,
)
from optitrees.engines.scan.class_weights.single_node import best_cut, score_leaf
from optitrees.engines.scan.family import Batch, Scans, Slab
from optitrees.engines.scan.node import SearchNode
from optitrees.engines.scan.params import SearchParams
from optitrees.engines.scan.rows import Rows
from optitrees.jit.closure import Closure, bind
from optitrees.model.arrays import Bools, Ints
from optitrees.model.splits import Split
from optitrees.model.tree import Tree
from optitrees.objectives.classification import MISCLASSIFICATION
from optitrees.problem.dataset import Dataset
from optitrees.problem.problem import Problem

#: The cost of misclassifying every row is between 2 to this power and twice that.
_COST_BITS = 54
#: Real weights are rounded to a total below 2**52, so sums of them are exact in a float64.
_WEIGHT_BITS = 51


class ClassWeights:
    """See `Family` for what each attribute and method means."""

    rounding = 0

    def __init__(self, problem: Problem) -> None:
        self._problem, self._data = problem, problem.dataset
        self._is_sized = problem.min_samples_leaf > 1
        self.weight = whole_weights(problem.dataset)
        total = int(self.weight.sum())
        self.scale = 1 << (_COST_BITS + 1 - total.bit_length())
        self.unit = total * self.scale
        self.dtype = lane_dtype(max(total, problem.dataset.n_rows))

    def leaf_scorer(self, params: SearchParams, like: Rows) -> Closure:
        return bind(score_leaf, params, like)

    def scans(self, params: SearchParams, batch: Batch, like: Rows) -> Scans:
        memory, has_levels = self._empty_memory(params), params.unordered.any()
        has_cuts, nothing = not params.unordered.all(), bind(None, params, like)

        def scan(ordered: Any, unordered: Any, count_rows: Closure) -> Closure:
            state = LaneScan(
                memory=memory,
                batch=batch,
                sweep_ordered=bind(ordered, memory, like) if has_cuts else nothing,
                sweep_unordered=bind(unordered, memory, like) if has_levels else nothing,
                count_rows=count_rows,
            )
            return bind(scan_lanes, state, like)

        if self._data.n_classes == 2:
            plain = scan(sweeps.sweep_two_classes, sweeps.sweep_levels_two_classes, nothing)
            sized = sized_sweeps.sweep_two_classes_sized
        else:
            plain = scan(sweeps.sweep_many_classes, sweeps.sweep_levels_many_classes, nothing)
            sized = sized_sweeps.sweep_many_classes_sized
        if not self._is_sized:
            return Scans(plain, nothing)
        counter = sized_sweeps.RowCounter(memory=memory, batch=batch)
        count_rows = bind(sized_sweeps.count_rows, counter, like)
        return Scans(plain, scan(sized, sized_sweeps.sweep_levels_sized, count_rows))

    def slab_bounder(self, params: SearchParams, slab: Slab, like: Rows) -> Closure | None:
        if self._data.n_classes <= 2:
            return None
        counts = few_leaves.empty_counts(params, slab, self._data.n_classes, self.dtype)
        return bind(few_leaves.bound_slab, counts, like)

    def _empty_memory(self, params: SearchParams) -> LaneMemory:
        n_classes = self._data.n_classes
        n_vectors = 4 * n_classes
        if params.unordered.any():
            level_tables = (MAX_ENUMERATED_LEVELS + 1) * (n_classes + 1) * 2 * self._is_sized
            n_vectors = max(n_vectors + n_classes * (n_classes - 1), level_tables)
        return empty_memory(
            params, n_classes, self._data.n_rows, n_vectors, self._is_sized, self.dtype
        )

    def depth_three_solver(
        self, params: SearchParams, n_cuts: int, like: SearchNode
    ) -> Closure | None:
        data = self._data
        if not counting.is_worth_counting(n_cuts, len(params.sweep_axes), data.n_classes):
            return None
        counts = count_tables.empty_counts(
            params, data.n_classes, self._is_sized, n_cuts, data.n_rows, self.dtype
        )
        return bind(counting.count_depth_three, counts, like)

    def unavoidable_costs(self) -> Ints:
        """A row is an error in every tree unless it is of the heaviest class among its equals."""
        data, weight, group = self._data, self.weight, equal_row_groups(self._data)
        cells, cell = np.unique(group * data.n_classes + data.y, return_inverse=True)
        by_weight = np.argsort(np.bincount(cell, weight), kind="stable")
        heaviest = np.empty(group.max() + 1, np.intp)
        heaviest[cells[by_weight] // data.n_classes] = by_weight  # The last assignment stays.
        return weight * self.scale * (heaviest[group] != cell)

    def loss(self, tree: Tree) -> int:
        n_classes = self._data.n_classes
        cells = self._problem.leaves(tree) * n_classes + self._data.y
        sums = np.asarray(np.bincount(cells, self.weight, tree.n_nodes * n_classes), float)
        return int(MISCLASSIFICATION.leaf_cost(sums.reshape(-1, n_classes)).sum()) * self.scale

    def best_cut(self, rows: Rows, axis: int, inside: Bools) -> tuple[int, int]:
        return best_cut(rows, axis, inside, np.zeros((2, self._data.n_classes), np.int64))

    def best_subset(self, axis: Axis, inside: Bools) -> Split:
        weights = level_weights(self._data, axis.feature, self.weight * inside).T
        pairs = itertools.combinations(weights[weights.any(axis=1)], 2)
        first, second = max(pairs, key=lambda pair: np.maximum(*pair).sum())
        return self._data.subset_split(axis.feature, np.flatnonzero(first > second))


def whole_weights(data: Dataset) -> Ints:
    """The smallest whole numbers in the proportions of the weights.

    Whole weights stay exact. Others move by at most 2**-51 of the total each, so the objective of
    any tree moves by less than 1e-8 with the most rows that the search takes.
    """
    exponent = 0 if data.has_whole_weights else _WEIGHT_BITS - math.frexp(data.total_weight)[1]
    whole = np.rint(np.ldexp(data.weight, exponent)).astype(np.int64)
    return np.asarray(whole // (whole[0] if (whole == whole[0]).all() else np.gcd.reduce(whole)))


def lane_dtype(largest: int) -> Any:
    """The narrowest type for sums up to `largest`."""
    return np.int16 if largest < 2**15 else np.int32 if largest < 2**31 else np.float64
