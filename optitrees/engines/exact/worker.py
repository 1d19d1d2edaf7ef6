"""The working memory of one thread: a level for each depth, and the closures that link them."""

import functools
import time
from typing import NamedTuple

import numpy as np

from optitrees.engines.exact import boxes, cache, similarity
from optitrees.engines.exact.hard_rows import HardRows
from optitrees.engines.exact.level import ROOT, Level, Solvers, search_node, solve_child
from optitrees.engines.exact.open_intervals import OpenIntervals, empty_intervals
from optitrees.engines.scan.encoded import AxisTree, EncodedProblem, tree_of
from optitrees.engines.scan.node import SearchNode, empty_node, select_subset
from optitrees.engines.scan.params import (
    BOXES,
    CACHE,
    COUNTING,
    EQUAL_ROWS,
    INFINITE,
    SIMILARITY,
)
from optitrees.engines.scan.rows import Rows, with_one_mask
from optitrees.jit.closure import Closure, bind, call
from optitrees.model.arrays import Bools, Ints
from optitrees.runtime.stop import StopFlag

_NAP = 1e-4


class NodeResult(NamedTuple):
    """What is known of a node after a search: lower <= its least cost <= cost."""

    lower: int
    cost: int
    #: A tree of that cost. It is empty if the cost came from the cache, or is not below the cap.
    tree: AxisTree


class Shared:
    """What all the threads of a search have in common."""

    def __init__(self, encoded: EncodedProblem, depth: int, budget: int) -> None:
        self.encoded, self.depth, self.budget = encoded, depth, budget
        self.root = empty_node(encoded.rows, encoded.rows, depth)
        is_deep = depth > 3  # Up to depth three, no set of rows is met twice.
        self.cache = None
        if is_deep and encoded.bounds & CACHE:
            # A node has about this many children that the bounds leave to be searched.
            n_children = 2.0 * min(encoded.n_cuts, 30 * len(encoded.axes))
            n_nodes = n_children ** min(depth - 2, 6) / 2
            self.cache = cache.empty_cache(encoded.data.n_rows, n_nodes)
        self.unavoidable: Ints = np.zeros(encoded.data.n_rows, np.int64)
        if is_deep and encoded.bounds & EQUAL_ROWS:
            self.unavoidable = encoded.family.unavoidable_costs()

    def empty_intervals(self, depth: int, n_threads: int = 1) -> OpenIntervals:
        is_full = self.budget == 2**self.depth - 1
        n_shares = 1 if is_full else min(self.budget, 2 ** (depth - 1))
        return empty_intervals(
            len(self.encoded.axes), self.encoded.data.n_rows, n_shares, n_threads
        )


class Worker:
    """Memory is allocated, and kernels are loaded, only for the depths that the search has."""

    def __init__(self, shared: Shared, stop_flag: StopFlag) -> None:
        self._shared, self._encoded = shared, shared.encoded
        self.params = params = shared.encoded.new_params(stop_flag)
        self.score_leaf = shared.encoded.family.leaf_scorer(params, shared.encoded.rows)
        self._nothing = self._look_up = self._remember = bind(None, params, shared.root)
        if shared.cache is None:
            params.bounds &= ~CACHE
        else:
            user = cache.CacheUser(cache=shared.cache, params=params)
            self._look_up = bind(cache.look_up, user, shared.root)
            self._remember = bind(cache.remember, user, shared.root)
        self._closures: dict[int, Closure] = {}
        self._children: dict[int, tuple[SearchNode, SearchNode]] = {}

    @functools.cached_property
    def counting(self) -> Closure | None:
        """The family's own solver for depth three, if it has one that is quicker."""
        encoded = self._encoded
        if not encoded.bounds & COUNTING:
            return None
        return encoded.family.depth_three_solver(self.params, encoded.n_cuts, self._shared.root)

    def solver(self, depth: int) -> Closure:
        """The solver for nodes of this depth, in this thread alone."""
        depth, root = max(depth, 2), self._shared.root
        if depth not in self._closures:
            if depth == 2:
                closure = self._encoded.depth_two_solver(self.params, root)
            elif depth == 3 and self.counting is not None:
                closure = self.counting
            else:
                level = self._level(depth, self._shared.empty_intervals(depth))
                closure = bind(search_node, level, root)
            self._closures[depth] = closure
        return self._closures[depth]

    def root_level(self, intervals: OpenIntervals, hard_rows: HardRows | None) -> Level:
        """Threads that share the intervals share the work."""
        depth = self._shared.root.depth
        level = self._level(depth, intervals)
        level.number = ROOT
        if hard_rows is not None:
            # Another thread may add rows between the look-up of a child and its search.
            level.solvers = self._solvers_below(depth, is_cached=False)
            level.rows, level.needs_checks = hard_rows.rows, 1
        return level

    def _level(self, depth: int, intervals: OpenIntervals) -> Level:
        shared, bounds, n_rows = self._shared, self._encoded.bounds, self._encoded.data.n_rows
        state = similarity.Similarity(
            params=self.params,
            intervals=intervals,
            unavoidable=shared.unavoidable,
            gain=np.empty(n_rows, np.int64),
            after=np.empty(n_rows + 1, np.int64),
        )
        by_equal_rows = similarity.bound_by_equal_rows if shared.unavoidable.any() else None
        by_similarity = similarity.bound_by_similarity if bounds & SIMILARITY else None
        recall_boxes = record_box = self._nothing
        if depth < shared.depth and bounds & BOXES:
            solved = boxes.empty_boxes(self.params, intervals)
            recall_boxes = bind(boxes.recall_boxes, solved, shared.root)
            record_box = bind(boxes.record_box, solved, shared.root)
        left, right = self._children_of(depth)
        return Level(
            solvers=self._solvers_below(depth),
            intervals=intervals,
            between=self._encoded.new_between(self.params),
            number=0,
            rows=shared.root.rows,
            left=left,
            right=right,
            recall_boxes=recall_boxes,
            record_box=record_box,
            bound_by_equal_rows=bind(by_equal_rows, state, shared.root),
            bound_by_similarity=bind(by_similarity, state, shared.root),
        )

    def help_with_root(self, level: Level, hard_rows: HardRows | None) -> None:
        """Take cuts of the root until it is finished, and wait while others may make new ones."""
        search_node(level, self._shared.root)
        while level.slot >= 0 or not (level.intervals.is_finished or self.params.stop[0]):
            if hard_rows is not None and level.slot >= 0:
                level.is_refuted = hard_rows.refutes(level.left) + hard_rows.refutes(level.right)
            else:
                time.sleep(_NAP)
            search_node(level, self._shared.root)

    def optimum(
        self, inside: Bools, depth: int, budget: int, cap: int = INFINITE, lower: int = 0
    ) -> NodeResult:
        """Search the subtrees for any of the dataset's rows, if the cache does not have the answer.

        Afterwards the outcome's lower bound is at least min(cost, cap), unless the search was
        stopped. `lower` is a bound that the caller knows.
        """
        node = self._children_of(depth + 1)[0]
        select_subset(node, self._masked, inside)
        node.budget = min(budget, 2**depth - 1)
        node.depth, node.min_leaf = min(depth, node.budget), self._encoded.min_leaf
        node.lower, node.cost, node.tree_size = lower, INFINITE, 0
        call(self._look_up, node)
        solve_child(self._solvers_below(depth + 1), node, cap)
        return NodeResult(node.lower, node.cost, tree_of(node))

    @functools.cached_property
    def _masked(self) -> Rows:
        return with_one_mask(self._encoded.rows)

    def _children_of(self, depth: int) -> tuple[SearchNode, SearchNode]:
        if depth not in self._children:
            rows = self._encoded.empty_rows()
            left, right = (empty_node(rows, rows, depth - 1) for _ in range(2))
            self._children[depth] = left, right
        return self._children[depth]

    def _solvers_below(self, depth: int, is_cached: bool = True) -> Solvers:
        return Solvers(
            params=self.params,
            score_leaf=self.score_leaf,
            depth_two=self.solver(2),
            depth_three=self.solver(3) if depth > 3 else self._nothing,
            deeper=self.solver(depth - 1) if depth > 4 else self._nothing,
            look_up=self._look_up if is_cached else self._nothing,
            remember=self._remember if is_cached else self._nothing,
        )
