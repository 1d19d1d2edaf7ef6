"""Counts, members, order, filters and samples, against a list of all trees."""

import collections
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import xlogy

from optitrees import (
    OptimalPolicyTree,
    OptimalSurvivalTree,
    OptimalTreeClassifier,
    OptimalTreeRegressor,
    near_optimal_trees,
)
from optitrees.engines.near_optimal import bits
from optitrees.engines.near_optimal.counting import Census
from tests.near_optimal.brute import all_trees, errors, form_of, table, within

pytestmark = pytest.mark.filterwarnings("error:The set (of|has)")


def limits_of(rng):
    return {
        "max_depth": int(rng.choice([1, 2, 2, 3, 3, 3])),
        "complexity": float(rng.choice([0, 0.013, 0.06])),
        "min_samples_leaf": int(rng.choice([1, 1, 2, 3])),
        "max_splits": [None, None, None, 2, 3, 4][rng.integers(6)],
    }


def small_table(rng, limits):
    return table(rng, 9, 2) if limits["max_depth"] == 3 else table(rng, 16)


def expected_set(X, loss, limits, tolerance, **more):
    trees = all_trees(X, loss, limits["max_depth"], limits.get("min_samples_leaf", 1), **more)
    return within(trees, tolerance, limits["complexity"], limits.get("max_splits"))


def assert_is_the_set(found, expected, X):
    assert found.is_complete and found.count == len(expected)
    assert found.best_objective == pytest.approx(min(expected.values()), abs=1e-9)
    objectives = {tree.form: objective for tree, objective in expected.items()}
    models = list(found) if len(expected) <= 25 else found.sample(10, random_state=0)
    for model in [*models, *found.best(3), *found.diverse(2)]:
        assert model.objective_ == pytest.approx(objectives[form_of(model, X)], abs=1e-9)
        is_best = model.objective_ <= found.best_objective + 1e-7
        assert model.status_ == ("optimal" if is_best else "within_gap")
    assert len(expected) > 25 or len({form_of(model, X) for model in models}) == len(expected)
    usage = found.column_usage
    assert usage.share_is_exact.all()
    for name in X:
        others = [objective for tree, objective in expected.items() if name not in tree.columns]
        assert found.without(name).count == len(others)
        assert found.using(name).count == len(expected) - len(others)
        assert usage.share[name] == pytest.approx(1 - len(others) / len(expected))
        assert usage.needed[name] == (not others)
        least = min(others, default=np.nan)
        assert usage.objective_without[name] == pytest.approx(least, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize("seed", range(40))
def test_classes(seed):
    rng = np.random.default_rng(seed)
    limits, idle = limits_of(rng), bool(rng.random() < 0.3)
    X, tolerance = small_table(rng, limits), float(rng.choice([0, 0.07, 0.15]))
    y = rng.permutation(np.arange(len(X)) % rng.choice([2, 2, 3]))
    weight = [None, None, rng.integers(1, 4, len(X)), rng.uniform(0.2, 3, len(X))][rng.integers(4)]
    model = OptimalTreeClassifier(**limits)
    found = near_optimal_trees(model, X, y, tolerance, sample_weight=weight, idle_splits=idle)
    assert_is_the_set(found, expected_set(X, errors(y, weight), limits, tolerance, idle=idle), X)


def task(name, rng, n_rows):
    """A model's class, an outcome, and the loss of a leaf before scaling."""
    y, x = rng.permutation(np.arange(n_rows) % 2), rng.normal(size=n_rows)
    if name == "regression":
        return OptimalTreeRegressor, x, lambda rows: len(rows) * x[rows].var()
    if name == "policy":
        rewards = rng.integers(0, 3, (n_rows, rng.integers(2, 4))) * 1.0
        regret = rewards.max(axis=1, keepdims=True) - rewards
        return OptimalPolicyTree, rewards, lambda rows: regret[rows].sum(axis=0).min()
    if name == "survival":
        time = np.exp(x)
        hazard = (time[:, None] >= time) @ (y / (time[:, None] <= time).sum(axis=1))

        def deviance(rows):
            events, exposure = y[rows].sum(), hazard[rows].sum()
            return -xlogy(y[rows], hazard[rows]).sum() - xlogy(events, events / (exposure or 1))

        return OptimalSurvivalTree, pd.DataFrame({"time": time, "event": y}), deviance

    def impurity(rows):
        p = np.array([y[rows].mean(), 1 - y[rows].mean()])
        return len(rows) * (1 - p @ p if name == "gini" else stats.entropy(p, base=2))

    return lambda **limits: OptimalTreeClassifier(criterion=name, **limits), y, impurity


@pytest.mark.parametrize("name", ["regression", "survival", "policy", "gini", "entropy"])
@pytest.mark.parametrize("seed", range(5))
def test_other_tasks(name, seed):
    rng = np.random.default_rng([seed, len(name), ord(name[0])])
    limits = limits_of(rng)
    X = small_table(rng, limits)
    make, y, loss = task(name, rng, len(X))
    scale = len(X) if name in ("gini", "entropy") else loss(list(range(len(X))))
    expected = expected_set(X, lambda rows: loss(list(rows)) / scale, limits, 0.1)
    assert_is_the_set(near_optimal_trees(make(**limits), X, y, 0.1), expected, X)


@pytest.mark.parametrize("seed", range(8))
def test_thresholds_fixed_splits_and_class_weights(seed):
    rng = np.random.default_rng(seed)
    X = table(rng, 14, 1).assign(age=rng.permutation(14) * 1.0, flag=np.arange(14) % 2 * 1.0)
    y = rng.permutation(np.arange(14) % 3 == 0).astype(int)
    limits = {"max_depth": 3, "complexity": 0.02, "max_splits": [None, 3][seed % 2]}
    thresholds, balanced = {"age": [4, 9]}, "balanced" if seed > 3 else None
    model = OptimalTreeClassifier(
        thresholds=thresholds, fixed_splits={"": ("age", ">=", 9)}, class_weight=balanced, **limits
    )
    loss = errors(y, 1 / np.bincount(y)[y] if balanced else None)
    root = "age", X.age.to_numpy() >= 9
    expected = expected_set(X, loss, limits, 0.1, thresholds=thresholds, root=root)
    found = near_optimal_trees(model, X, y, 0.1)
    assert_is_the_set(found, expected, X)
    assert all(m.nodes().question[0].startswith("age") for m in found.sample(3, random_state=0))


@pytest.mark.parametrize("seed", range(6))
def test_long_axes_where_intervals_are_closed_unseen(seed, monkeypatch):
    monkeypatch.setattr(bits, "is_suited", lambda encoded: False)
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=36), "z": rng.integers(0, 3, 36) * 1.0})
    y = (np.sin(3 * X.x) + 0.5 * X.z + rng.normal(0, 0.4, 36) > 0.5).to_numpy().astype(int)
    limits = {"max_depth": 2, "complexity": 0.01, "min_samples_leaf": [1, 4][seed % 2]}
    found = near_optimal_trees(OptimalTreeClassifier(**limits), X, y, 0.06)
    assert_is_the_set(found, expected_set(X, errors(y), limits, 0.06), X)


def count_by_cost(x, y, depth, min_leaf, penalty):
    """For one column of distinct values: how many trees have each cost, idle splits included."""
    y, known = y[np.argsort(x)], {}

    def counts(a, b, depth):
        if (a, b, depth) not in known:
            own = np.zeros(len(y) + 15 * penalty + 1, object)
            own[min(y[a:b].sum(), b - a - y[a:b].sum())] = 1
            for c in range(a + min_leaf, b - min_leaf + 1) if depth else ():
                both = np.convolve(counts(a, c, depth - 1), counts(c, b, depth - 1))
                own[penalty:] += both[: len(own) - penalty]
            known[a, b, depth] = own
        return known[a, b, depth]

    return counts(0, len(y), depth)


@pytest.mark.parametrize(("depth", "min_leaf"), [(3, 1), (3, 3), (4, 1), (4, 2)])
def test_deep_trees_on_a_long_axis(depth, min_leaf, monkeypatch):
    monkeypatch.setattr(bits, "is_suited", lambda encoded: False)
    rng = np.random.default_rng(depth + min_leaf)
    x = rng.normal(size=26)
    y = (np.sin(5 * x) + rng.normal(0, 0.5, 26) > 0).astype(int)
    counts = count_by_cost(x, y, depth, min_leaf, penalty=1)
    model = OptimalTreeClassifier(max_depth=depth, min_samples_leaf=min_leaf, complexity=1 / 26)
    found = near_optimal_trees(model, x[:, None], y, 2 / 26, idle_splits=True)
    assert found.count == counts[: np.flatnonzero(counts)[0] + 3].sum()


@pytest.mark.parametrize("seed", range(4))
def test_bits_and_scans_count_alike(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = table(rng, 150, 5)
    y = (X.c0.duplicated() & X.c1.isin(X.c1[:1])) ^ (rng.random(150) < 0.25)
    model = OptimalTreeClassifier(max_depth=4, complexity=0.005)
    used, is_suited = [], bits.is_suited
    monkeypatch.setattr(bits, "is_suited", lambda e: used.append(is_suited(e)) or used[-1])
    by_bits = near_optimal_trees(model, X, y, 0.012)
    monkeypatch.setattr(bits, "is_suited", lambda encoded: False)
    by_scans = near_optimal_trees(model, X, y, 0.012)
    assert used == [True] and by_bits.count == by_scans.count > 1
    pd.testing.assert_frame_equal(by_bits.column_usage, by_scans.column_usage)


@pytest.mark.parametrize(("n_copies", "is_exact"), [(17, True), (60, False)])
def test_a_count_beyond_64_bits(n_copies, is_exact):
    """The table has copies of four yes/no columns, and every tree is within the tolerance."""
    X = np.repeat(list(itertools.product([0.0, 1.0], repeat=4)), n_copies, axis=1)
    model = OptimalTreeClassifier(max_depth=4, complexity=0)
    low, high = near_optimal_trees(model, X, X[:, 0] > 0, 1, idle_splits=True).count_range
    expected = 1
    for n_free in range(1, 5):
        expected = 1 + n_free * n_copies * expected**2
    assert 2**64 < low <= expected <= high and (low == high) == is_exact


def tic_tac_toe():
    """Every board at the end of a game, and whether x, who moves first, has won."""
    lines = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
    boards, ends = {"b" * 9}, {}
    for player in "xoxoxoxox":
        boards = {b[:k] + player + b[k + 1 :] for b in boards for k in range(9) if b[k] == "b"}
        won = {b for b in boards if any(all(b[k] == player for k in line) for line in lines)}
        ends |= dict.fromkeys(won, player == "x")
        boards -= won
    ends |= dict.fromkeys(boards, False)
    return pd.get_dummies(pd.DataFrame(map(list, ends))).astype(float), list(ends.values())


@pytest.mark.parametrize(
    ("depth", "errors_more", "count"), [(3, 14, 4_952), (4, 25, 1_074_744), (5, 24, 6_841_440)]
)
def test_the_counts_that_sortd_and_arborenum_give(depth, errors_more, count):
    X, y = tic_tac_toe()
    model = OptimalTreeClassifier(max_depth=depth, complexity=10 / 958)
    assert near_optimal_trees(model, X, y, errors_more / 958, idle_splits=True).count == count


def example(seed, tolerance=0.15):
    rng = np.random.default_rng(seed)
    X, y = table(rng, 16), rng.permutation(np.arange(16) % 2)
    limits = {"max_depth": 2, "complexity": [0, 0.01][seed % 2]}
    found = near_optimal_trees(OptimalTreeClassifier(**limits), X, y, tolerance)
    return X, y, found, expected_set(X, errors(y), limits, tolerance)


def answers(tree, y):
    labels = np.empty(len(y), int)
    for rows in tree.leaves:
        labels[list(rows)] = np.bincount(y[list(rows)]).argmax()
    return tuple(labels)


def has_useless_split(form, rows, loss):
    def total(form, rows):
        return loss(rows) if form is None else sum(total(f, own) for own, f in form[1])

    return form is not None and (
        loss(rows) <= total(form, rows) + 1e-12
        or any(has_useless_split(f, own, loss) for own, f in form[1])
    )


@pytest.mark.parametrize("seed", range(6))
def test_best_is_in_order_and_gives_each_way_of_answering_once(seed):
    X, y, found, expected = example(seed)
    models = found.best(10_000)
    given = {tuple(model.predict(X)): model for model in models}
    assert len(given) == len(models)
    assert (np.diff([model.objective_ for model in models]) > -1e-12).all()
    cheapest = collections.defaultdict(lambda: (np.inf, 0))
    for tree, objective in expected.items():
        own = answers(tree, y)
        cheapest[own] = min(cheapest[own], (round(objective, 10), tree.n_splits))
    for own, model in given.items():
        assert (round(model.objective_, 10), model.tree_.n_splits) == cheapest[own]
        assert not has_useless_split(form_of(model, X), tuple(range(16)), errors(y))
    # Answers may be left out only if a smaller tree makes no more errors.
    fewest = {
        k: min(t.loss for t in expected if t.n_splits <= k) for k in {t.n_splits for t in expected}
    }
    for tree in expected:
        is_beaten = any(fewest[k] <= tree.loss + 1e-12 for k in fewest if k < tree.n_splits)
        assert is_beaten or answers(tree, y) in given
    assert len({tuple(model.predict(X)) for model in found.diverse(6)}) == min(6, len(models))


@pytest.mark.filterwarnings("ignore:The set is not empty, but")
@pytest.mark.parametrize("seed", range(4))
def test_filters_chain(seed):
    X, _, found, expected = example(seed)
    for a, b, c in itertools.permutations(X):
        for subset, keeps in [
            (found.using(a).using(b), lambda asked: {a, b} <= asked),  # noqa: B023
            (found.without(c).using(a), lambda asked: a in asked and c not in asked),  # noqa: B023
            (found.without([a, b]), lambda asked: asked <= {c}),  # noqa: B023
        ]:
            forms = {tree.form for tree in expected if keeps(tree.columns)}
            assert subset.count == len(forms)
            models = subset.best(2) + subset.sample(2, random_state=0)
            assert {form_of(model, X) for model in models} <= forms and bool(models) == bool(forms)
    assert found.using("c0").without("c0").count == 0


@pytest.mark.parametrize("seed", range(4))
def test_families_are_the_best_structures_and_their_ranges_are_tight(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 12, (40, 2)) * 1.0, columns=["a", "b"])
    y = ((X.a > 4) & (X.b > 3) ^ (rng.random(40) < 0.15)).to_numpy().astype(int)
    found = near_optimal_trees(OptimalTreeClassifier(max_depth=2, complexity=0.01), X, y, 0.08)
    families, cap = found.families(4), found.best_objective + 0.08 + 1e-9
    assert families[0].tree.objective_ == pytest.approx(found.best_objective)
    structures = [tuple(s and s.feature for s in family.tree.tree_.splits) for family in families]
    assert len(set(structures)) == len(structures) > 1
    for family, structure in zip(families, structures, strict=True):
        model = family.tree
        for other in found.sample(30, random_state=0):
            if tuple(s and s.feature for s in other.tree_.splits) == structure:
                assert other.objective_ >= model.objective_ - 1e-12

        def is_in_family(node, column, threshold, model=model):
            at, tree = np.zeros(40, int), model.tree_
            for k, split in enumerate(tree.splits):
                if split:
                    is_left = X.iloc[:, split.feature] <= (
                        threshold if k == node else split.threshold
                    )
                    at = np.where(at == k, np.where(is_left, tree.left[k], tree.right[k]), at)
            majority = [np.bincount(y[at == k]).argmax() if k in at else -1 for k in tree.leaves]
            objective = (tree.labels[at] != y).mean() + 0.01 * tree.n_splits
            return majority == tree.labels[tree.leaves].tolist() and objective <= cap

        for node, (column, threshold, low, high) in family.ranges.iterrows():
            assert low <= threshold < high
            assert all(is_in_family(node, column, t) for t in np.arange(low, high, 0.5))
            assert not is_in_family(node, column, low - 0.5) and not is_in_family(
                node, column, high
            )


def assert_even(draws, forms):
    counts = collections.Counter(draws)
    assert counts.keys() == forms and stats.chisquare(list(counts.values())).pvalue > 1e-3


@pytest.mark.parametrize("seed", [0, 1])
def test_samples_are_even(seed):
    X, _, found, expected = example(seed, tolerance=0.13)
    if seed:
        found, expected = found.using("c1"), [tree for tree in expected if "c1" in tree.columns]
    assert 10 < len(expected) < 100
    models = found.sample(15 * len(expected), random_state=0)
    assert_even([form_of(model, X) for model in models], {tree.form for tree in expected})
    assert [m.to_text() for m in found.sample(3, 7)] == [m.to_text() for m in found.sample(3, 7)]


def test_rounded_costs_bracket_the_count_and_still_draw_evenly(monkeypatch):
    rng = np.random.default_rng(3)
    X, y = table(rng, 14), rng.normal(size=14)
    found = near_optimal_trees(OptimalTreeRegressor(max_depth=2, complexity=0.01), X, y, 0.12)
    members, exact = found._members, found.count
    monkeypatch.setattr("optitrees.engines.near_optimal.counting._STEPS", (3,))
    rounded = Census(members.source.forest, members.selection, most_work=0)
    low, high = rounded.count_range
    assert low < exact < high
    shapes = set(members.census.listed())
    assert set(rounded.listed()) == shapes
    assert_even([rounded.drawn(rng) for _ in range(30 * exact)], shapes)
    members.census = rounded
    with pytest.warns(UserWarning, match=f"from {low} to {high} trees"):
        assert found.count == low
    assert f"Between {low} and {high} trees" in repr(found)


@pytest.mark.parametrize("seed", range(2))
def test_agreement_is_the_share_of_all_trees(seed):
    X, y, found, expected = example(seed, tolerance=0.07)
    X.index += 100
    best = found.best(1)[0].predict(X)
    shares = np.mean([np.array(answers(tree, y)) == best for tree in expected], axis=0)
    given = found.agreement(X)
    assert given.name == "agreement" and given.index.equals(X.index) and shares.min() < 1
    np.testing.assert_allclose(given, shares)
