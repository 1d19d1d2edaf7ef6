"""Planted sparse models, and the scores that the sparse benchmarks share."""

import numpy as np


def planted(n_rows, n_columns, n_true, noise, seed=0, correlation=0.0):
    """Normal columns, `n_true` coefficients of 1 or -1, and normal noise of deviation `noise`.

    Columns i and j have the correlation `correlation ** |i - j|`. X is column-major, the layout
    that scikit-learn's lasso reads without a copy.
    """
    rng = np.random.default_rng([seed, n_rows])
    X = rng.standard_normal((n_columns, n_rows)).T
    if correlation:
        for j in range(1, n_columns):
            X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    support = np.sort(rng.choice(n_columns, n_true, replace=False))
    y = X[:, support] @ rng.choice([-1.0, 1.0], n_true) + noise * rng.standard_normal(n_rows)
    return X, y, support


def recovery(found, true):
    """Percentages: of the true columns that were found, and of those found that are false."""
    hits = len(np.intersect1d(found, true))
    return 100 * hits / len(true), 100 * (len(found) - hits) / max(len(found), 1)
