"""`solver="auto"` tries for a proof on a larger table only if a first tree errs on few rows."""

import math
import time

import numpy as np
import pytest

from optitrees import OptimalTreeClassifier, OptimalTreeRegressor
from optitrees.engines import exact
from optitrees.fit import solvers
from optitrees.runtime.settings import Settings
from tests.oracle import make_problem


def table(noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 20))
    return X, ((X[:, 0] > 0) & (X[:, 1] > -0.5) | (X[:, 2] > 1)) ^ (rng.random(len(X)) < noise)


def fit(noise, estimator=OptimalTreeClassifier, **parameters):
    X, y = table(noise)
    return estimator(complexity=0, n_restarts=3, random_state=0, **parameters).fit(X, 1 * y)


@pytest.fixture
def budgets(monkeypatch):
    """Lists the budget of each proof that is tried."""
    found, search = [], exact.search

    def noting(*arguments, max_steps=None):
        found.append(max_steps)
        return search(*arguments, max_steps=max_steps)

    monkeypatch.setattr(exact, "search", noting)
    return found


def test_a_table_too_large_for_its_shape_is_proven_if_it_has_few_errors(budgets):
    assert not solvers._is_cheap_to_prove(make_problem(*table(0.001), max_depth=3))
    model = fit(0.001)
    assert (model.status_, model.solver_) == ("optimal", "exact")
    assert len(budgets) == 1 and budgets[0] is not None
    assert model.objective_ == fit(0.001, solver="exact").objective_ > 0


def test_with_many_errors_no_proof_is_tried_and_the_tree_is_that_of_local_search(budgets):
    model = fit(0.2)
    assert (model.status_, model.solver_, budgets) == ("heuristic", "local_search", [])
    assert model.to_text() == fit(0.2, solver="local_search").to_text()


def test_a_small_loss_that_counts_no_errors_starts_no_proof(budgets):
    assert (fit(0.001, OptimalTreeRegressor).solver_, budgets) == ("local_search", [])


def test_such_a_proof_gives_way_to_local_search_when_its_budget_ends(monkeypatch, budgets):
    monkeypatch.setattr(solvers, "_steps_for_proof", lambda *arguments: 10**6)
    monkeypatch.setattr(solvers, "_TIMES_THE_STEPS", 10**6)
    model = fit(0.001)
    assert (model.status_, model.solver_, budgets) == ("heuristic", "local_search", [10**6])
    assert model.lower_bound_ < fit(0.001, solver="exact").objective_ <= model.objective_


def test_the_estimate_grows_with_the_errors_and_the_depth():
    shallow, deep = (make_problem(*table(0), max_depth=depth) for depth in (3, 4))
    none, few, many = (exact.work_with_errors(shallow, share) for share in (0, 0.001, 0.1))
    assert 0 < none < few < many < exact.estimate_work(shallow)
    assert few < exact.work_with_errors(deep, 0.001) < math.inf


def test_no_proof_is_tried_under_a_leaf_size_or_if_it_needs_much_memory(monkeypatch, budgets):
    assert fit(0.001, min_samples_leaf=20).solver_ == "local_search"
    monkeypatch.setattr(solvers, "_MOST_BYTES", 1e6)
    assert (fit(0.001).solver_, budgets) == ("local_search", [])


def test_no_proof_is_tried_that_would_leave_local_search_no_time():
    problem = make_problem(*table(0.001), max_depth=3)
    seconds = exact.work_with_errors(problem, 0.001) / exact.STEPS_A_SECOND
    for times, is_cheap in ((100, True), (0.5, False)):
        settings = Settings(deadline=time.monotonic() + times * seconds)
        assert solvers._is_cheap_with_errors(problem, 0.001, settings) == is_cheap


def test_hyperplanes_start_from_such_a_proof(budgets):
    planes = fit(0.001, split="hyperplane", max_depth=3)
    assert len(budgets) == 1
    assert planes.objective_ <= fit(0.001, solver="exact").objective_
