"""`explain_hardest`: fit a model, mark its hardest rows, grow a tree on them, and check it."""

from numbers import Integral, Real
from typing import Any

import pandas as pd
from sklearn.utils import check_random_state

from optitrees.hardest.evidence import HeldOut, describe_subgroups, rank_columns, scores_to_test
from optitrees.hardest.growing import grow_tree
from optitrees.hardest.losses import deal_folds, loss_name, mark_hardest
from optitrees.hardest.models import fit_default, fit_estimator, last_step
from optitrees.hardest.result import HardestRows
from optitrees.hardest.target import read_target
from optitrees.model.schema import Schema
from optitrees.model.table import as_table
from optitrees.model.tree import MAX_DEPTH

_FEWEST_ROWS = 20


def explain_hardest(
    X: Any,
    y: Any,
    hard_fraction: float = 0.5,
    estimator: Any = None,
    max_depth: int = 3,
    random_state: Any = None,
) -> HardestRows:
    """Find the subgroups of rows that a model predicts worst.

    The rows are dealt into two halves, and each row gets a loss from a model that was fitted to
    other rows of its half. An optimal tree is grown on one half, to tell the hard rows from the
    easy. Every figure about its leaves comes from the other half, so noise gives a finding in about
    one run in twenty. Rows are taken to be independent.

    Parameters
    ----------
    X : DataFrame or array of shape (rows, columns)
        Numbers, text, categories and booleans, with or without missing values.
    y : array of shape (rows,)
        Numbers or class labels. With no `estimator`, integers count as labels if there are two
        values, or up to ten consecutive codes from 0 or 1 with at least ten rows each.
    hard_fraction : float, default=0.5
        The share of the rows to call hard, above 0 and below 1. Lower it to find small subgroups.
    estimator : scikit-learn regressor or classifier, optional
        The model to examine; it is cloned. The default is stable regression for numbers, and
        logistic regression for labels. It gets the table as it is, or encoded if it refuses that.
    max_depth : int, default=3
        The most conditions in a subgroup's rule.
    random_state : int or RandomState, optional
        Seeds the halves, the folds and the tree.

    Returns
    -------
    HardestRows

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.uniform(20, 90, 800), "ward": rng.choice(list("abcd"), 800)})
    >>> y = 0.1 * X["age"] + rng.normal(size=800) * np.where(X["ward"] == "c", 5, 1)
    >>> found = explain_hardest(X, y, random_state=0)
    >>> found.summary
    '1 subgroup is harder than the rest (p < 0.001).'
    >>> X.loc[found.hardest_subgroup(X), "ward"].unique().tolist()
    ['c']
    """
    table = pd.DataFrame(as_table(X), copy=False)
    k = _count_hard_rows(hard_fraction, len(table))
    if not isinstance(max_depth, Integral) or not 1 <= max_depth <= MAX_DEPTH:
        raise ValueError(f"max_depth must be a whole number, 1 to {MAX_DEPTH}; got {max_depth!r}.")
    target = read_target(y, len(table), estimator)
    schema = Schema.infer(table)
    schema.encode(table)  # so that a bad cell is named here, and not deep inside a model
    rng = check_random_state(random_state)
    folds = deal_folds(target, rng)

    if estimator is None:
        fit = fit_default(table, schema, target, folds, hard_fraction)
    else:
        fit = fit_estimator(table, schema, target, folds, estimator)
    hard = mark_hardest(fit.losses, k, rng)

    held_out = folds.held_out
    # After an exact fit the hard rows are arbitrary, and the tree has nothing to learn.
    depth = int(max_depth) if fit.losses.any() else 0
    tree = grow_tree(table[~held_out], hard[~held_out], schema, depth, int(rng.randint(2**31 - 1)))
    scores = scores_to_test(fit.losses[held_out], hard[held_out], target, estimator is None)
    rows = HeldOut(table[held_out], fit.losses[held_out], hard[held_out], scores)
    subgroups = describe_subgroups(tree, rows)

    model = last_step(fit.estimator)
    # Stable regression names its own hardest rows, unless it has too many columns to miss any.
    own_mask = estimator is None and not target.is_classes and model.alpha == 0
    return HardestRows(
        subgroups=subgroups,
        p_value=float(subgroups["p_value"].min()),
        importances=rank_columns(tree, rows, rng) * subgroups["confirmed"].any(),
        hard_mask=model.hard_mask_ if own_mask else hard,
        losses=fit.losses,
        held_out=held_out,
        estimator=fit.estimator,
        tree=tree,
        hard_fraction=float(hard_fraction),
        model_name=type(model).__name__,
        loss_name=loss_name(fit.estimator, target),
    )


def _count_hard_rows(hard_fraction: Any, n_rows: int) -> int:
    if n_rows < _FEWEST_ROWS:
        raise ValueError(
            f"explain_hardest needs at least {_FEWEST_ROWS} rows, to find subgroups in some and "
            f"check them in others; X has {n_rows}."
        )
    if not isinstance(hard_fraction, Real) or not 0 < float(hard_fraction) < 1:
        raise ValueError(f"hard_fraction must be above 0 and below 1; got {hard_fraction!r}.")
    k = round(float(hard_fraction) * n_rows)
    if not 0 < k < n_rows:
        raise ValueError(
            f"hard_fraction={hard_fraction} makes {k} of the {n_rows} rows hard, which leaves "
            "nothing to compare. Move it towards 0.5."
        )
    return k
