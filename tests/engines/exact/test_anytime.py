"""Stopping the exact search early, and what it refuses or restricts."""

import _thread
import itertools
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from optitrees import OptimalTreeClassifier
from optitrees.engines import exact, local_search
from optitrees.engines.exact.support import split_budget
from optitrees.engines.exact.worker import Worker
from optitrees.engines.scan.params import ALL_BOUNDS, EARLY_BOUNDS
from optitrees.runtime.settings import Settings
from tests.engines.exact.test_optimality import noisy_problem
from tests.oracle import make_problem, random_table


def exact_model(**parameters):
    return OptimalTreeClassifier(**{"solver": "exact", "complexity": 0} | parameters)


def assert_sound_at_every_stop(problem, n_stops=12, start=None):
    """Stop after more and more steps. Return the bounds, as shares of the optimum."""
    whole = exact.search(problem, None, Settings())
    optimum, shares = problem.evaluate(whole.result.tree), []
    for share in [0, *np.geomspace(0.005, 0.9, n_stops)]:
        stopped = exact.search(
            problem, start, Settings(), max_steps=int(share * whole.work.n_steps)
        )
        assert not problem.violations(stopped.result.tree)
        assert stopped.result.lower_bound <= optimum + 1e-12
        if stopped.is_finished:
            assert problem.evaluate(stopped.result.tree) == pytest.approx(optimum, abs=1e-9)
        shares.append(stopped.result.lower_bound / optimum)
    assert shares[0] < 1
    return shares


@pytest.mark.parametrize(("depth", "n_rows"), [(1, 500), (2, 3000), (3, 500), (4, 110)])
@pytest.mark.parametrize("min_samples_leaf", [1, 7])
def test_the_bound_holds_wherever_the_search_stops(depth, n_rows, min_samples_leaf):
    problem = noisy_problem(1, n_rows, 3, max_depth=depth, min_samples_leaf=min_samples_leaf)
    assert_sound_at_every_stop(problem)


@pytest.mark.parametrize(("depth", "max_splits"), [(3, None), (4, 7), (5, 6), (6, None)])
def test_the_bound_holds_wherever_counting_stops(depth, max_splits):
    X, y = random_table(np.random.default_rng(0), 400, 30 if depth == 3 else 3, most_values=7)
    assert_sound_at_every_stop(make_problem(X, y, max_depth=depth, max_splits=max_splits), 6)


def test_a_stopped_search_reports_a_bound_above_zero():
    assert assert_sound_at_every_stop(noisy_problem(0, 2000, 4, max_depth=3), 3)[-1] > 0.5


@pytest.mark.parametrize("min_samples_leaf", [1, 4])
def test_early_bounds_hold(min_samples_leaf):
    problem = noisy_problem(2, 150, 3, max_depth=4, min_samples_leaf=min_samples_leaf)
    start = local_search.solve(problem, None, Settings(n_restarts=1)).tree
    assert_sound_at_every_stop(problem, 6, start)


def test_a_tenth_of_the_work_gives_half_of_the_bound():
    X, y = make_classification(500, 5, n_redundant=0, flip_y=0.4, random_state=0)
    problem = make_problem(X, y, max_depth=4)
    start = local_search.solve(problem, None, Settings(n_restarts=2)).tree
    whole = exact.search(problem, start, Settings())
    early, plain = (
        exact.search(problem, start, Settings(), bounds, whole.work.n_steps // 10).result
        for bounds in (ALL_BOUNDS, ALL_BOUNDS & ~EARLY_BOUNDS)
    )
    assert early.lower_bound > max(plain.lower_bound, whole.result.lower_bound / 2)


@pytest.mark.parametrize(("depth", "n_rows"), [(2, 2000), (3, 600), (4, 100)])
@pytest.mark.parametrize("has_start", [False, True])
def test_max_gap_saves_work_and_keeps_its_promise(depth, n_rows, has_start):
    problem = noisy_problem(1, n_rows, 8 if depth == 2 else 3, max_depth=depth)
    start = local_search.solve(problem, None, Settings(n_restarts=1)).tree if has_start else None
    whole, near = (exact.search(problem, start, Settings(max_gap=gap)) for gap in (0, 0.03))
    objective = problem.evaluate(near.result.tree)
    assert objective - 0.03 - 1e-12 <= near.result.lower_bound <= whole.result.lower_bound + 1e-12
    assert near.is_finished and near.work.n_sweeps < whole.work.n_sweeps


@pytest.mark.parametrize("time_limit", [0, 0.3])
def test_a_time_limit_leaves_a_tree_as_good_as_a_greedy_stump(time_limit):
    X, y = make_classification(3000, 30, n_informative=10, random_state=0)
    model = exact_model(max_depth=6, time_limit=time_limit, random_state=0).fit(X, y)
    assert model.status_ == "time_limit"
    assert model.gap_ == model.objective_ - model.lower_bound_ > 0
    if time_limit:
        assert model.score(X, y) >= DecisionTreeClassifier(max_depth=1).fit(X, y).score(X, y)


def test_ctrl_c_leaves_the_model_fitted_and_goes_on_up(monkeypatch):
    X, y = make_classification(2000, 20, flip_y=0.2, random_state=0)
    timer, level = threading.Timer(0.1, _thread.interrupt_main), Worker.help_with_root
    calls = itertools.count()

    def help_until_interrupted(*arguments):
        if next(calls) == 0:
            timer.start()
        return level(*arguments)

    monkeypatch.setattr(Worker, "help_with_root", help_until_interrupted)
    model = exact_model(max_depth=5, n_restarts=2, n_jobs=2, time_limit=20)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.status_ == "interrupted"
    assert model.score(X, y) == pytest.approx(1 - model.objective_)
    assert model.objective_ < 0.2
    assert threading.active_count() <= threads + 1  # the timer may still be ending


def test_ctrl_c_outside_the_threads_keeps_the_warm_start(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Worker, "root_level", interrupt)
    X, y = make_classification(500, 10, random_state=0)
    model = exact_model(max_depth=4, n_restarts=2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.status_ == "interrupted"
    assert model.objective_ < 0.2


def test_the_time_limit_holds_while_the_axes_are_sorted(monkeypatch):
    problem = noisy_problem(0, 100, max_depth=2)
    start = local_search.solve(problem, None, Settings(n_restarts=1)).tree
    assert exact.solve(problem, start, Settings(deadline=0)).stop is None
    monkeypatch.setattr(exact, "_GRACE_SECONDS", 0)
    result = exact.solve(problem, start, Settings(deadline=0))
    assert (result.tree, result.lower_bound, result.stop) == (start, 0, "time_limit")


@pytest.mark.parametrize("slow", ["leaf size", "levels and classes"])
def test_a_small_but_slow_search_of_depth_two_can_be_stopped(slow):
    rng = np.random.default_rng(0)
    if slow == "leaf size":
        X, y, least = rng.random((20_000, 4)), rng.integers(0, 2, 20_000), 2400
    else:
        X = pd.DataFrame({"town": pd.Categorical(rng.integers(0, 500, 2000))})
        y, least = rng.integers(0, 60, 2000), 1
    problem = make_problem(X, y, max_depth=2, min_samples_leaf=least)
    assert exact.solve(problem, None, Settings(deadline=0)).stop == "time_limit"


def test_an_error_in_one_thread_ends_the_others(monkeypatch):
    help_with_root, calls = Worker.help_with_root, itertools.count()

    def fail_once(*arguments):
        if next(calls) == 1:
            raise MemoryError
        return help_with_root(*arguments)

    monkeypatch.setattr(Worker, "help_with_root", fail_once)
    with pytest.raises(MemoryError):
        exact.solve(noisy_problem(0, 3000, max_depth=6), None, Settings(n_jobs=3))


def test_the_number_of_rows_is_no_budget_of_splits():
    """A tree has fewer splits than rows, but to search each share of those takes gigabytes."""
    X, y = make_classification(500, 5, flip_y=0.3, random_state=0)
    problem = make_problem(X, y, max_depth=32, complexity=0.001)
    assert split_budget(problem) == 2**32 - 1
    assert not exact.search(problem, None, Settings(), max_steps=10**7).is_finished


def test_the_memory_for_shares_of_max_splits_is_refused_before_any_work():
    X, y = make_classification(5000, 200, random_state=0)
    with pytest.raises(ValueError, match=r"GB of memory.*'local_search'"):
        exact_model(max_depth=14, max_splits=4000).fit(X, y)


def test_verbose_shows_incumbent_and_bound_and_else_all_is_silent(capsys):
    X, y = make_classification(300, 5, random_state=0)
    exact_model().fit(X, y)
    assert capsys.readouterr() == ("", "")
    exact_model(verbose=True).fit(X, y)
    out, err = capsys.readouterr()
    assert not out
    assert all(word in err for word in ("incumbent=", "bound=", "gap=", "100%"))


def test_a_column_with_many_levels_restricts_the_proof():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"ward": rng.choice(list("abcdefghijklm"), 300), "age": rng.random(300)})
    with pytest.warns(UserWarning, match="restricted.*up to 12 levels.*'ward'"):
        model = exact_model(max_depth=2).fit(X, rng.integers(0, 3, 300))
    assert (model.status_, model.lower_bound_) == ("restricted", 0)


@pytest.mark.parametrize(
    "parameters",
    [
        {"split": "hyperplane"},
        {"min_recall": {1: 0.9}},
        {"max_features_used": 1},
    ],
)
def test_what_it_cannot_do_is_refused_with_a_solver_that_can(parameters):
    X, y = make_classification(50, 4, random_state=0)
    with pytest.raises(ValueError, match=f"cannot handle {next(iter(parameters))}.*'local_search'"):
        exact_model(**parameters).fit(X, y)


def test_a_default_fit_on_a_few_thousand_rows_is_proven():
    X, y = make_classification(3000, 8, n_informative=5, flip_y=0.1, random_state=0)
    model = OptimalTreeClassifier(random_state=0).fit(X, y)
    assert (model.status_, model.solver_) == ("optimal", "exact")
