import _thread
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from robust_split import SolverError, SparseClassifier, SparseRegressor, StableRegressor
from robust_split.sparse import estimator as wiring
from robust_split.sparse import search, tuning
from robust_split.sparse.columns import Standardised
from tests.robust_split.sparse.oracles import LOSSES, awkward, estimator, planted, rescored


@parametrize_with_checks([SparseRegressor(), SparseClassifier(n_nonzero=1, gamma=0.1)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_proves_the_true_support_where_the_first_cut_cannot(monkeypatch):
    X, y, support = planted(1000, 3000, 5, noise=0.5)
    first_bounds = []

    def prove(incumbent, *rest):
        first_bounds.append(incumbent.lower_bound)
        search.prove(incumbent, *rest)

    monkeypatch.setattr(wiring, "prove", prove)
    model = SparseRegressor(n_nonzero=5, gamma=1000**-0.5).fit(X, y)
    assert first_bounds[0] < 0.9 * model.objective_
    assert (model.status_, list(model.support_)) == ("optimal", list(support))


def test_a_relaxation_on_hundreds_of_sparse_columns_gives_the_proof(monkeypatch):
    monkeypatch.setattr(search.Root, "branch", lambda _: None)
    rng = np.random.default_rng(0)
    X = sparse.random_array((4000, 5000), density=4e-3, format="csr", rng=rng)
    y = X[:, :3] @ np.full(3, 5.0) + 0.1 * rng.normal(size=4000)
    model = SparseRegressor(n_nonzero=3, gamma=0.05, time_limit=None).fit(X, y)
    assert (model.status_, list(model.support_)) == ("optimal", [0, 1, 2])


@pytest.mark.parametrize("loss", LOSSES)
def test_auto_finds_the_true_support(loss):
    X, y, support = planted(300, 30, 3)
    model = estimator(loss).fit(X, y if loss == "squared" else y > 0)
    assert (model.status_, model.n_nonzero_) == ("optimal", 3)
    assert list(model.support_) == list(support)


def test_auto_gamma_shrinks_more_when_there_is_more_noise():
    clean, noisy = (SparseRegressor(n_nonzero=3).fit(*planted(80, 10, 3, s)[:2]) for s in (0.01, 3))
    assert clean.gamma_ > 30 * noisy.gamma_


FORMS = {
    "float32": lambda X: X.astype(np.float32),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "int8": lambda X: X.astype(np.int8),
    "frame": pd.DataFrame,
    "csr": sparse.csr_array,
    "csc32": lambda X: sparse.csc_matrix(X, dtype=np.float32),
    "offset": lambda X: X + 1.7e9,
    "tiny": lambda X: X * 1e-12,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_input_gives_the_same_model(form):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.2, size=(300, 1200)).astype(float)
    X[:, 0] = 1
    y = X[:, [3, 700, 1199]] @ [1, -1, 1] + 0.4 * rng.normal(size=300)
    expected = SparseRegressor(n_nonzero=3, gamma=0.03).fit(X, y)
    given = FORMS[form](X)
    model = SparseRegressor(n_nonzero=3, gamma=0.03).fit(given, y)
    assert (model.status_, list(model.support_)) == ("optimal", [3, 700, 1199])
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-9)
    np.testing.assert_allclose(model.predict(given), expected.predict(X), atol=1e-5)


@pytest.mark.parametrize("form", sorted(FORMS.keys() - {"frame"}))
def test_columns_equal_a_standardised_copy(form):
    rng = np.random.default_rng(0)
    X = rng.binomial(3, 0.3, size=(40, 5000)).astype(float)
    rows, vector = np.arange(0, 40, 2), rng.normal(size=20)
    Z = ((X - X.mean(axis=0)) / X.std(axis=0))[rows]
    columns = Standardised.of(FORMS[form](X), centred=True).on_rows(rows)
    np.testing.assert_allclose(columns.correlate(vector), vector @ Z, atol=1e-5)
    np.testing.assert_allclose(columns.take(np.array([4999, 2])), Z[:, [4999, 2]], atol=1e-6)
    chosen, weights = columns.select(np.array([4999, 2])), np.array([2.0, -1.0])
    np.testing.assert_allclose(chosen.combine(weights), Z[:, [4999, 2]] @ weights, atol=1e-5)
    np.testing.assert_allclose(chosen.correlate(vector), vector @ Z[:, [4999, 2]], atol=1e-5)


@pytest.mark.parametrize("form", ["float32", "fortran", "csr"])
def test_x_is_neither_copied_nor_changed(form):
    X, y, _ = planted(1000, 8000, 3)
    X = FORMS[form](X)
    values = X.data if form == "csr" else X
    values.flags.writeable = False
    tracemalloc.start()
    SparseRegressor(n_nonzero=3, gamma=0.02).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * values.nbytes


def test_many_classes_are_each_fitted_against_the_rest():
    X, codes = load_wine(return_X_y=True)
    y = np.array(["c", "a", "b"])[codes]
    model = SparseClassifier(n_nonzero=2, gamma=0.1).fit(X, y)
    singles = [SparseClassifier(n_nonzero=2, gamma=0.1).fit(X, y == c) for c in "abc"]
    np.testing.assert_allclose(model.coef_, [single.coef_[0] for single in singles])
    assert model.objective_ == pytest.approx(sum(single.objective_ for single in singles))
    assert set(model.support_) == {j for single in singles for j in single.support_}
    shares = np.column_stack([single.predict_proba(X)[:, 1] for single in singles])
    np.testing.assert_allclose(model.predict_proba(X), shares / shares.sum(axis=1, keepdims=True))
    assert model.score(X, y) > 0.9


def test_only_the_logistic_loss_has_probabilities():
    assert not hasattr(SparseClassifier(loss="hinge"), "predict_proba")


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("limit", [1e-6, 0.2])
def test_time_limit_leaves_a_model_and_a_true_gap(loss, limit):
    X, y, support = planted(50, 400, 8, noise=1)
    y = y if loss == "squared" else np.sign(y)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = estimator(loss, n_nonzero=8, gamma=1.0, time_limit=limit).fit(X, y)
    truth = estimator(loss, n_nonzero=8, gamma=1.0).fit(X[:, support], y)
    assert (model.status_, len(model.support_)) == ("time_limit", 8)
    assert model.objective_ == pytest.approx(rescored(model, X, y, loss))
    assert 0 <= model.lower_bound_ < min(model.objective_, truth.objective_)
    assert model.gap_ == model.objective_ - model.lower_bound_


def test_ctrl_c_keeps_the_best_model_and_goes_on_up(monkeypatch):
    X, y, _ = planted(50, 400, 8, noise=1)

    def prove(*arguments):
        threading.Timer(0.1, _thread.interrupt_main).start()
        search.prove(*arguments)

    monkeypatch.setattr(wiring, "prove", prove)
    model = SparseRegressor(n_nonzero=8, gamma=1.0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert (model.status_, len(model.support_)) == ("interrupted", 8)
    assert model.objective_ == pytest.approx(rescored(model, X, y, "squared"))


def test_ctrl_c_during_validation_keeps_the_best_choice(monkeypatch):
    def interrupt_at_two(sizes, _):
        if len(sizes) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(tuning, "has_peaked", interrupt_at_two)
    X, y, support = planted(100, 20, 4)
    model = SparseRegressor()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert (model.status_, len(model.support_)) == ("interrupted", 2)
    assert set(model.support_) < set(support)


def test_constant_target_and_constant_columns():
    X, y = awkward(0, "squared")
    flat = SparseRegressor(n_nonzero=2).fit(X, np.full(30, 0.1))
    assert (flat.status_, len(flat.support_), flat.intercept_) == ("optimal", 0, 0.1)
    blank = SparseRegressor().fit(np.full((30, 3), 0.1), y)
    assert (blank.status_, len(blank.support_)) == ("optimal", 0)
    np.testing.assert_allclose(blank.predict(X[:, :3]), y.mean())


def test_a_perfect_fit_is_proven():
    X, y, support = planted(60, 15, 3, noise=0)
    model = SparseRegressor(n_nonzero=3, gamma=1e8).fit(X, y + 1e6)
    assert (model.status_, list(model.support_)) == ("optimal", list(support))


@pytest.mark.parametrize("model", [SparseRegressor, SparseClassifier])
@pytest.mark.parametrize(
    ("parameters", "X", "message"),
    [
        ({}, pd.DataFrame({"age": [1, None, 3, 4]}), "'age' has missing values.*SimpleImputer"),
        ({}, np.array([[1, 1], [2, np.nan], [3, 1], [4, 2]]), "Column 1 of X has missing"),
        ({}, sparse.csr_array([[1], [np.nan], [0], [4]]), "Column 0 of X has missing"),
        ({}, np.array([[1], [np.inf], [3], [4]]), "Column 0 of X holds infinity"),
        ({}, 1e-170 * np.eye(4), "Column 0 of X is too small"),
        ({}, 1e-170 * np.array([[0, 1], [0, -1]] * 2), "Column 1 of X is too small"),
        ({}, pd.DataFrame({"ward": list("abab")}), "'ward' holds .* needs numbers"),
        ({"n_nonzero": 5}, np.eye(4), r"n_nonzero=5 is more than .*n_features=4"),
        ({"n_nonzero": 0}, np.eye(4), "n_nonzero must be"),
        ({"n_nonzero": 1.5}, np.eye(4), "n_nonzero must be"),
        ({"gamma": 0}, np.eye(4), "gamma must be"),
        ({"time_limit": -1}, np.eye(4), "time_limit must be"),
    ],
)
def test_bad_input_is_named(model, parameters, X, message):
    with pytest.raises(ValueError, match=message):
        model(**parameters).fit(X, [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (SparseRegressor, [1.0, None, 2.0, 3.0], "y has missing values .* in 1 rows"),
        (SparseClassifier, ["a", None, "b", np.nan], "y has missing values .* in 2 rows"),
        (SparseRegressor, list("abab"), "y must hold numbers"),
        (SparseRegressor, 1e-170 * np.arange(4), "y varies by too little"),
    ],
)
def test_a_bad_target_is_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model().fit(np.eye(4), y)


def test_a_failed_hinge_solve_leaves_a_model_and_a_true_gap(monkeypatch):
    def fail(**_):
        raise SolverError

    X, y = awkward(0, "hinge")
    model = SparseClassifier(n_nonzero=2, gamma=0.3, loss="hinge")
    optimum = model.fit(X, y).objective_
    monkeypatch.setattr("robust_split.sparse.losses.run_clarabel", fail)
    with pytest.warns(ConvergenceWarning, match="without a proof"):
        model.fit(X, y)
    assert model.status_ == "heuristic"
    assert model.lower_bound_ < optimum < model.objective_ < 1.05 * optimum


def test_a_failed_master_problem_leaves_the_proof_to_branching(monkeypatch):
    failures = []

    def fail(*_):
        failures.append(1)
        raise SolverError

    X, y = awkward(2, "squared")
    model = SparseRegressor(n_nonzero=3, gamma=3.0)
    optimum = model.fit(X, y).objective_
    monkeypatch.setattr("robust_split.sparse.master.run_highs", fail)
    model.fit(X, y)
    assert failures
    assert (model.status_, model.objective_) == ("optimal", pytest.approx(optimum))


@pytest.mark.parametrize("model", [SparseRegressor, StableRegressor])
def test_validation_that_is_cut_short_warns(model):
    with pytest.warns(ConvergenceWarning) as caught:
        model(n_nonzero="auto", time_limit=1e-6).fit(*planted(100, 20, 4)[:2])
    assert "Validation used half" in str(caught[0].message)


def test_bad_classification_input_is_named():
    with pytest.raises(ValueError, match="loss must be one of"):
        SparseClassifier(loss="log").fit(np.eye(4), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="one class"):
        SparseClassifier().fit(np.eye(4), ["a"] * 4)
