"""Which engines run, in which order, and what each hands to the next."""

import functools
import importlib
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from optitrees.engines import exact, local_search
from optitrees.engines.local_search import greedy_tree
from optitrees.problem.engine import Engine, Result
from optitrees.problem.problem import InfeasibleError, Problem
from optitrees.runtime.restarts import run_restarts
from optitrees.runtime.settings import Settings

#: Modules by name, so that a solver's libraries load when it is first used.
ENGINES = {
    "local_search": "optitrees.engines.local_search",
    "exact": "optitrees.engines.exact",
    "highs": "optitrees.engines.mio.highs",
    "cp_sat": "optitrees.engines.mio.cp_sat",
}

#: `solver="auto"` tries for a proof up to this estimate of its steps on pure noise.
_CHEAP_PROOF = 3e10
#: It gives up after these steps, which take under two seconds, and as many again as take about as
#: long as local search.
_SPARE_STEPS = 8e8
#: It also tries if a first tree's errors suggest up to this many times the steps that it may take.
_TIMES_THE_STEPS = 4
#: Beyond so many steps a table is too large for the processor's caches. The steps of a proof are
#: then slower, and local search needs fewer than estimated, so only this share of the rest counts.
_STEPS_IN_FULL, _SHARE_BEYOND = 2e9, 1 / 6
#: With the interpreter and the cache of nodes, a proof that it starts then stays under 1 GB.
_MOST_BYTES = 400e6
#: The share of the exact search's least work that its warm start may cost, and of a time limit.
_WARM_START_SHARE, _WARM_START_TIME = 0.1, 1 / 3
_MIO_RESTARTS = 100
#: Time is short if fewer seconds are left than this for each cell and level: some 50 greedy trees.
_SHORT_TIME = 2e-6


class Solution(NamedTuple):
    result: Result
    solver: str


def load(solver: str) -> None:
    """Import a solver's libraries now, so that this is not charged to a time limit."""
    if solver != "auto":
        _engine(solver)


def check_supported(solver: str, problem: Problem) -> None:
    """Refuse, before any work, what the solver cannot do."""
    reason = _engine("local_search" if solver == "auto" else solver).unsupported(problem)
    if reason is None:
        return
    able = [f"solver={name!r}" for name in ENGINES if _engine(name).unsupported(problem) is None]
    advice = f"Use {' or '.join(able)}." if able else "No other solver can."
    raise ValueError(f"solver={solver!r} cannot handle {reason}. {advice}")


def greedy_if_short_of_time(problem: Problem, settings: Settings) -> Result:
    """A tree to fall back on, grown before the time is cut into stages too short for one."""
    work = problem.dataset.ranks.size * problem.depth_limit
    if settings.seconds_left >= _SHORT_TIME * work:
        return Result(None)
    once = replace(settings, n_restarts=1, verbose=False)
    batch = run_restarts(functools.partial(greedy_tree, problem), once)
    return Result(batch.results[0], stop=batch.stop)


def solve(solver: str, problem: Problem, settings: Settings) -> Solution:
    """Run local search, and then the proving engine, if there is one, from its tree."""
    if solver == "auto" and problem.hyperplanes:
        return Solution(_planes_after_proof(problem, settings), "local_search")
    if solver == "auto" and (solution := _prove_if_cheap(problem, settings)):
        return solution
    if solver in ("auto", "local_search"):
        return Solution(local_search.solve(problem, None, settings), "local_search")
    restarts = _restarts_before_exact(problem, settings) if solver == "exact" else _MIO_RESTARTS
    start = _warm_start(problem, settings, restarts)
    if start.stop == "interrupted":
        return Solution(start, solver)
    return Solution(_engine(solver).solve(problem, start.tree, settings), solver)


def _prove_if_cheap(problem: Problem, settings: Settings) -> Solution | None:
    """None if neither the table's shape nor a first tree's errors make a proof look cheap."""
    if _is_cheap_to_prove(problem):
        start = _warm_start(problem, settings, _restarts_before_exact(problem, settings))
        return _prove_or_fall_back(problem, start, settings)
    if _is_cheap_with_errors(problem, 0.0, settings):
        start = _warm_start(problem, settings, 1)
        share = problem.evaluate(start.tree) if start.tree else 1.0
        if start.stop == "interrupted" or _is_cheap_with_errors(problem, share, settings):
            return _prove_or_fall_back(problem, start, settings)
    return None


def _prove_or_fall_back(problem: Problem, start: Result, settings: Settings) -> Solution:
    """No estimate can tell a quick proof from a slow one, so the proof has a budget of work.

    That is counted in steps, so the outcome depends neither on the machine nor on `n_jobs`.
    """
    if start.stop == "interrupted":
        return Solution(start, "exact")
    max_steps = _steps_for_proof(problem, settings)
    tried, _, is_finished = exact.search(problem, start.tree, settings, max_steps=max_steps)
    if is_finished or tried.stop:
        return Solution(tried, "exact")
    result = local_search.solve(problem, tried.tree, settings)
    return Solution(replace(result, lower_bound=tried.lower_bound), "local_search")


def _steps_for_proof(problem: Problem, settings: Settings) -> int:
    steps = settings.n_restarts * _steps_of_restart(problem)
    return int(_SPARE_STEPS + min(steps, _STEPS_IN_FULL + _SHARE_BEYOND * steps))


def _steps_of_restart(problem: Problem) -> float:
    """A low estimate of one restart of local search, which is quicker on columns of few values."""
    data = problem.dataset
    steps_per_row = np.where(data.n_values > 16, 30, 7).sum() * problem.depth_limit
    return float(1e6 + data.n_rows * steps_per_row)


def _is_cheap_to_prove(problem: Problem) -> bool:
    return _can_prove(problem) and exact.estimate_work(problem) <= _CHEAP_PROOF


def _is_cheap_with_errors(problem: Problem, share: float, settings: Settings) -> bool:
    """A table that is too large to prove on pure noise can be quick if a tree errs on few rows.

    That does not hold under a leaf size. A proof that the clock ends would leave local search no
    time, so it must also look short beside the time left.
    """
    if problem.min_samples_leaf > 1 or not _can_prove(problem):
        return False
    steps = _TIMES_THE_STEPS * _steps_for_proof(problem, settings)
    most = min(steps, settings.seconds_left * exact.STEPS_A_SECOND)
    is_small = exact.bytes_needed(problem) <= _MOST_BYTES
    return is_small and exact.work_with_errors(problem, share) <= most


def _can_prove(problem: Problem) -> bool:
    """The subsets of levels that a restricted search leaves out may be the best."""
    return exact.unsupported(problem) is None and not exact.restriction(problem)


def _planes_after_proof(problem: Problem, settings: Settings) -> Result:
    """With no penalty, planes must not lose to the axis tree, which ``"auto"`` may prove best."""
    axis_problem, axis = replace(problem, hyperplanes=False), Result(None)
    if problem.complexity == 0:
        tried = _prove_if_cheap(axis_problem, settings.with_share_of_time(0.3))
        axis = tried.result if tried else axis
    if axis.stop == "interrupted":
        return Result(axis.tree, stop=axis.stop)  # its bound is for axis trees only
    result = local_search.solve(problem, axis.tree, settings)
    return replace(result, stop=result.stop or axis.stop)


def _engine(solver: str) -> Engine:
    return cast(Engine, importlib.import_module(ENGINES[solver]))


def _restarts_before_exact(problem: Problem, settings: Settings) -> float:
    """As many as cannot slow the proof much, and at least one if the proof may be long."""
    data, depth = problem.dataset, problem.depth_limit
    if depth <= 2:  # the search's first pass finds a good tree sooner
        return 0
    restart_work = 2e6 + 200.0 * data.n_rows * data.n_features * depth
    affordable = _WARM_START_SHARE * exact.least_work(problem) / restart_work
    is_long = exact.estimate_work(problem) > _CHEAP_PROOF or exact.may_be_stopped(problem, settings)
    return max(affordable, is_long)


def _warm_start(problem: Problem, settings: Settings, most_restarts: float) -> Result:
    settings = replace(settings, n_restarts=int(min(settings.n_restarts, most_restarts)))
    if settings.n_restarts == 0:
        return Result(None)
    try:
        return local_search.solve(problem, None, settings.with_share_of_time(_WARM_START_TIME))
    except InfeasibleError:  # not a proof: the next engine may yet find a tree
        return Result(None)
