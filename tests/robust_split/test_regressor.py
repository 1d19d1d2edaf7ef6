import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, LinearRegression, QuantileRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from robust_split import StableRegressor, scaling
from robust_split.stable.problem import Objective
from robust_split.stable.tuning import alpha_grid
from tests.robust_split.paper_program import (
    linear_optimum,
    make_data,
    objective,
    smooth_optimum,
    standardise,
)

LOSSES = ["absolute", "squared"]
PENALTIES = [(0.0, 1.0), (0.1, 1.0), (0.1, 0.0), (0.1, 0.5)]


@parametrize_with_checks([StableRegressor(), StableRegressor(loss="squared", alpha=0.01)])
def test_estimator_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(60, 4), (900, 5), (40, 150)])
@pytest.mark.parametrize("hard_fraction", [0.02, 0.5, 1.0])
@pytest.mark.parametrize("alpha", [0.0, 0.05])
def test_objective_equals_the_papers_linear_program(shape, hard_fraction, alpha):
    X, y = make_data(*shape)
    k = round(hard_fraction * len(y))
    model = StableRegressor(hard_fraction=hard_fraction, alpha=alpha).fit(X, y)
    optimum = pytest.approx(linear_optimum(X, y, k, alpha), rel=1e-7, abs=1e-9)
    assert objective(X, y, model.coef_, model.intercept_, k, alpha=alpha) == optimum
    assert (model.objective_, model.lower_bound_, model.status_) == (optimum, optimum, "optimal")
    assert model.gap_ == model.objective_ - model.lower_bound_ >= 0


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("alpha", "l1_ratio"), PENALTIES)
@pytest.mark.parametrize(
    ("shape", "fit_intercept"), [((30, 3), True), ((30, 3), False), ((12, 20), True)]
)
def test_every_loss_and_penalty_equals_the_primal(loss, alpha, l1_ratio, shape, fit_intercept):
    X, y = make_data(*shape)
    terms = {"loss": loss, "alpha": alpha, "l1_ratio": l1_ratio}
    model = StableRegressor(hard_fraction=0.5, fit_intercept=fit_intercept, **terms).fit(X, y)
    k = len(y) // 2
    optimum = smooth_optimum(X, y, k, fit_intercept=fit_intercept, **terms)
    optimum = pytest.approx(optimum, rel=1e-6, abs=1e-7)
    assert objective(X, y, model.coef_, model.intercept_, k, **terms) == optimum
    assert (model.objective_, model.lower_bound_) == (optimum, optimum)
    assert fit_intercept or model.intercept_ == 0


@pytest.mark.parametrize("n_rows", [101, 1001])
@pytest.mark.parametrize(
    ("loss", "peer"), [("absolute", QuantileRegressor(alpha=0)), ("squared", LinearRegression())]
)
def test_all_rows_hard_is_median_regression_or_least_squares(loss, peer, n_rows):
    X, y = make_data(n_rows, 4)
    model = StableRegressor(hard_fraction=1, loss=loss).fit(X, y)
    np.testing.assert_allclose(model.predict(X), peer.fit(X, y).predict(X), atol=1e-7)
    assert model.hard_mask_.all()


@pytest.mark.parametrize("shape", [(200, 10), (50, 300)])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_all_rows_hard_is_the_elastic_net_with_the_same_exact_zeros(shape, l1_ratio):
    X, y = make_data(*shape)
    X = standardise(X)
    model = StableRegressor(hard_fraction=1, loss="squared", alpha=0.6, l1_ratio=l1_ratio).fit(X, y)
    peer = ElasticNet(alpha=0.3, l1_ratio=l1_ratio, tol=1e-12, max_iter=10**5).fit(X, y)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-6)
    np.testing.assert_array_equal(model.coef_ == 0, peer.coef_ == 0)
    assert (model.coef_ == 0).any()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("hard_fraction", "k"), [(0.001, 1), (0.3, 30), (0.7, 71)])
def test_hard_mask_holds_the_k_largest_errors(loss, hard_fraction, k):
    X, y = make_data(101, 4)
    model = StableRegressor(hard_fraction=hard_fraction, loss=loss).fit(X, y)
    errors, hard = np.abs(y - model.predict(X)), model.hard_mask_
    assert hard.sum() == k
    assert errors[hard].min() >= errors[~hard].max() * (1 - 1e-6)


def test_ties_go_to_the_earliest_rows():
    y = 0.1 + np.array([0, 0.3, -0.3, 0.3, -0.3, 0, 0.3, -0.3, 0.9, -0.9])
    model = StableRegressor(hard_fraction=0.5).fit(np.ones((10, 1)), y)
    assert np.flatnonzero(model.hard_mask_).tolist() == [1, 2, 3, 8, 9]


@pytest.mark.parametrize(("loss", "l1_ratio"), [("absolute", 1), ("absolute", 0), ("squared", 0.5)])
def test_auto_alpha_has_the_least_loss_on_its_easy_rows(loss, l1_ratio):
    X, y = make_data(60, 8)

    def fit(alpha):
        model = StableRegressor(loss=loss, alpha=alpha, l1_ratio=l1_ratio).fit(X, y)
        losses = np.abs(y - model.predict(X)) ** power
        return model.alpha_, losses[~model.hard_mask_].mean(), losses[model.hard_mask_].mean()

    power = 1 if loss == "absolute" else 2
    grid = alpha_grid(standardise(X), y, Objective(42, loss, l1_ratio=l1_ratio))
    _, easy, hard = np.transpose([fit(alpha) for alpha in grid])
    allowed = hard <= hard[-1] * ((60 + 9) / (60 - 9)) ** (power / 2)
    chosen, least, _ = fit("auto")
    assert np.isclose(grid[allowed], chosen).any()
    assert least == pytest.approx(easy[allowed].min(), rel=1e-4)
    assert least < 0.8 * easy[0]


@pytest.mark.parametrize("hard_fraction", [0.7, 0.9])
def test_auto_alpha_does_not_settle_for_the_commonest_target(hard_fraction):
    rng = np.random.default_rng(0)
    y = (rng.random(200) < 0.35) * 1.0
    X = y[:, None] + rng.normal(0, 0.4, (200, 3))
    assert StableRegressor(hard_fraction=hard_fraction, alpha="auto").fit(X, y).score(X, y) > 0.7


def test_a_target_of_mostly_zeros_has_a_grid_of_penalties():
    X = standardise(np.arange(20.0)[:, None])
    assert alpha_grid(X, (np.arange(20) > 15) * 1.0, Objective(20)).min() > 0


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("alpha", "l1_ratio"), PENALTIES)
@pytest.mark.parametrize("shape", [(700, 12), (40, 130)])
def test_sparse_algebra_agrees_with_dense(loss, alpha, l1_ratio, shape, monkeypatch):
    monkeypatch.setattr(scaling, "_DENSE_CELLS", 0)
    X, y = make_data(*shape)
    X[np.random.default_rng(0).random(shape) < 0.8] = 0
    X[:, -1], X[:, -2] = 0, X[:, 0]
    model = StableRegressor(loss=loss, alpha=alpha, l1_ratio=l1_ratio)
    dense = model.fit(X, y).objective_
    model.fit(sparse.csc_matrix(X), y)
    k, terms = model.hard_mask_.sum(), (loss, alpha, l1_ratio)
    assert objective(X, y, model.coef_, model.intercept_, k, *terms) == pytest.approx(
        dense, abs=1e-6
    )
    np.testing.assert_allclose(model.predict(sparse.coo_array(X)), model.predict(X))


@pytest.mark.parametrize("loss", LOSSES)
class TestDegenerateData:
    def test_constant_and_collinear_columns_change_nothing(self, loss):
        X, y = make_data(80, 3)
        padded = np.column_stack([X, np.full(80, 0.1), 1.8 * X[:, 0] + 32, X[:, 1] - X[:, 2]])
        plain, model = (StableRegressor(loss=loss).fit(table, y) for table in (X, padded))
        np.testing.assert_allclose(model.predict(padded), plain.predict(X), atol=1e-4)
        assert model.coef_[3] == 0
        assert model.coef_[0] == pytest.approx(1.8 * model.coef_[4])

    def test_signal_in_the_difference_of_nearly_equal_columns_is_found(self, loss):
        X, y = make_data(80, 2)
        X = standardise(X)
        close = np.column_stack([X[:, 0], X[:, 0] + 1e-7 * X[:, 1]])
        plain, model = (StableRegressor(loss=loss).fit(table, y) for table in (X, close))
        assert model.objective_ == pytest.approx(plain.objective_, rel=1e-6)

    @pytest.mark.parametrize("alpha", [0.0, 0.1, "auto"])
    def test_constant_target(self, loss, alpha):
        X, _ = make_data(20, 3)
        model = StableRegressor(loss=loss, alpha=alpha).fit(X, np.full(20, 0.7))
        assert (model.coef_.tolist(), model.intercept_, model.objective_) == ([0, 0, 0], 0.7, 0)
        assert model.hard_mask_.tolist() == [True] * 14 + [False] * 6

    def test_perfect_fit(self, loss):
        X, _ = make_data(50, 3)
        model = StableRegressor(loss=loss).fit(X, X @ [1, -2, 3] + 4)
        np.testing.assert_allclose([*model.coef_, model.intercept_], [1, -2, 3, 4])
        assert model.hard_mask_.tolist() == [True] * 35 + [False] * 15

    @pytest.mark.parametrize("fit_intercept", [True, False])
    def test_no_column_varies(self, loss, fit_intercept):
        model = StableRegressor(hard_fraction=0.5, loss=loss, fit_intercept=fit_intercept)
        model.fit(np.full((4, 2), 3.0), [0, 4, 6, 10])
        assert model.objective_ == pytest.approx(5 if loss == "absolute" else 25)

    @pytest.mark.parametrize(("unit", "shift"), [(1e-12, 0), (1e12, 0), (1, 1.7e9)])
    def test_units_do_not_matter(self, loss, unit, shift):
        X, y = make_data(80, 3)
        X = standardise(X)
        plain = StableRegressor(loss=loss).fit(X, y)
        model = StableRegressor(loss=loss).fit(X * unit + shift, y * unit + shift)
        np.testing.assert_allclose(model.coef_, plain.coef_, atol=1e-4)

    def test_tiny_noise_is_ranked_like_large_noise(self, loss):
        X, y = make_data(80, 3)
        plain = StableRegressor(loss=loss).fit(X, y)
        model = StableRegressor(loss=loss).fit(X, standardise(X).sum(axis=1) + 1e-6 * y)
        power = 1 if loss == "absolute" else 2
        assert model.objective_ == pytest.approx(plain.objective_ * 1e-6**power, rel=1e-6, abs=0)


@pytest.mark.parametrize("n_rows", [100, 1000])
def test_size_of_one_wild_target_does_not_matter_to_the_absolute_loss(n_rows):
    X, y = make_data(n_rows, 3)
    fits = [StableRegressor().fit(X, np.append(wild, y[1:])) for wild in (1e3, 1e10)]
    np.testing.assert_allclose(fits[0].predict(X), fits[1].predict(X), atol=1e-5)


@pytest.mark.parametrize("alpha", [0.0, "auto"])
def test_time_limit_warns_and_leaves_a_true_bound(alpha):
    X, y = make_data(700, 5)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = StableRegressor(alpha=alpha, time_limit=1e-9).fit(X, y)
    optimum = StableRegressor(alpha=model.alpha_).fit(X, y).objective_
    assert model.status_ == "time_limit"
    assert model.lower_bound_ <= optimum <= model.objective_ + 1e-12


def test_ctrl_c_leaves_the_best_model_and_goes_on(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("robust_split.stable.solve.solve_absolute", interrupt)
    X, y = make_data(100, 3)
    model = StableRegressor()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.status_ == "interrupted"
    assert model.score(X, y) > 0.5


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"hard_fraction": 0}, "hard_fraction must be above 0"),
        ({"hard_fraction": 70}, "hard_fraction must be above 0"),
        ({"loss": "huber"}, "'absolute' or 'squared'"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": "best"}, "alpha must be"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"l1_ratio": 2}, "l1_ratio must be"),
        ({"fit_intercept": "no"}, "True or False"),
        ({"time_limit": 0}, "time_limit must be"),
        ({"alpha": "auto", "hard_fraction": 1}, "leaves none"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        StableRegressor(**parameters).fit(*make_data(20, 2))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["a", "b", "c"], "Column 'bad' holds .*pandas.get_dummies"),
        ([1, np.nan, 3], "Column 'bad' has missing values .* 1 of 3"),
        (pd.date_range("2020", periods=3), "Column 'bad' holds datetime"),
        ([1, 2, 1e200], "too large"),
    ],
)
def test_bad_columns_are_named(column, message):
    with pytest.raises(ValueError, match=message):
        StableRegressor().fit(pd.DataFrame({"good": [1, 2, 4], "bad": column}), [1, 2, 3])


def test_import_loads_no_solver():
    code = "import sys, robust_split; assert not {'highspy', 'clarabel'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
