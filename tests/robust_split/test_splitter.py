import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

from robust_split import RobustSplit, StableRegressor
from tests.robust_split.paper_program import make_data


def test_trains_on_the_hardest_rows_and_validates_on_the_rest():
    X, y = make_data(100, 3)
    labelled = pd.DataFrame(X, index=range(500, 400, -1))
    [(train, validation)] = RobustSplit(hard_fraction=0.6).split(labelled, pd.Series(y))
    hard = StableRegressor(hard_fraction=0.6).fit(X, y).hard_mask_
    assert train.tolist() == np.flatnonzero(hard).tolist()
    assert validation.tolist() == np.flatnonzero(~hard).tolist()


def test_works_as_cv():
    X, y = make_data(100, 3)
    [(train, validation)] = RobustSplit().split(X, y)
    by_hand = Ridge().fit(X[train], y[train]).score(X[validation], y[validation])
    assert cross_val_score(Ridge(), X, y, cv=RobustSplit()).tolist() == [by_hand]
    search = GridSearchCV(Ridge(), {"alpha": [1e9, 1.0]}, cv=RobustSplit()).fit(X, y)
    assert (search.n_splits_, search.best_score_) == (1, by_hand)
    assert repr(search.cv) == "RobustSplit(hard_fraction=0.7)"


def test_refuses_a_split_that_cannot_be_made():
    X, y = make_data(20, 2)
    with pytest.raises(ValueError, match="needs y"):
        next(RobustSplit().split(X))
    with pytest.raises(ValueError, match="leaves none of the 20 rows"):
        cross_val_score(LinearRegression(), X, y, cv=RobustSplit(hard_fraction=1))
    with pytest.raises(ValueError, match="y must hold numbers"):
        next(RobustSplit().split(X, np.where(y > 3, "yes", "no")))


def test_warns_when_the_split_means_nothing():
    with pytest.warns(UserWarning, match="fits y exactly"):
        next(RobustSplit().split(*make_data(10, 30)))
    with pytest.warns(UserWarning, match="ignores groups"):
        next(RobustSplit().split(*make_data(20, 2), groups=np.arange(20) // 2))
