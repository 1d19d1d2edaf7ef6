"""One restart with splits on single columns."""

import functools
import math

import numpy as np

from optitrees.engines.local_search.climber import Climber
from optitrees.engines.local_search.coarse import coarsened
from optitrees.engines.local_search.floors import climb_under_floors
from optitrees.engines.local_search.restarts import Candidate, Halt, Job
from optitrees.problem.problem import Problem


def restart_job(problem: Problem) -> Job[Candidate]:
    return functools.partial(_restart, problem, coarsened(problem))


def _restart(
    exact: Problem, coarse: Problem, index: int, rng: np.random.Generator, halt: Halt
) -> Candidate:
    """Descend from a greedy tree. Restart 0 starts from CART's, and so is never worse."""
    problem = coarse if index else exact
    n_features = problem.dataset.n_features
    n_columns = n_features if index == 0 else math.ceil(n_features ** rng.uniform(0, 0.8))
    climber = Climber(problem, rng, halt)
    if problem.recall_needed.any():
        return climb_under_floors(climber, n_columns, rng, halt)
    climber.grow(n_columns, "entropy" if problem.criterion == "entropy" else "gini")
    if index % 2:  # splits that do not pay yet get the chance to
        climber.descend(complexity=0)
    climber.descend()
    return climber.candidate()
