"""Compile the kernels ahead of time, by fitting small tables of each kind that needs its own."""

import itertools
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from optitrees.classifier import OptimalTreeClassifier
from optitrees.jit.cache import cache_folder
from optitrees.near_optimal import near_optimal_trees
from optitrees.regression import OptimalTreeRegressor
from optitrees.survival import OptimalSurvivalTree
from optitrees.triage import TriageRuleClassifier


def warm_up(n_jobs: int = -1) -> str:
    """Fill the cache of kernels, and return the folder that holds it.

    numba compiles in one thread at a time, so each engine gets a process.
    """
    folder = cache_folder()
    if folder is None:
        raise RuntimeError(
            "No folder for compiled code can be written. Set NUMBA_CACHE_DIR to one that can, here "
            "and wherever optitrees runs."
        )
    Parallel(n_jobs)(delayed(_quietly)(fits) for fits in _FITS)
    return os.fspath(folder)


def _table(n_rows: int = 120) -> tuple[pd.DataFrame, Any]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    return X, (X.a + X.b + rng.normal(size=n_rows) > 0.5).to_numpy()


def _exact_search() -> None:
    """Its kernels differ by the number of classes, the kind of weights and the kind of columns."""
    X, y = _table()
    real, with_levels = np.linspace(1, 2, len(y)), X.assign(d=pd.Categorical(X.index % 4))
    model = OptimalTreeClassifier(solver="exact", complexity=0.02, max_depth=4, time_limit=0.5)
    for labels, weights, table in itertools.product(
        (y, y + (X.c > 0).astype(int)), (None, real, (1000 * real).round()), (with_levels, X > 0)
    ):
        model.set_params(min_samples_leaf=2, n_restarts=1).fit(table, labels, weights)


def _other_tasks() -> None:
    X, y = _table()
    outcome = pd.DataFrame({"time": np.exp(X.a), "event": y})
    for parameters in ({}, {"split": "hyperplane"}, {"leaves": "linear"}):
        OptimalTreeRegressor(n_restarts=4).set_params(**parameters).fit(X, X.a + y)
    OptimalTreeRegressor(solver="exact", max_depth=2).fit(
        X.assign(d=pd.Categorical(X.index % 3)), X.a
    )
    OptimalSurvivalTree(n_restarts=4).fit(X, outcome).score(X, outcome)
    for criterion in ("gini", "entropy"):
        OptimalTreeClassifier(criterion=criterion, n_restarts=4).fit(X, y)


def _local_search() -> None:
    X, y = _table()
    for table in (X, X.astype(np.float32)):
        for split in ("axis", "hyperplane"):
            model = OptimalTreeClassifier(solver="local_search", split=split, n_restarts=4)
            model.fit(table, y).predict(table)


def _triage() -> None:
    X, y = _table()
    TriageRuleClassifier(n_restarts=4).fit(X, y)
    TriageRuleClassifier(complexity=0, solver="exact", max_depth=2, max_splits=3).fit(X > 0, y)


def _near_optimal() -> None:
    X, y = _table(40)
    for table in (X, X > 0):
        trees = near_optimal_trees(OptimalTreeClassifier(complexity=0.02), table, y)
        trees.families()
        trees.agreement()
        str(trees)


def _quietly(fits: Callable[[], None]) -> None:
    with warnings.catch_warnings(action="ignore"):  # they would be about our made-up table
        fits()


_FITS = (_exact_search, _local_search, _triage, _other_tasks, _near_optimal)
