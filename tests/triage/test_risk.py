"""Risk trees."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import xlogy

from optitrees import OptimalTreeClassifier, load
from tests.oracle import brute_force, make_problem
from tests.triage.patients import clinic, quick


@pytest.fixture(scope="module")
def tree():
    return quick(criterion="entropy", min_sensitivity=0.9).fit(*clinic(4000)[:2])


def test_risks_are_near_the_true_risk_of_new_patients_in_each_leaf(tree):
    X, _, risk = clinic(50_000, seed=1)
    leaves, said = tree.apply(X), tree.predict_proba(X)[:, 1]
    true = np.bincount(leaves, risk)[leaves] / np.bincount(leaves)[leaves]
    assert np.abs(said - true).mean() < 0.015 and np.abs(said - risk).mean() < 0.03


def test_each_leaf_has_its_risk_with_an_exact_interval(tree):
    for leaf in tree.rules().itertuples():
        interval = stats.binomtest(leaf.count_scan, leaf.n_rows).proportion_ci()
        assert (leaf.risk_low, leaf.risk_high) == pytest.approx(tuple(interval))
        assert leaf.risk == pytest.approx(leaf.count_scan / leaf.n_rows)


def test_the_riskiest_leaves_flag_until_the_floor_is_met(tree):
    leaves = tree.rules().sort_values("probability", ascending=False)
    caught_before = (leaves.count_scan.cumsum() - leaves.count_scan) / leaves.count_scan.sum()
    assert ((leaves.prediction == "scan") == (caught_before < 0.9)).all()


@pytest.mark.filterwarnings("ignore:The rule flags nearly everyone")
def test_the_objective_and_the_bound_are_of_entropy():
    X, y, _ = clinic(30, seed=2)
    rule = quick(criterion="entropy", max_depth=2, complexity=0.05, solver="auto").fit(X, y)
    plain = OptimalTreeClassifier(criterion="entropy", max_depth=2, complexity=0.05)
    plain.set_params(n_restarts=10, random_state=0)
    best = brute_force(make_problem(X, y, max_depth=2, criterion="entropy", complexity=0.05))
    assert rule.lower_bound_ - 1e-9 <= best <= rule.objective_ + 1e-9
    assert rule.objective_ == pytest.approx(plain.fit(X, y).objective_)


@pytest.mark.parametrize("weight", [1, 0.37])
def test_risks_are_shrunk_by_the_evidence_for_the_split(weight, tmp_path):
    table = np.array([[60, 0], [25, 15]])
    X, y = (np.repeat(values, table.ravel()) for values in ([0, 0, 1, 1], [0, 1, 0, 1]))
    evidence = 2 * xlogy(table, table / stats.contingency.expected_freq(table)).sum()
    rates = np.array([0, 15 / 40])
    expected = 0.15 + (rates - 0.15) * evidence / (evidence + 10)
    rule = quick(criterion="entropy").fit(X[:, None], y, np.full(100, weight))
    rule.save(tmp_path / "rule.json")
    for each in (rule, load(tmp_path / "rule.json")):
        assert each.predict_proba([[0], [1]])[:, 1] == pytest.approx(expected)
    rule.set_params(complexity=0).fit(X[:, None], y)
    assert rule.predict_proba([[0], [1]])[:, 1] == pytest.approx(rates)


@pytest.mark.filterwarnings("ignore:The rule flags nearly everyone")
@pytest.mark.parametrize("criterion", ["entropy", "gini"])
def test_on_noise_the_risks_stay_far_nearer_the_truth_than_the_rates_do(criterion):
    rng = np.random.default_rng(0)
    X, y = rng.random((400, 6)), rng.random(400) < 0.3
    leaves = quick(criterion=criterion).fit(X, y).rules()
    said, seen = (
        np.average((leaves[name] - 0.3) ** 2, weights=leaves.n_rows)
        for name in ("probability", "risk")
    )
    assert len(leaves) > 1 and said < seen / 2
