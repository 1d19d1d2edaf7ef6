"""The columns of the training table, and the encoding of any table like it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from optitrees.model.arrays import Matrix
from optitrees.model.column import Column, check_exact_as_floats
from optitrees.model.table import as_table, column_names, is_plain_numbers


@dataclass(frozen=True)
class Schema:
    """The training columns. `named` is False if the table had no names and ours are x0, x1, ..."""

    columns: tuple[Column, ...]
    named: bool

    @classmethod
    def infer(cls, X: Any, categorical_features: Any = "from_dtype") -> "Schema":
        """Read the kind of each column off the training table."""
        table = as_table(X)
        own_names = column_names(table)
        names = own_names or [f"x{j}" for j in range(table.shape[1])]
        listed = _listed(categorical_features, names)
        if not listed and is_plain_numbers(table):
            return cls(tuple(map(Column, names)), own_names is not None)
        frame = pd.DataFrame(table, copy=False)
        columns = (
            Column.infer(name, frame.iloc[:, j], j in listed) for j, name in enumerate(names)
        )
        return cls(tuple(columns), own_names is not None)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def encode(self, X: Any) -> Matrix:
        """The table as floats. A table of floats is not copied."""
        table = as_table(X)
        self._check_same_columns(table)
        if is_plain_numbers(table) and all(column.kind == "numeric" for column in self.columns):
            matrix = self._encode_at_once(table)
        else:
            frame = pd.DataFrame(table, copy=False)
            matrix = np.empty(frame.shape, order="F")
            for j, column in enumerate(self.columns):
                matrix[:, j] = column.encode(frame.iloc[:, j])
        if np.isinf(matrix).any():
            row, feature = np.argwhere(np.isinf(matrix))[0]
            label = row if isinstance(table, np.ndarray) else table.index[row]
            raise ValueError(
                f"Column {self.names[feature]!r} contains infinity (row {label}). Replace it with "
                "a number, or with NaN if the value is missing."
            )
        return matrix

    def _encode_at_once(self, table: Any) -> Matrix:
        matrix: Matrix = np.asarray(table)
        if matrix.dtype != np.float32:
            matrix = matrix.astype(np.float64, copy=False)
        if not isinstance(table, np.ndarray):
            for j, dtype in enumerate(table.dtypes):
                if dtype.kind != "f":
                    check_exact_as_floats(self.columns[j].name, table.iloc[:, j].to_numpy())
        elif table.dtype.kind != "f" and max(int(table.max()), -int(table.min())) > 2**53:
            for column, values in zip(self.columns, table.T, strict=True):
                check_exact_as_floats(column.name, values)
        return matrix if matrix.flags.forc else np.ascontiguousarray(matrix)

    def _check_same_columns(self, table: Any) -> None:
        names = column_names(table)
        if self.named and names is not None and names != self.names:
            raise ValueError(
                f"X must have the columns of the training table, {self.names}, in that order, "
                f"but it has {names}."
            )
        if table.shape[1] != len(self.columns):
            raise ValueError(
                f"X has {table.shape[1]} columns, but the training table had {len(self.columns)}."
            )


def _listed(categorical_features: Any, names: list[str]) -> set[int]:
    """The columns that the user lists as categorical: by name, by position or by a mask."""
    if categorical_features is None:
        return set()
    if isinstance(categorical_features, str) or not np.iterable(categorical_features):
        if categorical_features == "from_dtype":
            return set()
        raise ValueError(
            "categorical_features must be 'from_dtype' or a list of columns, such as "
            f"[{categorical_features!r}]."
        )
    entries = list(categorical_features)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != len(names):
            raise ValueError(
                f"categorical_features is a mask of {len(entries)} values for {len(names)} columns."
            )
        return {j for j, entry in enumerate(entries) if entry}
    position: dict[Any, int] = {name: j for j, name in enumerate(names)}
    position |= {j: j for j in range(len(names))}
    # A number that is no position can be a name, such as 2019.
    position = {entry: position[str(entry)] for entry in entries if str(entry) in names} | position
    for entry in entries:
        if entry not in position:
            raise ValueError(f"categorical_features lists {entry!r}, which is not a column of X.")
    return {position[entry] for entry in entries}
