"""One restart with splits on single columns."""

import math
from dataclasses import replace

import numpy as np

from optitrees.engines.local_search.climber import Climber
from optitrees.engines.local_search.coarse import coarsened
from optitrees.engines.local_search.floors import climb_under_floors
from optitrees.engines.local_search.restarts import Candidate, Halt
from optitrees.model.tree import Tree
from optitrees.problem.problem import Problem


class AxisRestart:
    """The job that descends from a greedy tree. Restart 0 starts from CART's, so is never worse."""

    def __init__(self, problem: Problem) -> None:
        self.exact, self.coarse = problem, coarsened(problem)

    def __call__(
        self, index: int, rng: np.random.Generator, halt: Halt, complexity: float | None = None
    ) -> Candidate:
        problem = self.coarse if index else self.exact
        if complexity is not None:
            problem = replace(problem, complexity=complexity)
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


def greedy_tree(problem: Problem, index: int, rng: np.random.Generator, halt: Halt) -> Tree:
    """The job that grows CART's tree on binned columns, which is the quickest tree worth having."""
    climber = Climber(coarsened(problem), rng, halt)
    climber.grow(
        problem.dataset.n_features, "entropy" if problem.criterion == "entropy" else "gini"
    )
    return Tree.from_node(climber.root())
