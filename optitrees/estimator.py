"""What every fitted tree can do: predict, explain itself, and be exported."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from optitrees.model.arrays import Floats, Ints, Matrix
from optitrees.model.schema import Schema
from optitrees.model.table import as_table, column_names
from optitrees.model.tree import Tree


class TreeEstimator(ClassifierMixin, BaseEstimator):
    """The base of the classifiers. A subclass fits a tree and hands it to `_set_model`."""

    tree_: Tree
    schema_: Schema
    classes_: NDArray[Any]

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of the leaf that each row reaches."""
        leaves = self.apply(X)
        return self.classes_[self.tree_.labels][leaves]

    def predict_proba(self, X: Any) -> Floats:
        """The weighted class shares of the leaf that each row reaches, in `classes_` order."""
        leaves = self.apply(X)
        weights = self.tree_.weights
        return np.take(weights / weights.sum(axis=1, keepdims=True), leaves, axis=0)

    def apply(self, X: Any) -> Ints:
        """The node number of the leaf that each row reaches."""
        matrix = self._encode(X)
        return self.tree_.apply(matrix)

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix of rows by nodes, with a 1 where the row passes through the node."""
        leaves, tree = self.apply(X), self.tree_
        paths: list[list[int]] = [[0]] * tree.n_nodes
        for node in np.flatnonzero(tree.left >= 0):
            for child in (tree.left[node], tree.right[node]):
                paths[child] = [*paths[node], child]
        nodes, starts = np.concatenate(paths), np.cumsum([0, *map(len, paths)])
        return sparse.csr_matrix((np.ones_like(nodes), nodes, starts))[leaves]

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        check_is_fitted(self, "tree_")
        return self.tree_.depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        check_is_fitted(self, "tree_")
        return self.tree_.n_splits + 1

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _set_model(self, schema: Schema, classes: NDArray[Any], tree: Tree) -> None:
        self.schema_, self.classes_, self.tree_ = schema, classes, tree
        self.n_features_in_ = len(schema.columns)
        if schema.named:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        else:
            vars(self).pop("feature_names_in_", None)

    def _encode(self, X: Any) -> Matrix:
        check_is_fitted(self, "tree_")
        table = as_table(X)
        if not isinstance(table, np.ndarray) and (names := column_names(table)):
            table = table.set_axis(names, axis=1)  # scikit-learn compares only names that are text
        validate_data(self, table, reset=False, skip_check_array=True)
        return self.schema_.encode(table)
