"""The training rows as a model sees them: distinct points, described by ranks alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from optitrees.model.arrays import Bools, Floats, Ints
from optitrees.model.splits import Split
from optitrees.problem.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Candidates:
    """A point is the rows that agree in every column. A cell is one value of one column.

    An axis split is a column and the set of its cells that go left. Only the order of the values
    reaches a solver, so values that are very close or very large cannot upset its tolerances.
    Columns that have a single cell are left out.
    """

    data: Dataset
    #: (points,): a row of `data` at each point.
    rows: Ints
    #: (points,): how many rows each point has.
    sizes: Floats
    #: (points, classes)
    sample_weight: Floats
    #: (columns,): each column's position in `data`.
    features: Ints
    #: (points, columns)
    cells: Ints
    #: (cells,): a column's cells are together, by rank, so that the missing value is the last.
    cell_column: Ints
    cell_rank: Ints

    @classmethod
    def of(cls, dataset: Dataset) -> "Candidates":
        data = replace(dataset, multiplicity=np.ones_like(dataset.multiplicity)).merged()
        ranks, rows, point = np.unique(data.ranks.T, axis=0, return_index=True, return_inverse=True)
        sample_weight = np.zeros((len(rows), data.n_classes))
        np.add.at(sample_weight, (point.ravel(), data.y), data.sample_weight)
        sizes = np.bincount(point.ravel(), data.multiplicity).astype(np.float64)
        features = np.flatnonzero(np.ptp(ranks, axis=0))
        stride = int(ranks.max()) + 1
        keys = np.arange(len(features)) * stride + ranks[:, features]
        distinct, cells = np.unique(keys, return_inverse=True)
        cell_column, cell_rank = np.divmod(distinct, stride)
        cells = cells.reshape(keys.shape)
        return cls(data, rows, sizes, sample_weight, features, cells, cell_column, cell_rank)

    @property
    def n_points(self) -> int:
        return len(self.rows)

    @property
    def n_columns(self) -> int:
        return len(self.features)

    @property
    def n_cells(self) -> int:
        return len(self.cell_rank)

    @cached_property
    def weight(self) -> Floats:
        """(points, classes): the weight in the objective."""
        return self.sample_weight * self.data.class_weight

    @cached_property
    def first_cells(self) -> Ints:
        return self.cell_column.searchsorted(np.arange(self.n_columns))

    @cached_property
    def is_ordered(self) -> Bools:
        """(cells,): whether the cell is a number, and so neither a level nor the missing value."""
        feature = self.features[self.cell_column]
        present = self.cell_rank < self.data.n_values[feature]
        return np.asarray(present & ~self.data.is_categorical[feature])

    @property
    def column_keys(self) -> list[str]:
        """For a written model: c2 is the third column of the user's table."""
        return [f"c{feature}" for feature in self.features]

    @property
    def cell_keys(self) -> list[str]:
        """For a written model: c2_v0 is the least value, or the first level, of that column."""
        features = self.features[self.cell_column]
        return [
            f"c{feature}_v{rank}" if rank < self.data.n_values[feature] else f"c{feature}_missing"
            for feature, rank in zip(features, self.cell_rank, strict=True)
        ]

    def values(self, feature: int) -> Floats:
        """The encoded values of the points in a column of `data`."""
        return self.data.values(feature)[self.rows]

    def split(self, column: int, left_cells: Bools) -> Split:
        """The split of a column that sends left its cells in this mask of all cells."""
        feature = int(self.features[column])
        ranks = self.cell_rank[left_cells & (self.cell_column == column)]
        if self.data.is_categorical[feature]:
            return self.data.subset_split(feature, ranks)
        missing = ranks == self.data.n_values[feature]
        highest = int(ranks[~missing].max(initial=-1))
        return self.data.threshold_split(feature, highest, bool(missing.any()))
