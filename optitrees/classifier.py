"""`OptimalTreeClassifier`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from optitrees.base.class_editing import EditableClassifier
from optitrees.fit import parameters
from optitrees.fit.allowed import MAPPING, NONE, check_parameters, one_of
from optitrees.fit.pipeline import Fitted, Posed, fit_tree
from optitrees.fit.tuning import choose_complexity
from optitrees.model.arrays import Floats, Ints
from optitrees.model.node_rows import filled
from optitrees.model.pooled_leaves import pooled_sums
from optitrees.objectives import CRITERIA
from optitrees.objectives.classification import MISCLASSIFICATION
from optitrees.problem.outcome import warn_if_never_predicted
from optitrees.problem.problem import Problem
from optitrees.problem.training import per_class, training_data

_ALLOWED = (
    parameters.SHARED
    | parameters.CONSTRAINTS
    | parameters.MAX_GAP
    | {
        "criterion": [one_of(CRITERIA)],
        "min_recall": [MAPPING, NONE],
        "class_weight": [MAPPING, one_of(["balanced"]), NONE],
    }
)


class OptimalTreeClassifier(EditableClassifier):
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
        validation rows, and keeps a text column of many levels from fitting noise.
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
    thresholds : mapping from column to list or float, optional
        The only cut-offs of a column: a list, or a step whose multiples they are. A cut-off c asks
        ``x >= c``.
    fixed_splits : mapping from path to condition, optional
        The top of the tree, such as ``{"": ("age", ">=", 65), "n": ("sex", "==", "F")}``. A path is
        the answers from the root, and a missing value answers no. The rest is optimised.
    monotonic_cst : mapping from column to int, or array of int, optional
        For two classes: 1 if a higher value may never lower the probability of the second class,
        -1 if it may never raise it, else 0. It holds for every possible row. The tree is
        ``"optimal"`` if it is as good as the best tree without this constraint.
    max_gap : float, default=0.0
        Stop the exact search once the tree is proven to be within this distance of the best
        objective, with the status ``"within_gap"``. 0.01 is one point of training error.

    Attributes
    ----------
    status_ : {"optimal", "within_gap", "restricted", "heuristic", "time_limit", "interrupted"}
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
    tree_ : Tree
        The nodes, with their ``splits`` and ``counts``. It is not scikit-learn's tree structure.
    classes_, feature_importances_, n_features_in_, feature_names_in_
        As in scikit-learn's trees.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = OptimalTreeClassifier(max_depth=2, complexity=0).fit(X, y)
    >>> model.status_, model.score(X, y)
    ('optimal', 0.96)
    """

    #: Of `monotonic_cst`, for each column.
    _direction: Ints | None = None
    _saved_attributes: ClassVar[Mapping[str, Any]] = {"_direction": np.ndarray}
    _added_parameters = (*parameters.CONSTRAINTS, "max_gap")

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
        thresholds: Mapping[Any, Any] | None = None,
        fixed_splits: Mapping[str, Any] | None = None,
        monotonic_cst: Any = None,
        max_gap: float = 0.0,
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
        self.thresholds = thresholds
        self.fixed_splits = fixed_splits
        self.monotonic_cst = monotonic_cst
        self.max_gap = max_gap

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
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
        groups : array of shape (rows,), optional
            Rows with the same value, such as one patient's, stay in one fold while the complexity
            is chosen.
        """
        self._check_parameters()
        settings = parameters.settings_of(self)
        problem, keep = self._pose(X, y, sample_weight, groups)
        fitted = fit_tree(problem, parameters.strategy_of(self), settings)
        keep(self, fitted)
        if fitted.stop == "interrupted":
            raise KeyboardInterrupt
        if problem.objective is MISCLASSIFICATION or not fitted.tree.n_splits:
            warn_if_never_predicted(self.classes_, fitted.tree, problem.split_limit + 1)
        return self

    def _check_parameters(self) -> None:
        check_parameters(self, _ALLOWED)

    def _pose(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Posed:
        problem, classes = _problem(self, X, y, sample_weight, groups)

        def keep(model: Self, fitted: Fitted) -> None:
            model._set_outcome(fitted.verdict, fitted.complexity, fitted.solver)
            model._set_model(problem.dataset.schema, classes, fitted.tree)
            model.__dict__.pop("_direction", None)
            if problem.directions is not None:
                model._direction = problem.directions

        return Posed(problem, keep)

    def _class_shares(self) -> Floats:
        weights = filled(self.tree_, self.tree_.weights)
        if self._direction is not None:
            ratio = weights.sum(axis=1), weights[:, -1]
            weights = pooled_sums(self.tree_, self.schema_, self._direction, weights, *ratio)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def write_model(
        self, X: Any, y: Any, path: str | os.PathLike[str], sample_weight: Any = None
    ) -> None:
        """Write the mixed-integer program of this fit, for another solver. Nothing is fitted.

        The program's optimum is the least `objective_`. With ``complexity="auto"`` the price is
        first chosen as in `fit`.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        path : str or path
            Ends in ``.lp`` or ``.mps``, which chooses the format.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> model = OptimalTreeClassifier(max_depth=1, complexity=0)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "tree.lp")
        ...     model.write_model([[1], [2], [3]], [0, 0, 1], path)
        ...     "sends(0_c0_v1)" in path.read_text()
        True
        """
        from optitrees.engines.mio import files  # Pyomo loads on first use

        check_parameters(self, _ALLOWED)
        problem, _ = _problem(self, X, y, sample_weight)
        files.check_writable(problem, path)
        if self.complexity == "auto":
            complexity, tuned = choose_complexity(problem, parameters.settings_of(self))
            if tuned.stop == "interrupted":
                raise KeyboardInterrupt
            problem = replace(problem, complexity=complexity)
        files.write_model(problem, path, self.formulation)


def _problem(
    model: OptimalTreeClassifier, X: Any, y: Any, sample_weight: Any, groups: Any = None
) -> tuple[Problem, NDArray[Any]]:
    dataset, classes = training_data(
        X, y, sample_weight, model.class_weight, model.categorical_features, groups
    )
    floors = per_class("min_recall", model.min_recall or {}, classes, default=0.0)
    if floors.max() > 1:
        raise ValueError(f"min_recall holds shares, from 0 to 1, but it is {model.min_recall}.")
    if (weightless := (floors > 0) & (dataset.class_weight == 0)).any():
        raise ValueError(
            f"min_recall has a floor for {classes[weightless].tolist()[0]!r}, but its "
            "class_weight of 0 drops its rows. Give it a small positive weight."
        )
    objective, min_recall = CRITERIA[model.criterion], floors if np.any(floors) else None
    problem = parameters.problem_of(model, dataset, objective, min_recall)
    return parameters.with_constraints(model, problem), classes
