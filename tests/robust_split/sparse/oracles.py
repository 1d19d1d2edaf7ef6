"""Data and slow, plain solutions that share no code with the solver."""

from functools import cache
from itertools import combinations

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from robust_split import SparseClassifier, SparseRegressor
from robust_split.sparse.columns import Standardised
from robust_split.sparse.losses import MARGIN_LOSSES, Squared
from robust_split.sparse.problem import Problem

LOSSES = {
    "squared": lambda y, u: (y - u) ** 2 / 2,
    "logistic": lambda y, u: np.logaddexp(0, -y * u),
    "hinge": lambda y, u: np.maximum(0, 1 - y * u),
    "squared_hinge": lambda y, u: np.maximum(0, 1 - y * u) ** 2 / 2,
}


def awkward(seed, loss, n=30, p=7):
    """Noisy, correlated columns in different units; the last repeats the first."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 1.5 * rng.normal(size=(n, 1))
    X[:, -1] = X[:, 0]
    y = X[:, :4] @ [1, -1, 0.5, -0.5] + 1.5 * rng.normal(size=n) + 0.5
    X = X * rng.uniform(0.1, 10, p) + rng.normal(size=p)
    return X, y if loss == "squared" else np.where(y > 0, 1.0, -1.0)


def planted(n, p, k, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    support = np.sort(rng.choice(p, k, replace=False))
    return X, X[:, support] @ rng.choice([-1.0, 1.0], k) + noise * rng.normal(size=n), support


def estimator(loss, **parameters):
    if loss == "squared":
        return SparseRegressor(**parameters)
    return SparseClassifier(loss=loss, **parameters)


def problem_of(X, y, loss, gamma, k):
    kind = Squared if loss == "squared" else MARGIN_LOSSES[loss]
    return Problem(Standardised.of(X, centred=True), kind(y), gamma, k, True)


def objective(Z, y, loss, gamma, w, b):
    return LOSSES[loss](y, Z @ w + b).sum() + w @ w / (2 * gamma)


def rescored(model, X, y, loss):
    """The objective, from the public attributes alone."""
    w = np.ravel(model.coef_) * X.std(axis=0)
    u = X @ np.ravel(model.coef_) + model.intercept_
    return LOSSES[loss](y, u).sum() + w @ w / (2 * model.gamma_)


def convex_optimum(Z, y, loss, gamma):
    if loss == "squared":
        w = np.linalg.solve(Z.T @ Z + np.eye(Z.shape[1]) / gamma, Z.T @ y)
        return objective(Z, y, loss, gamma, w, y.mean())
    if loss == "squared_hinge":

        def value_and_slope(x):
            pull = y * np.maximum(0, 1 - y * (Z @ x[1:] + x[0]))
            slope = np.append(-pull.sum(), x[1:] / gamma - pull @ Z)
            return objective(Z, y, loss, gamma, x[1:], x[0]), slope

        return minimize(value_and_slope, np.zeros(Z.shape[1] + 1), jac=True, tol=1e-9).fun
    if loss == "hinge":
        return hinge_optimum(Z, y, gamma)
    peer = LogisticRegression(C=gamma, solver="newton-cholesky", tol=1e-10).fit(Z, y)
    return objective(Z, y, loss, gamma, peer.coef_[0], peer.intercept_[0])


def hinge_optimum(Z, y, gamma):
    """The primal program in b, w and the slacks, by an active-set method."""
    n, m = Z.shape
    margins = np.column_stack([y, y[:, None] * Z, np.eye(n)])
    ridge, cost = np.r_[0, [1 / gamma] * m, [0] * n], np.r_[[0.0] * (m + 1), [1] * n]
    x = minimize(
        lambda x: (x @ (cost + ridge * x / 2), cost + ridge * x),
        cost,
        jac=True,
        method="SLSQP",
        bounds=[(None, None)] * (m + 1) + [(0, None)] * n,
        constraints={"type": "ineq", "fun": lambda x: margins @ x - 1, "jac": lambda _: margins},
        tol=1e-12,
    ).x
    return objective(Z, y, "hinge", gamma, x[1 : m + 1], x[0])


@cache
def enumerated(seed, loss, gamma, k):
    """The optimum on every support of `awkward(seed, loss)`."""
    X, y = awkward(seed, loss)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    supports = combinations(range(X.shape[1]), k)
    return {support: convex_optimum(Z[:, support], y, loss, gamma) for support in supports}


CASES = [
    (seed, loss, gamma, k)
    for loss in LOSSES
    for seed, gamma, k in [(0, 0.02, 3), (1, 0.3, 2), (2, 3.0, 3), (3, 1.0, 1), (4, 0.1, 5)]
]
