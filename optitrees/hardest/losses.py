"""Each row's loss under a model that never saw it, in two halves that share nothing.

The tree is grown on one half and checked on the other. Folds over all rows would tie the halves
together: one noisy row spoils the predictions for its neighbours on both sides, and the tree's
find would seem to be confirmed. So each half has its own folds, and its own models.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import clone

from optitrees.hardest.target import Target
from optitrees.model.arrays import Floats, Ints

_N_FOLDS = 5
#: The share of all rows that each model is fitted to.
TRAINING_SHARE = (1 - 1 / _N_FOLDS) / 2
_LEAST_PROBABILITY = 1e-6


class Folds(NamedTuple):
    """For each row, whether it is in the held-out half, and its fold within its half."""

    held_out: NDArray[np.bool_]
    fold: Ints


def deal_folds(target: Target, rng: np.random.RandomState) -> Folds:
    """Deal the rows out at random, a class at a time, so that each fold gets its share of each."""
    order = rng.permutation(len(target.values))
    if target.is_classes:
        order = order[np.argsort(pd.factorize(target.values)[0][order], kind="stable")]
    turn = np.argsort(order)
    return Folds(turn % 2 == 1, turn // 2 % _N_FOLDS)


def out_of_fold_losses(model: Any, table: Any, target: Target, folds: Folds) -> Floats:
    """Each row's loss under the model fitted to the other folds of its half."""
    losses = np.empty(len(table))
    for half in (~folds.held_out, folds.held_out):
        for fold in range(_N_FOLDS):
            train, test = half & (folds.fold != fold), half & (folds.fold == fold)
            fitted = clone(model).fit(table[train], target.values[train])
            measure = _class_losses if target.is_classes else _absolute_errors
            losses[test] = measure(fitted, table[test], target.values[test])
    if not np.isfinite(losses).all():
        raise ValueError("The estimator predicted NaN or infinity for some rows.")
    return losses if target.is_classes else _without_rounding(losses, target.values)


def loss_name(fitted: Any, target: Target) -> str:
    """What `out_of_fold_losses` measures for this model."""
    if not target.is_classes:
        return "absolute error"
    return "log loss" if _gives_scores(fitted) else "misclassification"


def mark_hardest(losses: Floats, k: int, rng: np.random.RandomState) -> NDArray[np.bool_]:
    """The k largest losses. Ties go at random: in a sorted table, row order would be a subgroup."""
    hard = np.zeros(len(losses), dtype=bool)
    hard[np.lexsort((rng.permutation(len(losses)), losses))[-k:]] = True
    return hard


def _absolute_errors(fitted: Any, table: Any, y: Floats) -> Floats:
    return np.asarray(np.abs(y - np.ravel(fitted.predict(table))), dtype=np.float64)


def _class_losses(fitted: Any, table: Any, y: NDArray[Any]) -> Floats:
    if not _gives_scores(fitted):
        return np.asarray(np.ravel(fitted.predict(table)) != y, dtype=np.float64)
    # A class that the model never met matches no column, and so has probability 0.
    own = (_probabilities(fitted, table) * (y[:, None] == fitted.classes_)).sum(axis=1)
    return np.asarray(-np.log(np.clip(own, _LEAST_PROBABILITY, 1.0)), dtype=np.float64)


def _gives_scores(fitted: Any) -> bool:
    """Whether the model gives one probability or score for each class, and not for each pair."""
    by_pairs = any(value == "ovo" for value in map(str, fitted.get_params().values()))
    return hasattr(fitted, "predict_proba") or (
        hasattr(fitted, "decision_function") and not by_pairs
    )


def _probabilities(fitted: Any, table: Any) -> Any:
    if hasattr(fitted, "predict_proba"):
        return fitted.predict_proba(table)
    scores = fitted.decision_function(table)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros_like(scores), scores])
    return softmax(scores, axis=1)


def _without_rounding(errors: Floats, y: Floats) -> Floats:
    """Zero the rounding errors of an exact fit, which grow with y and would look like a pattern."""
    spread = float(np.abs(y - np.median(y)).mean())
    if spread == 0:
        return np.zeros_like(errors)
    precision = 16 * float(np.finfo(y.dtype).eps * np.abs(y).max())
    return np.where(errors <= 1e-9 * spread + min(precision, 1e-4 * spread), 0.0, errors)
