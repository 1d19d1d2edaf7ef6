"""Find the near-optimal trees of any model but a triage rule."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from optitrees.engines.near_optimal.build import ROUNDING, Built, Wish, build
from optitrees.engines.near_optimal.forest import Forest
from optitrees.engines.near_optimal.graph import Selection, Shape
from optitrees.engines.near_optimal.ranking import ranked
from optitrees.fit.pipeline import Fitted, Posed, Strategy, fit_tree, search
from optitrees.model.arrays import Bools, Floats
from optitrees.model.tree import MAJORITY, Leaf, Node, Tree
from optitrees.near_optimal.narrowed import Narrowed, narrowed, refuse_limits
from optitrees.near_optimal.own_fit import Rows, fitted_copy, is_fitted_to, warn_unless_same_fit
from optitrees.near_optimal.source import Extent
from optitrees.problem.dataset import Dataset
from optitrees.problem.engine import Result
from optitrees.problem.finalise import finalise
from optitrees.problem.problem import Problem
from optitrees.problem.simplify import simplify
from optitrees.problem.verdict import TOLERANCE, judge
from optitrees.runtime.settings import Settings
from optitrees.runtime.stop import StopFlag

#: The share of the time left for the whole set. The rest is for the trees close to a good one.
_PROOF_SHARE = 0.8
#: Those trees differ from the good one in its last so many levels.
_FREE_LEVELS = 2
_STOPS = {
    "time_limit": "The search reached time_limit. Allow more time, or lower tolerance.",
    "interrupted": "The search was interrupted.",
    None: "The search reached memory_limit. Raise it or complexity, or lower tolerance.",
}


@dataclass(frozen=True, eq=False)
class TreeSource:
    """See `Source`."""

    model: Any
    posed: Posed
    forest: Forest
    #: None if the forest is on the user's own levels.
    narrowed: Narrowed | None
    #: The proven bound on all trees, or else why there is none.
    result: Result
    extent: Extent

    @property
    def problem(self) -> Problem:
        return self.posed.problem

    @property
    def summed(self) -> Dataset:
        return self.problem.dataset

    def tree(self, shape: Shape) -> Tree:
        tree = Tree.from_node(self.forest.splits.node(shape))
        return self.narrowed.restore(tree) if self.narrowed else tree

    def pruned(self, tree: Tree) -> Tree:
        return simplify(replace(self.problem, complexity=0.0), tree)

    def estimator(self, tree: Tree) -> Any:
        problem, model = self.problem, clone(self.model)
        tree = finalise(problem.dataset, tree, problem.objective)
        verdict = judge(problem, tree, self.result, self.extent.tolerance + TOLERANCE)
        self.posed.keep(model, Fitted(tree, verdict, problem.complexity, "exact", None))
        return model

    def least_without(self, features: frozenset[int]) -> float | None:
        """A set that ran out of memory had its optimum proven, so one more proof is in reach."""
        if not self.result.lower_bound or self.extent.shortfall != _STOPS[None]:
            return None
        problem = self.problem
        if features & Tree.from_node(problem.fixed_top or Leaf()).features_used:
            return math.inf
        fewer = replace(problem, dataset=problem.dataset.without(sorted(features)))
        fitted = fit_tree(fewer, Strategy("exact"), Settings())
        if fitted.stop:
            raise KeyboardInterrupt
        return fitted.verdict.objective if fitted.verdict.status == "optimal" else None

    def admits(self, tree: Tree, sums: Floats, counts: Floats) -> Bools:
        problem, objective, n_leaves = self.problem, self.problem.objective, len(tree.leaves)
        costs = objective.leaf_cost(sums).sum(axis=1) / problem.scale
        highest = self.extent.best_objective + self.extent.tolerance + ROUNDING
        is_kept = counts.sum(axis=2) >= problem.min_samples_leaf
        if objective.leaf_value(sums[0]).dtype.kind == "i":
            labels = objective.labels(np.concatenate(sums), np.full(len(sums) * n_leaves, MAJORITY))
            is_kept &= labels.reshape(-1, n_leaves) == tree.labels[tree.leaves]
        return np.asarray(
            is_kept.all(axis=1) & (costs + problem.complexity * tree.n_terms <= highest)
        )


def find_trees(model: Any, rows: Rows, wish: Wish, settings: Settings) -> TreeSource:
    if getattr(model, "leaves", None) == "linear":
        raise ValueError("near_optimal_trees cannot serve leaves='linear'. Use leaves='constant'.")
    if getattr(model, "min_samples_arm", 0):
        raise ValueError("near_optimal_trees cannot keep min_samples_arm. Use min_samples_leaf.")
    posed, stop_flag, tunes = model._pose(*rows), StopFlag(), model.complexity == "auto"
    refuse_limits(posed.problem)
    fitted = model if is_fitted_to(model, posed.problem.dataset.schema) else None
    warn_unless_same_fit(model, fitted is not None and _scores_as_fitted(model, posed.problem))
    if fitted is None and (tunes or settings.deadline < math.inf):
        fitted = fitted_copy(model, rows, settings, stop_flag)
    if tunes and fitted is not None:
        posed = posed._replace(problem=replace(posed.problem, complexity=fitted.complexity_))
    problem, tolerance = posed.problem, wish.tolerance
    own = fitted and _bare(fitted.tree_)
    small = narrowed(problem, wish, tunes, own)
    wish = wish._replace(tolerance=tolerance / (small.factor or 1))
    built = build(small.problem, wish, settings.with_share_of_time(_PROOF_SHARE), stop_flag)
    is_proven = built.forest is not None and not small.restriction
    bound = small.factor * built.lower_bound + small.offset if is_proven else 0.0
    result = Result(None, bound, None if is_proven else stop_flag.reason)
    extent = _extent(built, small, tolerance, stop_flag)._replace(lower_bound=bound)
    if own and fitted is model:
        extent = extent._replace(own_objective=problem.evaluate(own))
    source = built.forest and TreeSource(
        copy.copy(model), posed, built.forest, small, result, extent
    )
    if source and built.complete_within == math.inf and problem.fixed_top is None:
        best = small.factor * built.objective + small.offset
        return replace(source, extent=extent._replace(best_objective=best))
    if source and (found := _with_best_objective(source)):
        return found
    trees = [built.tree and small.restore(built.tree), own]
    tree = _good_tree(problem, trees, settings)
    forest = Forest.of_trees(problem.dataset, problem.objective, [tree], [problem.evaluate(tree)])
    extent = extent._replace(complete_within=0.0, shortfall=_STOPS[stop_flag.reason])
    source = TreeSource(copy.copy(model), posed, forest, None, result, extent)
    if stop_flag.reason != "interrupted" and not tree.features_used & small.orders.keys():
        close = replace(small.problem, fixed_top=_top_of(tree.to_node(), problem.max_depth))
        if close_forest := build(close, wish, settings, StopFlag()).forest:
            found = _with_best_objective(replace(source, forest=close_forest, narrowed=small))
            if found:
                return found
    return replace(source, extent=extent._replace(best_objective=problem.evaluate(tree)))


def _scores_as_fitted(model: Any, problem: Problem) -> bool:
    objective = replace(problem, complexity=model.complexity_).evaluate(_bare(model.tree_))
    return bool(abs(objective - model.objective_) <= TOLERANCE)


def _extent(built: Built, small: Narrowed, tolerance: float, stop_flag: StopFlag) -> Extent:
    extent = Extent(tolerance, math.nan, is_interrupted=stop_flag.reason == "interrupted")
    if built.complete_within < math.inf:
        reach = 0.0 if small.restriction else min(tolerance, small.factor * built.complete_within)
        return extent._replace(shortfall=_STOPS[stop_flag.reason], complete_within=reach)
    if built.rounding > TOLERANCE:
        reason = "Rounding is too large, as some rows weigh almost nothing. Drop those rows."
        return extent._replace(shortfall=reason, complete_within=0.0)
    if small.restriction:
        return extent._replace(shortfall=small.restriction, complete_within=0.0)
    return extent


def _with_best_objective(source: TreeSource) -> TreeSource | None:
    """None if the search was stopped before the graph held one whole tree."""
    best = next(ranked(source.forest, Selection(source.forest.graph)), None)
    if best is None:
        return None
    objective = source.problem.evaluate(source.tree(best))
    return replace(source, extent=source.extent._replace(best_objective=objective))


def _good_tree(problem: Problem, trees: list[Tree | None], settings: Settings) -> Tree:
    """The best of some trees that are at hand, or else that of a very short search."""
    tree = problem.best_of(*trees)
    if tree is None:
        quick = replace(settings, n_restarts=1, verbose=False)
        tree = search(problem, Strategy("local_search"), quick).result.tree
    return simplify(problem, tree or Tree.from_node(problem.fixed_top or Leaf()))


def _bare(tree: Tree) -> Tree:
    return replace(tree, labels=np.full(tree.n_nodes, MAJORITY), statistics=None)


def _top_of(node: Node, depth: int) -> Node:
    if isinstance(node, Leaf) or (depth <= _FREE_LEVELS and not node.split.pinned):
        return Leaf()
    return node._replace(left=_top_of(node.left, depth - 1), right=_top_of(node.right, depth - 1))
