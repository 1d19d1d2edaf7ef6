"""Every split as a cut of an axis, and one cut for each way in which a column divides some rows.

The axes of one column overlap. With missing values last or first, a node that has none sees the
same cuts twice. And subsets of levels that differ only in levels that a node lacks divide it alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optitrees.engines.near_optimal.graph import Cut, Shape
from optitrees.engines.scan.axes import MAX_ENUMERATED_LEVELS, Axis
from optitrees.engines.scan.encoded import EncodedProblem
from optitrees.engines.scan.rows import PLACE_SHIFT
from optitrees.jit.kernel import subkernel
from optitrees.jit.struct import Struct
from optitrees.model.arrays import Ints
from optitrees.model.splits import Split
from optitrees.model.tree import Branch, Leaf, Node
from optitrees.problem.dataset import Dataset

PLAIN, MISSING_FIRST, LEVELS = range(3)


@dataclass(frozen=True, eq=False)
class Splits:
    """The axes of the search, and then given splits, each as an axis with the places 0 and 1."""

    data: Dataset
    axes: Sequence[Axis]
    given: Sequence[Split]
    #: (axes, rows).
    places: Ints

    @classmethod
    def of(cls, encoded: EncodedProblem, given: Sequence[Split]) -> "Splits":
        data = encoded.data
        of_axes = [axis.sort(data)[1] for axis in encoded.axes]
        places = np.array(of_axes + [~split.goes_left(data.values) for split in given], np.int32)
        return cls(data, encoded.axes, given, places)

    @property
    def features(self) -> Ints:
        given = [split.features[0] for split in self.given]
        return np.array([*(axis.feature for axis in self.axes), *given], np.int64)

    def split(self, axis: int, place: int) -> Split:
        if axis >= len(self.axes):
            return self.given[axis - len(self.axes)]
        return self.axes[axis].split(self.data, place)

    def node(self, shape: Shape) -> Node:
        if not isinstance(shape, Cut):
            return Leaf(shape)
        split = self.split(shape.axis, shape.place)
        return Branch(split, self.node(shape.left), self.node(shape.right))


class Overlaps(Struct):
    kind: Ints
    #: The first axis of each axis's column. For levels, it has each level at a place of its own.
    first_axis: Ints
    #: (axes, places). The levels left of a cut, as bits numbered by their places on the first axis.
    subsets: Ints


def overlaps_of(axes: Sequence[Axis]) -> Overlaps:
    """No column has more than `MAX_ENUMERATED_LEVELS` unordered levels."""
    features = np.array([axis.feature for axis in axes])
    first_axis = np.searchsorted(features, features)
    has_several = np.bincount(features)[features] > 1
    kind = np.full(len(axes), PLAIN, np.int64)
    subsets = np.zeros((len(axes), MAX_ENUMERATED_LEVELS), np.int64)
    for k in np.flatnonzero(has_several).tolist():
        places, numbers = axes[k].places, axes[first_axis[k]].places
        if places is None or numbers is None:
            kind[k] = MISSING_FIRST if axes[k].missing_first else PLAIN
        else:
            is_left = places <= np.arange(MAX_ENUMERATED_LEVELS)[:, None]
            bits = is_left << numbers.astype(np.int64)
            kind[k], subsets[k] = LEVELS, np.bitwise_or.reduce(bits, axis=1)
    return Overlaps(kind=kind, first_axis=first_axis.astype(np.int64), subsets=subsets)


@subkernel
def places_present(entries: Ints, size: int) -> int:
    """The places of some entries, as bits. It is of use only for places below 63."""
    present = 0
    for i in range(size):
        present |= 1 << (entries[i] >> PLACE_SHIFT & 63)
    return present


@subkernel
def is_listed(overlaps: Overlaps, axis: int, place: int, first_place: int, present: int) -> bool:
    """Whether a cut stands for its division of a node's rows. One cut of the column does.

    `place` is that of the last row on the left, and `first_place` that of the node's first row.
    `present` has the node's places on the column's first axis. Every subset on an axis holds level
    0, so the one that is listed is the side with the lowest level, with level 0 and no other added.
    """
    if overlaps.kind[axis] == MISSING_FIRST:
        return first_place == 0 and place > 0
    if overlaps.kind[axis] == LEVELS:
        subset = overlaps.subsets[axis, place]
        return subset & ~(present | 1) == 0 and subset & present & -present != 0
    return True
