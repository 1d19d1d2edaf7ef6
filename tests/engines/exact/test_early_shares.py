"""Which shares of the incumbent's cost are proven before a proof, on a clock that the test sets."""

import math
from types import SimpleNamespace

import pytest

from optitrees.engines import exact
from optitrees.engines.exact import early_bounds
from optitrees.runtime.settings import Settings
from tests.engines.exact.test_optimality import noisy_problem


@pytest.fixture
def shares(monkeypatch):
    """The shares, and the seconds left after them, if a search takes a second for each effort."""

    def run(seconds, depth=4, verbose=False):
        now, found = 0.0, []
        monkeypatch.setattr(early_bounds, "time", SimpleNamespace(monotonic=lambda: now))
        settings = SimpleNamespace(seconds_left=seconds, verbose=verbose)
        for share in early_bounds.shares_to_prove(depth, settings):
            found.append(share)
            now += early_bounds._effort(share)
            settings.seconds_left = max(0, seconds - now)
        return found, settings.seconds_left

    return run


@pytest.mark.parametrize("seconds", [1e6, math.inf])
def test_with_time_for_the_proof_the_shares_are_few_and_fixed(shares, seconds):
    assert shares(seconds)[0] == [0.25, 0.5]
    assert shares(seconds, depth=5)[0] == [0.05, 0.25, 0.5]
    assert shares(seconds, verbose=True)[0] == [0.25, 0.5, 0.7]


@pytest.mark.parametrize("depth", [4, 6])
def test_with_no_time_for_the_proof_the_shares_go_as_high_as_the_time_allows(shares, depth):
    highest = []
    for seconds in (1.5, 3, 7):
        found, seconds_left = shares(seconds, depth)
        assert found == sorted(set(found)) and found[-1] < 1
        assert seconds_left > 0
        highest.append(found[-1])
    assert highest[-1] > 0.5 and highest[-1] > highest[0]


def test_no_share_follows_once_the_time_is_up(shares):
    assert shares(0.01)[0] == [0.25]


def test_only_a_deep_proof_that_may_not_end_gets_early_bounds():
    shallow, deep = (noisy_problem(0, 300, max_depth=depth) for depth in (2, 3))
    assert not early_bounds.may_be_stopped(deep, Settings())
    assert early_bounds.may_be_stopped(deep, Settings(deadline=0))
    assert early_bounds.may_be_stopped(deep, Settings(), max_steps=1000)
    assert not early_bounds.may_be_stopped(shallow, Settings(deadline=0))


def test_watching_a_search_with_a_budget_of_steps_adds_none(monkeypatch):
    monkeypatch.setattr(exact, "may_be_stopped", lambda *arguments: True)
    problem = noisy_problem(0, 300, max_depth=3)
    best = exact.solve(problem, None, Settings()).tree
    quiet, watched = (
        exact.search(problem, best, Settings(verbose=verbose), max_steps=10**12).work
        for verbose in (False, True)
    )
    assert quiet == watched
