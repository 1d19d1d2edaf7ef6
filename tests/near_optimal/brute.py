"""List every tree of a small table by brute force. It shares no code with the package."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd


class Listed(NamedTuple):
    #: None for a leaf; else the column, and the set of (rows, form) of the two sides.
    form: object
    loss: float
    n_splits: int
    columns: frozenset
    #: The rows of each leaf.
    leaves: tuple


def divisions(column, rows, cut_offs=None):
    """Each way in which a question about a column divides some rows."""
    values = column.to_numpy()[list(rows)]
    missing = pd.isna(values)
    present = sorted(set(values[~missing]))
    if column.dtype.kind == "f":
        ends = [*present, np.inf] if cut_offs is None else [-np.inf, *cut_offs, np.inf]
        sides = [values < end for end in ends]
    else:
        subsets = (s for k in range(len(present) + 1) for s in itertools.combinations(present, k))
        sides = [np.array([value in subset for value in values]) for subset in subsets]
    found = set()
    for side in (*sides, *(side | missing for side in sides)):
        if side.any() and not side.all():
            found.add(frozenset(tuple(np.array(rows)[own].tolist()) for own in (side, ~side)))
    return [tuple(pair) for pair in found]


def all_trees(X, loss, depth, min_leaf=1, idle=False, thresholds=None, root=None):
    """`loss` takes the rows of a leaf. `root` is a column and a mask, which the first split has."""
    loss = functools.cache(loss)

    @functools.cache
    def trees(rows, depth, is_fixed=False):
        if is_fixed:
            splits = [(root[0], [tuple(np.flatnonzero(m).tolist()) for m in (root[1], ~root[1])])]
        else:
            names = X.columns if depth else []
            cuts = {name: divisions(X[name], rows, (thresholds or {}).get(name)) for name in names}
            splits = [(name, pair) for name in names for pair in cuts[name]]
        found = [] if is_fixed else [Listed(None, loss(rows), 0, frozenset(), (rows,))]
        for name, (left, right) in splits:
            if min(len(left), len(right)) < min_leaf:
                continue
            may_end = idle or is_fixed or loss(left) + loss(right) < loss(rows) - 1e-10
            for a, b in itertools.product(trees(left, depth - 1), trees(right, depth - 1)):
                if may_end or a.form or b.form:
                    form = name, frozenset([(left, a.form), (right, b.form)])
                    size, asked = a.n_splits + b.n_splits + 1, a.columns | b.columns | {name}
                    found.append(Listed(form, a.loss + b.loss, size, asked, a.leaves + b.leaves))
        return found

    return trees(tuple(range(len(X))), depth, root is not None)


def within(trees, tolerance, complexity=0.0, max_splits=None):
    """The trees of the set, each with its objective."""
    allowed = [tree for tree in trees if max_splits is None or tree.n_splits <= max_splits]
    objectives = [tree.loss + complexity * tree.n_splits for tree in allowed]
    cap = min(objectives) + tolerance + 1e-10
    return {t: cost for t, cost in zip(allowed, objectives, strict=True) if cost <= cap}


def form_of(model, X):
    """A fitted estimator's tree, as `Listed.form`."""
    paths, tree = model.decision_path(X).toarray(), model.tree_

    def form(node):
        if tree.splits[node] is None:
            return None
        children = tree.left[node], tree.right[node]
        sides = [(tuple(np.flatnonzero(paths[:, c]).tolist()), form(c)) for c in children]
        return X.columns[tree.splits[node].feature], frozenset(sides)

    return form(0)


def errors(y, weight=None):
    weight = np.ones(len(y)) if weight is None else weight

    def loss(rows):
        sums = np.bincount(y[list(rows)], weight[list(rows)])
        return (sums.sum() - sums.max()) / weight.sum()

    return loss


def table(rng, n_rows, n_columns=3, n_values=4):
    """Numbers with ties, and text. Some columns have gaps."""
    columns = {}
    for j in range(n_columns):
        if rng.random() < 0.35:
            column = pd.Series(rng.choice(list("abcd")[: rng.integers(2, 5)], n_rows), dtype=object)
        else:
            column = pd.Series(rng.integers(0, rng.integers(2, n_values + 1), n_rows) * 0.5)
        columns[f"c{j}"] = column.mask(rng.random(n_rows) < rng.choice([0, 0, 0.2]))
    return pd.DataFrame(columns)
