"""Counted work. A bound that stops pruning changes no result, so only these tests would notice."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, make_classification

from optitrees.engines import exact
from optitrees.engines.exact.worker import Shared, Worker
from optitrees.engines.scan import params
from optitrees.engines.scan.encoded import EncodedProblem
from optitrees.runtime.settings import Settings
from optitrees.runtime.stop import StopFlag
from tests.oracle import brute_force, make_problem


def work(problem, off=0):
    return exact.search(problem, None, Settings(), params.ALL_BOUNDS & ~off).work


def measurements(**limits):
    X, y = make_classification(600, 5, n_informative=3, n_redundant=0, flip_y=0.1, random_state=0)
    return make_problem(X, y, **{"max_depth": 3} | limits)


def findings(n_columns=12, **limits):
    rng = np.random.default_rng(0)
    X = rng.random((400, n_columns)) < 0.4
    return make_problem(X, X[:, :4].sum(axis=1) + rng.random(400) * 2 > 2.5, max_depth=6, **limits)


def near_copies():
    X, y = load_breast_cancer(return_X_y=True)
    return make_problem(X[:, [0, 2, 3, 20, 22, 23]], y, max_depth=3)


def many_classes():
    X, y = make_classification(1500, 5, n_informative=4, n_redundant=0, random_state=0)
    others = np.random.default_rng(0).integers(0, 20, 1500)
    return make_problem(X, np.where(others < 10, 2 + others, y), max_depth=3)


def rare_outcome():
    X, y = make_classification(10_000, 8, n_redundant=0, weights=[0.98], random_state=0)
    return make_problem(X, y, max_depth=3)


def with_logarithms():
    X, y = load_breast_cancer(return_X_y=True)
    return make_problem(np.hstack([X[:, :4], np.log(X[:, :4])]), y, max_depth=3)


def few_rare_cases():
    X, y = make_classification(1000, 4, weights=[0.98], flip_y=0, random_state=0)
    return make_problem(X, y, max_depth=3, min_samples_leaf=50)


@pytest.mark.parametrize(
    ("bound", "problem", "counter", "share"),
    [
        (params.MONOTONE, measurements, "n_sweeps", 0.7),
        (params.INHERITED, measurements, "n_sweeps", 0.9),
        (params.COLUMN, measurements, "n_sweeps", 0.9),
        (params.SIMILARITY, near_copies, "n_nodes", 0.95),
        (params.CACHE, findings, "n_nodes", 0.7),
        (params.COUNTING, findings, "n_steps", 0.3),
        (params.EQUAL_ROWS, lambda: findings(7), "n_nodes", 0.5),
        (params.RARE_CLASSES, few_rare_cases, "n_steps", 0.01),
        (params.BETWEEN, many_classes, "n_sweeps", 0.7),
        (params.BOXES, lambda: measurements(max_depth=4), "n_nodes", 0.9),
        (params.HARD_ROWS, rare_outcome, "n_steps", 0.5),
        (params.TWIN_COLUMNS, with_logarithms, "n_steps", 0.4),
    ],
)
def test_each_bound_saves_work(bound, problem, counter, share):
    on, off = (getattr(work(problem(), switch), counter) for switch in (0, bound))
    assert on < share * off


def test_the_neighbour_bound_saves_work_where_the_monotone_bound_does_not_hide_it():
    on, off = (work(measurements(), params.MONOTONE | bit) for bit in (0, params.NEIGHBOUR))
    assert on.n_steps < 0.3 * off.n_steps


@pytest.mark.parametrize(
    ("problem", "n_nodes", "n_sweeps"),
    [
        (measurements, 160, 2400),
        (lambda: measurements(min_samples_leaf=30), 130, 3200),
        (findings, 2600, 0),
    ],
)
def test_the_work_of_a_proof_has_not_grown(problem, n_nodes, n_sweeps):
    done = work(problem())
    assert 0 < done.n_nodes <= n_nodes and done.n_sweeps <= n_sweeps


def test_the_optimum_of_any_rows_comes_from_the_cache_the_second_time():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 5, (60, 3)), rng.integers(0, 3, 60)
    problem, inside = make_problem(X, y, max_depth=4), rng.random(60) < 0.6
    encoded = EncodedProblem(problem)
    worker = Worker(Shared(encoded, 4, 15), StopFlag())
    first, n_nodes = worker.optimum(inside, 3, 7), worker.params.n_nodes
    second = worker.optimum(inside, 3, 7)
    rows = problem.dataset.source[inside]
    errors = round(brute_force(make_problem(X[rows], y[rows], max_depth=3)) * len(rows))
    assert first.lower == first.cost == second.lower == second.cost == errors * encoded.family.scale
    assert first.tree and worker.params.n_nodes == n_nodes
