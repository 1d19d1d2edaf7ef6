"""Linear models on the best k features, with a proof or a gap."""

from robust_split.sparse.classifier import SparseClassifier
from robust_split.sparse.regressor import SparseRegressor

__all__ = ["SparseClassifier", "SparseRegressor"]
