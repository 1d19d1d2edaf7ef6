"""The model whose errors are explained, and the encoding that lets it read a raw table."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from optitrees.hardest.losses import TRAINING_SHARE, Folds, out_of_fold_losses
from optitrees.hardest.target import Target
from optitrees.model.arrays import Floats
from optitrees.model.schema import Schema
from optitrees.model.table import is_plain_numbers
from robust_split import StableRegressor

#: A coefficient fitted to fewer rows is mostly noise, which would make its level look hard.
_FEWEST_ROWS_A_LEVEL = round(5 / TRAINING_SHARE)
_MOST_LEVELS = 200
_FEWEST_ROWS_A_COEFFICIENT = 4


class Fit(NamedTuple):
    """A model fitted to all rows, and each row's loss under a model that never saw it."""

    estimator: Any
    losses: Floats


def fit_default(table: Any, schema: Schema, target: Target, folds: Folds, fraction: float) -> Fit:
    """Logistic regression for class labels, and stable regression for numbers."""
    if not target.is_classes and not _needs_encoding(table):
        model = _stable_model(table.shape, target.values, fraction)
        # Only the last fit needs the names, and checking a DataFrame takes as long as a small fit.
        losses = out_of_fold_losses(model, table.to_numpy(np.float64), target, folds)
        return Fit(model.fit(table, target.values), losses)
    encoder = _encoder(schema)
    matrix = encoder.fit_transform(table)
    if target.is_classes:
        model = LogisticRegression(max_iter=1000)
    else:
        model = _stable_model(matrix.shape, target.values, fraction)
    return _behind(encoder, _fit(model, matrix, target, folds))


def fit_estimator(table: Any, schema: Schema, target: Target, folds: Folds, estimator: Any) -> Fit:
    """No tag tells whether an estimator reads text columns, so it is given the chance to."""
    try:
        return _fit(estimator, table, target, folds)
    except (TypeError, ValueError) as refusal:
        if not _needs_encoding(table):
            raise
        encoder = _encoder(schema)
        try:
            return _behind(encoder, _fit(estimator, encoder.fit_transform(table), target, folds))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The estimator failed on the table as it is ({refusal}), and again with text "
                f"encoded and gaps filled ({error})."
            ) from error


def last_step(model: Any) -> Any:
    """The model itself, out of any pipelines around it."""
    return last_step(model[-1]) if isinstance(model, Pipeline) else model


def _fit(model: Any, table: Any, target: Target, folds: Folds) -> Fit:
    losses = out_of_fold_losses(model, table, target, folds)
    return Fit(clone(model).fit(table, target.values), losses)


def _stable_model(shape: tuple[int, int], y: Floats, fraction: float) -> StableRegressor:
    columns_a_row = shape[1] / (TRAINING_SHARE * shape[0])
    spread = float(np.abs(y - np.median(y)).mean())
    if columns_a_row <= 1 / _FEWEST_ROWS_A_COEFFICIENT or spread == 0:
        return StableRegressor(hard_fraction=fraction)
    # With no penalty the errors would be those of overfitting. This is the ridge of a prior under
    # which the columns together explain about as much as y's spread.
    return StableRegressor(hard_fraction=fraction, alpha=columns_a_row / spread, l1_ratio=0.0)


def _needs_encoding(table: Any) -> bool:
    """Whether the table has anything but numbers, or has gaps."""
    return not is_plain_numbers(table) or bool(table.isna().to_numpy().any())


def _behind(encoder: Pipeline, fit: Fit) -> Fit:
    return Fit(Pipeline([("encode", encoder), ("model", fit.estimator)]), fit.losses)


def _encoder(schema: Schema) -> Pipeline:
    """One column for each level; gaps in numbers are filled with the median, and flagged.

    It never sees y, so one encoder can serve every fold.
    """
    is_level = np.array([column.kind == "categorical" for column in schema.columns])
    fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    levels = OneHotEncoder(
        handle_unknown="infrequent_if_exist",
        min_frequency=_FEWEST_ROWS_A_LEVEL,
        max_categories=_MOST_LEVELS,
        sparse_output=False,
    )
    columns = [
        ("numbers", make_pipeline(fill, StandardScaler()), ~is_level),
        ("levels", levels, is_level),
    ]
    return make_pipeline(FunctionTransformer(schema.encode), ColumnTransformer(columns))
