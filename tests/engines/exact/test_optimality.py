"""The exact search against brute force, and against itself with its short cuts switched off."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine

from optitrees import OptimalTreeClassifier
from optitrees.engines import exact, local_search
from optitrees.engines.exact import boxes, cache, open_intervals
from optitrees.engines.scan import params
from optitrees.runtime.settings import Settings
from tests.oracle import brute_force, make_problem, random_problem

SCAN_ONLY = params.ALL_BOUNDS & ~params.COUNTING
SWITCHES = [1 << bit for bit in range(params.ALL_BOUNDS.bit_length())]
SWITCHES.remove(params.COUNTING)


def proven_objective(problem, bounds=params.ALL_BOUNDS, incumbent=None, n_jobs=1):
    result = exact.search(problem, incumbent, Settings(n_jobs=n_jobs), bounds).result
    assert not problem.violations(result.tree)
    objective = problem.evaluate(result.tree)
    assert result.lower_bound == pytest.approx(objective, abs=1e-9)
    return objective


def noisy_problem(seed, n_rows, n_columns=3, **limits):
    """Continuous columns with a signal, so that the bounds have long intervals to close."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)).round(rng.choice([1, 6]))
    score = X[:, 0] * X[:, 1] + X[:, -1] + rng.normal(size=n_rows) / 2
    y = np.digitize(score, [[0], [-0.5, 0.7], [-1, 0, 1]][seed % 3])
    X[rng.random(n_rows) < rng.choice([0, 0.2]), 0] = np.nan
    weights = [None, rng.integers(1, 900, n_rows), rng.lognormal(size=n_rows)][seed // 3 % 3]
    return make_problem(X, y, weights, **limits)


@pytest.mark.parametrize("seed", range(150))
def test_equals_brute_force(seed):
    problem = random_problem(seed, **({"max_depth": 4, "n_rows": 14} if seed % 5 == 0 else {}))
    optimum = brute_force(problem)
    for bounds in (params.ALL_BOUNDS, SCAN_ONLY):
        assert proven_objective(problem, bounds) == pytest.approx(optimum, abs=1e-9)


@pytest.mark.parametrize("seed", range(18))
def test_equals_brute_force_on_continuous_columns(seed):
    limits = {"min_samples_leaf": 1 + seed % 2 * 4, "complexity": 0.01 * (seed % 4 == 0)}
    problem = noisy_problem(seed, 45, max_depth=2, **limits)
    assert proven_objective(problem) == pytest.approx(brute_force(problem), abs=1e-9)


def deep_problem(seed):
    """Few values, so that brute force reaches depth six, and many rows that are equal."""
    rng = np.random.default_rng(seed)
    values = [[7, 7], [2] * 6, [4, 3, 3], [12, 3]][seed % 4]
    X, y = rng.integers(0, values, (60, len(values))), rng.integers(0, rng.integers(2, 5), 60)
    limits = {
        "max_depth": int(rng.integers(4, 7)),
        "complexity": rng.choice([0, 0.002, 0.01]),
        "min_samples_leaf": int(rng.choice([1, 1, 2, 4])),
        "max_splits": [None, None, None, 7][rng.integers(4)],
    }
    return make_problem(X, y, [None, rng.lognormal(size=60)][rng.integers(2)], **limits)


@pytest.mark.parametrize("seed", range(24))
def test_equals_brute_force_up_to_depth_six(seed, monkeypatch):
    problem = deep_problem(seed)
    optimum = pytest.approx(brute_force(problem), abs=1e-9)
    for bounds in (params.ALL_BOUNDS, SCAN_ONLY):
        assert proven_objective(problem, bounds, n_jobs=1 + seed % 2) == optimum
    assert proven_objective(problem, params.ALL_BOUNDS & ~SWITCHES[seed % len(SWITCHES)]) == optimum
    monkeypatch.setattr(cache, "MAX_BYTES", 16 * cache.ENTRY.itemsize)
    monkeypatch.setattr(boxes, "MAX_BYTES", 32 * boxes.BOX.itemsize)
    monkeypatch.setattr(open_intervals, "ROOM", 1)
    for bounds in (params.ALL_BOUNDS, SCAN_ONLY):
        assert proven_objective(problem, bounds) == optimum


@pytest.mark.parametrize("seed", range(16))
def test_rows_of_weight_zero_count_towards_the_leaf_size(seed):
    problem = random_problem(seed, n_rows=24, max_depth=2 + seed % 3, min_samples_leaf=3)
    weight = problem.dataset.sample_weight * (np.random.default_rng(seed).random(24) < 0.6)
    problem = replace(problem, dataset=replace(problem.dataset, sample_weight=weight))
    optimum = pytest.approx(brute_force(problem), abs=1e-9)
    for bounds in (params.ALL_BOUNDS, SCAN_ONLY):
        assert proven_objective(problem, bounds) == optimum


@pytest.mark.parametrize("seed", range(16))
def test_classes_that_are_too_rare_for_a_leaf(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 8, (60, 2)), rng.choice(3, 60, p=[0.5, 0.44, 0.06])
    X[y == 2] = 0
    weights = [None, rng.integers(1, 3, 60)][seed % 2]
    limits = {"min_samples_leaf": int(rng.integers(5, 20)), "complexity": 0.01 * (seed % 3)}
    problem = make_problem(X, y, weights, max_depth=3, **limits)
    assert proven_objective(problem) == pytest.approx(brute_force(problem), abs=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_a_leaf_size_on_continuous_columns_at_depth_three(seed):
    problem = noisy_problem(seed, 32, 2, max_depth=3, min_samples_leaf=2 + seed % 3)
    optimum = pytest.approx(brute_force(problem), abs=1e-9)
    assert proven_objective(problem, SCAN_ONLY) == optimum


def test_a_penalty_above_one_still_means_no_split():
    problem = make_problem(np.arange(4)[:, None], [0, 0, 1, 1], max_depth=2, complexity=1e300)
    assert exact.solve(problem, None, Settings()).tree.n_splits == 0


@pytest.mark.parametrize("seed", range(18))
def test_no_bound_changes_the_optimum(seed):
    rng = np.random.default_rng(seed)
    depth, n_rows = [(2, 600), (3, 120), (3, 120), (4, 30)][seed % 4]
    problem = noisy_problem(
        seed,
        n_rows,
        max_depth=depth,
        complexity=rng.choice([0, 0.01]),
        min_samples_leaf=int(rng.choice([1, 1, 6])),
        max_splits=[None, None, 5][rng.integers(3)],
    )
    optimum = proven_objective(problem, 0)
    for switch in SWITCHES if depth == 4 else [*SWITCHES[:5], params.BETWEEN]:
        for bounds in (switch, SCAN_ONLY & ~switch):
            assert proven_objective(problem, bounds) == pytest.approx(optimum, abs=1e-9)
    start = local_search.solve(problem, None, Settings(n_restarts=2)).tree
    assert proven_objective(problem, incumbent=start, n_jobs=2) == pytest.approx(optimum, abs=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_levels", [5, 8])
def test_every_subset_of_levels_is_searched(n_levels, n_classes):
    rng = np.random.default_rng(n_levels)
    X = pd.DataFrame(
        {"ward": rng.choice(list("abcdefgh")[:n_levels], 50), "x": rng.random(50) < 0.5}
    )
    problem = make_problem(X, rng.integers(0, n_classes, 50), max_depth=2)
    for limited in (problem, replace(problem, min_samples_leaf=9)):
        assert proven_objective(limited) == pytest.approx(brute_force(limited), abs=1e-9)


@pytest.mark.parametrize(
    ("load", "depth", "errors"),
    [(load_iris, 2, 6), (load_iris, 3, 1), (load_wine, 2, 6), (load_wine, 3, 0)],
)
def test_published_optima(load, depth, errors):
    X, y = load(return_X_y=True)
    model = OptimalTreeClassifier(max_depth=depth, solver="exact", complexity=0).fit(X, y)
    assert (model.status_, model.gap_, (model.predict(X) != y).sum()) == ("optimal", 0, errors)


@pytest.mark.parametrize("total", [2**15 - 1, 2**15, 2**31 - 1, 2**31, 2**45])
def test_weights_at_the_edge_of_each_lane_width(total):
    rng = np.random.default_rng(0)
    weights = 1 + rng.multinomial(total - 24, rng.dirichlet(np.ones(24)))
    for n_classes, depth in itertools.product((2, 3), (2, 3)):
        X, y = rng.integers(0, 5, (24, 2)), rng.integers(0, n_classes, 24)
        problem = make_problem(X, y, weights, max_depth=depth)
        for bounds in (params.ALL_BOUNDS, SCAN_ONLY):
            assert proven_objective(problem, bounds) == brute_force(problem)


@pytest.mark.parametrize(("depth", "n_rows"), [(3, 300), (4, 60)])
@pytest.mark.parametrize("seed", range(4))
def test_the_tree_does_not_depend_on_threads(seed, depth, n_rows):
    problem = noisy_problem(seed, n_rows, 4, max_depth=depth)
    trees = [exact.solve(problem, None, Settings(n_jobs=n)).tree.to_node() for n in (1, 2, 5)]
    assert trees[0] == trees[1] == trees[2]
