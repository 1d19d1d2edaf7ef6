"""The nodes of a given top of the tree. Each has one split, in every share of its budget."""

from collections.abc import Callable

import numpy as np

from optitrees.engines.exact.worker import NodeResult
from optitrees.engines.near_optimal.cuts import Splits
from optitrees.engines.near_optimal.graph import END
from optitrees.engines.near_optimal.store import (
    Store,
    add_pending,
    ask_for,
    count_shares,
    find_node,
    keep_pending,
    side_limits,
)
from optitrees.engines.scan.params import INFINITE
from optitrees.model.arrays import Bools
from optitrees.model.tree import Leaf, Node

Optimum = Callable[[Bools, int, int], NodeResult]


class Top:
    """With no given splits, the root is the one open node."""

    def __init__(self, store: Store, splits: Splits, penalty: int, optimum: Optimum) -> None:
        self._store, self._splits, self._penalty, self._optimum = store, splits, penalty, optimum
        #: The axis of each given node, and the pairs of nodes below it. Children come first.
        self._given: dict[int, tuple[int, list[tuple[int, int]]]] = {}
        #: What the exact search has said of each open node.
        self.results: dict[tuple[int, int, int], NodeResult] = {}

    def add(self, top: Node, inside: Bools, depth: int, budget: int, is_full: int = 0) -> int:
        """Make a node and those below it, each with a lower bound."""
        store = self._store
        key_a, key_b = np.bitwise_xor.reduce(store.row_bits[inside]).tolist()
        index = find_node(store, key_a, key_b, depth, budget, is_full)
        node = store.nodes[index]
        depth, budget = int(node.depth), int(node.budget)
        if isinstance(top, Leaf):
            if (key := (key_a, depth, budget)) not in self.results:
                self.results[key] = self._optimum(inside, depth, budget)
            node.lower = self.results[key].lower
        elif index not in self._given:
            axis = len(self._splits.axes) + self._splits.given.index(top.split)
            is_left, pairs = self._splits.places[axis] == 0, []
            for share in range(count_shares(node) if depth else 0):
                on_left, on_right = (side_limits(node, share, side) for side in range(2))
                if on_right[0] >= 0:
                    left = self.add(top.left, inside & is_left, depth - 1, *map(int, on_left))
                    right = self.add(top.right, inside & ~is_left, depth - 1, *map(int, on_right))
                    pairs.append((left, right))
            node.lower = min([INFINITE, *map(self._least_with, pairs)])
            self._given[index] = axis, pairs
        return index

    def open(self, root: int, cap: int) -> None:
        """Hand the cap down through the given splits, and queue the nodes below them."""
        store, nodes = self._store, self._store.nodes
        self._ask(root, cap, END, 0, 0)
        for index, (axis, pairs) in reversed(self._given.items()):
            for pair in pairs:
                if (slack := int(nodes[index].cap) - self._least_with(pair)) >= 0:
                    add_pending(store, self._penalty, axis, 0, *pair)
                    for side, child in enumerate(pair):
                        self._ask(child, int(nodes[child].lower) + slack, index, axis, side)
            keep_pending(store, nodes[index])

    def _ask(self, index: int, cap: int, parent: int, axis: int, side: int) -> None:
        if index not in self._given:
            ask_for(self._store, index, cap, parent, axis, 0, side)
            return
        node = self._store.nodes[index]
        node.cap, node.parent = max(node.cap, cap), parent
        node.axis, node.place, node.side = axis, 0, side

    def _least_with(self, pair: tuple[int, int]) -> int:
        return self._penalty + sum(int(self._store.nodes[child].lower) for child in pair)
