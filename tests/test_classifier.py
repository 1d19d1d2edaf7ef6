"""`OptimalTreeClassifier` as a scikit-learn estimator."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from optitrees import OptimalTreeClassifier

X, Y = load_wine(return_X_y=True, as_frame=True)


def expected_failures(model):
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names if model.complexity == "auto" else [], "validation rows are random")


@parametrize_with_checks(
    [
        OptimalTreeClassifier(n_restarts=5),
        OptimalTreeClassifier(solver="exact", complexity=0.01),
        OptimalTreeClassifier(
            solver="local_search", complexity=0.01, criterion="gini", n_restarts=3
        ),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_in_a_grid_search_and_pickled():
    pipeline = make_pipeline(StandardScaler(), OptimalTreeClassifier(complexity=0))
    search = GridSearchCV(pipeline, {"optimaltreeclassifier__max_depth": [1, 2]}, cv=3).fit(X, Y)
    assert search.best_params_ == {"optimaltreeclassifier__max_depth": 2}
    assert (pickle.loads(pickle.dumps(search)).predict(X) != Y).sum() == 6


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_never_fits_worse_than_cart(depth):
    X, y = load_breast_cancer(return_X_y=True)
    cart = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(X, y)
    assert OptimalTreeClassifier(max_depth=depth, complexity=0).fit(X, y).score(X, y) >= cart.score(
        X, y
    )


def test_the_objective_is_the_weighted_error_plus_the_price_of_splits():
    weights = np.random.default_rng(0).uniform(0.5, 2, len(Y))
    model = OptimalTreeClassifier(complexity=0.02, class_weight={0: 3}).fit(X, Y, weights)
    error = np.average(model.predict(X) != Y, weights=weights * np.where(Y == 0, 3, 1))
    assert model.objective_ == pytest.approx(error + 0.02 * (model.get_n_leaves() - 1))
    assert model.status_ == "optimal"
    assert 0 <= model.gap_ <= 1e-7


def test_paths_leaves_and_shares_agree():
    model = OptimalTreeClassifier(max_depth=2, complexity=0).fit(X, Y)
    leaves, paths = model.apply(X), model.decision_path(X).toarray()
    assert paths[:, 0].all()
    assert paths[np.arange(len(X)), leaves].all()
    assert paths.sum(axis=1).max() == model.get_depth() + 1
    for leaf in np.unique(leaves):
        shares = np.bincount(Y[leaves == leaf], minlength=3) / (leaves == leaf).sum()
        np.testing.assert_allclose(model.predict_proba(X[leaves == leaf])[0], shares)


def test_the_same_seed_gives_the_same_tree_whatever_the_threads_and_the_order_of_rows():
    shuffled = np.random.default_rng(0).permutation(len(Y))
    texts = {
        OptimalTreeClassifier(random_state=3, n_restarts=10, n_jobs=n_jobs)
        .fit(X.iloc[rows], Y.iloc[rows])
        .to_text()
        for n_jobs, rows in ((1, slice(None)), (2, slice(None)), (-1, shuffled))
    }
    assert len(texts) == 1


def test_auto_leaves_a_costly_proof_alone():
    model = OptimalTreeClassifier(max_depth=6, complexity=0.01, n_restarts=2).fit(X, Y)
    assert (model.solver_, model.status_, model.lower_bound_) == ("local_search", "heuristic", 0)
