from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.datasets import load_wine
from sklearn.tree import DecisionTreeClassifier

from optitrees.model.splits import PlaneSplit, ThresholdSplit
from optitrees.model.tree import Branch, Leaf
from tests.export.trees import patients, random_model, ward_model, with_tree


def cart_twin(depth):
    X, y = load_wine(return_X_y=True)
    X = pd.DataFrame(X).add_prefix("x")
    cart = DecisionTreeClassifier(max_depth=depth, class_weight={0: 3, 1: 1, 2: 1}, random_state=0)
    tree = cart.fit(X, y).tree_

    def copy(node):
        if tree.feature[node] < 0:
            return Leaf()
        split = ThresholdSplit(int(tree.feature[node]), tree.threshold[node])
        return Branch(split, copy(tree.children_left[node]), copy(tree.children_right[node]))

    return X, cart, with_tree(X, y, copy(0), class_weight={0: 3})


def test_each_rule_as_printed_selects_the_rows_of_its_leaf():
    X, _, model = cart_twin(depth=4)
    rng = np.random.default_rng(0)
    X = X.apply(lambda column: rng.permutation(column))
    for leaf in model.rules().itertuples():
        assert np.array_equal(X.eval(leaf.rule), model.apply(X) == leaf.leaf)


def test_importances_equal_scikit_learns():
    _, cart, model = cart_twin(depth=3)
    assert model.feature_importances_ == pytest.approx(cart.feature_importances_)


def test_the_columns_of_a_hyperplane_share_its_importance():
    split = PlaneSplit((0, 2), (1.0, 5.0), 3.0)
    model = with_tree([[0, 0, 0], [1, 1, 1]], [0, 1], Branch(split, Leaf(), Leaf()))
    assert model.feature_importances_.tolist() == [0.5, 0, 0.5]


def test_rules_merge_conditions_and_say_where_missing_values_go():
    rules = ward_model().rules()
    assert rules.rule.tolist() == [
        "age <= 35",
        "35 < age <= 60",
        "age > 60 and ward in {a, c}",
        "age > 60 and (ward in {O'Neil, b} or missing)",
    ]
    assert rules.also_if_missing.tolist() == ["age", "", "", ""]


@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_risks_have_exact_intervals(confidence):
    rules = ward_model().rules(pos_label="admit", confidence=confidence)
    assert rules.risk.tolist() == [0, 2 / 3, 0, 1]
    for leaf in rules.itertuples():
        exact = binomtest(leaf.count_admit, leaf.n_rows).proportion_ci(confidence)
        assert (leaf.risk_low, leaf.risk_high) == pytest.approx(tuple(exact))


def test_whose_risk_is_given_by_default():
    assert set(ward_model().rules().risk_of) == {"home"}
    rules = cart_twin(depth=2)[2].rules()
    assert rules.risk_of.tolist() == rules.prediction.tolist()


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"'dead'.*\['admit', 'home'\]"):
        ward_model().rules(pos_label="dead")
    with pytest.raises(ValueError, match="confidence must lie between 0 and 1"):
        ward_model().rules(confidence=95)


def test_explain_says_what_is_true_of_each_row():
    X = pd.DataFrame({"age": [40, None, 70, 70, 70], "ward": ["a", "a", "b", None, "z"]})
    assert ward_model().explain(X) == [
        ["35 < age <= 60"],
        ["age is missing"],
        ["age > 60", "ward in {O'Neil, b}"],
        ["age > 60", "ward is missing or new"],
        ["age > 60", "ward is missing or new"],
    ]


def test_a_row_is_explained_alone_as_in_a_table():
    model, X = random_model(0), patients(25, 1, later=True)
    assert model.explain(X) == [model.explain(X.iloc[[row]])[0] for row in range(len(X))]


def test_a_label_set_by_a_constraint_is_shown_and_not_the_majority():
    model = ward_model()
    model.tree_ = replace(model.tree_, labels=np.zeros_like(model.tree_.labels))
    assert set(model.rules().prediction) == {"admit"}
    assert "->  home" not in model.to_text() and "'home'" not in model.to_sql()
