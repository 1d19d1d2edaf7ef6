"""A set of trees as an AND/OR graph, and the least and greatest costs of its parts.

A node stands for some rows with limits on their subtree, and has options. An option is a leaf, a
group of last splits that cost the same, or a split with a node for each side. A tree takes one
option at the root, and one at each node that it thereby reaches. Each tree has one such derivation.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from optitrees.engines.scan.node import LEAF
from optitrees.engines.scan.params import INFINITE
from optitrees.jit.kernel import kernel
from optitrees.jit.struct import Records, Struct
from optitrees.model.arrays import Bools, Ints

#: The node below a leaf or a last split. It holds one tree, which is empty and costs nothing.
END = 0
#: `cost` leaves out the two nodes. A group holds the first `n_cuts` cuts of its axis that have this
#: cost, from `place` on. `is_idle` forbids a leaf on both sides. A leaf's `place` is its label.
OPTION = np.dtype(
    (
        np.record,
        [
            ("cost", np.int64),
            *((name, np.int32) for name in ("axis", "place", "left", "right", "n_cuts", "is_idle")),
        ],
    )
)
#: A tree's state says whether it has a split, and above that which required columns it asks.
HAS_SPLIT = 1
FORBIDDEN = -1


class Cut(NamedTuple):
    """A tree in terms of axes. Rows up to and including `place` go left."""

    axis: int
    place: int
    left: "Shape"
    right: "Shape"


#: A whole number is a leaf with that label.
Shape = Cut | int


class View(Struct):
    """What the kernels that read a graph need. See `Graph` and `Selection`."""

    options: Records
    first: Ints
    stop: Ints
    order: Ints
    #: For each axis, the state of a split on it, or `FORBIDDEN`.
    axis_state: Ints
    #: For each node, the least cost of its subtrees, and the most that one may cost.
    least: Ints
    room: Ints


@dataclass(frozen=True, eq=False)
class Graph:
    """The set is the trees of the root that cost no more than `cap`."""

    options: Records
    #: Each node's range of options.
    first: Ints
    stop: Ints
    #: The nodes that have options, each after those below it. The root is last.
    order: Ints
    #: The column of each axis.
    features: Ints
    cap: int

    @property
    def root(self) -> int:
        return int(self.order[-1])


@dataclass(frozen=True, eq=False)
class Selection:
    """The trees of a graph that ask none of some columns, and all of some others."""

    graph: Graph
    forbidden: frozenset[int] = frozenset()
    required: frozenset[int] = frozenset()

    def without(self, *features: int) -> "Selection":
        return replace(self, forbidden=self.forbidden.union(features))

    def using(self, *features: int) -> "Selection":
        return replace(self, required=self.required.union(features))

    @property
    def wanted_state(self) -> int:
        """The bits that the state of a selected tree has."""
        return (2 << len(self.required)) - 2

    @cached_property
    def view(self) -> View:
        graph = self.graph
        axis_state = np.full(len(graph.features), HAS_SPLIT, np.int64)
        for bit, feature in enumerate(sorted(self.required), start=1):
            axis_state[graph.features == feature] |= 1 << bit
        for feature in self.forbidden:
            axis_state[graph.features == feature] = FORBIDDEN
        view = View(
            options=graph.options,
            first=graph.first,
            stop=graph.stop,
            order=graph.order,
            axis_state=axis_state,
            least=np.full(len(graph.first), INFINITE, np.int64),
            room=np.full(len(graph.first), -1, np.int64),
        )
        view.least[END], view.room[graph.root] = 0, graph.cap
        _bound_nodes(view)
        return view

    def features_in_reach(self) -> set[int]:
        """No selected tree asks any other column."""
        is_asked = np.zeros(len(self.graph.features), np.bool_)
        _mark_axes(self.view, is_asked)
        return set(self.graph.features[is_asked].tolist())


@kernel
def least_with(view: View, index: int) -> int:
    """A lower bound on the subtrees that take an option. It ignores `is_idle` and the states."""
    option = view.options[index]
    if option.axis != LEAF and view.axis_state[option.axis] == FORBIDDEN:
        return INFINITE
    return min(option.cost + view.least[option.left] + view.least[option.right], INFINITE)


@kernel
def _bound_nodes(view: View) -> None:
    order, least, room = view.order, view.least, view.room
    for k in range(len(order)):
        for index in range(view.first[order[k]], view.stop[order[k]]):
            least[order[k]] = min(least[order[k]], least_with(view, index))
    for k in range(len(order)):
        node = order[len(order) - 1 - k]
        for index in range(view.first[node], view.stop[node] if room[node] >= 0 else 0):
            option, slack = view.options[index], room[node] - least_with(view, index)
            if slack >= 0:
                room[option.left] = max(room[option.left], least[option.left] + slack)
                room[option.right] = max(room[option.right], least[option.right] + slack)


@kernel
def _mark_axes(view: View, is_asked: Bools) -> None:
    for node in range(len(view.first)):
        for index in range(view.first[node], view.stop[node]):
            if view.options[index].axis != LEAF and least_with(view, index) <= view.room[node]:
                is_asked[view.options[index].axis] = True
