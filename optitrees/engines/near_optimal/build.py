"""Build the graph of the trees that are within a tolerance of the best."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from optitrees.engines.exact.worker import NodeResult
from optitrees.engines.near_optimal import bits
from optitrees.engines.near_optimal.cuts import Splits, overlaps_of
from optitrees.engines.near_optimal.expansion import ScanExpander
from optitrees.engines.near_optimal.forest import Forest
from optitrees.engines.near_optimal.graph import Graph
from optitrees.engines.near_optimal.last_splits import (
    Sweeper,
    least_gain,
    new_sweeper,
    places_of_cost,
)
from optitrees.engines.near_optimal.store import Store, empty_store
from optitrees.engines.near_optimal.top import Top
from optitrees.engines.scan.encoded import EncodedProblem
from optitrees.model.arrays import Bools, Ints
from optitrees.model.tree import Leaf, Tree
from optitrees.problem.problem import Problem
from optitrees.runtime.progress import Progress
from optitrees.runtime.settings import Settings
from optitrees.runtime.stop import StopFlag
from optitrees.runtime.threads import run_in_threads

#: A tree that misses the tolerance by no more than this, which is rounding, is within it.
ROUNDING = 1e-10
#: The highest objective that whole-number costs can hold, with room to add a few.
MOST_OBJECTIVE = 8
#: Smaller arrays are copied out of the store, which frees the address space that it reserves.
_MOST_COPIED = 1 << 20


class Expander(Protocol):
    def optimum(self, inside: Bools, depth: int, budget: int) -> NodeResult: ...

    def expand(self) -> None:
        """Expand the open nodes of the store, until none is left or the search is stopped."""


class Wish(NamedTuple):
    tolerance: float
    #: Whether a last split counts although it does not lower the loss.
    keeps_idle: bool = False
    most_bytes: int = 1 << 30
    #: For the tests, which hold the two expanders against each other.
    may_use_bits: bool = True


class Built(NamedTuple):
    #: None if the search was stopped before it knew the best objective.
    forest: Forest | None
    #: The best tree, or the best so far, if the search has it at hand.
    tree: Tree | None = None
    #: The least objective as the search has it, and with room for rounding.
    objective: float = 0.0
    lower_bound: float = 0.0
    #: Every tree that is less than this far above the best is in the graph. Infinite if all are.
    complete_within: float = 0.0
    is_out_of_memory: bool = False
    #: The most by which rounding can move an objective.
    rounding: float = 0.0


def build(problem: Problem, wish: Wish, settings: Settings, stop_flag: StopFlag) -> Built:
    """No column may have more unordered levels than the exact search enumerates."""
    with stop_flag.catching():
        builder = _Builder(problem, wish, stop_flag, _after_a_moment(settings))
        with Progress(settings.verbose, "Near-optimal trees") as progress:
            show = functools.partial(builder.show, progress)
            return run_in_threads([builder.run], settings, stop_flag, show)[0]
    return Built(None)


def _after_a_moment(settings: Settings) -> Callable[[], None]:
    """With no time left, a small table is still set up."""
    return replace(settings, deadline=settings.deadline + 0.1).check_time


class _Builder:
    def __init__(
        self, problem: Problem, wish: Wish, stop_flag: StopFlag, check_time: Callable[[], None]
    ) -> None:
        self.problem, self.wish, self.stop_flag = problem, wish, stop_flag
        encoded = self.encoded = EncodedProblem(problem, check_time=check_time)
        self.unit = encoded.family.unit
        # The exact search clips the penalty where no split can be best. Here it may still be near.
        dearest = min(problem.single_leaf_loss + wish.tolerance, MOST_OBJECTIVE) + 0.5
        encoded.split_penalty = round(min(problem.complexity, dearest) * self.unit)
        self.top = problem.fixed_top or Leaf()
        given = [split for split in Tree.from_node(self.top).splits if split]
        self.splits = Splits.of(encoded, given)
        self.depth = problem.depth_limit
        full = 2**self.depth - 1
        self.budget = full if problem.max_splits is None else min(problem.max_splits, full)
        self.rounding = encoded.family.rounding * (problem.split_limit + 1)
        self.slack = int(min(wish.tolerance + ROUNDING, MOST_OBJECTIVE) * self.unit)
        self.slack += 2 * min(self.rounding, self.unit >> 20)
        n_spare = 4 * (encoded.n_cuts + len(encoded.axes)) + 64 + 4 * self.budget * len(given)
        params, n_rows = encoded.new_params(stop_flag), problem.dataset.n_rows
        self.store = empty_store(params, n_rows, wish.most_bytes, n_spare)
        self.sweeper = new_sweeper(encoded, overlaps_of(encoded.axes), wish.keeps_idle)

    def run(self) -> Built:
        encoded, store, expander = self.encoded, self.store, self._expander()
        top = Top(store, self.splits, encoded.split_penalty, expander.optimum)
        root = top.add(self.top, np.ones(encoded.data.n_rows, np.bool_), self.depth, self.budget)
        first, best = next(iter(top.results.values())), int(store.nodes[root].lower)
        has_tree = first.tree and isinstance(self.top, Leaf)
        tree = Tree.from_node(encoded.build(first.tree)) if has_tree else None
        if self.stop_flag.is_set():
            return Built(None, tree, is_out_of_memory=bool(store.is_out_of_memory))
        top.open(root, best + self.slack)
        expander.expand()
        open_slack = max(store.lost_slack, int(store.queue[0].slack) if store.n_queued else -1)
        is_complete = open_slack < 0 or not self.stop_flag.is_set()
        find_places = functools.partial(_places, self.sweeper, encoded)
        graph = _graph(store, root, self.splits.features, best + self.slack)
        return Built(
            Forest(
                graph, self.splits, self.problem.objective, least_gain(encoded) + 1, find_places
            ),
            tree,
            objective=best / self.unit,
            lower_bound=max(0, best - self.rounding) / self.unit,
            complete_within=np.inf if is_complete else max(0, self.slack - open_slack) / self.unit,
            is_out_of_memory=bool(store.is_out_of_memory),
            rounding=self.rounding / self.unit,
        )

    def show(self, progress: Progress) -> None:
        done = 1 - self.store.lost_slack / self.slack if self.store.lost_slack >= 0 else None
        progress.show(done, nodes=self.store.n_nodes)

    def _expander(self) -> Expander:
        shared = self.encoded, self.store, self.sweeper, self.splits.places
        is_free = self.budget == 2**self.depth - 1
        if self.wish.may_use_bits and is_free and bits.is_suited(self.encoded):
            return bits.BitExpander(*shared, self.depth)
        return ScanExpander(*shared, (self.depth, self.budget), self.stop_flag)


def _places(sweeper: Sweeper, encoded: EncodedProblem, axis: int, inside: Bools, cost: int) -> Ints:
    n_found = places_of_cost(sweeper, encoded.rows, axis, inside.astype(np.int32), cost)
    return sweeper.losses[:n_found].copy()


def _graph(store: Store, root: int, features: Ints, cap: int) -> Graph:
    nodes, options = store.nodes[: store.n_nodes], store.options[: store.n_options]
    first, stop = nodes["first"].copy(), nodes["stop"].copy()
    below = np.flatnonzero(first < stop)
    below = below[below != root]
    order = np.append(below[nodes["depth"][below].argsort(kind="stable")], root).astype(np.int32)
    options = options.copy() if len(options) < _MOST_COPIED else options
    return Graph(options, first, stop, order, features, cap)
