"""`OptimalTreeClassifier`: parameters in, wiring, fitted attributes out."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from optitrees import solvers
from optitrees.estimator import TreeEstimator
from optitrees.model.tree import MAX_DEPTH, Leaf, Tree
from optitrees.problem.engine import Result, Settings
from optitrees.problem.finish import finish
from optitrees.problem.objective import CRITERIA
from optitrees.problem.problem import InfeasibleError, Problem
from optitrees.problem.simplify import simplify
from optitrees.problem.training import per_class, training_data
from optitrees.problem.verdict import judge
from optitrees.tuning import choose_complexity

_POSITIVE = Interval(Integral, 1, None, closed="left")


class OptimalTreeClassifier(TreeEstimator):
    """A decision tree that is optimised as a whole, and says whether it is proven best.

    The objective is the weighted mean loss plus `complexity` times the number of splits.

    Parameters
    ----------
    max_depth : int, default=3
        The most splits between the root and a leaf, up to 32.
    split : {"axis", "hyperplane"}, default="axis"
        Whether a split asks about one column, or may ask about a weighted sum of columns.
    solver : {"auto", "local_search", "exact", "highs", "cp_sat"}, default="auto"
        ``"auto"`` proves the tree optimal with the exact search where that is cheap, and else
        uses local search.
    criterion : {"misclassification", "gini", "entropy"}, default="misclassification"
        The loss of a leaf. Entropy is in bits.
    complexity : "auto" or float, default="auto"
        The price of a split, or of each column in a hyperplane. ``"auto"`` chooses it on
        validation rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf, or the least share of all rows.
    max_splits : int, optional
        The most splits in the whole tree.
    max_hyperplane_features : int, optional
        The most columns in one hyperplane.
    max_features_used : int, optional
        The most distinct columns in the whole tree.
    min_recall : mapping from class to float, optional
        The least share of each named class that the tree must predict correctly in training.
    formulation : {"auto", "paper", "tight"}, default="auto"
        The mixed-integer model, for ``"highs"`` and ``"cp_sat"``.
    class_weight : mapping from class to float, or "balanced", optional
        Multiplies the sample weights.
    categorical_features : "from_dtype" or list, default="from_dtype"
        Text, category and boolean columns are always categorical. List further columns by name,
        by position or as a mask.
    n_restarts : int, default=100
        Starts of the local search.
    time_limit : float, optional
        Seconds for the whole fit, after which the best tree so far is kept.
    n_jobs : int, optional
        Threads; -1 is all cores. The tree does not depend on it.
    random_state : int or RandomState, optional
        Seeds the restarts and the choice of validation rows.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    status_ : {"optimal", "restricted", "heuristic", "time_limit", "interrupted"}
        ``"optimal"`` is a proof: exact for error counts with whole weights and no penalty, and
        else to within 1e-7. ``"restricted"`` is a proof within a family that a warning names.
    objective_ : float
        The objective of the tree, on the training rows.
    lower_bound_ : float
        No tree that the parameters allow has a lower objective.
    gap_ : float
        ``objective_ - lower_bound_``.
    complexity_ : float
        The price of a split that was used.
    solver_ : str
        The solver that ran last.
    classes_, feature_importances_, tree_, n_features_in_, feature_names_in_
        As in scikit-learn's trees.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = OptimalTreeClassifier(max_depth=2, complexity=0).fit(X, y)
    >>> model.status_, model.score(X, y)
    ('optimal', 0.96)
    """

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
        "min_recall": [None, Mapping],
        "formulation": [StrOptions({"auto", "paper", "tight"})],
        "class_weight": [None, Mapping, StrOptions({"balanced"})],
        "n_restarts": [_POSITIVE],
        "time_limit": [None, Interval(Real, 0, math.inf, closed="both")],
        "n_jobs": [None, _POSITIVE, Interval(Integral, None, -1, closed="right")],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        *,
        max_depth: int = 3,
        split: str = "axis",
        solver: str = "auto",
        criterion: str = "misclassification",
        complexity: float | str = "auto",
        min_samples_leaf: float = 1,
        max_splits: int | None = None,
        max_hyperplane_features: int | None = None,
        max_features_used: int | None = None,
        min_recall: Mapping[Any, float] | None = None,
        formulation: str = "auto",
        class_weight: Mapping[Any, float] | str | None = None,
        categorical_features: Any = "from_dtype",
        n_restarts: int = 100,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.max_depth = max_depth
        self.split = split
        self.solver = solver
        self.criterion = criterion
        self.complexity = complexity
        self.min_samples_leaf = min_samples_leaf
        self.max_splits = max_splits
        self.max_hyperplane_features = max_hyperplane_features
        self.max_features_used = max_features_used
        self.min_recall = min_recall
        self.formulation = formulation
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.n_restarts = n_restarts
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the tree.

        At Ctrl-C the estimator is left fitted with the best tree so far, and the interrupt goes on.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            Numbers, text, categories and booleans, with or without missing values.
        y : array of shape (rows,)
            Class labels.
        sample_weight : array of shape (rows,), optional
            A whole weight acts as that many copies of the row. Rows of weight zero are dropped.
        """
        self._validate_params()
        settings = self._settings()
        problem, classes = self._problem(X, y, sample_weight)
        solvers.check_supported(self.solver, problem)
        problem, result, solver = self._search(problem, settings)
        tree = result.tree or problem.best_of(Tree.from_node(Leaf()))
        if tree is not None:
            tree = finish(problem.dataset, simplify(problem, tree))
            self.objective_, self.lower_bound_, self.status_ = judge(problem, tree, result)
            self.gap_ = self.objective_ - self.lower_bound_
            self.complexity_, self.solver_ = problem.complexity, solver
            self._set_model(problem.dataset.schema, classes, tree)
        if result.stop == "interrupted":
            raise KeyboardInterrupt
        if tree is None:
            raise InfeasibleError(
                "No tree that meets min_recall was found within time_limit. Allow more time, or "
                "lower the floors."
            )
        return self

    def _search(self, problem: Problem, settings: Settings) -> tuple[Problem, Result, str]:
        """The problem with its complexity chosen, the best result for it, and whose that is."""
        tuned = Result(None)
        try:
            if self.complexity == "auto":
                complexity, tuned = choose_complexity(problem, settings.with_share_of_time(0.5))
                problem = replace(problem, complexity=complexity)
                if tuned.stop == "interrupted":
                    return problem, tuned, "local_search"
            problem = _merged(problem)
            result, solver = solvers.solve(self.solver, problem, settings)
        except KeyboardInterrupt:  # between two engines
            return problem, replace(tuned, stop="interrupted"), "local_search"
        if result.stop:
            result = replace(result, tree=problem.best_of(result.tree, tuned.tree))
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

    def _problem(self, X: Any, y: Any, sample_weight: Any) -> tuple[Problem, NDArray[Any]]:
        dataset, classes = training_data(
            X, y, sample_weight, self.class_weight, self.categorical_features
        )
        least = self.min_samples_leaf
        floors = per_class("min_recall", self.min_recall or {}, classes, default=0.0)
        if floors.max() > 1:
            raise ValueError(f"min_recall holds shares, from 0 to 1, but it is {self.min_recall}.")
        problem = Problem(
            dataset,
            max_depth=int(self.max_depth),
            criterion=self.criterion,
            complexity=0.0 if self.complexity == "auto" else float(self.complexity),
            min_samples_leaf=int(least) if least >= 1 else math.ceil(least * dataset.n_rows),
            max_splits=_optional_int(self.max_splits),
            max_features_used=_optional_int(self.max_features_used),
            min_recall=floors if np.any(floors) else None,
            hyperplanes=self.split == "hyperplane",
            max_hyperplane_features=_optional_int(self.max_hyperplane_features),
        )
        return problem, classes


def _merged(problem: Problem) -> Problem:
    if problem.min_samples_leaf > 1:
        return problem
    return replace(problem, dataset=problem.dataset.merged())


def _optional_int(value: int | None) -> int | None:
    return None if value is None else int(value)
