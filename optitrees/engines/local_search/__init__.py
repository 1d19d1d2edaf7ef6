"""Local search with random restarts."""

from optitrees.model.tree import Tree
from optitrees.problem.engine import Result, Settings
from optitrees.problem.problem import Problem


def unsupported(problem: Problem) -> str | None:
    return None


def solve(problem: Problem, incumbent: Tree | None, settings: Settings) -> Result:
    return Result(incumbent)
