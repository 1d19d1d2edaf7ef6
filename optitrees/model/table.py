"""Bring whatever a user passes as X into one of two forms: a numeric array or a DataFrame."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


def as_table(X: Any) -> Any:
    """Return X as a two-dimensional array of numbers, or else as a pandas DataFrame."""
    if type(X).__module__.startswith(("polars.dataframe", "pyarrow")):
        X = X.to_pandas(integer_object_nulls=True)  # floats would merge large whole numbers
    elif hasattr(X, "to_pandas"):
        X = X.to_pandas()
    elif sparse.issparse(X):
        X = X.toarray()
    if not isinstance(X, pd.DataFrame):
        X = _as_array(X)
    _check_shape(X.shape)
    if isinstance(X, np.ndarray) and X.dtype.kind not in "fiu":
        return pd.DataFrame(X)
    return X


def column_names(table: Any) -> list[str] | None:
    """The table's own column names, or None if its columns are only numbered."""
    if isinstance(table, np.ndarray):
        return None
    labels = table.columns.tolist()
    if labels == list(range(len(labels))):
        return None
    names = [str(label) for label in labels]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"X has more than one column named {repeated!r}. Rename or drop one.")
    return names


def is_plain_numbers(table: Any) -> bool:
    """Whether the table converts to a float matrix as a whole."""
    if isinstance(table, np.ndarray):
        return True
    return all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in table.dtypes)


def _as_array(X: Any) -> Any:
    if np.ma.isMaskedArray(X):
        return pd.DataFrame(X)  # masked cells become missing
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("The rows of X do not all have the same number of values.") from error
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        return np.asarray(X, dtype=object)  # keeps the numbers in a list of mixed rows numbers
    return array


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but its shape is {shape}. Reshape your data: "
            "X.reshape(-1, 1) or df[['name']] for one column, X.reshape(1, -1) for one row."
        )
    for size, unit in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(f"X has 0 {unit}(s) (shape={shape}) while a minimum of 1 is required.")
