"""The parameters that the estimators share, and how they become a problem and its settings."""

import math
import time
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar

from sklearn.utils import check_random_state
from sklearn.utils._param_validation import (
    Interval,
    RealNotInt,
    StrOptions,
    validate_parameter_constraints,
)

from optitrees import solvers
from optitrees.engines.local_search.restarts import sending_once
from optitrees.estimator import TreeEstimator
from optitrees.model.arrays import Floats
from optitrees.model.tree import MAX_DEPTH
from optitrees.problem.dataset import Dataset
from optitrees.problem.engine import Result, Settings
from optitrees.problem.objective import CRITERIA
from optitrees.problem.problem import Problem
from optitrees.problem.simplify import simplify
from optitrees.tuning import choose_complexity

_POSITIVE = Interval(Integral, 1, None, closed="left")


class SearchEstimator(TreeEstimator):
    """A tree estimator with the parameters below, which each subclass takes in its constructor."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "max_depth": [Interval(Integral, 0, MAX_DEPTH, closed="both")],
        "split": [StrOptions({"axis", "hyperplane"})],
        "solver": [StrOptions({"auto", *solvers.ENGINES})],
        "criterion": [StrOptions(set(CRITERIA))],
        "complexity": [StrOptions({"auto"}), Interval(Real, 0, None, closed="left")],
        "min_samples_leaf": [_POSITIVE, Interval(RealNotInt, 0, 1, closed="neither")],
        "max_splits": [None, Interval(Integral, 0, None, closed="left")],
        "max_hyperplane_features": [None, _POSITIVE],
        "max_features_used": [None, _POSITIVE],
        "formulation": [StrOptions({"auto", "paper", "tight"})],
        "n_restarts": [_POSITIVE],
        "time_limit": [None, Interval(Real, 0, math.inf, closed="both")],
        "n_jobs": [None, _POSITIVE, Interval(Integral, None, -1, closed="right")],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def _validate_params(self) -> None:
        """Check only what is not a default. Checking all is a fifth of a small fit."""
        defaults = type(self).__init__.__kwdefaults__ or {}
        given = {
            name: value
            for name, value in vars(self).items()
            if value is not defaults.get(name, self)
        }
        validate_parameter_constraints(self._parameter_constraints, given, type(self).__name__)

    @sending_once()
    def _search(
        self, problem: Problem, settings: Settings, highest_price: float = math.inf
    ) -> tuple[Problem, Result, str]:
        """The problem with its complexity chosen, the best result for it, and whose that is."""
        greedy = tuned = Result(None)
        try:
            greedy = solvers.greedy_if_short_of_time(problem, settings)
            if greedy.stop == "interrupted":
                return problem, greedy, "local_search"
            if self.complexity == "auto":
                complexity, tuned = choose_complexity(problem, settings.with_share_of_time(0.5))
                problem = replace(problem, complexity=min(complexity, highest_price))
            result, solver = tuned, "local_search"
            if tuned.stop != "interrupted":
                problem = merged(problem)
                result, solver = solvers.solve(self.solver, problem, settings)
        except KeyboardInterrupt:  # between two engines
            result, solver = Result(None, stop="interrupted"), "local_search"
        if result.stop:
            pruned = greedy.tree and simplify(problem, greedy.tree)
            result = replace(result, tree=problem.best_of(result.tree, tuned.tree, pruned))
        return problem, replace(result, stop=result.stop or tuned.stop), solver

    def _settings(self) -> Settings:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        limit = math.inf if self.time_limit is None else self.time_limit
        return Settings(
            deadline=time.monotonic() + limit,
            n_jobs=self.n_jobs,
            n_restarts=int(self.n_restarts),
            seed=int(seed),
            formulation=self.formulation,
            verbose=bool(self.verbose),
        )

    def _limited(self, dataset: Dataset, min_recall: Floats | None) -> Problem:
        least = self.min_samples_leaf
        return Problem(
            dataset,
            max_depth=int(self.max_depth),
            criterion=self.criterion,
            complexity=0.0 if self.complexity == "auto" else float(self.complexity),
            min_samples_leaf=int(least) if least >= 1 else math.ceil(least * dataset.n_rows),
            max_splits=_optional_int(self.max_splits),
            max_features_used=_optional_int(self.max_features_used),
            min_recall=min_recall,
            hyperplanes=self.split == "hyperplane",
            max_hyperplane_features=_optional_int(self.max_hyperplane_features),
        )


def merged(problem: Problem) -> Problem:
    if problem.min_samples_leaf > 1:
        return problem
    return replace(problem, dataset=problem.dataset.merged())


def _optional_int(value: int | None) -> int | None:
    return None if value is None else int(value)
