"""`TriageRuleClassifier`: its parameters, and the call of `fit.py`, which does the work."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from optitrees.fit import parameters
from optitrees.fit.allowed import (
    ARRAY,
    AUTO,
    MAPPING,
    NONE,
    check_parameters,
    number,
    one_of,
    whole_number,
)
from optitrees.model.monotone import directions
from optitrees.objectives import CRITERIA
from optitrees.problem.constraints import with_thresholds
from optitrees.problem.fingerprint import fingerprint
from optitrees.problem.training import training_data
from optitrees.triage.cautions import cautions, rarer_by_weight
from optitrees.triage.fit import Fit, fit_rule, verdict
from optitrees.triage.fitted import FittedRule
from optitrees.triage.fixed_questions import with_fixed_questions
from optitrees.triage.labels import positive_class
from optitrees.triage.options import Options, options_of
from optitrees.triage.task import Task

_ALLOWED = parameters.SHARED | {
    "min_sensitivity": [number(0, 1, "(]")],
    "shape": [one_of(["auto", "list", "tree"])],
    "confidence": [number(0.5, 1), NONE],
    "monotonic_cst": [MAPPING, ARRAY, NONE],
    "criterion": [one_of(["misclassification", "gini", "entropy"])],
    "margin": [AUTO, number(0)],
    "reserve": [AUTO, number(0)],
    "min_positives_leaf": [AUTO, whole_number(0)],
    "missing": [one_of(["learn", "flag"])],
    "thresholds": [MAPPING, NONE],
    "fixed_splits": [MAPPING, NONE],
}


class TriageRuleClassifier(FittedRule):
    """The small rule that flags the fewest negatives while it catches nearly every positive.

    With the defaults, the fit cross-validates its own search, and takes the most specific rule that
    is expected to have `min_sensitivity` on new patients. With a number for `complexity` it
    minimises 1 - specificity plus `complexity` times the splits, under that floor in training.

    Parameters
    ----------
    min_sensitivity : float, default=0.95
        The floor: the least share of the positives that the rule must flag. It always holds on
        the training rows, and with the defaults it holds on new rows on average.
    shape : {"auto", "list", "tree"}, default="auto"
        A list is a chain of questions, each of which flags. ``"auto"`` chooses by validation.
    max_depth : int, default=3
        Limits a tree, and not a list.
    max_splits : int, optional
        Limits both shapes. A list has at most 15 questions by default, and never more than 32.
    pos_label : label, optional
        The class to flag. By default it is the rarer; of two equally common, the later.
    confidence : float, optional
        The probability, from 0.5 up, with which the floor must hold on new patients. About half of
        the positives are then held out for an exact test: at least 59 for 0.95 and 0.95.
    monotonic_cst : mapping from column name to int, or array of int, optional
        1 if a higher value may never lower the risk, -1 if it may never raise it, else 0. It holds
        for `predict` and for `predict_proba`. Levels need a declared order, or yes/no words.
    criterion : {"misclassification", "gini", "entropy"}, default="misclassification"
        The other two fit a risk tree by that loss, and flag its riskiest leaves up to the floor.
    complexity : "auto" or float, default="auto"
        The price of a split. ``"auto"`` suits it to the data, turns on the next three guards, and
        shrinks the leaves' risks. A number turns all that off, so 0 fits the training rows alone.
    margin : "auto" or float, default="auto"
        With a number, the floor must also hold when the positives are jittered by this share of
        their spread. ``"auto"`` jitters them by an amount that falls with their number.
    reserve : "auto" or float, default="auto"
        With a number, aim above the floor by this many standard errors of the sensitivity, as far
        as that costs little specificity. ``"auto"`` lets validation decide.
    min_positives_leaf : "auto" or int, default="auto"
        The fewest positive rows in a leaf that flags. ``"auto"`` is 3, or 1 with `confidence`.
    solver : {"auto", "local_search", "exact", "highs", "cp_sat"}, default="auto"
        ``"auto"`` tries briefly for a proof if the guards are off. The last three search for one
        until `time_limit`, without guards. ``"highs"`` and ``"cp_sat"`` fit only trees,
        so with them ``shape="auto"`` allows no list.
    split, min_samples_leaf, max_hyperplane_features, max_features_used, formulation
        As in `OptimalTreeClassifier`.
    categorical_features, n_restarts, time_limit, n_jobs, random_state, verbose
        As in `OptimalTreeClassifier`.
    missing : {"learn", "flag"}, default="learn"
        ``"flag"`` never clears a patient who cannot answer one of the questions put to them.
    thresholds, fixed_splits
        As in `OptimalTreeClassifier`. In a list, the fixed splits at ``""``, ``"n"``, ``"nn"`` and
        so on are the first questions, and each flags on yes.

    Attributes
    ----------
    pos_label_ : label
        The class that is flagged.
    shape_ : {"list", "tree"}
        The shape that was fitted.
    validated_sensitivity_, validated_specificity_ : float or None
        Expected on new rows, by cross-validation; None if none ran.
    validated_sensitivity_interval_, validated_specificity_interval_ : tuple of float or None
        Their 95% intervals.
    beats_chance_ : bool or None
        Whether the held-out answers are better than a coin's.
    validation_ : dict or None
        The ``folds``, the held-out ``positives`` and ``negatives``, their effective numbers given
        the weights and groups, and the ``p_value`` against chance.
    sensitivity_, specificity_ : float
        On the training rows.
    frontier_ : DataFrame
        The best rules found for other floors, the most sensitive first: ``sensitivity``,
        ``specificity`` and ``flagged_share`` on the training rows, ``leaves``, ``chosen``,
        ``validated_sensitivity`` and ``validated_specificity``.
    guarantee_ : dict or None
        With `confidence`: that level, the positives ``held_out``, and how many were ``missed``.
    status_, objective_, lower_bound_, gap_, complexity_, solver_
        As in `OptimalTreeClassifier`. The bound holds for every rule that meets the floor, of
        every shape that `shape` allows.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"age": [20, 30, 40, 70, 80], "vomits": [0, 1, 0, 0, 0]})
    >>> y = ["home", "scan", "home", "home", "scan"]
    >>> rule = TriageRuleClassifier(min_sensitivity=1.0, shape="list", complexity=0).fit(X, y)
    >>> rule.pos_label_, rule.specificity_, rule.get_n_leaves(), rule.status_
    ('scan', 1.0, 3, 'optimal')
    """

    _added_parameters = ("missing", "thresholds", "fixed_splits")

    def __init__(
        self,
        *,
        min_sensitivity: float = 0.95,
        shape: str = "auto",
        max_depth: int = 3,
        max_splits: int | None = None,
        pos_label: Any = None,
        confidence: float | None = None,
        monotonic_cst: Any = None,
        criterion: str = "misclassification",
        complexity: float | str = "auto",
        margin: float | str = "auto",
        reserve: float | str = "auto",
        min_positives_leaf: int | str = "auto",
        solver: str = "auto",
        split: str = "axis",
        min_samples_leaf: float = 1,
        max_hyperplane_features: int | None = None,
        max_features_used: int | None = None,
        formulation: str = "auto",
        categorical_features: Any = "from_dtype",
        n_restarts: int = 100,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
        missing: str = "learn",
        thresholds: Mapping[Any, Any] | None = None,
        fixed_splits: Mapping[str, Any] | None = None,
    ) -> None:
        self.min_sensitivity = min_sensitivity
        self.shape = shape
        self.max_depth = max_depth
        self.max_splits = max_splits
        self.pos_label = pos_label
        self.confidence = confidence
        self.monotonic_cst = monotonic_cst
        self.criterion = criterion
        self.complexity = complexity
        self.margin = margin
        self.reserve = reserve
        self.min_positives_leaf = min_positives_leaf
        self.solver = solver
        self.split = split
        self.min_samples_leaf = min_samples_leaf
        self.max_hyperplane_features = max_hyperplane_features
        self.max_features_used = max_features_used
        self.formulation = formulation
        self.categorical_features = categorical_features
        self.n_restarts = n_restarts
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.missing = missing
        self.thresholds = thresholds
        self.fixed_splits = fixed_splits

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Find the rule and its frontier.

        At Ctrl-C the estimator is left fitted with the best rule so far, and the interrupt goes on.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            Numbers, text, categories and booleans, with or without missing values.
        y : array of shape (rows,)
            Labels of two classes.
        sample_weight : array of shape (rows,), optional
            Weighs both sensitivity and specificity. Rows of weight zero are dropped.
        groups : array of shape (rows,), optional
            Rows of one group, such as a patient's visits or a site, always share a fold.
        """
        self._check_parameters()
        settings = parameters.settings_of(self)
        task, options, classes = self._pose(X, y, sample_weight, groups)
        fit = fit_rule(task, options, settings)
        self._take(fit, options, classes, fingerprint(task.data))
        if fit.result.stop == "interrupted":
            raise KeyboardInterrupt
        for message in cautions(fit, options, self._estimates()):
            warnings.warn(message, stacklevel=2)
        return self

    def _check_parameters(self) -> None:
        check_parameters(self, _ALLOWED)

    def _pose(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[Task, Options, NDArray[Any]]:
        objective = CRITERIA[self.criterion]
        options = options_of(self, objective)
        data, classes = training_data(X, y, sample_weight, None, self.categorical_features, groups)
        sizes = np.bincount(data.y, data.sample_weight, len(classes))
        positive = positive_class(classes, sizes, self.pos_label)
        rows = np.bincount(data.y, data.multiplicity)
        if self.pos_label is None and rows[positive] > rows[1 - positive]:
            warnings.warn(rarer_by_weight(classes.tolist()[positive]), stacklevel=3)
        direction = directions(self.monotonic_cst, data.schema)
        limits = with_thresholds(parameters.problem_of(self, data, objective), self.thresholds)
        floor, flags_missing = float(self.min_sensitivity), self.missing == "flag"
        task = Task(limits, positive, floor, direction, flags_missing=flags_missing)
        return *with_fixed_questions(task, options, self.fixed_splits), classes

    def _take(
        self, fit: Fit, options: Options, classes: NDArray[Any], record: dict[str, Any]
    ) -> None:
        self.objective_, self.lower_bound_, self.status_ = verdict(fit)
        self.pos_label_, self.shrinks_risks_ = classes.tolist()[fit.task.positive], options.tunes
        self.fingerprint_ = record
        self._keep(fit)
        self._set_model(fit.task.data.schema, classes, fit.rule.tree)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # it gives up accuracy for sensitivity
        return tags
