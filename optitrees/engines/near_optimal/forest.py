"""A graph together with the rows that it was built on, which turn its options into trees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optitrees.engines.near_optimal.cuts import Splits
from optitrees.engines.near_optimal.graph import END, OPTION, Cut, Graph, Shape
from optitrees.engines.scan.node import LEAF
from optitrees.model.arrays import Bools, Floats, Ints
from optitrees.model.splits import Split
from optitrees.model.tree import MAJORITY, Leaf, Node, Tree
from optitrees.objectives.base import ALL_ROWS, Objective
from optitrees.problem.dataset import Dataset

_UNIT = 2**40


@dataclass(frozen=True, eq=False)
class Forest:
    graph: Graph
    splits: Splits
    objective: Objective
    #: In a ranking a split costs this much more, so that of equal trees the smaller is first.
    tie_break: int = 1
    #: (axis, rows, cost): the places of the last splits that have that cost.
    find_places: Callable[[int, Bools, int], Ints] | None = None

    @classmethod
    def of_trees(
        cls, data: Dataset, objective: Objective, trees: Sequence[Tree], costs: Sequence[float]
    ) -> "Forest":
        """Some trees as they are, each with nodes of its own."""
        axes: dict[Split, int] = {}
        options: list[tuple[int, ...]] = []

        def option(node: Node, cost: int = 0) -> tuple[int, ...]:
            if isinstance(node, Leaf):
                return cost, LEAF, node.label, END, END, 1, 0
            children = []
            for child in node[1:]:
                options.append(option(child))
                children.append(len(options))
            return cost, axes.setdefault(node.split, len(axes)), 0, *children, 1, 0

        whole = [round(cost * _UNIT) for cost in costs]
        at_root = [option(tree.to_node(), cost) for tree, cost in zip(trees, whole, strict=True)]
        first = np.arange(-1, len(options) + 1, dtype=np.int32)
        stop = first + 1
        first[END], stop[-1] = 0, len(options) + len(at_root)
        places = np.array([~split.goes_left(data.values) for split in axes], np.int8)
        splits = Splits(data, [], list(axes), places.reshape(len(axes), data.n_rows))
        order = np.arange(1, len(first), dtype=np.int32)
        graph = Graph(
            np.array(options + at_root, OPTION), first, stop, order, splits.features, max(whole)
        )
        return cls(graph, splits, objective, tie_break=2)

    @property
    def all_rows(self) -> Bools:
        return np.ones(self.splits.data.n_rows, np.bool_)

    def sides(self, axis: int, place: int, inside: Bools) -> tuple[Bools, Bools]:
        left = inside & (self.splits.places[axis] <= place)
        return left, inside ^ left

    def ends(self, index: int, inside: Bools) -> list[Shape]:
        """The subtrees of an option that has no nodes below it."""
        cost, axis, place, _, _, n_cuts, _ = self.graph.options[index].item()
        if axis == LEAF:
            return [place]
        places = [place]
        if n_cuts > 1:
            assert self.find_places is not None
            found = self.find_places(axis, inside, cost)
            places = found[found >= place][:n_cuts].tolist()
        return [Cut(axis, place, MAJORITY, MAJORITY) for place in places]

    def answers(self, shape: Shape, inside: Bools) -> int:
        """A hash of what a subtree predicts for each of its rows. Those of two sides add up."""
        if isinstance(shape, Cut):
            left, right = self.sides(shape.axis, shape.place, inside)
            return self.answers(shape.left, left) + self.answers(shape.right, right)
        value: float = shape
        if shape == MAJORITY:  # Of two class shares, one says all.
            value = round(self.objective.leaf_value(inside @ self._statistics).item(0), 10)
        return int(self._row_bits @ inside) * hash((float(value), 1))

    @cached_property
    def _statistics(self) -> Floats:
        data = self.splits.data
        return self.objective.sums(data, ALL_ROWS, np.arange(data.n_rows), data.n_rows)

    @cached_property
    def _row_bits(self) -> Ints:
        n_rows = self.splits.data.n_rows
        return np.random.default_rng(0).integers(0, 2**62 // n_rows, n_rows)
