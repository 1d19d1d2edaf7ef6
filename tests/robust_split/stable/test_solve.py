import numpy as np
import pytest

from robust_split import SolverError, StableRegressor
from robust_split.stable import solve
from robust_split.stable.bound import lower_bound
from robust_split.stable.problem import Objective, Problem
from robust_split.stable.working_set import Step, WorkingSet
from robust_split.status import Deadline
from tests.robust_split.paper_program import linear_optimum, make_data, standardise

TERMS = [
    (loss, alpha, l1_ratio)
    for loss in ("absolute", "squared")
    for alpha, l1_ratio in [(0.0, 1.0), (0.1, 1.0), (0.1, 0.0), (0.1, 0.5)]
]


@pytest.mark.parametrize("terms", TERMS)
def test_bound_holds_for_any_duals(terms):
    X, y = make_data(40, 4)
    X, objective, rng = standardise(X), Objective(15, *terms), np.random.default_rng(0)
    best = solve.solve_stable(X, y, objective, Deadline())
    problem, coef = Problem.of(X, y, objective), np.append(best.coef, best.intercept)
    slopes = problem.subgradient(problem.residuals(coef))
    bounds = [
        lower_bound(problem, size * slopes + rng.normal(0, noise, 40), rng.normal(size=5))
        for size in (0.5, 1, 3)
        for noise in (0, 0.01, 0.1, 1)
    ]
    assert 0.3 * problem.evaluate(coef) < max(bounds) <= problem.evaluate(coef) + 1e-9


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("shape", [(300, 4), (30, 200)])
def test_optimum_does_not_depend_on_the_warm_start(terms, shape, monkeypatch):
    X, y = make_data(*shape)
    X, objective = standardise(X), Objective(len(y) // 2, *terms)
    expected = solve.solve_stable(X, y, objective, Deadline()).objective

    def misleading(search, _):
        noise = np.random.default_rng(0).normal(size=len(y))
        working_set = WorkingSet.around(search.problem, 0 * search.coef, noise, band_size=4)
        working_set.columns |= search.coef != 0
        return working_set

    monkeypatch.setattr(solve._Search, "_warm_start", misleading)
    found = solve.solve_stable(X, y, objective, Deadline())
    assert (found.objective, found.status) == (pytest.approx(expected, abs=1e-6), "optimal")


def test_rows_far_from_the_boundary_stay_out_of_the_program(monkeypatch):
    sizes, solver = [], solve.solve_absolute

    def recording(program, deadline):
        sizes.append(len(program.band))
        return solver(program, deadline)

    monkeypatch.setattr(solve, "solve_absolute", recording)
    assert StableRegressor().fit(*make_data(20_000, 5)).gap_ < 1e-9
    assert 0 < sum(sizes) < 2000


@pytest.mark.parametrize("seed", range(3))
def test_many_ties_and_rare_levels(seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((800, 6)) < [0.5, 0.5, 0.2, 0.02, 0.01, 0.01]).astype(float)
    y = rng.poisson(0.5 + X[:, 0] + 3 * X[:, 4]).astype(float)
    model = StableRegressor(hard_fraction=0.5).fit(X, y)
    assert model.objective_ == pytest.approx(linear_optimum(X, y, 400), rel=1e-8)


def test_a_wrong_answer_from_the_solver_is_an_error(monkeypatch):
    def zeros(program, _):
        return Step(-program.coef, np.zeros_like(program.residuals))

    monkeypatch.setattr(solve, "solve_absolute", zeros)
    model = StableRegressor()
    with pytest.raises(SolverError, match="could be proven"):
        model.fit(*make_data(50, 3))
    assert not hasattr(model, "coef_")
