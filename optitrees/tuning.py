"""The choice of the complexity penalty."""

from optitrees.problem.engine import Result, Settings
from optitrees.problem.problem import Problem


def choose_complexity(problem: Problem, settings: Settings) -> tuple[float, Result]:
    return 0.0, Result(None)
