"""`split="hyperplane"`, as a user meets it."""

import pickle
import sqlite3
import time

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from optitrees import OptimalTreeClassifier, TriageRuleClassifier, load
from optitrees.model.splits import PlaneSplit
from tests.oracle import random_table


def fit(X, y, sample_weight=None, **parameters):
    defaults = {"split": "hyperplane", "solver": "local_search", "complexity": 0}
    defaults |= {"n_restarts": 12, "random_state": 0}
    return OptimalTreeClassifier(**defaults | parameters).fit(X, y, sample_weight)


def planes(model):
    return [split for split in model.tree_.splits if isinstance(split, PlaneSplit)]


def planted(n_rows, seed):
    """Three planes of two columns each, among ten columns."""
    X = np.random.default_rng(seed).normal(size=(n_rows, 10))
    below = np.where(X[:, 2] - X[:, 3] > 0.3, 0, 1), np.where(X[:, 4] + 2 * X[:, 5] > 0, 2, 3)
    return X, np.where(X[:, 0] + X[:, 1] > 0, *below)


def patients(n_rows, seed=0, noise=0.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "glucose": rng.normal(120, 30, n_rows).round(),
            "bmi": rng.normal(30, 6, n_rows).round(1),
            "smoker": rng.random(n_rows) < 0.4,
            "ward": rng.choice(["a", "b", "O'Neil"], n_rows),
            "pulse": rng.normal(70, 10, n_rows).round(),
        }
    )
    risk = 0.8 * X.glucose + 4 * X.bmi + 40 * X.smoker + 35 * (X.ward == "b")
    return X, np.where(risk + rng.normal(0, noise, n_rows) > 245, "admit", "home")


def test_a_planted_oblique_tree_is_recovered():
    model = fit(*planted(1000, 0), max_depth=3, complexity="auto")
    assert sorted(plane.features for plane in planes(model)) == [(0, 1), (2, 3), (4, 5)]
    assert model.get_n_leaves() == 4
    assert model.score(*planted(5000, 1)) > 0.98


@pytest.mark.parametrize(("n_rows", "n_columns"), [(30, 2), (400, 2), (300, 8), (3000, 12)])
def test_separable_data_needs_one_split(n_rows, n_columns):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, n_columns))
    y = X @ rng.uniform(0.5, 1.5, n_columns) > 0.2
    model = fit(X * 10.0 ** rng.integers(-4, 5, n_columns), y, max_depth=3, n_restarts=4)
    assert (model.objective_, model.get_n_leaves(), model.status_) == (0, 2, "optimal")


def test_a_tuned_tree_separates_separable_data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 6))
    y = X @ rng.uniform(0.7, 1.3, 6) > 0.2
    model = fit(X, y, max_depth=2, complexity="auto")
    assert (model.score(X, y), model.get_n_leaves()) == (1, 2)


@pytest.mark.parametrize("code", [999, 999_999, 1e300])
def test_a_few_wild_values_do_not_hide_a_column(code):
    X = np.random.default_rng(0).normal(size=(2400, 4))
    y = X[:, 0] + X[:, 1] - X[:, 2] > 0
    X[:4, 0], X[4, 1] = code, -code
    model = fit(X[:400], y[:400], max_depth=2, complexity=0.005)
    assert model.score(X[400:], y[400:]) > 0.97


def test_levels_earn_points_in_a_plane():
    X, y = patients(600)
    model = fit(X, y, max_depth=2, complexity=0.005)
    assert [plane.features for plane in planes(model)] == [(0, 1, 2, 3)]
    assert model.score(*patients(3000, 1)) > 0.97


@pytest.mark.parametrize("seed", range(12))
def test_without_a_penalty_planes_never_lose_to_the_axis_tree(seed):
    rng = np.random.default_rng(seed)
    X, y = random_table(rng, 70, 5, n_classes=2 + seed % 3, most_values=20)
    weights = rng.uniform(0.1, 3, 70) if seed % 2 else None
    shared = {
        "max_depth": 1 + seed % 3,
        "solver": ["auto", "local_search"][seed // 6],
        "n_restarts": 1,
        "min_samples_leaf": [1, 4][seed // 3 % 2],
    }
    axis = fit(X, y, weights, split="axis", **shared)
    assert fit(X, y, weights, **shared).objective_ <= axis.objective_ + 1e-12


@pytest.mark.parametrize("criterion", ["misclassification", "gini", "entropy"])
@pytest.mark.parametrize(
    "limit",
    [
        {"min_samples_leaf": 45},
        {"max_splits": 2},
        {"max_hyperplane_features": 2},
        {"max_features_used": 3},
        {"min_recall": {"admit": 0.99}},
    ],
    ids=lambda limit: next(iter(limit)),
)
def test_planes_keep_each_limit_and_still_beat_the_axis_tree(criterion, limit):
    X, y = patients(300, noise=12)
    shared = {"max_depth": 2, "criterion": criterion, "complexity": 0.002, **limit}
    model = fit(X, y, **shared)
    assert model.objective_ < fit(X, y, split="axis", **shared).objective_
    assert np.unique(model.apply(X), return_counts=True)[1].min() >= model.min_samples_leaf
    assert model.get_n_leaves() - 1 <= limit.get("max_splits", 3)
    assert max(len(p.features) for p in planes(model)) <= limit.get("max_hyperplane_features", 5)
    assert np.count_nonzero(model.feature_importances_) <= limit.get("max_features_used", 5)
    recall = np.mean(model.predict(X)[y == "admit"] == "admit")
    assert recall >= limit.get("min_recall", {}).get("admit", 0)


def test_a_plane_meets_floors_that_no_axis_tree_can():
    X, y = patients(200)
    shared = {"max_depth": 1, "min_recall": {"admit": 0.97, "home": 0.97}}
    with pytest.raises(ValueError, match="min_recall"):
        fit(X, y, split="axis", **shared)
    assert fit(X, y, **shared).score(X, y) >= 0.97
    with pytest.raises(ValueError, match="min_recall"):
        fit(X, y, max_hyperplane_features=2, **shared)


def test_a_triage_rule_gets_a_short_plane():
    X, y = patients(200)
    settings = {"shape": "tree", "max_depth": 1, "complexity": 0.01, "n_restarts": 8}
    rule = TriageRuleClassifier(split="hyperplane", pos_label="admit", random_state=0, **settings)
    (plane,) = planes(rule.fit(X, y))
    assert rule.score(X, y) > 0.95
    assert 1 in np.abs(np.hstack(plane.coefficients))


@pytest.mark.parametrize("criterion", ["misclassification", "gini", "entropy"])
def test_class_weights_move_the_plane(criterion):
    X, y = patients(300, noise=20)
    shared = {"max_depth": 1, "complexity": 0.002, "criterion": criterion}
    light, heavy = (fit(X, y, class_weight={"admit": weight}, **shared) for weight in (0.2, 5))
    assert planes(light)
    assert planes(heavy)
    assert np.mean(heavy.predict(X) == "admit") > np.mean(light.predict(X) == "admit") + 0.1


def test_complexity_is_paid_for_each_column():
    X, y = patients(300, noise=10)
    cheap, dear = (fit(X, y, max_depth=1, complexity=price) for price in (0.002, 0.12))
    (plane,) = planes(cheap)
    assert cheap.objective_ == pytest.approx(1 - cheap.score(X, y) + 0.002 * len(plane.features))
    assert not planes(dear)


def test_rescaling_a_column_changes_no_training_prediction():
    X, y = patients(250, noise=20)
    rescaled = X.assign(glucose=X.glucose / 18.016e6, bmi=X.bmi * 703 + 1e5)
    first, second = (fit(table, y, complexity=0.004) for table in (X, rescaled))
    assert planes(first)
    assert np.array_equal(first.predict_proba(X), second.predict_proba(rescaled))


def test_whole_weights_predict_as_repeated_rows():
    X, y = patients(150, noise=20)
    weights = np.random.default_rng(0).integers(0, 4, 150)
    repeated = X.loc[X.index.repeat(weights)], y.repeat(weights)
    assert (
        fit(X, y, weights, complexity=0.005).to_sql() == fit(*repeated, complexity=0.005).to_sql()
    )


def test_the_tree_does_not_depend_on_threads():
    X, y = patients(150, noise=20)
    one, two = (fit(X, y, max_depth=2, complexity="auto", n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.to_sql() == two.to_sql()


def test_rows_with_a_missing_term_go_where_they_belong():
    X = np.random.default_rng(0).normal(size=(300, 2))
    for label in (True, False):
        y, gappy = X.sum(axis=1) > 0, X.copy()
        gappy[:20, 0], gappy[20:40, 1], y[:40] = np.nan, np.nan, label
        assert fit(gappy, y, max_depth=1).score(gappy, y) == 1


def test_a_wide_table_is_screened_for_its_few_useful_columns():
    X = np.random.default_rng(0).normal(size=(300, 250))
    y = X[:, 7] - X[:, 200] + X[:, 249] > 0
    model = fit(X, y, max_depth=1, complexity=0.02, n_restarts=4)
    assert [plane.features for plane in planes(model)] == [(7, 200, 249)]


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.0, 2.0]], [0]),
        ([[1.0, 2.0]] * 6, [0, 1] * 3),
        ([[i, np.nan] for i in range(6)], [0, 0, 0, 1, 1, 1]),
        ([[i * 1e-12, 1.7e9 + i % 3] for i in range(6)], [0, 1, 1, 0, 2, 1]),
        ([[i * 1e300, i * i * 1e-300] for i in range(6)], [0, 1, 1, 1, 1, 0]),
    ],
)
@pytest.mark.parametrize("complexity", [0, "auto"])
def test_degenerate_tables_fit(X, y, complexity):
    model = fit(X, y, complexity=complexity, n_restarts=4)
    assert len(model.predict(X)) == len(y)
    assert complexity or model.score(X, y) == fit(X, y, split="axis").score(X, y)


def test_a_time_limit_leaves_a_usable_tree():
    fit(*patients(60), n_restarts=1)  # so that compiling is not counted
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 30)), rng.integers(0, 2, 3000)
    start = time.process_time()
    model = fit(X, y, max_depth=6, complexity="auto", n_restarts=1000, time_limit=0.4)
    assert time.process_time() - start < 3
    assert model.status_ == "time_limit"
    assert model.score(X, y) >= 0.5


def test_the_exact_solver_refuses_and_names_the_others():
    with pytest.raises(ValueError, match=r"local_search.*highs.*cp_sat"):
        fit(*patients(30), solver="exact")


@pytest.fixture(scope="module")
def gappy_fit():
    """A fitted tree, and new rows with gaps and an unseen level."""
    rng = np.random.default_rng(0)
    (X, y), (new, _) = patients(400, noise=15), patients(1000, 1)
    X["bmi"] = X["bmi"].mask(rng.random(400) < 0.05)
    new = new.assign(ward=new.ward.mask(rng.random(1000) < 0.1, "unseen"))
    model = fit(X, y, complexity=0.002)
    assert any(isinstance(c, tuple) for plane in planes(model) for c in plane.coefficients)
    gaps = new[["glucose", "bmi", "ward"]].mask(rng.random((1000, 3)) < 0.1)
    return model, pd.concat([X, new.assign(**gaps)], ignore_index=True)


def test_sql_equals_predict(gappy_fit):
    model, X = gappy_fit
    database = sqlite3.connect(":memory:")
    X.to_sql("patients", database)
    answers = database.execute(f"SELECT {model.to_sql()} FROM patients").fetchall()
    database.close()
    assert [answer for (answer,) in answers] == model.predict(X).tolist()


def test_a_saved_or_pickled_tree_predicts_the_same(gappy_fit, tmp_path):
    model, X = gappy_fit
    model.save(tmp_path / "tree.json")
    for copy in (load(tmp_path / "tree.json"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))


def test_every_export_shows_the_columns_of_a_plane(gappy_fit):
    model, X = gappy_fit
    axes = model.plot(Figure().subplots())
    texts = [
        model.to_text(),
        str(model.to_graphviz()),
        model.to_html(),
        model.rules().to_csv(),
        str([list(conditions) for conditions in model.explain(X[:400])]),
        " ".join(text.get_text() for text in axes.texts),
    ]
    names = {X.columns[j] for plane in planes(model) for j in plane.features}
    assert all(name in text for text in texts for name in names)
