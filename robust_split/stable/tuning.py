"""Choose the penalty on the easy rows, as Bertsimas and Paskov do."""

import math
from dataclasses import replace

import numpy as np

from robust_split.arrays import Floats, Matrix
from robust_split.stable.problem import Objective, Problem
from robust_split.stable.solve import Solution, solve_stable
from robust_split.status import Deadline

_N_ALPHAS = 13


def choose_alpha(
    X: Matrix, y: Floats, objective: Objective, deadline: Deadline
) -> tuple[float, Solution]:
    """The penalty whose fit has the least loss on its own easy rows, and that fit.

    Of penalties that tie, the largest wins. If the search is cut short, the status says so.
    """
    best: tuple[float, Solution] | None = None
    least, start = math.inf, None
    for alpha in alpha_grid(X, y, objective).tolist():
        solution = solve_stable(X, y, replace(objective, alpha=alpha), deadline, start)
        error = easy_loss(solution.residuals(X, y), objective)
        if best is None or error < least * (1 - 1e-6):
            best, least = (alpha, solution), error
        if solution.status != "optimal":
            return best[0], replace(best[1], status=solution.status)
        start = solution.coef
    assert best is not None
    return best


def easy_loss(residuals: Floats, objective: Objective) -> float:
    """The mean loss of the rows that are not among the k hardest."""
    return float(np.sort(objective.losses(residuals))[: -objective.k].mean())


def alpha_grid(X: Matrix, y: Floats, objective: Objective) -> Floats:
    """Penalties in equal ratios, down from one that leaves next to nothing of the model.

    The grid spans four powers of ten, or two when there are more columns than rows, because
    smaller penalties then only fit the noise exactly.
    """
    constant = solve_stable(X[:, :0], y, objective, Deadline())
    residuals = y - constant.intercept
    slopes = Problem.of(X[:, :0], y, objective).subgradient(residuals)
    if objective.fit_intercept:
        slopes -= slopes.mean()
    pull = float(np.abs(X.T @ slopes).max()) / objective.k
    if pull == 0 or not residuals.any():
        return np.zeros(1)
    # Ridge never reaches zero: its grid starts where coefficients are about 5% of y's spread.
    small_coef = 0.05 * float(np.abs(residuals).mean())
    top = pull / (objective.l1_ratio + (1 - objective.l1_ratio) * small_coef)
    return top * np.geomspace(1, 1e-4 if X.shape[0] > X.shape[1] else 1e-2, _N_ALPHAS)
