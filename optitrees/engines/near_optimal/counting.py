"""Count the trees of a selection, draw from them evenly, and list them."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from optitrees.engines.near_optimal.forest import Forest
from optitrees.engines.near_optimal.graph import END, Cut, Selection, Shape
from optitrees.engines.near_optimal.histograms import (
    ENTRY,
    Histograms,
    count_at_root,
    fill_histograms,
    locate,
)
from optitrees.model.arrays import Bools, Floats

#: The pairs of entries that one count may add up, which takes about a second, before costs are
#: rounded. A large graph may use more.
MOST_WORK = 10**8
_WORK_AN_OPTION = 30
_MOST_ENTRIES = 1 << 22
#: Most graphs need only a small table, which is quick to clear.
_SLOTS = (1 << 13, 1 << 21)
#: Into how many steps the tolerance is divided, where exact costs are too many.
_STEPS = (4096, 512, 64, 8, 1)
#: The float count is off by far less than 2**-26 of itself, so below this the two fix the number.
_MOST_EXACT = 2.0**88


class Census:
    """The histograms of a selection."""

    def __init__(self, forest: Forest, selection: Selection, most_work: int = MOST_WORK) -> None:
        self._forest, self._selection = forest, selection
        graph, view = selection.graph, selection.view
        self._most_work = most_work + _WORK_AN_OPTION * len(graph.options) * bool(most_work)
        slack = max(0, graph.cap - int(view.least[graph.root]))
        attempts = [(1, n_slots) for n_slots in _SLOTS]
        attempts += [(slack // steps + 1, _SLOTS[-1]) for steps in _STEPS]
        for attempt in attempts:
            self._histograms, is_filled = self._filled(*attempt, is_last=attempt is attempts[-1])
            if is_filled:
                break
        self._wrapped = int(self._histograms.wrapped[0])

    @property
    def work(self) -> int:
        return self._histograms.work + len(self._selection.graph.options)

    @cached_property
    def count_range(self) -> tuple[int, int]:
        """The number of trees lies between these two, which are equal wherever that is feasible."""
        h = self._histograms
        low, high = _whole_range(h, self._wrapped)
        if h.quantum > 1:
            inner, is_filled = self._filled(h.quantum, len(h.slots), is_last=True, rounds_up=True)
            low = _whole_range(inner, int(inner.wrapped[0]))[0] if is_filled else 0
        return low, high

    def listed(self) -> Iterator[Shape]:
        """Every tree once. It is meant for few trees."""
        for rank in range(int(self._ends[-1])):
            shape, cost = self._tree(rank, None)
            if cost <= self._selection.graph.cap:
                yield shape

    def drawn(self, rng: np.random.Generator) -> Shape:
        """Each tree is equally likely. There must be one.

        Rounded costs let in some trees that are over the cap, and those are drawn again.
        """
        while True:
            shape, cost = self._tree(rng.random() * self._ends[-1], rng)
            if cost <= self._selection.graph.cap:
                return shape

    @cached_property
    def _ends(self) -> Floats:
        return np.append(0, self._histograms.totals.cumsum())

    def _tree(self, rank: float, rng: np.random.Generator | None) -> tuple[Shape, int]:
        h, graph = self._histograms, self._selection.graph
        k = int(self._ends.searchsorted(min(rank, self._ends[-1] * (1 - 1e-15)), "right")) - 1
        rank = rank - self._ends[k] if rng is None else rng.random() * h.totals[k] * (1 - 1e-15)
        count_at_root(h, graph.root, int(graph.first[graph.root]) + k, float(rank))
        return self._located(self._forest.all_rows, rng)

    def _located(self, inside: Bools, rng: np.random.Generator | None) -> tuple[Shape, int]:
        """The subtree that was last located. A float rank has too few digits to draw it all."""
        h, forest = self._histograms, self._forest
        index, entries, rank = h.option, (h.left, h.right), int(h.rank[0])
        cost, axis, place, *nodes, n_cuts, _ = forest.graph.options[index].item()
        if nodes[0] == END:
            return forest.ends(index, inside)[rank if rng is None else rng.integers(n_cuts)], cost
        counts = h.entries["count"][list(entries)]
        ranks = divmod(rank, counts[1]) if rng is None else rng.random(2) * counts
        shapes = []
        for side, rows in enumerate(forest.sides(axis, place, inside)):
            locate(h, nodes[side], entries[side], float(ranks[side]))
            shape, own = self._located(rows, rng)
            shapes.append(shape)
            cost += own
        return Cut(axis, place, *shapes), cost

    def _filled(
        self, quantum: int, n_slots: int, is_last: bool, rounds_up: bool = False
    ) -> tuple[Histograms, bool]:
        selection, graph = self._selection, self._selection.graph
        n_states = selection.wanted_state + 2
        n_entries = _MOST_ENTRIES + len(graph.options) + is_last * n_states * len(graph.first)
        first, stop = np.zeros((2, len(graph.first)), np.int32)
        histograms = Histograms(
            selected=selection.view,
            quantum=quantum,
            rounding=(quantum - 1) * rounds_up,
            wanted_state=selection.wanted_state,
            entries=np.empty(n_entries, ENTRY),
            first=first,
            stop=stop,
            slots=np.zeros(n_slots, np.int32),
            most_work=1 << 62 if is_last else self._most_work,
            totals=np.zeros(graph.stop[graph.root] - graph.first[graph.root]),
            wrapped=np.zeros(1, np.uint64),
            rank=np.zeros(1),
        )
        return histograms, fill_histograms(histograms)


def _whole_range(histograms: Histograms, wrapped: int) -> tuple[int, int]:
    total = math.fsum(histograms.totals)
    if total < _MOST_EXACT:
        exact = wrapped + (round((total - wrapped) / 2**64) << 64)
        return exact, exact
    return int(total * (1 - 1e-7)), int(total * (1 + 1e-7))
