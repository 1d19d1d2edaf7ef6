"""What the sparse benchmarks share: planted models, scores, a table of trials and its plot."""

import time
import warnings
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from robust_split import status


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


def lasso_support(path, size):
    """The columns at the first point of a lasso path that has `size` of them, else at its end."""
    enough = np.count_nonzero(path, axis=0) >= size
    return np.flatnonzero(path[:, enough.argmax() if enough.any() else -1])


def count_cpu_time():
    """Make `time_limit` count CPU seconds, so that a busy machine does not change the results."""
    status.time = SimpleNamespace(monotonic=time.process_time)
    warnings.simplefilter("ignore", ConvergenceWarning)


def collect(trial, sizes, n_seeds, path):
    """Run `trial(n, seed)` for each size and seed that the CSV file lacks; return all its rows."""
    table = pd.read_csv(path) if path.exists() else pd.DataFrame()
    for seed, n in product(range(n_seeds), sizes):
        if table.empty or not ((table.seed == seed) & (table.n == n)).any():
            table = pd.concat([table, pd.DataFrame(trial(n, seed)).assign(n=n, seed=seed)])
            table.to_csv(path, index=False)
    return table[(table.seed < n_seeds) & table.n.isin(sizes)]


def draw(axes, table, column, label):
    """Plot each method's mean against the number of rows, with a band of one standard error."""
    for (method, rows), marker in zip(table.groupby("method", sort=False), "os^", strict=False):
        mean, error = rows.groupby("n")[column].mean(), rows.groupby("n")[column].sem()
        axes.plot(mean, marker=marker, markersize=4, label=method)
        axes.fill_between(mean.index, mean - error, mean + error, alpha=0.15)
    axes.set(xlabel="Rows", ylabel=label)
    axes.spines[["top", "right"]].set_visible(False)
