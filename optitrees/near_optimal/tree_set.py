"""`NearOptimalTrees`."""

import itertools
import sys
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from optitrees.engines.near_optimal.graph import Selection
from optitrees.export.files import FilePath
from optitrees.export.labelling import Words
from optitrees.model.questions import column_name
from optitrees.model.table import as_table
from optitrees.model.tree import Tree
from optitrees.model.warning import first_few
from optitrees.near_optimal import report, usage
from optitrees.near_optimal.families import Family, families_of
from optitrees.near_optimal.members import Members
from optitrees.near_optimal.source import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Counting takes twice the work for each further required column.
_MOST_REQUIRED = 6


class NearOptimalTrees:
    """The set that `near_optimal_trees` returns. Printing it gives a summary.

    Two trees are the same if at each node they ask the same column and divide the training rows
    alike. Every figure is of the training rows. Unless `is_complete`, it is of the trees found.

    Attributes
    ----------
    is_complete : bool
        Whether it is proven that no tree is missing.
    complete_within : float
        No tree is missing that is less than this far above the best objective.
    tolerance, best_objective : float
        The set reaches up to their sum. `without` and `using` change neither.
    """

    def __init__(self, source: Source, selection: Selection, table: Any) -> None:
        self._source, self._table = source, table
        self._members, extent = Members(source, selection), source.extent
        self.is_complete = extent.shortfall is None
        self.complete_within = min(extent.complete_within, extent.tolerance)
        self.tolerance, self.best_objective = extent.tolerance, extent.best_objective

    @property
    def count(self) -> int:
        """The number of trees. If that cannot be exact, it warns and is the least possible."""
        low, high = self.count_range
        if low < high:
            warnings.warn(
                f"The set has too many different costs for an exact count. It holds from {low:,} "
                f"to {high:,} trees, as count_range says, and count is the first of these.",
                stacklevel=2,
            )
        return low

    @property
    def count_range(self) -> tuple[int, int]:
        """Proven limits on `count`. They differ only for a large set with nearly no equal costs."""
        low, high = self._members.census.count_range
        return (max(low, 1), high) if low == high > 0 or (high and self._members.first) else (0, 0)

    def best(self, k: int = 1) -> list[Any]:
        """Up to `k` fitted estimators, from the least objective on.

        No two answer alike on every training row. None has a useless split, which is one that a
        leaf or one of its own branches can replace at no loss.
        """
        return self._chosen(itertools.islice(self._members.in_order(), _checked(k)), k)

    def diverse(self, k: int = 5) -> list[Any]:
        """The best tree, and others that differ much in their columns and answers. See `best`."""
        return self._chosen(self._members.diverse(_checked(k)), k)

    def sample(self, k: int = 1, random_state: Any = None) -> list[Any]:
        """`k` independent draws as fitted estimators. Each tree of the set is equally likely."""
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
        return [self._source.estimator(tree) for tree in self._members.drawn(_checked(k), rng)]

    def families(self, k: int = 5) -> list[Family]:
        """Up to `k` structures from the best on, each with the ranges of its thresholds."""
        return families_of(self._members, k) if _checked(k) else []

    def __iter__(self) -> Iterator[Any]:
        """Every tree once, as a fitted estimator, in no useful order."""
        source = self._source
        return (source.estimator(source.tree(shape)) for shape in self._members.census.listed())

    def without(self, *columns: Any) -> "NearOptimalTrees":
        """The trees that ask none of these columns, as another such set."""
        selection = self._members.selection.without(*self._features(columns, "without"))
        return NearOptimalTrees(self._source, selection, self._table)

    def using(self, *columns: Any) -> "NearOptimalTrees":
        """The trees that ask all of these columns, as another such set."""
        selection = self._members.selection.using(*self._features(columns, "using"))
        if len(selection.required) > _MOST_REQUIRED:
            raise ValueError(
                f"using takes up to {_MOST_REQUIRED} columns in all. Name fewer, or leave out the "
                "others with `without`."
            )
        return NearOptimalTrees(self._source, selection, self._table)

    @property
    def column_usage(self) -> pd.DataFrame:
        """A row for each column, the most asked first.

        ``share`` is the share of the trees that ask it. Unless ``share_is_exact``, it is estimated
        from 4,000 draws. ``needed`` says whether every tree asks it, and is missing where neither
        answer is proven. ``objective_without`` is the best objective in the set without the column.
        """
        return self._usage.copy()

    def agreement(self, X: Any = None, *, within: float | None = None) -> pd.Series:
        """For each row, the share of the trees that answer as the best one does.

        It is exact for up to 1,000 trees. For more it is estimated from 1,000 draws, and the
        Series is then named ``estimated_agreement``. It is no chance that the answer is right.

        Parameters
        ----------
        X : DataFrame or array, optional
            By default the training rows.
        within : float, optional
            How close two means or hazard ratios must be to agree. By default it is a quarter of the
            standard deviation of the best tree's predictions in training.
        """
        if within is not None and not (isinstance(within, Real) and within >= 0):
            raise ValueError(f"within must be a number of 0 or more, not {within!r}.")
        if self._members.first is None:
            raise ValueError("The set is empty. Leave out fewer columns, or raise tolerance.")
        best = self._source.estimator(next(self._members.in_order(), self._members.first))
        table = self._table if X is None else as_table(X)
        return usage.agreement(best, self._panel, table, within)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the share of the trees that ask each column, and return the matplotlib Axes."""
        from optitrees.near_optimal import plot

        return plot.plot_usage(self._usage, self._source.extent, ax)

    def plot_agreement(
        self, X: Any = None, ax: "Axes | None" = None, *, within: float | None = None
    ) -> "Axes":
        """Draw `agreement`, from the most disputed row on, and return the matplotlib Axes."""
        from optitrees.near_optimal import plot

        shares, noun = self.agreement(X, within=within), "training rows" if X is None else "rows"
        return plot.plot_agreement(shares, self._source.extent, noun, ax)

    def to_html(
        self, path: FilePath | None = None, *, title: str | None = None, **words: Unpack[Words]
    ) -> str:
        """A page on which a reader ticks the tests that they have, and sees the best tree left.

        It is one file and works offline. The keywords are those of an estimator's `to_html`.
        """
        from optitrees.near_optimal import page

        agreement = self.agreement() if self._members.first else None
        return page.render(self._members, self._facts, agreement, path, title, words)

    def __str__(self) -> str:
        return report.summary(self._facts)

    def __repr__(self) -> str:
        return f"<NearOptimalTrees: {report.headline(self._members, self.count_range)}>"

    def __reduce__(self) -> Any:
        raise TypeError("A set of trees cannot be pickled. Save the trees that `best` gives.")

    @property
    def _facts(self) -> report.Facts:
        return report.Facts(self._members, self.count_range, self._usage)

    @cached_property
    def _usage(self) -> pd.DataFrame:
        return usage.column_usage(self._members)

    @cached_property
    def _panel(self) -> usage.Panel:
        return usage.panel_of(self._members)

    def _chosen(self, trees: Iterable[Tree], k: int) -> list[Any]:
        models = [self._source.estimator(tree) for tree in trees]
        if k and not models and self._members.first:
            warnings.warn(
                "The set is not empty, but no tree without a useless split was found in it. Name "
                "fewer columns in `using`, or raise tolerance. `sample` gives such trees too.",
                stacklevel=3,
            )
        return models

    def _features(self, columns: tuple[Any, ...], where: str) -> list[int]:
        """A column may be named alone, or in a list."""
        schema, features = self._source.problem.dataset.schema, []
        for given in columns:
            for name in given if pd.api.types.is_list_like(given) else [given]:
                if (text := column_name(name, schema)) not in schema.names:
                    raise ValueError(
                        f"{where} names {name!r}, which is not a column of X. Those are "
                        f"{first_few([*schema.names], 10)}."
                    )
                features.append(schema.names.index(text))
        return features


def _checked(k: Any) -> int:
    if isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 0:
        raise ValueError(f"k is a number of trees, so it must be an int of 0 or more, not {k!r}.")
    return min(int(k), sys.maxsize)
