"""Branch and bound over all thresholds, on the vectorised depth-two solver."""

from optitrees.engines.exact.scope import estimate_work, least_work, restriction, unsupported
from optitrees.engines.exact.search import Search
from optitrees.engines.scan.rules import ALL_BOUNDS, INFINITE
from optitrees.engines.scan.space import Space
from optitrees.model.tree import Tree
from optitrees.problem.engine import Restriction, Result, Settings
from optitrees.problem.problem import Problem

__all__ = ["estimate_work", "least_work", "restriction", "solve", "unsupported"]


def solve(
    problem: Problem, incumbent: Tree | None, settings: Settings, bounds: int = ALL_BOUNDS
) -> Result:
    try:
        space = Space(problem, bounds)
        cap = INFINITE if incumbent is None else space.cost(incumbent)
    except KeyboardInterrupt:
        return Result(incumbent, stop="interrupted")
    search = Search(space, settings)
    lower, cost, plan = search.run(problem.depth_limit, problem.split_limit, cap)
    tree = Tree.from_node(space.build(plan)) if cost < cap else incumbent
    bound = min(lower, cost, cap) / space.unit
    if reason := restriction(problem):
        return Result(tree, 0.0, search.crew.stop, Restriction(bound, reason))
    return Result(tree, bound, search.crew.stop)
