"""The steps of a fit, in order: tune, solve, simplify, finalise and judge."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from optitrees.engines import repair
from optitrees.fit import solvers
from optitrees.fit.fixed_top import solve_below_top
from optitrees.fit.reduction import reduce_problem
from optitrees.fit.tuning import choose_complexity
from optitrees.model.tree import MAJORITY, Leaf, Tree
from optitrees.objectives.base import ALL_ROWS
from optitrees.problem.engine import Result
from optitrees.problem.finalise import finalise
from optitrees.problem.many_levels import crowded_columns
from optitrees.problem.problem import InfeasibleError, Problem
from optitrees.problem.simplify import simplify
from optitrees.problem.verdict import Verdict, judge
from optitrees.runtime.restarts import sending_once
from optitrees.runtime.settings import Settings
from optitrees.runtime.stop import Stop, StopFlag

#: The share of a time limit that choosing the complexity may use.
_TUNING_SHARE = 0.5
#: Where a tree must be repaired, the share that the search of the relaxed problem may use.
_FREE_SHARE = 0.7


class Strategy(NamedTuple):
    """Which solver runs, and whether the fit first guards against fitting noise."""

    solver: str = "auto"
    #: True for ``complexity="auto"``: choose it by validation, and pool columns of many levels.
    tunes: bool = False
    highest_complexity: float = math.inf


class Solved(NamedTuple):
    #: With the complexity that was used.
    problem: Problem
    result: Result
    #: The solver that ran last.
    solver: str


class Fitted(NamedTuple):
    tree: Tree
    verdict: Verdict
    complexity: float
    solver: str
    stop: Stop | None


class Posed(NamedTuple):
    """An estimator's problem on some rows, and how an estimator takes on any tree for it."""

    problem: Problem
    keep: Callable[[Any, Fitted], None]


def fit_tree(problem: Problem, strategy: Strategy, settings: Settings) -> Fitted:
    """The final tree of a problem, with its verdict. After a stop it is the best tree so far."""
    problem, result, solver = search(problem, strategy, settings)
    tree = result.tree or problem.best_of(Tree.from_node(problem.fixed_top or Leaf()))
    if tree is None and result.stop == "interrupted":
        raise KeyboardInterrupt
    if tree is None:
        raise InfeasibleError(
            "No tree that meets min_recall was found within time_limit. Allow more time, or "
            "lower the floors."
        )
    if problem.directions is None:
        tree = finalise(problem.dataset, simplify(problem, tree), problem.objective)
    else:  # the repair has pruned the tree, by the cost with pooled leaves
        tree = _with_pooled_leaves(problem, finalise(problem.dataset, tree, problem.objective))
    verdict = judge(problem, tree, result, settings.max_gap)
    return Fitted(tree, verdict, problem.complexity, solver, result.stop)


@sending_once()
def search(problem: Problem, strategy: Strategy, settings: Settings) -> Solved:
    """Choose the complexity if asked, and run the engines."""
    if problem.relaxed is not problem:
        return _search_and_repair(problem, strategy, settings)
    reduction = reduce_problem(replace(problem, fixed_top=None), strategy.tunes)
    solvers.check_supported(strategy.solver, reduction.problem)
    greedy = tuned = result = Result(None)
    solver, stop_flag = "local_search", StopFlag()
    with stop_flag.catching():  # Ctrl-C between two engines
        greedy = reduction.restore(solvers.greedy_if_short_of_time(reduction.problem, settings))
        if strategy.tunes and greedy.stop != "interrupted":
            chosen, tuned = choose_complexity(problem, settings.with_share_of_time(_TUNING_SHARE))
            problem = replace(problem, complexity=min(chosen, strategy.highest_complexity))
        if "interrupted" in (greedy.stop, tuned.stop):
            raise KeyboardInterrupt
        if problem.fixed_top is not None:
            solve = functools.partial(_solve_part, strategy)
            result, solver = solve_below_top(problem, solve, settings)
        else:
            reduced = reduction.to_solve(problem.complexity)
            settings = settings.with_gap_in_units_of(reduction.factor)
            result, solver = solvers.solve(strategy.solver, reduced, settings)
            result = reduction.restore(result)
            if reduction.problem.dataset is problem.dataset:  # later steps can use the merged rows
                problem = reduced
    if strategy.solver == "auto":  # which promises no proof, and so owes no word on a partial one
        result = replace(result, restriction=None)
    if stop := stop_flag.reason or result.stop:
        pruned = greedy.tree and simplify(problem, greedy.tree)
        result = replace(result, tree=problem.best_of(result.tree, tuned.tree, pruned))
    return Solved(problem, replace(result, stop=stop or tuned.stop), solver)


def _solve_part(strategy: Strategy, part: Problem, settings: Settings) -> solvers.Solution:
    reduction = reduce_problem(part, strategy.tunes)
    settings = settings.with_gap_in_units_of(reduction.factor)
    result, solver = solvers.solve(strategy.solver, reduction.to_solve(part.complexity), settings)
    return solvers.Solution(reduction.restore(result), solver)


def _search_and_repair(problem: Problem, strategy: Strategy, settings: Settings) -> Solved:
    """A bound without the constraint holds with it, since the constraint only removes trees."""
    free = search(problem.relaxed, strategy, settings.with_share_of_time(_FREE_SHARE))
    problem = replace(problem, complexity=free.problem.complexity)
    left_alone = crowded_columns(problem.dataset) if strategy.tunes else []
    features = [j for j in range(problem.dataset.n_features) if j not in left_alone]
    return Solved(problem, repair.improve(problem, free.result, features, settings), free.solver)


def _with_pooled_leaves(problem: Problem, tree: Tree) -> Tree:
    """Give a finalised tree its monotone predictions. Its counts and sums stay as observed."""
    assert tree.statistics is not None
    objective, statistics = problem.objective, tree.statistics
    sums = objective.sums(problem.dataset, ALL_ROWS, problem.leaves(tree), tree.n_nodes)
    pooled = problem.pooled(tree, tree.summed_upwards(sums))
    if statistics.values is not None:
        values = np.asarray(objective.leaf_value(pooled), np.float64).reshape(tree.n_nodes, -1)
        statistics = statistics._replace(values=values)
    labels = objective.labels(pooled, np.full(tree.n_nodes, MAJORITY))
    return replace(tree, labels=labels, statistics=statistics)
