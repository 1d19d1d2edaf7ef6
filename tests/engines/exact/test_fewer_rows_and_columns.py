"""The search may leave out easy rows and twin columns. Neither may change an optimum or a bound."""

import numpy as np
import pandas as pd
import pytest

from optitrees import OptimalTreeClassifier
from optitrees.engines import exact, local_search
from optitrees.engines.exact import hard_rows, twin_columns
from optitrees.engines.exact.twin_columns import needed_columns
from optitrees.engines.scan import params
from optitrees.runtime.settings import Settings
from tests.engines.exact.test_anytime import assert_sound_at_every_stop
from tests.engines.exact.test_optimality import SCAN_ONLY, proven_objective
from tests.oracle import all_splits, brute_force, make_problem, random_problem, random_table

ALL_ROWS = params.ALL_BOUNDS & ~params.HARD_ROWS


@pytest.fixture
def refutals(monkeypatch):
    """Start from far too few rows, on any table. Lists what each check of a tree found."""
    found, refutes = [], hard_rows.HardRows.refutes

    def noting(self, side):
        found.append(refutes(self, side))
        return found[-1]

    for name, value in {"TIMES_THE_COST": 0.1, "FEW_ROWS": 1, "LEAST_SAVING": 0}.items():
        monkeypatch.setattr(hard_rows, name, value)
    monkeypatch.setattr(hard_rows.HardRows, "refutes", noting)
    return found


def rare_outcome(seed, n_rows, **limits):
    """Numbers with gaps, a text column, and two or three classes of which one is common."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)).round(1 + seed % 2), columns=list("abc"))
    X["ward"] = rng.choice(list("wxyz"), n_rows)
    score = X.a + X.b * (X.ward > "x") + rng.normal(size=n_rows) / 3
    X.loc[rng.random(n_rows) < 0.1, "b"] = np.nan
    weights = [None, rng.integers(1, 4, n_rows), rng.lognormal(size=n_rows)][seed % 3]
    return make_problem(X, np.digitize(score, [[1.5], [1.2, 2]][seed % 2]), weights, **limits)


@pytest.mark.parametrize("seed", range(30))
def test_few_rows_equal_brute_force(seed, refutals):
    problem = random_problem(seed, 30, max_depth=3 + seed % 2, min_samples_leaf=1, max_splits=None)
    optimum = pytest.approx(brute_force(problem), abs=1e-9)
    for bounds in (params.ALL_BOUNDS, SCAN_ONLY):
        assert proven_objective(problem, bounds, n_jobs=1 + seed % 3) == optimum


@pytest.mark.parametrize("seed", range(12))
def test_few_rows_give_the_tree_of_all_rows(seed, refutals):
    depth, n_rows = [(3, 900), (4, 250)][seed // 6]
    limits = {"complexity": 0.001 * (seed % 4 == 0), "max_splits": [None, 6][seed % 5 == 0]}
    problem = rare_outcome(seed, n_rows, max_depth=depth, **limits)
    trees = [
        exact.search(problem, None, Settings(n_jobs=n_jobs), bounds).result.tree.to_node()
        for bounds, n_jobs in ((ALL_ROWS, 1), (params.ALL_BOUNDS, 1), (params.ALL_BOUNDS, 3))
    ]
    assert trees[0] == trees[1] == trees[2]
    assert True in refutals and False in refutals


@pytest.mark.parametrize(("depth", "n_rows"), [(3, 900), (4, 300)])
def test_bounds_from_few_rows_hold_wherever_the_search_stops(depth, n_rows, refutals):
    problem = rare_outcome(1, n_rows, max_depth=depth)
    start = local_search.solve(problem, None, Settings(n_restarts=1)).tree
    for incumbent in (None, start):
        assert_sound_at_every_stop(problem, 6, incumbent)
    assert any(refutals)


def test_twins_are_left_out_and_the_first_or_finest_stays():
    rng = np.random.default_rng(0)
    age, is_male = rng.integers(20, 90, 500), rng.random(500) < 0.5
    nearly = np.where(np.arange(500) == 123, 200, age)
    X = pd.DataFrame(
        {
            "decade": age // 10,
            "age": age,
            "born": 2020 - age,
            "nearly_age": nearly,
            "age_with_gaps": np.where(age == 89, np.nan, age),
            "is_male": is_male,
            "sex": np.where(is_male, "M", "F"),
            "band": pd.Categorical(np.array(list("abc"))[age // 30]),
        }
    )
    kept = X.columns[needed_columns(make_problem(X, is_male, max_depth=3).dataset)]
    assert kept.tolist() == ["age", "nearly_age", "age_with_gaps", "is_male", "band"]


def test_the_search_for_twins_ends_when_it_has_read_enough(monkeypatch):
    X = np.random.default_rng(0).random((50, 40))
    data = make_problem(np.hstack([X, -X]), X[:, 0] > 0.5, max_depth=3).dataset
    assert needed_columns(data) == list(range(40))
    monkeypatch.setattr(twin_columns, "_SPARE_CELLS", 0)
    needed = needed_columns(data)
    assert needed[:40] == list(range(40)) and 40 < len(needed) < 80


@pytest.mark.parametrize("seed", range(40))
def test_no_split_is_lost_with_a_twin(seed):
    rng = np.random.default_rng(seed)
    data = make_problem(
        *random_table(rng, rng.integers(3, 9), 7, most_values=4), max_depth=3
    ).dataset
    needed = needed_columns(data)

    def partitions(features):
        sides = (side for feature, side in all_splits(data) if feature in features)
        return {(side ^ side[0]).tobytes() for side in sides if side.any() != side.all()}

    assert needed and partitions(needed) == partitions(range(7))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_max_gap_keeps_its_promise_on_few_rows(seed, n_jobs, refutals):
    problem = rare_outcome(seed, 900, max_depth=3)
    optimum = proven_objective(problem, ALL_ROWS)
    near = exact.search(problem, None, Settings(max_gap=0.005, n_jobs=n_jobs))
    objective = problem.evaluate(near.result.tree)
    assert objective - 0.005 - 1e-9 <= near.result.lower_bound <= optimum + 1e-9
    assert near.is_finished and any(refutals)


def test_a_finer_column_is_no_twin_if_its_thresholds_are_limited():
    age = np.arange(20, 90)
    X, y = pd.DataFrame({"age": age, "decade": age // 10}), age // 10 % 2
    thresholds = {"age": list(range(22, 90, 5))}
    model = OptimalTreeClassifier(solver="exact", complexity=0, thresholds=thresholds).fit(X, y)
    assert (model.status_, model.objective_) == ("optimal", 0)
