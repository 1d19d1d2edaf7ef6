"""Regression on the hardest rows, and exact sparse linear models."""

from robust_split.regressor import StableRegressor
from robust_split.sparse import SparseClassifier, SparseRegressor
from robust_split.splitter import RobustSplit
from robust_split.status import SolverError

__all__ = ["RobustSplit", "SolverError", "SparseClassifier", "SparseRegressor", "StableRegressor"]
