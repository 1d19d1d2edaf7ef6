"""Checks on parameters and tables, with errors that name the cause and the way out."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from robust_split.arrays import Floats


def check_number(name: str, value: Any, accepts: Callable[[float], bool], expected: str) -> None:
    """Refuse a parameter that is not a number that `accepts` allows."""
    if isinstance(value, bool) or not isinstance(value, Real) or not accepts(float(value)):
        raise ValueError(f"{name} must be {expected}; got {value!r}.")


def check_time_limit(time_limit: Any) -> None:
    """Refuse a time limit that is neither None nor positive."""
    if time_limit is not None:
        check_number("time_limit", time_limit, lambda v: v > 0, "None or seconds above 0")


def check_n_nonzero(n_nonzero: Any, n_features: int) -> None:
    """Refuse a number of columns that is not "auto" or between 1 and all of them."""
    if n_nonzero == "auto":
        return
    if isinstance(n_nonzero, bool) or not isinstance(n_nonzero, Integral) or int(n_nonzero) < 1:
        raise ValueError(f"n_nonzero must be 'auto' or an integer above 0; got {n_nonzero!r}.")
    if int(n_nonzero) > n_features:
        raise ValueError(
            f"n_nonzero={n_nonzero} is more than the columns of X (n_features={n_features}). "
            f"Lower it to {n_features} or less, or use 'auto'."
        )


def check_numeric_columns(X: Any) -> None:
    """Name the first column of a DataFrame that a linear model cannot take.

    Arrays have no names to give, so they are left to scikit-learn's own checks.
    """
    if not isinstance(X, pd.DataFrame):
        return
    for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
        if not _holds_numbers(column):
            raise ValueError(
                f"Column {name!r} holds {column.dtype} values, and a linear model needs numbers. "
                "Convert it, or encode it with pandas.get_dummies or OneHotEncoder."
            )
    missing = X.isna().sum()
    if missing.any():
        name, count = next(iter(missing[missing > 0].items()))
        raise ValueError(
            f"Column {name!r} has missing values (NaN) in {count} of {len(X)} rows. "
            "Drop those rows, or fill them with sklearn.impute.SimpleImputer."
        )


def numeric_target(y: Any) -> Floats:
    """The target as finite floats."""
    try:
        target: Floats = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    except ValueError as error:
        raise ValueError(f"y must hold numbers, as this is a regression: {error}") from error
    return target


def check_finite_spread(name: str, values: Any) -> None:
    """Refuse values so large that their squares overflow."""
    size = max(abs(float(values.max())), abs(float(values.min())))
    if size > math.sqrt(np.finfo(float).max) / 1e6:
        raise ValueError(
            f"{name} holds a value of size {size:.3g}, which is too large. Rescale it."
        )


def _holds_numbers(column: Any) -> bool:
    kind = pd.api.types.infer_dtype(column.astype(object))
    return kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
