"""Branch and bound over all thresholds, on the vectorised depth-two solver of `scan`."""

import time
from typing import NamedTuple

from optitrees.engines.exact.early_bounds import may_be_stopped
from optitrees.engines.exact.rare_classes import Simplified, without_rare_classes
from optitrees.engines.exact.search import Search, Work
from optitrees.engines.exact.support import bytes_needed, restriction, split_budget, unsupported
from optitrees.engines.exact.twin_columns import needed_columns
from optitrees.engines.exact.work_estimate import (
    STEPS_A_SECOND,
    estimate_work,
    least_work,
    work_with_errors,
)
from optitrees.engines.exact.worker import Shared
from optitrees.engines.scan.encoded import EncodedProblem
from optitrees.engines.scan.params import (
    ALL_BOUNDS,
    EARLY_BOUNDS,
    EQUAL_ROWS,
    INFINITE,
    RARE_CLASSES,
    TWIN_COLUMNS,
)
from optitrees.model.tree import Tree
from optitrees.problem.engine import Restriction, Result
from optitrees.problem.problem import Problem
from optitrees.runtime.settings import Settings
from optitrees.runtime.stop import StopFlag

__all__ = [
    "STEPS_A_SECOND",
    "bytes_needed",
    "estimate_work",
    "least_work",
    "may_be_stopped",
    "restriction",
    "search",
    "solve",
    "unsupported",
    "work_with_errors",
]

#: Setting up may take this long with no time left, so that a small table still gets its proof.
_GRACE_SECONDS = 0.1


def solve(problem: Problem, incumbent: Tree | None, settings: Settings) -> Result:
    return search(problem, incumbent, settings).result


class Searched(NamedTuple):
    result: Result
    work: Work
    #: Whether the search ended by itself, and not by the clock, Ctrl-C or `max_steps`.
    is_finished: bool


def search(
    problem: Problem,
    incumbent: Tree | None,
    settings: Settings,
    bounds: int = ALL_BOUNDS,
    max_steps: int | None = None,
) -> Searched:
    """As `solve`, with only some of the bounds or with a limit on the work, and count the work."""
    stop_flag = StopFlag()
    with stop_flag.catching():  # Within the threads, a stop is handled there, and loses nothing.
        return _search(problem, incumbent, settings, bounds, max_steps, stop_flag)
    return Searched(Result(incumbent, stop=stop_flag.reason), Work(), is_finished=False)


def _search(
    original: Problem,
    incumbent: Tree | None,
    settings: Settings,
    bounds: int,
    max_steps: int | None,
    stop_flag: StopFlag,
) -> Searched:
    grace = Settings(deadline=time.monotonic() + _GRACE_SECONDS)

    def check_time() -> None:
        if not grace.seconds_left:
            settings.check_time()

    simplify = without_rare_classes if bounds & RARE_CLASSES else Simplified
    problem, factor, offset = simplify(original)
    is_long = bounds & TWIN_COLUMNS and problem.depth_limit > 2
    features = needed_columns(problem.dataset) if is_long else None
    encoded = EncodedProblem(problem, bounds, check_time, features)
    if bounds & EQUAL_ROWS and problem.depth_limit > 1:
        encoded.leave_out_fixed_cost(problem)
    unit = encoded.family.unit
    start = INFINITE if incumbent is None else encoded.cost(incumbent)
    gap = int(min(settings.max_gap / factor, 1) * unit)
    early_bounds = bool(bounds & EARLY_BOUNDS) and may_be_stopped(problem, settings, max_steps)
    shared = Shared(encoded, problem.depth_limit, split_budget(problem))
    root_search = Search(shared, settings, stop_flag, max_steps)
    lower, cost, axis_tree = root_search.run(start, gap, early_bounds)
    is_better = cost < start and len(axis_tree) > 0
    tree = Tree.from_node(encoded.build(axis_tree)) if is_better else incumbent
    cost = cost if is_better else start
    rounding = encoded.family.rounding * (problem.split_limit + 1)
    bound = factor * (max(0, min(lower, cost) - rounding) + encoded.fixed_cost) / unit + offset
    result = Result(tree, bound, stop_flag.reason)
    if reason := restriction(problem):
        result = Result(tree, 0.0, stop_flag.reason, Restriction(bound, reason))
    return Searched(result, root_search.work, is_finished=lower + gap + rounding >= cost)
