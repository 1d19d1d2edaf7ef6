"""`monotonic_cst`: a finding never lowers the risk, neither the answer nor the probability."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from optitrees.model.arrays import Floats, Ints
from optitrees.model.schema import Schema
from optitrees.model.splits import MissingSplit, Split, SubsetSplit, ThresholdSplit
from optitrees.model.tree import Tree


def directions(given: Any, schema: Schema) -> Ints:
    """The parameter as 1, 0 or -1 for each column."""
    names = schema.names
    if given is None:
        return np.zeros(len(names), np.int64)
    if hasattr(given, "items"):
        given = dict(given.items())
    if isinstance(given, Mapping):
        if unknown := [name for name in given if str(name) not in names]:
            raise ValueError(f"monotonic_cst names {unknown[0]!r}, which is not a column of X.")
        by_name = {str(name): value for name, value in given.items()}
        given = [by_name.get(name, 0) for name in names]
    if np.shape(given) != (len(names),):
        raise ValueError(f"monotonic_cst has {np.size(given)} values for {len(names)} columns.")
    for column, value in zip(schema.columns, given, strict=True):
        if value not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst must be 1, 0 or -1, but {column.name!r} has {value!r}."
            )
        if value and len(column.levels) > 2:
            raise ValueError(
                f"monotonic_cst needs numbers or two levels, but column {column.name!r} has "
                f"{len(column.levels)} levels. Convert it to numbers in the order of risk."
            )
    return np.array(given, np.int64)


def is_monotonic(tree: Tree, schema: Schema, direction: Ints, positive: int) -> bool:
    """Whether no patient is cleared by getting worse."""
    flags = tree.labels == positive
    return not any(flags[a] and not flags[b] for a, b in leaf_order(tree, schema, direction))


def pooled_risks(tree: Tree, schema: Schema, direction: Ints, positive: int) -> Floats:
    """Each node's share of cases, with leaves pooled where that keeps the risk from falling.

    This is isotonic regression, solved through its dual: least squares with a multiplier of at
    least zero for each ordered pair of leaves.
    """
    sizes = tree.weights.sum(axis=1)
    risks: Floats = tree.weights[:, positive] / sizes
    pairs = leaf_order(tree, schema, direction)
    if all(risks[a] <= risks[b] for a, b in pairs):
        return risks
    rises = np.zeros((tree.n_nodes, len(pairs)))
    for k, (a, b) in enumerate(pairs):
        rises[a, k], rises[b, k] = -1, 1
    root = np.sqrt(sizes)
    multipliers = nnls(rises / root[:, None], -root * risks, maxiter=100 * len(pairs))[0]
    risks = (risks + rises @ multipliers / sizes).clip(0, 1)
    while falling := [(a, b) for a, b in pairs if risks[a] > risks[b]]:  # only by rounding
        for a, b in falling:
            risks[b] = max(risks[a], risks[b])
    return risks


class _Values(NamedTuple):
    """The values of a column that reach a node: those above `low` up to `high`, and NaN."""

    low: float = -math.inf
    high: float = math.inf
    missing: bool = True
    levels: frozenset[int] | None = None

    def span(self) -> tuple[float, float]:
        if self.levels is None:
            return self.low, self.high
        return (min(self.levels) - 1, max(self.levels)) if self.levels else (0, 0)


def leaf_order(tree: Tree, schema: Schema, direction: Ints) -> list[tuple[int, int]]:
    """The pairs of leaves such that a patient can pass from the first to the second by getting
    worse: by a change in constrained columns alone, each in its own direction."""
    if not direction.any():
        return []
    start = {
        j: _Values(levels=frozenset(range(len(schema.columns[j].levels))) or None)
        for j in tree.features_used
    }
    boxes = {0: start}
    for node, split in enumerate(tree.splits):
        if split:
            (j,) = split.features
            sides = _divided(boxes[node][j], split)
            for child, side in zip((tree.left[node], tree.right[node]), sides, strict=True):
                boxes[child] = {**boxes[node], j: side}
    return [
        (a, b)
        for a, b in itertools.permutations(tree.leaves.tolist(), 2)
        if all(_can_pass(boxes[a][j], boxes[b][j], direction[j]) for j in start)
    ]


def _divided(values: _Values, split: Split) -> tuple[_Values, _Values]:
    left = values._replace(missing=values.missing and split.missing_left)
    right = values._replace(missing=values.missing and not split.missing_left)
    if isinstance(split, ThresholdSplit):
        cut = split.threshold
        return left._replace(high=min(left.high, cut)), right._replace(low=max(right.low, cut))
    if isinstance(split, SubsetSplit):
        levels = values.levels or frozenset()
        return left._replace(levels=levels & split.levels), right._replace(
            levels=levels - split.levels
        )
    assert isinstance(split, MissingSplit)
    return left, right._replace(levels=frozenset())


def _can_pass(start: _Values, end: _Values, direction: int) -> bool:
    if start.missing and end.missing:
        return True
    if not direction and start.levels is not None and end.levels is not None:
        return bool(start.levels & end.levels)
    (low, high), (end_low, end_high) = start.span(), end.span()
    if low >= high or end_low >= end_high:
        return False
    return bool((direction < 0 or low < end_high) and (direction > 0 or end_low < high))
