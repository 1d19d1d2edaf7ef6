"""The trees of a selection from the best on, with one tree for each way of answering the rows.

Each node yields its subtrees lazily, by merging a stream for each option, as in Huang and Chiang's
k-best parsing. A subtree that answers like an earlier one is dropped at its own node. So the
billions of trees that differ only in thresholds that change no answer are never formed.
"""

import heapq
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from optitrees.engines.near_optimal.forest import Forest
from optitrees.engines.near_optimal.graph import END, Cut, Selection, Shape, View, least_with
from optitrees.engines.scan.node import LEAF
from optitrees.engines.scan.params import INFINITE
from optitrees.jit.kernel import kernel
from optitrees.model.arrays import Bools, Ints

#: No tree in a graph that fits in memory has more splits.
_MOST_SPLITS = 1 << 12


class _Subtree(NamedTuple):
    #: The cost with the tie break.
    rank: int
    cost: int
    answers: int
    shape: Shape


def ranked(forest: Forest, selection: Selection) -> Iterator[Shape]:
    view, n_needs = selection.view, 1 << len(selection.required)
    least = np.full((len(view.first), n_needs), INFINITE, np.int64)
    least[END, 0] = 0
    _rank_nodes(view, forest.tie_break, least)
    stream = _Ranking(forest, view, least).stream(forest.graph.root, n_needs - 1, forest.all_rows)
    for k in itertools.count():
        if (subtree := stream.get(k)) is None:
            return
        yield subtree.shape


class _Ranking:
    """A need is the set of required columns that a subtree must ask, as bits."""

    def __init__(self, forest: Forest, view: View, least: Ints) -> None:
        self.forest, self.view, self.least = forest, view, least
        self._streams: dict[tuple[int, int], _Stream] = {}

    def stream(self, node: int, need: int, inside: Bools) -> "_Stream":
        if (node, need) not in self._streams:
            self._streams[node, need] = _Stream(self, node, need, inside)
        return self._streams[node, need]


class _Stream:
    def __init__(self, ranking: _Ranking, node: int, need: int, inside: Bools) -> None:
        view, self._ranking, self._need = ranking.view, ranking, need
        self._inside, self._room = np.packbits(inside), int(view.room[node])
        bounds = np.empty(view.stop[node] - view.first[node], np.int64)
        _rank_options(view, ranking.forest.tie_break, ranking.least, node, need, bounds)
        order = bounds.argsort(kind="stable")[: np.count_nonzero(bounds < INFINITE)]
        self._bounds, self._options, self._n_opened = bounds[order], order + view.first[node], 0
        self._heap: list[tuple[int, int, _Subtree, Iterator[_Subtree]]] = []
        self._found: list[_Subtree] = []
        self._seen: set[int] = set()
        self._n_pushed = 0

    def get(self, k: int) -> _Subtree | None:
        heap = self._heap
        while len(self._found) <= k:
            is_left = self._n_opened < len(self._options)
            if is_left and not (heap and heap[0][0] <= self._bounds[self._n_opened]):
                self._n_opened += 1
                self._open(int(self._options[self._n_opened - 1]))
            elif not heap:
                return None
            elif heap[0][2].answers in self._seen:
                self._push(heapq.heappop(heap)[3])
            else:  # It stays on the heap, so that what follows it is found only on demand.
                self._seen.add(heap[0][2].answers)
                self._found.append(heap[0][2])
        return self._found[k]

    def _push(self, subtrees: Iterator[_Subtree]) -> None:
        if (subtree := next(subtrees, None)) is not None:
            self._n_pushed += 1
            heapq.heappush(self._heap, (subtree.rank, self._n_pushed, subtree, subtrees))

    def _open(self, index: int) -> None:
        ranking, forest = self._ranking, self._ranking.forest
        inside = np.unpackbits(self._inside, count=forest.splits.data.n_rows).view(np.bool_)
        cost, axis, place, left, right, _, _ = forest.graph.options[index].item()
        if left == END:
            rank, shapes = cost + forest.tie_break * (axis != LEAF), forest.ends(index, inside)
            self._push(_Subtree(rank, cost, forest.answers(s, inside), s) for s in shapes)
            return
        rest, rows = (
            self._need & ~(int(ranking.view.axis_state[axis]) >> 1),
            forest.sides(axis, place, inside),
        )
        for on_left in range(rest + 1):
            if on_left & ~rest == 0:
                streams = (
                    ranking.stream(left, on_left, rows[0]),
                    ranking.stream(right, rest ^ on_left, rows[1]),
                )
                self._push(self._pairs(index, *streams))

    def _pairs(self, index: int, lefts: "_Stream", rights: "_Stream") -> Iterator[_Subtree]:
        """The trees of a split, in order. Each pair leads on to the next on its right."""
        forest = self._ranking.forest
        own, axis, place, *_, is_idle = forest.graph.options[index].item()
        waiting: list[tuple[int, int, int, _Subtree, _Subtree]] = []
        following = [(0, 0)]
        while True:
            for i, j in following:
                left = lefts.get(i)
                right = left and rights.get(j)
                if left and right and own + left.cost + right.cost <= self._room:
                    heapq.heappush(waiting, (left.rank + right.rank, i, j, left, right))
            if not waiting:
                return
            rank, i, j, left, right = heapq.heappop(waiting)
            following = [(i, j + 1)] if j else [(i, 1), (i + 1, 0)]
            if not is_idle or isinstance(left.shape, Cut) or isinstance(right.shape, Cut):
                cost, shape = (
                    own + left.cost + right.cost,
                    Cut(axis, place, left.shape, right.shape),
                )
                yield _Subtree(
                    own + forest.tie_break + rank, cost, left.answers + right.answers, shape
                )


@kernel
def _rank_nodes(view: View, tie_break: int, least: Ints) -> None:
    for k in range(len(view.order)):
        node = view.order[k]
        for index in range(view.first[node], view.stop[node] if view.room[node] >= 0 else 0):
            for need in range(least.shape[1]):
                rank = _least_rank(view, tie_break, least, node, need, index)
                least[node, need] = min(least[node, need], rank)


@kernel
def _rank_options(
    view: View, tie_break: int, least: Ints, node: int, need: int, ranks: Ints
) -> None:
    for k in range(len(ranks)):
        ranks[k] = _least_rank(view, tie_break, least, node, need, view.first[node] + k)


@kernel
def _least_rank(view: View, tie_break: int, least: Ints, node: int, need: int, index: int) -> int:
    """A lower bound on the subtrees that take an option and meet a need."""
    option, rank = view.options[index], INFINITE
    if least_with(view, index) > view.room[node]:
        return INFINITE
    if option.axis == LEAF:
        return INFINITE if need else option.cost
    rest = need & ~(view.axis_state[option.axis] >> 1)
    for on_left in range(rest + 1):
        if on_left & ~rest == 0:
            rank = min(rank, least[option.left, on_left] + least[option.right, rest ^ on_left])
    rank += option.cost + tie_break
    return rank if rank <= view.room[node] + _MOST_SPLITS * tie_break else INFINITE
