"""The target: whether it holds class labels, and whether it can be used."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor

_MOST_CODES = 10
_FEWEST_ROWS_A_CODE = 10
#: Two rows in each half, so that every fold trains on at least two classes.
_FEWEST_ROWS_A_CLASS = 4


class Target(NamedTuple):
    values: NDArray[Any]
    is_classes: bool


def read_target(y: Any, n_rows: int, estimator: Any) -> Target:
    """Check y. The estimator says what kind it is; with none, its own values do."""
    column = _as_series(y).infer_objects()
    if len(column) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(column)}.")
    if column.isna().any():
        raise ValueError(
            f"y is missing in {column.isna().sum()} of {n_rows} rows. Drop those rows."
        )
    if column.dtype.kind in "mM":
        raise ValueError(
            "y holds dates or durations. Convert it to a number, such as y.dt.total_seconds() for "
            "a duration, or (y - y.min()).dt.days for a date."
        )
    if estimator is None:
        column = _numbers_from_text(column)
        return _classes(column) if _holds_labels(column) else _numbers(column)
    if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type):
        if is_classifier(estimator):
            return _classes(column)
        if is_regressor(estimator):
            return _numbers(_numbers_from_text(column))
    raise TypeError(
        "estimator must be a scikit-learn regressor or classifier, such as "
        f"RandomForestRegressor(); got {estimator!r}."
    )


def _as_series(y: Any) -> pd.Series:
    if isinstance(y, pd.Series | pd.Categorical):
        return pd.Series(y)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        return y.iloc[:, 0]
    # NumPy would turn a missing label in a list of text into the text "nan".
    values = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if values.ndim == 0 or values.size != len(values):
        raise ValueError(
            f"y must be one column of values, such as df['price'], but its shape is {values.shape}."
        )
    return pd.Series(values.ravel())


def _numbers_from_text(column: pd.Series) -> pd.Series:
    """A measurement that was read as text must not become hundreds of classes."""
    if column.dtype.kind != "O" or column.dtype == "category":
        return column
    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.nunique() <= max(_MOST_CODES, column.nunique() / 2):
        return column
    words = column[numbers.isna() & column.notna()]
    if len(words):
        raise ValueError(
            f"y is numbers except for {words.iloc[0]!r} (row {words.index[0]}). Convert it or drop "
            "the row; if y holds class labels, pass y.astype('category')."
        )
    return numbers


def _holds_labels(column: pd.Series) -> bool:
    """Text, categories, booleans, two values, or a few well-filled codes counted from 0 or 1."""
    if column.dtype.kind not in "fiu":
        return True
    if column.dtype.kind == "f":
        return set(column.unique()) in ({0, 1}, {-1, 1})
    counts = column.value_counts()
    low, high = counts.index.min(), counts.index.max()
    are_codes = low in (0, 1) and 1 < len(counts) == high - low + 1 <= _MOST_CODES
    return len(counts) == 2 or bool(are_codes and counts.min() >= _FEWEST_ROWS_A_CODE)


def _numbers(column: pd.Series) -> Target:
    values = np.asarray(column)
    if values.dtype.kind not in "fiub":
        raise ValueError(
            f"y holds {column.dtype} values, and a regressor needs numbers. Pass a classifier as "
            "estimator, or convert y."
        )
    if np.isinf(values).any():
        raise ValueError("y contains infinity. Drop those rows.")
    return Target(values if values.dtype.kind == "f" else values.astype(np.float64), False)


def _classes(column: pd.Series) -> Target:
    counts = column.value_counts()
    if (counts >= _FEWEST_ROWS_A_CLASS).sum() < 2:
        raise ValueError(
            f"y is read as class labels, and needs two classes of at least {_FEWEST_ROWS_A_CLASS} "
            f"rows each. Its largest classes are {counts.head(3).to_dict()}. If y is a "
            "measurement, convert it to floats, or pass a regressor as estimator."
        )
    if column.nunique() > len(column) / 2:
        raise ValueError(
            f"y is read as class labels, but has {column.nunique()} different values in "
            f"{len(column)} rows. If y is a measurement, convert it to numbers."
        )
    labels = np.asarray(column)
    # scikit-learn takes whole numbers and text as labels, but not 0.5, or the intervals of pd.cut.
    as_text = labels.dtype.kind == "O" or (labels.dtype.kind == "f" and (labels % 1).any())
    return Target(labels.astype(str) if as_text else labels, True)
