"""`near_optimal_trees`."""

import math
import time
import warnings
from dataclasses import replace
from numbers import Real
from typing import Any

from optitrees.classifier import OptimalTreeClassifier
from optitrees.engines.near_optimal.build import Wish
from optitrees.engines.near_optimal.graph import Selection
from optitrees.fit import parameters
from optitrees.model.table import as_table
from optitrees.near_optimal.own_fit import without_edits
from optitrees.near_optimal.rules.source import find_rules
from optitrees.near_optimal.search import find_trees
from optitrees.near_optimal.source import Source
from optitrees.near_optimal.tree_set import NearOptimalTrees
from optitrees.policy import OptimalPolicyTree
from optitrees.regression import OptimalTreeRegressor
from optitrees.survival import OptimalSurvivalTree
from optitrees.triage import TriageRuleClassifier

_SERVED = (
    OptimalTreeClassifier,
    OptimalTreeRegressor,
    OptimalSurvivalTree,
    OptimalPolicyTree,
    TriageRuleClassifier,
)


def near_optimal_trees(
    model: Any,
    X: Any,
    y: Any,
    tolerance: float = 0.01,
    time_limit: float | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    memory_limit: float = 300,
    idle_splits: bool = False,
) -> NearOptimalTrees:
    """Every tree that a model's parameters allow whose objective is within `tolerance` of the best.

    At a limit or at Ctrl-C it warns, and returns the trees found so far with `is_complete` False.

    Parameters
    ----------
    model : estimator
        A classifier, regressor, survival tree, policy or triage rule of this package, fitted or
        not. It is not changed. With ``complexity="auto"`` the price of a split is the one that it
        has chosen, or that a fit of a copy chooses.
    X, y, sample_weight, groups
        The training rows, as for the model's `fit`. It warns if a fitted model does not score on
        them as it did in its fit.
    tolerance : float, default=0.01
        In the units of `objective_`. 0.01 is one point of training error, of R^2 or of specificity.
    time_limit : float, optional
        Seconds for the search. The model's own `time_limit` limits only a fit of it.
    memory_limit : float, default=300
        Megabytes for the set while it is built. Counting it can take as much again.
    idle_splits : bool, default=False
        Whether to count trees with a last split that does not lower the loss, such as one whose
        two leaves agree. Papers on Rashomon sets count those.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = OptimalTreeClassifier(max_depth=2, complexity=0.01)
    >>> trees = near_optimal_trees(model, X, y, tolerance=0.01)
    >>> trees.count, trees.is_complete
    (102, True)
    >>> other = trees.without("petal width (cm)").best(1)[0]
    >>> round(other.score(X, y), 3)
    0.953
    """
    _check_arguments(model, tolerance, time_limit, memory_limit)
    model._check_parameters()
    model = without_edits(model)
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    settings = replace(parameters.settings_of(model), deadline=deadline, max_gap=0.0)
    wish = Wish(float(tolerance), bool(idle_splits), int(min(memory_limit, 1e6) * 1e6))
    table = as_table(X)
    find = find_rules if isinstance(model, TriageRuleClassifier) else find_trees
    source: Source = find(model, (table, y, sample_weight, groups), wish, settings)
    if source.extent.shortfall:
        message = f"The set of {source.extent.kind}s is not proven complete."
        warnings.warn(f"{message} {source.extent.shortfall}", stacklevel=2)
    return NearOptimalTrees(source, Selection(source.forest.graph), table.copy())


def _check_arguments(model: Any, tolerance: Any, time_limit: Any, memory_limit: Any) -> None:
    if not isinstance(model, _SERVED):
        raise TypeError(
            f"near_optimal_trees takes {', '.join(kind.__name__ for kind in _SERVED)}, but model "
            f"is {model if isinstance(model, type) else type(model).__name__!r}. Pass an instance "
            "of one: of a Pipeline its last step, and of a grid search its best_estimator_."
        )
    if not (_is_number(tolerance) and 0 <= tolerance < math.inf):
        raise ValueError(
            f"tolerance must be a finite number of 0 or more, but it is {tolerance!r}. It is how "
            "far above the best objective a tree may be: 0 keeps the ties, and 0.01 adds one point."
        )
    if time_limit is not None and not (_is_number(time_limit) and time_limit >= 0):
        raise ValueError(f"time_limit must be None or 0 or more seconds, not {time_limit!r}.")
    if not (_is_number(memory_limit) and memory_limit > 0):
        raise ValueError(f"memory_limit must be above 0, in megabytes, not {memory_limit!r}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
