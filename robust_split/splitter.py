"""RobustSplit: the hardest rows to train on, and the rest to validate on."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from robust_split.arrays import Indices
from robust_split.hard_rows import rounding_error
from robust_split.regressor import StableRegressor


class RobustSplit(BaseCrossValidator):
    """One split, with no randomness: train on the hardest rows and validate on the others.

    The hardest rows are those of ``StableRegressor(hard_fraction=hard_fraction)``. The validation
    rows are chosen for their small errors, so a score on them can compare models but is no estimate
    of test error.

    Parameters
    ----------
    hard_fraction : float, default=0.7
        The share of the rows to train on, above 0 and below 1.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import GridSearchCV
    >>> from robust_split import RobustSplit
    >>> X, y = load_diabetes(return_X_y=True)
    >>> [(len(train), len(validation)) for train, validation in RobustSplit().split(X, y)]
    [(309, 133)]
    >>> GridSearchCV(Ridge(), {"alpha": [0.01, 1, 100]}, cv=RobustSplit()).fit(X, y).best_params_
    {'alpha': 0.01}
    """

    def __init__(self, *, hard_fraction: float = 0.7) -> None:
        self.hard_fraction = hard_fraction

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """Yield the positions of the training rows and of the validation rows, once.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
            Numbers, with no missing values.
        y : array of shape (n_samples,)
            A numeric target.
        groups : None
            Ignored, with a warning if it is given.

        Yields
        ------
        train, validation : ndarray of int
        """
        if y is None:
            raise ValueError("RobustSplit needs y to tell which rows are hard. Call split(X, y).")
        if groups is not None:
            warnings.warn("RobustSplit ignores groups: a group may be split.", stacklevel=2)
        model = StableRegressor(hard_fraction=self.hard_fraction).fit(X, y)
        hard = model.hard_mask_
        if hard.all():
            raise ValueError(
                f"hard_fraction={self.hard_fraction} leaves none of the {len(hard)} rows to "
                "validate on. Lower it."
            )
        if model.objective_ <= rounding_error(np.asarray(y, dtype=float)):
            warnings.warn(
                "A linear model fits y exactly, so no row is harder than another and RobustSplit "
                "trains on the first rows. Use fewer columns, or KFold.",
                stacklevel=2,
            )
        yield np.flatnonzero(hard), np.flatnonzero(~hard)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return 1, whatever the arguments."""
        return 1
