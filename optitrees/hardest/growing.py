"""Grow the tree that tells hard rows from easy ones."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from optitrees.classifier import OptimalTreeClassifier
from optitrees.model.schema import Schema

_N_RESTARTS = 50
#: About how many independent chances a numeric column has to fit noise, over a tree's nodes.
_CHANCES_A_COLUMN = 100
_SCREENING_LEVEL = 0.01


def grow_tree(
    table: Any, hard: NDArray[np.bool_], schema: Schema, max_depth: int, seed: int
) -> OptimalTreeClassifier:
    """A tree in which each split gains more than the best split of noise would.

    The criterion is entropy, as a subgroup can be far harder than the rest with no hard majority.
    If no split is worth its price, the best single split is kept: the held-out rows can still
    confirm what these rows only hint at.
    """
    table, price = _columns_and_price(table, hard, schema)
    tree = OptimalTreeClassifier(
        max_depth=max_depth,
        solver="local_search",
        criterion="entropy",
        # A gain of one bit a row is a likelihood-ratio statistic of 2 n log(2).
        complexity=price / (2 * len(hard) * math.log(2)),
        min_samples_leaf=10 if len(hard) >= 100 else 5,
        categorical_features=[column.kind == "categorical" for column in schema.columns],
        n_restarts=_N_RESTARTS,
        random_state=seed,
    ).fit(table, hard)
    if tree.get_n_leaves() == 1 and max_depth > 0:
        tree.set_params(max_depth=1, complexity=0.0).fit(table, hard)
    return tree


def _columns_and_price(table: Any, hard: NDArray[np.bool_], schema: Schema) -> tuple[Any, float]:
    """The table that the tree may see, and the price of a split as a likelihood-ratio statistic.

    A column with many levels fits noise better than any other. Unless it bears on hardness by
    itself it is blanked, so that it need not raise the price for all.
    """
    matrix = schema.encode(table)
    price = ordinary = 2 * math.log(_CHANCES_A_COLUMN * len(schema.columns))
    columns = []
    for position, column in enumerate(schema.columns):
        values = matrix[:, position]
        if column.kind == "categorical":
            codes = pd.factorize(values, use_na_sentinel=False)[0]
            noise = _gain_from_noise(int(codes.max()) + 1)
            if noise > ordinary and _independence_p_value(codes, hard) > _SCREENING_LEVEL:
                values = np.full(len(values), np.nan)
            else:
                values, price = table.iloc[:, position].array, max(price, noise)
        columns.append(values)
    return pd.DataFrame(dict(zip(table.columns, columns, strict=True))), price


def _gain_from_noise(n_levels: int) -> float:
    """What the best subset of levels seldom exceeds: it keeps about 2/pi of their chi-square."""
    return 2 / math.pi * n_levels + 3 * math.sqrt(n_levels)


def _independence_p_value(codes: Any, hard: NDArray[np.bool_]) -> float:
    return float(stats.chi2_contingency(stats.contingency.crosstab(codes, hard).count).pvalue)
