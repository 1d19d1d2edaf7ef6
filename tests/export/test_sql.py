import numpy as np
import pandas as pd
import pytest

from optitrees.model.splits import PlaneSplit, SubsetSplit, ThresholdSplit
from optitrees.model.tree import MAX_DEPTH, Branch, Leaf
from tests.export.trees import patients, random_model, run_sql, with_tree


def stump(split):
    return Branch(split, Leaf(), Leaf())


@pytest.mark.parametrize("seed", range(10))
def test_sql_equals_predict_with_missing_values_and_unseen_levels(seed):
    model, X = random_model(seed), patients(1500, seed + 100, later=True)
    assert run_sql(model, X) == model.predict(X).tolist()


@pytest.mark.parametrize("labels", [("home", "O'Neil"), (9, -3), (False, True), (1.0, 2.0)])
def test_labels_come_back_and_a_later_null_follows_the_larger_side(labels):
    y = [labels[0], labels[1], labels[1]]
    model = with_tree(pd.DataFrame({"x": [1, 2, 3]}), y, stump(ThresholdSplit(0, 1.5)))
    assert run_sql(model, pd.DataFrame({"x": [1, 2, None]})) == y


@pytest.mark.parametrize(
    "x", [np.arange(1, 5) * 1e-12, 1.7e9 + np.arange(4), np.arange(-4, 0) * 1e300]
)
def test_close_values_stay_apart(x):
    X = pd.DataFrame({"x": x})
    assert run_sql(with_tree(X, [0, 0, 1, 1], stump(ThresholdSplit(0, x[1]))), X) == [0, 0, 1, 1]


def test_levels_that_are_numbers():
    X = pd.DataFrame({"ward": pd.Categorical([1, 2, 3, 3])})
    model = with_tree(X, [0, 1, 0, 0], stump(SubsetSplit(0, frozenset([1]))))
    assert run_sql(model, pd.DataFrame({"ward": [1, 2, 3, 4, None]})) == [0, 1, 0, 0, 0]


def test_a_plane_rounds_as_predict_does():
    grid = pd.DataFrame(np.indices((8, 8, 8)).reshape(3, -1).T, columns=list("abc"))
    split = PlaneSplit((0, 1, 2), (0.1, -0.2, 0.3), 0.6)  # many rows are within a rounding of it
    model = with_tree(grid, np.arange(512) % 2, Branch(split, Leaf(0), Leaf(1)))
    assert run_sql(model, grid) == model.predict(grid).tolist()


def test_one_leaf():
    X = pd.DataFrame({"x": [1, None]})
    assert run_sql(with_tree(X, ["a", "a"], Leaf()), X) == ["a", "a"]


def test_the_deepest_tree():
    X = pd.DataFrame(np.eye(MAX_DEPTH + 1)).add_prefix("x")
    chain = Leaf()
    for feature in range(MAX_DEPTH):
        chain = Branch(ThresholdSplit(feature, 0.5), chain, Leaf())
    y = (np.arange(MAX_DEPTH + 1) % 2).tolist()
    assert run_sql(with_tree(X, y, chain), X) == y
