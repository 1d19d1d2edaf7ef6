"""`OptimalTreeRegressor`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from optitrees.export import rules, wording
from optitrees.export.leaves.means import FIGURES, MeanLeaves
from optitrees.fit import parameters
from optitrees.fit.allowed import AUTO, NONE, check_parameters, number, one_of, whole_number
from optitrees.fit.linear.pipeline import fit_linear_tree
from optitrees.fit.linear.tuning import LeafOptions
from optitrees.fit.pipeline import Fitted, Posed, fit_tree
from optitrees.model import equations
from optitrees.model.arrays import Floats
from optitrees.model.table import as_table
from optitrees.objectives.two_sums import SQUARED_ERROR
from optitrees.problem.outcome import warn_if_out_of_step
from optitrees.problem.problem import Problem
from optitrees.problem.targets import numeric_target, standardised
from optitrees.problem.training import target_data
from optitrees.regression import equation_table
from optitrees.regression.editing import EditableRegressor
from optitrees.regression.equation_table import PlainEquations
from optitrees.regression.figures import node_figures, term_importances, with_predictions
from optitrees.runtime.settings import Settings

_ALLOWED = (
    parameters.SHARED
    | parameters.CONSTRAINTS
    | parameters.MAX_GAP
    | {
        "leaves": [one_of(["constant", "linear"])],
        "min_samples_leaf": [AUTO, *parameters.SHARED["min_samples_leaf"]],
        "shrinkage": [AUTO, number(1e-6)],
        "max_leaf_features": [whole_number(1), NONE],
    }
)
#: What ``min_samples_leaf="auto"`` is, where the table has five times as many rows.
_LEAF_ROWS = {"constant": 5, "linear": 10}


class OptimalTreeRegressor(RegressorMixin, EditableRegressor):
    """A regression tree that is optimised as a whole, with a mean or an equation in each leaf.

    The objective is the weighted squared error, as a share of that of the overall mean, plus
    `complexity` times the number of splits. So the tree does not depend on the target's units.

    Parameters
    ----------
    leaves : {"constant", "linear"}, default="constant"
        A linear leaf holds a short equation, whose inputs and result are kept within limits near
        their training ranges. Such a tree usually predicts better, but has no proof. It cannot
        have hyperplanes, `max_features_used` or `monotonic_cst`.
    max_depth : int, default=3
        The most splits between the root and a leaf, up to 32.
    split : {"axis", "hyperplane"}, default="axis"
        Whether a split asks about one column, or may ask about a weighted sum of columns.
    solver : {"auto", "local_search", "exact"}, default="auto"
        ``"auto"`` proves the tree optimal with the exact search where that is cheap, and else
        uses local search.
    complexity : "auto" or float, default="auto"
        The gain in training R^2 that a split must bring. ``"auto"`` chooses it on validation rows.
    min_samples_leaf : "auto", int or float, default="auto"
        The fewest rows in a leaf, or the least share of all rows. ``"auto"`` is 10 for linear
        leaves. For constant leaves it is 5, or 1 if `complexity` is a number. It is never more
        than a fifth of the rows.
    shrinkage : "auto" or float, default="auto"
        For linear leaves: how strongly a leaf's slopes are drawn towards its parent's, as a number
        of rows. ``"auto"`` chooses it on validation rows.
    max_leaf_features : int, optional
        For linear leaves: the most columns in one equation. Idle columns are always left out.
        If the table has more than 256 numeric columns and levels in all, equations draw on the 256
        that are most correlated with the target.
    n_restarts : int, default=100
        Starts of the local search. With linear leaves, a start counts as ten.
    max_splits, max_hyperplane_features, max_features_used, categorical_features
        As in `OptimalTreeClassifier`.
    time_limit, n_jobs, random_state, verbose, thresholds, fixed_splits, max_gap
        As in `OptimalTreeClassifier`.
    monotonic_cst : mapping from column to int, or array of int, optional
        1 if a higher value may never lower the prediction, -1 if it may never raise it, else 0.

    Attributes
    ----------
    status_, objective_, lower_bound_, gap_, complexity_, solver_, tree_
        As in `OptimalTreeClassifier`. A proof holds to within 1e-7.
    min_samples_leaf_ : int
        The fewest rows that a leaf was allowed.
    shrinkage_ : float or None
        The shrinkage of linear leaves that was used.
    equations_ : DataFrame
        Linear leaves in full. A leaf's first row has no ``column``: it holds the intercept and the
        limits of the result. Each other row holds the ``coefficient`` of a column with the limits
        of its value, or the points of one ``level``, and what a missing value adds instead.
    feature_importances_ : ndarray
        Each column's share of the explained variance, by splits and by equations.

    Examples
    --------
    >>> X = pd.DataFrame({"dose": np.arange(100) % 50, "sex": ["F"] * 50 + ["M"] * 50})
    >>> y = np.where(X.sex == "F", 10 + 2 * X.dose, 40 - 0.5 * X.dose)
    >>> model = OptimalTreeRegressor(leaves="linear", shrinkage=1e-4, random_state=0).fit(X, y)
    >>> model.rules()[["rule", "equation"]]
          rule       equation
    0  sex = F    10 + 2*dose
    1  sex = M  40 - 0.5*dose
    """

    #: There is no mixed-integer model of this task to choose.
    formulation = "auto"
    shrinkage_: float | None
    _figures: pd.DataFrame
    _equations: PlainEquations | None
    _term_importances: Floats | None

    _task, _title = "regression", "Regression tree"
    _saved_attributes: ClassVar[Mapping[str, Any]] = {
        "min_samples_leaf_": int,
        "shrinkage_": float | None,
        "_figures": pd.DataFrame,
        "_equations": PlainEquations | None,
        "_term_importances": np.ndarray | None,
    }

    def __init__(
        self,
        *,
        leaves: str = "constant",
        max_depth: int = 3,
        split: str = "axis",
        solver: str = "auto",
        complexity: float | str = "auto",
        min_samples_leaf: float | str = "auto",
        shrinkage: float | str = "auto",
        max_leaf_features: int | None = None,
        max_splits: int | None = None,
        max_hyperplane_features: int | None = None,
        max_features_used: int | None = None,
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
        self.leaves = leaves
        self.max_depth = max_depth
        self.split = split
        self.solver = solver
        self.complexity = complexity
        self.min_samples_leaf = min_samples_leaf
        self.shrinkage = shrinkage
        self.max_leaf_features = max_leaf_features
        self.max_splits = max_splits
        self.max_hyperplane_features = max_hyperplane_features
        self.max_features_used = max_features_used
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
            Finite numbers.
        sample_weight : array of shape (rows,), optional
            A whole weight acts as that many copies of the row. Rows of weight zero are dropped.
        groups : array of shape (rows,), optional
            Rows with the same value, such as one patient's, stay in one fold while the complexity
            is chosen, and count as one unit in the leaves' intervals.
        """
        self._check_parameters()
        settings = parameters.settings_of(self)
        if self.leaves == "linear":
            problem = self._problem(X, y, sample_weight, groups)
            fitted = self._fit_linear(problem, settings)
            self._keep(problem, fitted)
        else:
            problem, keep = self._pose(X, y, sample_weight, groups)
            fitted = fit_tree(problem, parameters.strategy_of(self), settings)
            keep(self, fitted)
        if fitted.stop == "interrupted":
            raise KeyboardInterrupt
        return self

    def predict(self, X: Any) -> Floats:
        """The mean of the leaf that each row reaches, or what the leaf's equation gives."""
        matrix = self._encode(X)
        if self._equations:
            return equations.predict(self.tree_, equation_table.from_plain(self._equations), matrix)
        return self._summary().predictions[self.tree_.apply(matrix)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2: one less the squared error, as a share of that of the mean of `y`."""
        warn_if_out_of_step(X, y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))

    def rules(self, *, confidence: float = 0.95) -> pd.DataFrame:
        """A table of the leaves. Its figures are of the training rows, with their weights.

        Parameters
        ----------
        confidence : float, default=0.95
            The level of the interval around each mean. The tree was chosen to fit these rows, so
            expect means on new rows to be less extreme.

        Returns
        -------
        DataFrame
            ``leaf`` (as `apply` gives it), ``rule``, ``prediction``, ``n_rows``, ``mean``,
            ``mean_low``, ``mean_high``, ``std``, the quartiles ``q25`` and ``q75``, and
            ``also_if_missing``. Linear leaves have an ``equation`` in place of the prediction, and
            its ``rmse``.
        """
        table = super().rules(confidence=confidence)
        if self._equations:
            model = self._model()
            table["prediction"] = [wording.headline(model, leaf) for leaf in table.leaf]
            table = table.rename(columns={"prediction": "equation"})
        return table

    @property
    def equations_(self) -> pd.DataFrame:
        """Linear leaves in full, one term a row."""
        if not self._model().summary.equation(self.tree_.leaves[0]):
            raise AttributeError("Only a tree with leaves='linear' has equations_.")
        return equation_table.as_table(equation_table.from_plain(self._equations), self.schema_)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the variance that the splits and the equations explain."""
        self._check_has_figures(AttributeError)
        model = self._model()
        shares = rules.feature_importances(model)
        if self._term_importances is not None:
            by_splits = max(0, 1 - model.summary.impurity()[self.tree_.leaves].sum())
            shares = shares * by_splits + self._term_importances
        return shares / (shares.sum() or 1)

    def _problem(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Problem:
        """The target stays in the user's units."""
        table = as_table(X)
        target = numeric_target(y, len(table))[:, None]
        warn_if_out_of_step(table, y=y, sample_weight=sample_weight, groups=groups)
        data = target_data(table, target, sample_weight, self.categorical_features, groups)
        is_plain = self.leaves == "constant" and self.complexity != "auto"
        least = 1 if is_plain else max(1, min(_LEAF_ROWS[self.leaves], data.n_rows // 5))
        problem = parameters.problem_of(self, data, SQUARED_ERROR, auto_leaf=least)
        return parameters.with_constraints(self, problem)

    def _check_parameters(self) -> None:
        check_parameters(self, _ALLOWED)

    def _pose(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Posed:
        """For constant leaves."""
        problem = self._problem(X, y, sample_weight, groups)
        data, units = standardised(problem.dataset)

        def keep(model: Self, fitted: Fitted) -> None:
            figures = node_figures(problem.dataset, fitted.tree, {})
            predictions = figures["mean"].to_numpy()
            if problem.directions is not None:  # leaves in the wrong order share their pooled mean
                pooled = MeanLeaves(fitted.tree, figures, {}).predictions
                predictions = units.centre + units.spread * pooled
            model._figures = figures
            model._equations = model._term_importances = model.shrinkage_ = None
            model._keep(problem, fitted._replace(tree=with_predictions(fitted.tree, predictions)))

        return Posed(replace(problem, dataset=data), keep)

    def _keep(self, problem: Problem, fitted: Fitted) -> None:
        self._set_outcome(fitted.verdict, fitted.complexity, fitted.solver)
        self.min_samples_leaf_ = problem.min_samples_leaf
        self._set_tree(problem.dataset.schema, fitted.tree)

    def _fit_linear(self, problem: Problem, settings: Settings) -> Fitted:
        shrinkage = None if self.shrinkage == "auto" else float(self.shrinkage)
        options, data = LeafOptions(shrinkage, self.max_leaf_features), problem.dataset
        found = fit_linear_tree(problem, options, parameters.strategy_of(self), settings)
        tree = found.fitted.tree
        self._figures = node_figures(data, tree, found.equations)
        self._term_importances = term_importances(data, tree, found.equations, self._figures)
        self._equations, self.shrinkage_ = equation_table.as_plain(found.equations), found.shrinkage
        return found.fitted._replace(tree=with_predictions(tree, self._figures["mean"].to_numpy()))

    def _summary(self) -> MeanLeaves:
        return MeanLeaves(self.tree_, self._figures, equation_table.from_plain(self._equations))

    def _note(self, noun: str = "rows") -> str:
        return f"All figures are of the training {noun}; expect larger errors on new ones."

    def _check_loaded(self) -> None:
        names = [*FIGURES, *(["rmse"] if self._equations is not None else [])]
        if self._figures[names].to_numpy(np.float64).shape != (self.tree_.n_nodes, len(names)):
            raise ValueError("its figures are not those of its nodes")
        if not np.isfinite(self._summary().predictions).all():
            raise ValueError("its predictions are not all finite")
        if self._equations is not None:
            found = equation_table.from_plain(self._equations)
            equation_table.check_equations(found, self.tree_, self.schema_)
            if np.shape(self._term_importances) != (self.n_features_in_,):  # type: ignore[arg-type]
                raise ValueError("its importances are not those of its columns")
