"""Every stage against enumeration of all supports, with correlated and duplicate columns."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize

from robust_split import SparseRegressor
from robust_split.sparse import frontier, relaxation
from robust_split.sparse.cuts import Cut, Node
from robust_split.sparse.incumbent import Incumbent, Subproblem
from robust_split.sparse.local_search import Moves
from robust_split.sparse.master import outer_approximation
from robust_split.sparse.search import Root, warm_start
from robust_split.sparse.tree import branch_and_bound
from robust_split.status import Deadline
from tests.robust_split.sparse.oracles import (
    CASES,
    awkward,
    enumerated,
    estimator,
    planted,
    problem_of,
    rescored,
)

every_case = pytest.mark.parametrize(("seed", "loss", "gamma", "k"), CASES)
NONE = np.empty(0, np.intp)


def holds(node, features, support):
    return set(features[node.inside]) <= set(support) <= set(features[node.allowed])


def cold_start(seed, loss, gamma, k):
    """A search that knows only the worst support, so that it has to find the best."""
    problem = problem_of(*awkward(seed, loss), loss, gamma, k)
    values = enumerated(seed, loss, gamma, k)
    incumbent = Incumbent(problem)
    incumbent.solve(problem.fit(np.array(max(values, key=values.get))), Deadline())
    features = np.arange(problem.n_features)
    sub = Subproblem(problem.compress(features), features, incumbent, Deadline())
    return sub, Node.root(len(features), k), min(values.values())


@every_case
def test_estimator_equals_enumeration(seed, loss, gamma, k):
    X, y = awkward(seed, loss)
    model = estimator(loss, n_nonzero=k, gamma=gamma).fit(X, y)
    optimum = min(enumerated(seed, loss, gamma, k).values())
    assert model.status_ == "optimal"
    assert len(model.support_) <= k
    assert model.objective_ == pytest.approx(optimum, rel=2e-8)
    assert model.objective_ == pytest.approx(rescored(model, X, y, loss), rel=1e-10)
    assert model.lower_bound_ <= optimum * (1 + 1e-12)
    assert 0 <= model.gap_ <= 1.1e-8 * model.objective_


@pytest.mark.parametrize(("seed", "loss", "gamma", "k"), [c for c in CASES if c[0] in (0, 1)])
def test_outer_approximation_alone_equals_enumeration(seed, loss, gamma, k):
    sub, node, optimum = cold_start(seed, loss, gamma, k)
    cut = sub.problem.cut(sub.problem.loss.dual(sub.best().predictions))
    outer_approximation(sub, node, [cut], least_progress=-np.inf)
    assert sub.incumbent.proven
    assert sub.incumbent.best.objective == pytest.approx(optimum, rel=2e-8)


@every_case
def test_branching_alone_equals_enumeration(seed, loss, gamma, k, monkeypatch):
    monkeypatch.setattr("robust_split.sparse.tree._Explorer.step", lambda *_: None)
    monkeypatch.setattr(frontier, "_MOST_WAITING", 2 if seed % 2 else 1000)
    sub, node, optimum = cold_start(seed, loss, gamma, k)
    branch_and_bound(sub, node, sub.best())
    assert sub.incumbent.proven
    assert sub.incumbent.best.objective == pytest.approx(optimum, rel=2e-8)


@every_case
def test_cuts_hold_at_every_support(seed, loss, gamma, k):
    problem = problem_of(*awkward(seed, loss), loss, gamma, k)
    values = enumerated(seed, loss, gamma, k)
    rng = np.random.default_rng(seed)
    for place in rng.choice(len(values), 5):
        support = list(values)[place]
        _, alpha = problem.polish(problem.fit(np.array(support)), Deadline())
        cut = problem.cut(alpha)
        touching = cut.constant - cut.gains[list(support)].sum()
        assert touching == pytest.approx(values[support], rel=2e-8)
        for valid in (cut, problem.cut(problem.loss.dual(rng.normal(size=len(alpha))))):
            for other, value in values.items():
                assert valid.constant - valid.gains[list(other)].sum() <= value * (1 + 1e-12)


@every_case
def test_a_shrunk_cut_holds_and_lifts_the_bound_above_zero(seed, loss, gamma, k):
    problem, root = problem_of(*awkward(seed, loss), loss, gamma, k), Node.root(7, k)
    alpha = problem.loss.dual(problem.fit(NONE).predictions)
    plain = problem.cut(alpha)
    cut = problem.shrink(plain, alpha, root)
    assert 0 < cut.bound(root) >= plain.bound(root)
    for support, value in enumerated(seed, loss, gamma, k).items():
        assert cut.constant - cut.gains[list(support)].sum() <= value


@every_case
def test_screening_and_probing_keep_every_optimum(seed, loss, gamma, k):
    values = enumerated(seed, loss, gamma, k)
    optima = [s for s, value in values.items() if value <= min(values.values()) * (1 + 1e-10)]
    incumbent = Incumbent(problem_of(*awkward(seed, loss), loss, gamma, k))
    root = Root(incumbent, warm_start(incumbent, NONE, Deadline()), Deadline())
    for stage in (root.relax, root.probe):
        if not root.node.is_leaf:
            stage()
        assert all(holds(root.node, root.sub.features, support) for support in optima)


@pytest.mark.parametrize("seed", range(8))
def test_screening_removes_most_columns_and_none_of_the_optimum(seed):
    X, y, _ = planted(40, 60, 2, noise=1.5, seed=seed)
    Z, gamma = (X - X.mean(axis=0)) / X.std(axis=0), 0.01
    pairs = np.array(list(combinations(range(60), 2)))
    gram = (Z.T @ Z)[pairs[:, :, None], pairs[:, None, :]] + np.eye(2) / gamma
    pull = (Z.T @ y)[pairs]
    best = pairs[(pull * np.linalg.solve(gram, pull[..., None])[..., 0]).sum(axis=1).argmax()]
    incumbent = Incumbent(problem_of(X, y, "squared", gamma, 2))
    root = Root(incumbent, warm_start(incumbent, NONE, Deadline()), Deadline())
    if not root.node.is_leaf:
        root.relax()
    assert len(root.node.allowed) <= 15
    assert holds(root.node, root.sub.features, best)


@pytest.mark.parametrize("largest_hessian", [160, 0])
def test_relaxation_equals_the_minimum_over_fractional_supports(largest_hessian, monkeypatch):
    monkeypatch.setattr(relaxation, "_LARGEST_HESSIAN", largest_hessian)
    X, y = awkward(0, "squared", p=12)
    Z, y = (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()
    expected = minimize(
        lambda s: y @ np.linalg.solve(np.eye(len(y)) + 0.2 * (Z * s) @ Z.T, y) / 2,
        np.full(12, 0.25),
        bounds=[(0, 1)] * 12,
        constraints={"type": "eq", "fun": lambda s: s.sum() - 3},
        tol=1e-12,
    ).fun
    problem = problem_of(X, y, "squared", 0.2, 3)
    cutoff = expected * (1 + 1e-6)
    found = relaxation.relax(problem, Node.root(12, 3), problem.fit(NONE), cutoff, Deadline())
    assert found.bound == pytest.approx(expected, rel=1e-6)


def test_predicted_exchanges_are_exact_for_least_squares():
    problem = problem_of(*awkward(1, "squared"), "squared", 0.3, 2).restrict(np.arange(7))
    values = enumerated(1, "squared", 0.3, 2)
    gains = Moves(problem, problem.fit(np.array([0, 1]))).exchanging()
    for new in range(2, 7):
        assert gains[0, new] == pytest.approx(values[0, 1] - values[1, new], abs=1e-8)


@pytest.mark.parametrize("gamma", [0.05, 1e6])
def test_without_an_intercept_columns_are_not_centred(gamma):
    X, y = awkward(5, "squared")
    Z = X / X.std(axis=0)
    optimum = min(
        np.linalg.lstsq(np.vstack([Z[:, s], np.eye(3) / gamma**0.5]), np.r_[y, 0, 0, 0])[1][0] / 2
        for s in combinations(range(7), 3)
    )
    model = SparseRegressor(n_nonzero=3, gamma=gamma, fit_intercept=False).fit(X, y)
    assert (model.status_, model.intercept_) == ("optimal", 0)
    assert model.objective_ == pytest.approx(optimum, rel=1e-8)


@pytest.mark.filterwarnings("ignore:Rounding error")
@pytest.mark.parametrize("size", [1e5, 1e8, 1e11])
@pytest.mark.parametrize("seed", range(4))
def test_one_huge_effect_does_not_excuse_a_wrong_support(seed, size, monkeypatch):
    monkeypatch.setattr("robust_split.sparse.search.improve", lambda _, fit, *rest: fit)
    X, y = awkward(seed, "squared")
    X, gamma = X[:, :6], 1e22
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    # The huge effect is added afterwards, so that the oracle never meets its rounding.
    fits = (np.linalg.lstsq(Z[:, (*s, 5)], y - y.mean()) for s in combinations(range(5), 2))
    optimum = min(fit[1][0] + (size + fit[0][-1]) ** 2 / gamma for fit in fits) / 2
    model = SparseRegressor(n_nonzero=3, gamma=gamma).fit(X, y + size * Z[:, 5])
    assert model.objective_ == pytest.approx(optimum, rel=1e-4)
    assert model.lower_bound_ <= optimum
    assert model.status_ == ("optimal" if model.gap_ <= 1e-7 * model.objective_ else "heuristic")


def test_screening_allows_for_rounding_in_huge_gains():
    # Feature 1 alone has a bound just under the ceiling, so it has to stay.
    node = Node.root(3, 1)
    for gain in np.geomspace(1e15, 1e19, 200):
        for small in (9.0, 20.0, 40.0):
            cut = Cut(100.0, np.sqrt([gain, small, 0.0]), 0.5)
            assert 1 in cut.screen(node, ceiling=100.001 - small).allowed
