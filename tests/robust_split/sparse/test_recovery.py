"""StableRegressor(n_nonzero=...)."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from robust_split import SolverError, StableRegressor, scaling
from robust_split.backends import highs_model, run_highs
from robust_split.sparse import recovery, stable_subsets
from robust_split.status import Deadline
from tests.robust_split.sparse.oracles import awkward, planted


def big_m_optimum(X, y, k, s, alpha, big_m):
    """The paper's program (4). The variables are b, theta, u, w+, w- and delta."""
    n, p = X.shape
    Z, one, eye = (X - X.mean(axis=0)) / X.std(axis=0), np.ones((n, 1)), np.eye(p)
    matrix = np.block(
        [
            [one, one, np.eye(n), Z, -Z, 0 * Z],
            [-one, one, np.eye(n), -Z, Z, 0 * Z],
            [np.zeros((p, n + 2)), -eye, -eye, big_m * eye],
            [np.zeros(n + 2 + 2 * p), -np.ones(p)],
        ]
    )
    highs = highs_model(
        np.r_[0, 1, np.full(n, 1 / k), np.full(2 * p, alpha), np.zeros(p)],
        (np.r_[-np.inf, np.zeros(1 + n + 3 * p)], np.r_[np.full(n + 2 + 2 * p, np.inf), [1] * p]),
        matrix,
        (np.r_[y, -y, np.zeros(p), -s], np.full(len(matrix), np.inf)),
        integer=np.arange(matrix.shape[1]) >= matrix.shape[1] - p,
        mip_rel_gap=0.0,
    )
    assert run_highs(highs, Deadline())
    return highs.getInfo().objective_function_value


@pytest.mark.parametrize(("seed", "s", "alpha"), [(0, 3, 0.0), (1, 2, 0.05), (2, 4, 0.0)])
def test_equals_the_papers_program(seed, s, alpha):
    X, y = awkward(seed, "squared", p=9)
    model = StableRegressor(n_nonzero=s, alpha=alpha).fit(X, y)
    assert (model.status_, model.n_nonzero_) == ("optimal", s)
    assert list(model.support_) == list(np.flatnonzero(model.coef_))
    assert len(model.support_) <= s
    assert model.objective_ == pytest.approx(big_m_optimum(X, y, 21, s, alpha, 30), rel=1e-5)
    assert 0 <= model.gap_ <= 1e-7 * model.objective_


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"fit_intercept": False, "alpha": 0.1},
        {"alpha": 0.5, "l1_ratio": 0.0},
        {"loss": "squared"},
        {"loss": "squared", "alpha": 1.0, "l1_ratio": 0.3, "hard_fraction": 1.0},
    ],
)
def test_branching_alone_equals_enumeration(parameters, monkeypatch):
    monkeypatch.setattr(recovery._Search, "warm_start", lambda *_: None)
    X, y = awkward(3, "squared", p=6)
    fits = (StableRegressor(**parameters).fit(X[:, s], y) for s in combinations(range(6), 2))
    optimum = min(fit.objective_ for fit in fits)
    model = StableRegressor(n_nonzero=2, **parameters).fit(X, y)
    assert model.status_ == "optimal"
    assert model.objective_ == pytest.approx(optimum, rel=1e-6)
    assert model.lower_bound_ <= optimum * (1 + 1e-12)


def test_huge_coefficients_are_not_cut_off():
    X, y, _ = planted(40, 6, 2)
    X[:, 1] = X[:, 0] + 1e-6 * (y + 5 * np.random.default_rng(1).normal(size=40))
    model = StableRegressor(n_nonzero=2).fit(X, 1e6 * (X[:, 1] - X[:, 0]))
    assert (model.status_, list(model.support_)) == ("optimal", [0, 1])
    np.testing.assert_allclose(model.coef_[:2], [-1e6, 1e6], rtol=1e-4)


@pytest.mark.parametrize("alpha", [0.0, "auto"])
def test_auto_finds_the_true_support(alpha):
    X, y, support = planted(120, 12, 3, noise=0.5)
    model = StableRegressor(n_nonzero="auto", alpha=alpha).fit(X, y)
    assert (model.status_, list(model.support_)) == ("optimal", list(support))
    again = StableRegressor(n_nonzero=3, alpha=model.alpha_).fit(X, y)
    assert model.objective_ == pytest.approx(again.objective_)


def test_a_matrix_that_stays_sparse(monkeypatch):
    X, y, _ = planted(60, 6, 2)
    expected = StableRegressor(n_nonzero=2).fit(X, y)
    monkeypatch.setattr(scaling, "_DENSE_CELLS", 0)
    model = StableRegressor(n_nonzero=2).fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-6)


def test_time_limit_leaves_a_true_bound():
    X, y, support = planted(60, 45, 10, noise=3)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = StableRegressor(n_nonzero=10, time_limit=0.5).fit(X, y)
    assert model.status_ == "time_limit"
    assert 0 <= model.lower_bound_ < model.objective_
    assert model.lower_bound_ <= StableRegressor().fit(X[:, support], y).objective_


def test_ctrl_c_keeps_the_best_model(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(recovery._Search, "_expand", interrupt)
    X, y, support = planted(60, 10, 3)
    model = StableRegressor(n_nonzero=3)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert (model.status_, list(model.support_)) == ("interrupted", list(support))
    assert model.lower_bound_ == 0


def test_ctrl_c_during_the_first_solve_is_not_lost(monkeypatch):
    solve = stable_subsets.solve_stable
    monkeypatch.setattr(
        stable_subsets, "solve_stable", lambda *given: replace(solve(*given), status="interrupted")
    )
    model = StableRegressor(n_nonzero=2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*awkward(0, "squared"))
    assert model.status_ == "interrupted"


def test_a_failed_relaxation_is_split_and_a_failed_support_is_reported(monkeypatch):
    X, y = awkward(3, "squared")
    optimum = StableRegressor(n_nonzero=2).fit(X, y).objective_
    solve, widest = stable_subsets.SubsetSolver.solve, 2

    def solve_few(solver, columns, deadline):
        if len(columns) > widest:
            raise SolverError
        return solve(solver, columns, deadline)

    monkeypatch.setattr(stable_subsets.SubsetSolver, "solve", solve_few)
    monkeypatch.setattr(recovery._Search, "warm_start", lambda *_: None)
    model = StableRegressor(n_nonzero=2).fit(X, y)
    assert (model.status_, model.objective_) == ("optimal", pytest.approx(optimum))
    with pytest.raises(SolverError):
        StableRegressor(n_nonzero=3).fit(X, y)


def test_one_huge_effect_does_not_excuse_a_wrong_support(monkeypatch):
    monkeypatch.setattr(recovery._Search, "warm_start", lambda *_: None)
    X, y = awkward(1, "squared", p=6)
    fits = (
        StableRegressor(loss="squared").fit(X[:, (*s, 4)], y) for s in combinations(range(4), 2)
    )
    model = StableRegressor(loss="squared", n_nonzero=3).fit(X, y + 1e7 * X[:, 4])
    assert model.objective_ == pytest.approx(min(fit.objective_ for fit in fits), rel=1e-6)


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="n_nonzero=8 is more than"):
        StableRegressor(n_nonzero=8).fit(*awkward(0, "squared"))
