"""Branch and bound over all thresholds."""

from optitrees.problem.problem import Problem


def unsupported(problem: Problem) -> str | None:
    return "any problem before its search is added"


def is_restricted(problem: Problem) -> bool:
    return False


def estimate_work(problem: Problem) -> float:
    return float("inf")
