"""The engine: many restarts, and the best of their trees."""

import functools
import math

from optitrees.engines.local_search.axis import axis_restart
from optitrees.engines.local_search.restarts import Candidate, Job, run_restarts
from optitrees.model.tree import Tree
from optitrees.problem.engine import Result, Settings
from optitrees.problem.problem import InfeasibleError, Problem


def unsupported(problem: Problem) -> str | None:
    return None


def restart_job(problem: Problem) -> Job[Candidate]:
    return functools.partial(axis_restart, problem)


def solve(problem: Problem, incumbent: Tree | None, settings: Settings) -> Result:
    batch = run_restarts(restart_job(problem), settings)
    ranked = sorted(
        batch.results, key=lambda found: (round(found.objective, 12), found.tree.n_terms)
    )
    allowed = (
        found.tree
        for found in ranked
        if found.objective < math.inf and not problem.violations(found.tree)
    )
    tree = problem.best_of(next(allowed, None), incumbent)
    if tree is None and batch.stop is None:
        raise InfeasibleError(_explain(problem))
    return Result(tree, stop=batch.stop)


def _explain(problem: Problem) -> str:
    limits = [f"max_depth={problem.max_depth}"]
    for name, default in (
        ("max_splits", None),
        ("max_features_used", None),
        ("min_samples_leaf", 1),
    ):
        if getattr(problem, name) != default:
            limits.append(f"{name}={getattr(problem, name)}")
    return (
        f"Local search found no tree that meets min_recall with {', '.join(limits)}. Lower the "
        "floors or allow a larger tree. On a small table, solver='cp_sat' can prove whether one "
        "exists."
    )
