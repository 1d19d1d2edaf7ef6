"""Grow the tree that tells hard rows from easy ones.

Gains and prices are likelihood-ratio statistics. A split's price is about the most that noise gains
from its column, so that the held-out rows are spent on few subgroups, and large ones.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from optitrees.classifier import OptimalTreeClassifier
from optitrees.model.arrays import Floats
from optitrees.model.schema import Schema

_FEWEST_RESTARTS, _MOST_RESTARTS = 10, 50
#: Cells of the table, summed over the restarts. In a large table chance misleads few of them.
_EFFORT = 5_000_000
#: About how many independent chances a numeric column has to fit noise, over a tree's nodes.
_CHANCES_A_COLUMN = 100
_SCREENING_LEVEL = 0.01

Mask = NDArray[np.bool_]


def grow_tree(
    table: Any, hard: Mask, schema: Schema, max_depth: int, seed: int
) -> OptimalTreeClassifier:
    """A tree in which each split gains more than its price.

    The criterion is entropy, as a subgroup can be far harder than the rest with no hard majority.
    A tree has one price for all splits, and a column with many levels would raise it for every
    other. So a tree is grown both without and with such columns, and the better one is kept.

    If no split is worth its price, the best single split is kept: the held-out rows can still
    confirm what these rows only hint at.
    """
    matrix = schema.encode(table)
    ordinary = 2 * math.log(_CHANCES_A_COLUMN * len(schema.columns))
    is_level = [column.kind == "categorical" for column in schema.columns]
    prices = np.array(
        [
            _price_of_levels(values, hard, ordinary) if categorical else ordinary
            for values, categorical in zip(matrix.T, is_level, strict=True)
        ]
    )

    def grow(dearest: float, price: float, depth: int) -> OptimalTreeClassifier:
        columns = {
            name: table[name].array if is_level[j] else matrix[:, j]
            for j, name in enumerate(table.columns)
        }
        blanks = dict.fromkeys(table.columns[prices > dearest], np.full(len(hard), np.nan))
        return OptimalTreeClassifier(
            max_depth=depth,
            solver="local_search",
            criterion="entropy",
            # A gain of one bit a row is a likelihood-ratio statistic of 2 n log(2).
            complexity=price / (2 * len(hard) * math.log(2)),
            min_samples_leaf=10 if len(hard) >= 100 else 5,
            categorical_features=is_level,
            n_restarts=min(max(_EFFORT // matrix.size, _FEWEST_RESTARTS), _MOST_RESTARTS),
            random_state=seed,
        ).fit(pd.DataFrame(columns | blanks), hard)

    highest = float(prices[np.isfinite(prices)].max(initial=ordinary))
    trees = [grow(price, price, max_depth) for price in sorted({ordinary, highest})]
    best = min(trees, key=lambda tree: _deviance_and_prices(tree, prices))
    return best if best.get_n_leaves() > 1 or max_depth == 0 else grow(highest, 0.0, 1)


def _price_of_levels(values: Any, hard: Mask, ordinary: float) -> float:
    """Infinite if the column has many levels and does not bear on hardness by itself."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    n_levels = int(codes.max()) + 1
    # The best subset of levels keeps about 2/pi of their chi-square, and seldom exceeds this.
    noise = 2 / math.pi * n_levels + 3 * math.sqrt(n_levels)
    if noise <= ordinary:
        return ordinary
    independence = stats.chi2_contingency(stats.contingency.crosstab(codes, hard).count)
    return noise if independence.pvalue <= _SCREENING_LEVEL else math.inf


def _deviance_and_prices(model: OptimalTreeClassifier, prices: Floats) -> float:
    """What a tree costs when each split pays the price of its own column."""
    tree = model.tree_
    counts = tree.counts[tree.leaves]
    deviance = 2 * counts.sum(axis=1) @ stats.entropy(counts, axis=1)
    return float(deviance + sum(prices[split.features[0]] for split in tree.splits if split))
