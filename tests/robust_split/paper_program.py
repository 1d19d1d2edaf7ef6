"""Stable regression as the paper states it, solved with none of the package's code."""

import numpy as np
from scipy import optimize, sparse


def standardise(X, fit_intercept=True):
    return (X - X.mean(axis=0) * fit_intercept) / X.std(axis=0)


def objective(X, y, coef, intercept, k, loss="absolute", alpha=0.0, l1_ratio=1.0):
    """The documented objective of a model given in the units of X."""
    errors = np.sort(np.abs(y - X @ coef - intercept))[-k:]
    w = coef * X.std(axis=0)
    penalty = l1_ratio * np.abs(w).sum() + (1 - l1_ratio) / 2 * w @ w
    return np.mean(errors if loss == "absolute" else errors**2) + alpha * penalty


def linear_optimum(X, y, k, alpha=0.0, fit_intercept=True):
    """Program (3) of the paper, in the variables w+, w-, intercept, theta and u."""
    n, p = X.shape
    Z = standardise(X, fit_intercept)
    model = sparse.csr_array(np.column_stack([Z, -Z, np.full(n, float(fit_intercept))]))
    ceiling = sparse.hstack([np.ones((n, 1)), sparse.eye_array(n)])
    result = optimize.linprog(
        np.concatenate([np.full(2 * p, k * alpha), [0, k], np.ones(n)]),
        A_ub=sparse.block_array([[-model, -ceiling], [model, -ceiling]]),
        b_ub=np.concatenate([-y, y]),
        bounds=[(0, None)] * (2 * p) + [(None, None)] * 2 + [(0, None)] * n,
    )
    assert result.success
    return result.fun / k


def smooth_optimum(X, y, k, loss, alpha, l1_ratio, fit_intercept=True):
    """The same program for any loss and penalty, by sequential quadratic programming."""
    n, p = X.shape
    Z = standardise(X, fit_intercept)
    model = np.column_stack([Z, -Z, np.full(n, float(fit_intercept)), np.zeros((n, 1 + n))])
    ceiling = np.column_stack([np.zeros((n, 2 * p + 1)), np.ones(n), np.eye(n)])
    linear = np.concatenate([np.full(2 * p, alpha * l1_ratio), [0, 1], np.full(n, 1 / k)])
    ridge = np.concatenate([np.full(2 * p, alpha * (1 - l1_ratio)), np.zeros(2 + n)])

    def room(v):
        r = y - model @ v
        pieces = [r, -r] if loss == "absolute" else [r**2]
        return np.concatenate([ceiling @ v - piece for piece in pieces])

    def room_slopes(v):
        if loss == "absolute":
            return np.vstack([ceiling + model, ceiling - model])
        return ceiling + 2 * (y - model @ v)[:, None] * model

    result = optimize.minimize(
        lambda v: (linear @ v + ridge @ v**2 / 2, linear + ridge * v),
        np.concatenate([np.zeros(2 * p + 2), 1 + y**2]),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * (2 * p) + [(None, None)] * 2 + [(0, None)] * n,
        constraints={"type": "ineq", "fun": room, "jac": room_slopes},
        options={"ftol": 1e-12, "maxiter": 1000},
    )
    assert room(result.x).min() > -1e-7
    return result.fun


def make_data(n_rows, n_columns, seed=0):
    """Correlated columns on different scales, and heavy-tailed noise."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n_rows, n_columns)) + 0.5 * rng.normal(size=(n_rows, 1))
    y = 3 + Z[:, :3] @ np.array([2, -1, 0.5])[:n_columns] + rng.standard_t(4, n_rows)
    return (Z + rng.normal(size=n_columns)) * 10 ** rng.uniform(-2, 2, n_columns), y
