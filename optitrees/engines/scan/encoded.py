"""Between a `Problem` and the exact kernels: its rows and costs one way, and a tree the other."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from optitrees.engines.scan.axes import MAX_ENUMERATED_LEVELS, Axis, axes_of
from optitrees.engines.scan.between import Between, new_between
from optitrees.engines.scan.class_weights.avoidable import AvoidableErrors
from optitrees.engines.scan.class_weights.counting import is_worth_counting
from optitrees.engines.scan.class_weights.family import ClassWeights
from optitrees.engines.scan.depth_two import solve_depth_two
from optitrees.engines.scan.depth_two_state import empty_state
from optitrees.engines.scan.family import Family, empty_batch
from optitrees.engines.scan.node import ANY_AXIS, LAST_SPLIT, LEAF, SearchNode
from optitrees.engines.scan.params import ALL_BOUNDS, INFINITE, NEIGHBOUR, SearchParams
from optitrees.engines.scan.rows import Rows, empty_rows, pack_axis
from optitrees.engines.scan.two_sums.family import TwoSumsFamily
from optitrees.jit.closure import Closure, bind
from optitrees.model.arrays import Bools
from optitrees.model.splits import Split
from optitrees.model.tree import Branch, Leaf, Node, Tree
from optitrees.objectives.base import Scorer
from optitrees.problem.problem import Problem
from optitrees.runtime.stop import StopFlag

#: The kernels for each leaf cost. The exact search supports the objectives that are listed here.
FAMILIES: dict[Scorer, Callable[[Problem], Family]] = {
    Scorer.ERRORS: ClassWeights,
    Scorer.SQUARES: TwoSumsFamily,
    Scorer.POISSON: TwoSumsFamily,
    Scorer.GINI: TwoSumsFamily,
    Scorer.ENTROPY: TwoSumsFamily,
}
#: The share of a single leaf's cost from which it pays to leave out what no tree avoids.
_LARGE_PART = 0.05


class AxisNode(NamedTuple):
    """One entry of a `SearchNode.tree`."""

    axis: int
    place: int


#: A tree in terms of axes, with each split followed by its left and then its right subtree.
AxisTree = list[AxisNode]


def tree_of(node: SearchNode) -> AxisTree:
    return [AxisNode(*entry) for entry in node.tree[: node.tree_size].tolist()]


class EncodedProblem:
    """The axis trees of a problem, with whole numbers as costs. Threads may share it.

    Sorting hundreds of axes takes seconds, so `check_time` is called before each, and may raise.
    With `features`, only those columns have axes.
    """

    def __init__(
        self,
        problem: Problem,
        bounds: int = ALL_BOUNDS,
        check_time: Callable[[], None] = lambda: None,
        features: Sequence[int] | None = None,
    ) -> None:
        data = self.data = problem.dataset
        assert problem.objective.scorer is not None
        self.family = FAMILIES[problem.objective.scorer](problem)
        #: The part of every tree's cost that the family's costs leave out.
        self.fixed_cost = 0
        self.min_leaf = min(problem.min_samples_leaf, data.n_rows)
        has_row_cap = problem.objective.row_cap(data) is not None
        self.bounds = bounds if has_row_cap else bounds & ~NEIGHBOUR
        # A split that costs more than a single leaf never pays, so clipping there changes no tree.
        complexity = problem.complexity and min(problem.complexity, 2 * problem.single_leaf_loss)
        self.split_penalty = round(complexity * self.family.unit)

        self.axes: list[Axis] = []
        #: For each sweep axis, the axes that it stands for.
        self._stands_for: dict[int, range] = {}
        self._unordered: set[int] = set()
        for feature in range(data.n_features) if features is None else features:
            self._add_axes(axes_of(data, feature, problem.objective))
        self.rows = rows = self.empty_rows()
        rows.size, rows.min_leaf = data.n_rows, self.min_leaf
        rows.source[:], rows.y[:], rows.weight[:] = np.arange(rows.size), data.y, self.family.weight
        self.n_cuts = 0
        for k, axis in enumerate(self.axes):
            check_time()
            self.n_cuts += pack_axis(*axis.sort(data), rows, k, int(k in self._unordered))

    def leave_out_fixed_cost(self, problem: Problem) -> None:
        """Search only the errors that a tree can avoid, if the others are a large part."""
        data, family = self.data, self.family
        if not isinstance(family, ClassWeights) or data.n_classes < 3 or data.has_whole_weights:
            return  # Equal rows of several classes are then too rare to look for.
        if is_worth_counting(self.n_cuts, len(self._stands_for), data.n_classes):
            return
        unavoidable = family.unavoidable_costs()
        if unavoidable.sum() > _LARGE_PART * problem.single_leaf_loss * family.unit:
            self.family = AvoidableErrors(problem, unavoidable)
            self.fixed_cost = int(unavoidable.sum())

    def _add_axes(self, axes: list[Axis]) -> None:
        first, places = len(self.axes), axes[0].places
        self.axes += axes
        n_levels = 0 if places is None else places.max() + 1
        # Under a limit on leaf size a sweep tries the subsets one by one, which needs few levels.
        if n_levels > 2 and (self.min_leaf == 1 or n_levels <= MAX_ENUMERATED_LEVELS):
            self._unordered.add(first)
            self._stands_for[first] = range(first, len(self.axes))
        else:
            self._stands_for |= {k: range(k, k + 1) for k in range(first, len(self.axes))}

    def empty_rows(self) -> Rows:
        return empty_rows(len(self.axes), self.data.n_rows)

    def new_params(self, stop_flag: StopFlag) -> SearchParams:
        return SearchParams(
            scale=self.family.scale,
            split_penalty=self.split_penalty,
            bounds=self.bounds,
            sweep_axes=np.array(list(self._stands_for), np.int64),
            unordered=np.array([axis in self._unordered for axis in self._stands_for]),
            stop=stop_flag.cell,
        )

    def depth_two_solver(self, params: SearchParams, like: SearchNode) -> Closure:
        """`solve_depth_two`, with the working memory of one thread."""
        batch = empty_batch(len(params.sweep_axes))
        scans = self.family.scans(params, batch, self.rows)
        state = empty_state(params, batch, scans, self.new_between(params), len(self.axes))
        return bind(solve_depth_two, state, like)

    def new_between(self, params: SearchParams) -> Between:
        return new_between(self.family, params, self.rows, self.data.n_classes)

    def cost(self, tree: Tree) -> int:
        return min(self.family.loss(tree) + tree.n_splits * self.split_penalty, INFINITE)

    def build(self, tree: AxisTree, inside: Bools | None = None) -> Node:
        """The tree in terms of columns and values. It was found for the rows `inside`."""
        everywhere = np.ones(self.data.n_rows, np.bool_)
        return self._build(iter(tree), everywhere if inside is None else inside)

    def _build(self, entries: Iterator[AxisNode], inside: Bools) -> Node:
        axis, place = next(entries)
        if axis == LEAF:
            return Leaf()
        if place == LAST_SPLIT:
            return Branch(self._last_split(axis, inside), Leaf(), Leaf())
        split = self.axes[axis].split(self.data, place)
        left = split.goes_left(self.data.values)
        return Branch(
            split, self._build(entries, inside & left), self._build(entries, inside & ~left)
        )

    def _last_split(self, axis: int, inside: Bools) -> Split:
        if axis in self._unordered and self.min_leaf == 1:
            return self.family.best_subset(self.axes[axis], inside)
        candidates = range(len(self.axes)) if axis == ANY_AXIS else self._stands_for[axis]
        (_, place), best = min((self.family.best_cut(self.rows, k, inside), k) for k in candidates)
        return self.axes[best].split(self.data, place)
