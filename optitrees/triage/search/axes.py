"""Every question about a column as a cut on an ordered axis.

A numeric column is one axis, or two if it has gaps: missing values come last on one and first on
the other. A column of few levels has an axis of two codes for each way to divide them.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optitrees.model.arrays import Floats, Ints
from optitrees.model.rounding import shortest_between
from optitrees.model.splits import MissingSplit, Split, ThresholdSplit
from optitrees.model.tree import Branch, Leaf, Node, Tree
from optitrees.problem.dataset import Dataset
from optitrees.triage.search.nodes import LEAF, Int32s, Sample

#: With more levels than this, the missing one included, only some divisions are tried.
MOST_LEVELS_IN_FULL = 6
_MOST_SINGLE_LEVELS = 32
_CASE_QUANTILES = (1 - np.cos(np.linspace(0.01, np.pi - 0.01, 56))) / 2
_CONTROL_QUANTILES = (1 - np.cos(np.linspace(0.1, np.pi - 0.1, 24))) / 2


@dataclass(frozen=True, eq=False)
class Axes:
    """The axes of a dataset. `positive` is the index of the class that is flagged."""

    data: Dataset
    positive: int
    feature: Int32s
    #: For each axis, the code of each rank of its column. The last is that of a missing value.
    lookups: tuple[Int32s, ...]
    #: Whether the axes hold every split of every column.
    is_complete: bool

    @classmethod
    def of(cls, data: Dataset, positive: int) -> "Axes":
        features, lookups, is_complete = [], [], True
        for feature in range(data.n_features):
            ranks, n_ranks = data.ranks[feature], int(data.n_values[feature]) + 1
            sizes = np.bincount(ranks, data.sample_weight, n_ranks)
            if np.count_nonzero(sizes) < 2:
                continue
            if data.is_categorical[feature] and n_ranks > 3:
                cases = np.bincount(ranks, data.sample_weight * (data.y == positive), n_ranks)
                found = list(_level_axes(sizes, cases))
                is_complete &= bool(np.count_nonzero(sizes) <= MOST_LEVELS_IN_FULL)
            else:
                found = list(_ordered_axes(sizes))
            features += [feature] * len(found)
            lookups += [lookup.astype(np.int32) for lookup in found]
        return cls(data, positive, np.array(features, np.int32), tuple(lookups), is_complete)

    @cached_property
    def n_codes(self) -> Ints:
        return np.array([lookup.max() + 1 for lookup in self.lookups], np.int64)

    def codes(self, ranks: Int32s) -> Int32s:
        """(axes, rows), from (features, rows)."""
        codes = np.empty((len(self.feature), ranks.shape[1]), np.int32)
        for axis, lookup in enumerate(self.lookups):
            codes[axis] = lookup[ranks[self.feature[axis]]]
        return codes

    def sample(self) -> Sample:
        """The dataset's own rows, with one bin for each code."""
        data = self.data
        is_case = (data.y == self.positive).astype(np.int32)
        return self.sample_of(
            data.ranks, is_case, data.sample_weight, data.multiplicity.astype(np.float64)
        )

    def sample_of(self, ranks: Int32s, is_case: Int32s, weight: Floats, size: Floats) -> Sample:
        """Like rows are put side by side, so that most words can be weighed by counting bits."""
        order = np.lexsort((size, weight, is_case))
        is_case, weight, size = is_case[order], weight[order].astype(np.float64), size[order]
        first = np.arange(0, len(order), 64)
        last = (first + 63).clip(max=len(order) - 1)
        is_uniform = np.all([part[first] == part[last] for part in (is_case, weight, size)], axis=0)
        codes = self.codes(ranks[:, order])
        starts = np.cumsum([0, *self.n_codes], dtype=np.int32)
        highest = np.arange(starts[-1], dtype=np.int32) - np.repeat(starts[:-1], self.n_codes)
        bins = np.ascontiguousarray(codes.T + starts[:-1])
        return Sample(codes, bins, starts, highest, is_case, weight, size, is_uniform)

    def tree(self, rule: Int32s) -> Tree:
        """A rule as a tree. Equal cuts get equal thresholds, which keeps a rule monotonic."""

        def convert(node: int) -> Node:
            axis, cut, left, right = rule[node].tolist()
            if axis == LEAF:
                return Leaf(self.positive if cut else 1 - self.positive)
            split, is_swapped = self._split(axis, cut)
            sides = convert(left), convert(right)
            return Branch(split, sides[is_swapped], sides[not is_swapped])

        return Tree.from_node(convert(0))

    def _split(self, axis: int, cut: int) -> tuple[Split, bool]:
        """The split, and whether its left is the cut's right."""
        feature, goes_left = int(self.feature[axis]), self.lookups[axis] <= cut
        if not goes_left[:-1].any():
            return MissingSplit(feature), True
        if self.data.is_categorical[feature]:
            return self.data.subset_split(feature, np.flatnonzero(goes_left)), False
        if goes_left[:-1].all():
            return MissingSplit(feature), False
        data, rank = self.data, np.count_nonzero(goes_left[:-1])
        place = np.searchsorted(data.ranks[feature], rank, sorter=data.order[feature])
        low, high = data.matrix[data.source[data.order[feature, place - 1 : place + 1]], feature]
        threshold = shortest_between(float(low), float(high))
        return ThresholdSplit(feature, threshold, bool(goes_left[-1])), False


def coarsened(sample: Sample) -> Sample:
    """The sample with few bins on each axis. They are finest in the tails of the cases."""
    if not (np.diff(sample.starts) > len(_CASE_QUANTILES) + len(_CONTROL_QUANTILES)).any():
        return sample
    highest, bins = [], np.empty_like(sample.bins)
    start = 0
    for axis, n_codes in enumerate(np.diff(sample.starts)):
        ends = _bin_ends(sample, axis, n_codes)
        bins[:, axis] = (
            start + np.repeat(range(len(ends)), np.diff([-1, *ends]))[sample.codes[axis]]
        )
        highest.append(ends)
        start += len(ends)
    starts = np.cumsum([0, *map(len, highest)], dtype=np.int32)
    return sample._replace(
        bins=bins, starts=starts, highest=np.concatenate(highest, dtype=np.int32)
    )


def _bin_ends(sample: Sample, axis: int, n_codes: int) -> Ints:
    if n_codes <= len(_CASE_QUANTILES) + len(_CONTROL_QUANTILES):
        return np.arange(n_codes)
    mass = np.bincount(2 * sample.codes[axis] + sample.is_case, sample.weight, 2 * n_codes)
    ends = [np.array([0, n_codes - 2, n_codes - 1])]  # missing values get a bin of their own
    for is_case, quantiles in enumerate((_CONTROL_QUANTILES, _CASE_QUANTILES)):
        reached = mass[is_case::2].cumsum()
        # A cut falls on the outer side of the row, where it keeps the row with most of its class.
        ends.append(reached.searchsorted(quantiles * reached[-1]) - (quantiles < 0.5))
    return np.unique(np.concatenate(ends).clip(0))


def _ordered_axes(sizes: Floats | Ints) -> Iterator[Ints]:
    """Codes count the values that are present, so every cut has rows on both sides."""
    codes = (np.cumsum(sizes[:-1] > 0) - 1).clip(0)
    yield np.append(codes, codes[-1] + (sizes[-1] > 0))
    if sizes[-1] > 0:
        yield np.append(codes + 1, 0)


def _level_axes(sizes: Floats | Ints, cases: Floats | Ints) -> Iterator[Ints]:
    ranks, present = np.arange(len(sizes)), np.flatnonzero(sizes)
    if len(present) <= MOST_LEVELS_IN_FULL:
        for size in range(1, len(present)):
            for levels in itertools.combinations(present[1:], size):
                yield np.isin(ranks, levels).astype(np.int32)
        return
    by_risk = np.zeros(len(sizes), np.int32)
    by_risk[present[np.argsort(cases[present] / sizes[present], kind="stable")]] = range(
        len(present)
    )
    yield by_risk
    for level in present[np.argsort(-sizes[present], kind="stable")][:_MOST_SINGLE_LEVELS]:
        yield (ranks == level).astype(np.int32)
