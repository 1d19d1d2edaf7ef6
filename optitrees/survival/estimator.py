"""`OptimalSurvivalTree`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from optitrees.export.labelling import Words
from optitrees.export.leaves.survival import SurvivalLeaves, time_text
from optitrees.fit import parameters
from optitrees.fit.allowed import AUTO, check_parameters, number
from optitrees.fit.pipeline import Fitted, Posed, fit_tree
from optitrees.model.arrays import Floats, Ints
from optitrees.model.curves import Hazard, SurvivalCurve
from optitrees.model.table import as_table
from optitrees.model.warning import warn
from optitrees.objectives.two_sums import POISSON_DEVIANCE
from optitrees.problem.outcome import warn_if_out_of_step
from optitrees.problem.problem import Problem
from optitrees.problem.training import check_sample_weight, target_data
from optitrees.survival.chance import highest_complexity
from optitrees.survival.concordance import concordance
from optitrees.survival.editing import EditableSurvival
from optitrees.survival.figures import Figures, Followed, with_shrunken_ratios
from optitrees.survival.outcome import check_times, survival_outcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALLOWED = (
    parameters.SHARED
    | parameters.CONSTRAINTS
    | parameters.MAX_GAP
    | {"min_samples_leaf": [AUTO, *parameters.SHARED["min_samples_leaf"]], "shrinkage": [number(0)]}
)
#: What ``min_samples_leaf="auto"`` is, where the table has five times as many rows.
_LEAF_ROWS = 15


class OptimalSurvivalTree(EditableSurvival):
    """A tree for right-censored times that is optimised as a whole, with a hazard ratio a leaf.

    All leaves share the Nelson-Aalen cumulative hazard of the training rows as their baseline. The
    objective is the deviance of that model (LeBlanc and Crowley, 1992), as a share of a single
    leaf's, plus `complexity` times the number of splits. Only the order of the times matters to it.

    Parameters
    ----------
    max_depth : int, default=3
        The most splits between the root and a leaf, up to 32.
    split : {"axis", "hyperplane"}, default="axis"
        Whether a split asks about one column, or may ask about a weighted sum of columns.
    solver : {"auto", "local_search", "exact"}, default="auto"
        ``"auto"`` proves the tree optimal with the exact search where that is cheap, and else
        uses local search.
    complexity : "auto" or float, default="auto"
        The share of the deviance that a split must save. ``"auto"`` chooses it on validation rows,
        but never so high as to drop a split that is clearly significant.
    min_samples_leaf : "auto", int or float, default="auto"
        The fewest rows in a leaf, or the least share of all rows. ``"auto"`` is 15, but never more
        than a fifth of the rows; and it is 1 if `complexity` is a number.
    shrinkage : float, default=8
        A search finds leaves that look more different than they are, so every hazard ratio is
        moved towards 1. This is the chi-square that a split is taken to gain by chance. With 0, a
        leaf predicts its observed over its expected events. It never changes the splits or the
        order of the leaves.
    max_splits, max_hyperplane_features, max_features_used, categorical_features, n_restarts
        As in `OptimalTreeClassifier`.
    time_limit, n_jobs, random_state, verbose, thresholds, fixed_splits, max_gap
        As in `OptimalTreeClassifier`.
    monotonic_cst : mapping from column to int, or array of int, optional
        1 if a higher value may never lower the hazard, -1 if it may never raise it, else 0.

    Attributes
    ----------
    status_, objective_, lower_bound_, gap_, complexity_, solver_, tree_
        As in `OptimalTreeClassifier`. A proof holds to within 1e-7, before shrinkage.
    min_samples_leaf_ : int
        The fewest rows that a leaf was allowed.
    baseline_ : Series
        The baseline's cumulative hazard, by time. Past 2,000 steps it is thinned to that many.
    feature_importances_ : ndarray
        Each column's share of the fall in deviance.

    Examples
    --------
    >>> X = pd.DataFrame({"stage": [1, 1, 1, 1, 2, 2, 2, 2]})
    >>> y = pd.DataFrame({"time": [5, 8, 9, 9, 1, 2, 2, 4], "event": [1, 1, 0, 0, 1, 1, 1, 1]})
    >>> model = OptimalSurvivalTree(complexity=0.05).fit(X, y)
    >>> model.rules()[["rule", "events", "median"]]
             rule  events  median
    0  stage <= 1       2     8.0
    1  stage >= 2       4     2.0
    >>> model.predict_survival(pd.DataFrame({"stage": [1, 2]}), [3, 6]).round(2)
    array([[0.72, 0.5 ],
           [0.53, 0.26]])
    """

    #: There is no mixed-integer model of this task to choose.
    formulation = "auto"
    #: The fields of `Figures`.
    _figures: tuple[pd.DataFrame, Floats, dict[int, Floats], Floats, Ints]

    _task, _title = "survival", "Survival tree"
    _saved_attributes: ClassVar[Mapping[str, Any]] = {
        "min_samples_leaf_": int,
        "_figures": tuple[pd.DataFrame, np.ndarray, dict[int, np.ndarray], np.ndarray, np.ndarray],
    }

    def __init__(
        self,
        *,
        max_depth: int = 3,
        split: str = "axis",
        solver: str = "auto",
        complexity: float | str = "auto",
        min_samples_leaf: float | str = "auto",
        shrinkage: float = 8.0,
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
        self.max_depth = max_depth
        self.split = split
        self.solver = solver
        self.complexity = complexity
        self.min_samples_leaf = min_samples_leaf
        self.shrinkage = shrinkage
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
        y : table or structured array
            The columns ``"time"`` and ``"event"``, or scikit-survival's pair of fields. The event
            is True or 1 if it was seen at that time, and False or 0 if the row was censored then.
        sample_weight : array of shape (rows,), optional
            A whole weight acts as that many copies of the row. Rows of weight zero are dropped.
        groups : array of shape (rows,), optional
            Rows with the same value stay in one fold while the complexity is chosen. Intervals
            still take the rows to be independent.
        """
        self._check_parameters()
        settings = parameters.settings_of(self)
        problem, keep = self._pose(X, y, sample_weight, groups)
        strategy = parameters.strategy_of(self)._replace(
            highest_complexity=highest_complexity(problem)
        )
        fitted = fit_tree(problem, strategy, settings)
        keep(self, fitted)
        if fitted.stop == "interrupted":
            raise KeyboardInterrupt
        return self

    def predict(self, X: Any) -> Floats:
        """The hazard ratio of each row's leaf against all training rows. Higher is sooner."""
        leaves = self.apply(X)
        return self._summary().ratios[leaves]

    def predict_survival(self, X: Any, times: Any, *, method: str = "hazard_ratio") -> Floats:
        """The chance that each row has not had the event by each time, as rows by times.

        Parameters
        ----------
        X : DataFrame or array
        times : array of numbers
            After the last time of training nothing is known. The curves stay level, with a warning.
        method : {"hazard_ratio", "kaplan_meier"}, default="hazard_ratio"
            The tree's model, ``exp(-ratio * baseline)``, or the Kaplan-Meier curve of the leaf's
            own rows. That is noisier, but does not assume proportional hazards.
        """
        leaves, times, summary = self.apply(X), check_times(times), self._summary()
        if method == "hazard_ratio":
            hazard = Hazard(*Figures(*self._figures).baseline).at(times)
            by_node, known = np.exp(-np.outer(summary.ratios, hazard)), [0]
        elif method == "kaplan_meier":
            by_node = np.ones((self.tree_.n_nodes, len(times)))
            for node, curve in summary.curves.items():
                by_node[node] = curve.at(times)
            known = [leaf for leaf in np.unique(leaves) if summary.curves[leaf].survival.all()]
        else:
            raise ValueError(f"method must be 'hazard_ratio' or 'kaplan_meier', not {method!r}.")
        last = summary.figures["last_time"][known].min()
        if (times > last).any():
            warn(
                f"times goes up to {time_text(times.max())}, but the training rows behind a curve "
                f"were followed only to {time_text(last)}. It stays level after that, and so is "
                "too high."
            )
        return np.asarray(by_node[leaves])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's C: the share of comparable pairs that `predict` puts in the right order."""
        risk = self.predict(X)
        warn_if_out_of_step(X, y=y, sample_weight=sample_weight)
        time, event = survival_outcome(y, len(risk)).T
        return concordance(time, event, risk, check_sample_weight(sample_weight, len(risk)))

    def rules(self, *, confidence: float = 0.95) -> pd.DataFrame:
        """A table of the leaves. Its figures are of the rows that the tree was fitted to.

        Returns
        -------
        DataFrame
            ``leaf`` (as `apply` gives it), ``rule``, ``prediction``, ``n_rows``, ``events``,
            ``observed_ratio`` (observed over expected events) with its exact Poisson interval
            ``ratio_low`` and ``ratio_high``, the Kaplan-Meier ``median`` with ``median_low`` and
            ``median_high`` (infinite if not reached), and ``also_if_missing``.
        """
        return super().rules(confidence=confidence)

    def survival_curves(self, *, confidence: float = 0.95) -> pd.DataFrame:
        """The Kaplan-Meier curve of each leaf's training rows, one step a row.

        Returns
        -------
        DataFrame
            ``leaf``, ``time``, ``survival``, and the pointwise log-log band ``low`` and ``high``.
            A curve of over 500 steps is thinned, and is then off by less than 0.002.
        """
        self._check_has_figures()
        tables = []
        for leaf in self.rules(confidence=confidence).query("n_rows > 0").leaf:
            curve = self._summary().curves[leaf]
            low, high = curve.band(confidence)
            steps = {"time": curve.time, "survival": curve.survival, "low": low, "high": high}
            tables.append(pd.DataFrame({"leaf": np.full(len(low), leaf)} | steps))
        return pd.concat(tables, ignore_index=True)

    def plot_survival(
        self, ax: "Axes | None" = None, *, confidence: float | None = 0.95, **words: Unpack[Words]
    ) -> "Axes":
        """Draw the leaves' Kaplan-Meier curves together, with the numbers at risk below them.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. The table hangs below it, so give its figure a constrained layout.
        confidence : float or None, default=0.95
            The level of the bands. None draws none.
        **words
            ``labels``, ``units`` and ``noun``, as in `to_text`.
        """
        from optitrees.survival.plot import plot_survival

        steps = self.survival_curves(confidence=0.95 if confidence is None else confidence)
        model = replace(self._model(**words), summary=self._summary())
        return plot_survival(model, steps, ax, has_bands=confidence is not None)

    @property
    def baseline_(self) -> pd.Series:
        """The Nelson-Aalen cumulative hazard of all training rows, by time."""
        check_is_fitted(self, "tree_")
        time, hazard = Figures(*self._figures).baseline
        return pd.Series(hazard, pd.Index(time, name="time"), name="cumulative_hazard")

    def _check_parameters(self) -> None:
        check_parameters(self, _ALLOWED)

    def _pose(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Posed:
        problem = self._problem(X, y, sample_weight, groups)
        followed = Followed.of(problem.dataset)
        problem = replace(problem, dataset=replace(problem.dataset, target=followed.as_counts()))

        def keep(model: Self, fitted: Fitted) -> None:
            model._set_outcome(fitted.verdict, fitted.complexity, fitted.solver)
            model.min_samples_leaf_ = problem.min_samples_leaf
            figures = Figures.of(followed, fitted.tree, problem.leaves(fitted.tree))
            model._figures = (*figures,)
            tree = with_shrunken_ratios(fitted.tree, figures.nodes, model.shrinkage)
            model._set_tree(problem.dataset.schema, tree)

        return Posed(problem, keep)

    def _problem(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Problem:
        """The target is each row's time and event."""
        table = as_table(X)
        target = survival_outcome(y, len(table))
        warn_if_out_of_step(table, y=y, sample_weight=sample_weight, groups=groups)
        data = target_data(table, target, sample_weight, self.categorical_features, groups)
        least = max(1, min(_LEAF_ROWS, data.n_rows // 5)) if self.complexity == "auto" else 1
        problem = parameters.problem_of(self, data, POISSON_DEVIANCE, auto_leaf=least)
        return parameters.with_constraints(self, problem)

    def _summary(self) -> SurvivalLeaves:
        nodes, _, steps, ticks, at_risk = self._figures
        curves = {node: SurvivalCurve(*values) for node, values in steps.items()}
        return SurvivalLeaves(self.tree_, nodes, curves, ticks, at_risk)

    def _note(self, noun: str = "rows") -> str:
        figures = Figures(*self._figures)
        return (
            f"All figures are of the training {noun}; expect leaves to differ less on new ones.\n"
            f"A hazard ratio compares a leaf with all {noun}"
            f"{', and is shrunk towards 1' if self.shrinkage else ''}. Numbers at risk are at the "
            f"times {' / '.join(map(time_text, figures.ticks))}. Pictures show Kaplan-Meier curves "
            f"with 95% bands, up to time {time_text(figures.nodes['last_time'][0])}."
        )

    def _check_loaded(self) -> None:
        Figures(*self._figures).check(self.tree_)
        ratios = self._summary().ratios
        if not (np.isfinite(ratios) & (ratios >= 0)).all():
            raise ValueError("its hazard ratios are not all finite and at least 0")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
