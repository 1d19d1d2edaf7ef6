"""The alternatives to a triage rule."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest

from optitrees import TriageRuleClassifier, load, near_optimal_trees
from tests.near_optimal.brute import all_trees, divisions, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def every_list(X, most):
    """For each list: its columns, the rows that it flags, and its number of questions."""
    rows = tuple(range(len(X)))
    questions = [
        (name, set(side)) for name in X for pair in divisions(X[name], rows) for side in pair
    ]
    yield frozenset(), frozenset(rows), 0
    for size in range(1, most + 1):
        for chosen in itertools.combinations(questions, size):
            names, sides = zip(*chosen, strict=True)
            yield frozenset(names), frozenset().union(*sides), size


def every_tree(X, depth):
    for tree in all_trees(X, lambda rows: 0.0, depth, idle=True):
        for flags in itertools.product([False, True], repeat=len(tree.leaves)):
            flagged = frozenset().union(*itertools.compress(tree.leaves, flags))
            yield tree.columns, flagged, tree.n_splits


@pytest.mark.parametrize("shape", ["list", "tree"])
@pytest.mark.parametrize("seed", range(6))
def test_a_complete_set_has_every_rule_that_no_smaller_one_beats(shape, seed):
    rng = np.random.default_rng(seed)
    X, y = table(rng, 20, n_values=3), rng.permutation(np.arange(20) < 6)
    weight = rng.uniform(0.5, 2, 20) if seed % 3 == 2 else np.ones(20)
    rule = TriageRuleClassifier(
        min_sensitivity=0.65, shape=shape, max_depth=2, max_splits=3, complexity=0.01, n_restarts=2
    )
    found = near_optimal_trees(rule, X, y, tolerance=0.2, sample_weight=weight)
    cases, allowed = frozenset(np.flatnonzero(y).tolist()), {}
    for columns, flagged, size in every_list(X, 3) if shape == "list" else every_tree(X, 2):
        if weight[list(flagged & cases)].sum() >= 0.65 * weight[y].sum():
            cost = weight[list(flagged - cases)].sum() / weight[~y].sum() + 0.01 * size
            allowed[columns, flagged] = min(allowed.get((columns, flagged), (9, 9)), (cost, size))
    best = min(allowed.values())[0]
    expected = {key: own for key, own in allowed.items() if own[0] <= best + 0.2 + 1e-10}
    given = {
        (
            frozenset(X.columns[list(m.tree_.features_used)]),
            frozenset(np.flatnonzero(m.predict(X))),
        ): m
        for m in found
    }
    assert found.is_complete and found.count == len(given) > 1
    assert found.best_objective == pytest.approx(best)
    for key, model in given.items():
        assert model.objective_ == pytest.approx(expected[key][0])
        assert (model.status_ == "optimal") == (model.objective_ < best + 1e-9)
    for (columns, flagged), (_, size) in expected.items():
        if (columns, flagged) not in given:  # Then it has a useless question.
            assert any(
                own_columns <= columns
                and own_size < size
                and weight[list(own & cases)].sum() >= weight[list(flagged & cases)].sum() - 1e-9
                and weight[list(own - cases)].sum() <= weight[list(flagged - cases)].sum() + 1e-9
                for (own_columns, own), (_, own_size) in expected.items()
            )


@pytest.fixture(scope="module")
def study():
    """Two tests measure the same thing, and some patients lack one of them."""
    rng = np.random.default_rng(0)
    severity, age = rng.normal(size=(2, 300))
    X = pd.DataFrame({"age": (60 + 15 * age).round(), "ward": rng.choice(list("abc"), 300)})
    X["costly"], X["cheap"] = (severity + rng.normal(0, 0.1, (2, 300))).round(2)
    return X.assign(costly=X.costly.mask(rng.random(300) < 0.05)), (severity > 1) | (age > 1.7)


def test_alternatives_keep_the_reserve_of_a_guarded_rule_and_claim_no_validation(study, tmp_path):
    X, y = study
    rule = TriageRuleClassifier(min_sensitivity=0.9, n_restarts=4, random_state=0).fit(X, y)
    found = near_optimal_trees(rule, X, y, tolerance=0.1)
    assert rule.sensitivity_ > 0.9 and "as the fitted rule does" in " ".join(str(found).split())
    assert found.without("cheap").count and found.without("costly").count
    for other in found.best(5) + found.without("cheap").best():
        assert other.predict(X)[y].mean() == pytest.approx(other.sensitivity_)
        assert other.sensitivity_ >= rule.sensitivity_ - 1e-12 and other.status_ != "optimal"
        assert other.validated_sensitivity_ is None and "Not validated" in other.to_text()
    other.save(tmp_path / "rule.json")
    assert load(tmp_path / "rule.json").to_text() == other.to_text()
    for family in found.families(2):
        for node, (column, _, low, _) in family.ranges.iterrows():
            moved = family.tree.edit({node: (column, ">", low)}, X, y)
            assert moved.sensitivity_ >= rule.sensitivity_ - 1e-12


@pytest.mark.parametrize(
    "limit",
    [
        {"missing": "flag"},
        {"monotonic_cst": {"age": 1, "cheap": 1}},
        {"fixed_splits": {"": ("age", ">=", 80)}},
    ],
    ids=lambda limit: next(iter(limit)),
)
def test_limits_that_prevent_a_proof_are_kept(study, limit):
    X, y = study
    rule = TriageRuleClassifier(shape="list", max_splits=2, complexity=0.01, n_restarts=2, **limit)
    with pytest.warns(UserWarning, match=f"not proven complete. With {next(iter(limit))}"):
        found = near_optimal_trees(rule, X, y, tolerance=0.15)
    assert not found.is_complete and found.count > 1 and "rules were found" in str(found)
    is_unproven = ~(found.column_usage.objective_without <= 0.15)
    assert found.column_usage.needed.isna().equals(is_unproven)
    assert not found.column_usage.needed.any()
    assert not is_unproven.any() or "No single column is needed" not in str(found)
    for other in found:
        assert other.sensitivity_ >= 0.95 and other.status_ == "heuristic"
        assert np.count_nonzero(np.bincount(other.apply(X))) <= 3
        if "missing" in limit:
            assert other.predict(X.iloc[:1].assign(**dict.fromkeys(X, np.nan)))[0]
        elif "monotonic_cst" in limit:
            assert (other.predict(X.assign(age=X.age + 10)) >= other.predict(X)).all()
        else:
            assert other.predict(X.assign(age=80)).all()


def test_an_enumeration_that_is_too_long_is_not_called_complete(study, monkeypatch):
    X, y = study
    rule = TriageRuleClassifier(shape="list", max_splits=2, complexity=0.01, n_restarts=2)
    whole = near_optimal_trees(rule, X, y, tolerance=0.02)
    monkeypatch.setattr("optitrees.near_optimal.rules.source._MOST_CELLS", 1e5)
    with pytest.warns(UserWarning, match="too many to try"):
        part = near_optimal_trees(rule, X, y, tolerance=0.02)
    assert whole.is_complete and not part.is_complete and 0 < part.count <= whole.count


def test_the_summary_says_whose_floor_and_which_shape_it_is_about(study):
    X, y = study
    X = X[["age", "cheap"]].round()
    rule = TriageRuleClassifier(min_sensitivity=0.7, max_splits=2, n_restarts=2, random_state=0)
    text = " ".join(str(near_optimal_trees(rule, X, y)).split())
    assert "as a new fit of the model does" in text and "Nothing here is about" in text
    rule.fit(X, y)
    with warnings.catch_warnings(action="error"):
        near_optimal_trees(rule, X, y)
    with pytest.warns(UserWarning, match="fitted on other rows"):
        near_optimal_trees(rule, X[:200], y[:200])
