"""The best tree of each structure, for the best few structures.

A structure is the column that is asked at each node. Every node keeps its best few structures. That
loses none of the root's best few, as a structure that others beat on one side is beaten as a whole.
"""

import numpy as np

from optitrees.engines.near_optimal.forest import Forest
from optitrees.engines.near_optimal.graph import END, Cut, Selection, Shape, View, least_with
from optitrees.engines.scan.node import LEAF
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Records, Struct
from optitrees.model.arrays import Ints
from optitrees.model.tree import MAJORITY

#: `rank` is the cost with the tie break, and `key` a hash of the structure. The others are indices.
_FIELDS = [("rank", np.int64), ("cost", np.int64), ("key", np.uint64)]
_BEST = np.dtype((np.record, _FIELDS + [(name, np.int32) for name in ("option", "left", "right")]))
_MIX = np.uint64(0x9E3779B97F4A7C15)


class _Lists(Struct):
    selected: View
    features: Ints
    tie_break: int
    most: int
    #: Each node's range of these is in order of rank.
    entries: Records
    first: Ints
    stop: Ints


def best_structures(forest: Forest, selection: Selection, most: int) -> list[Shape]:
    """They ask no forbidden column, but need not ask the required ones."""
    graph = selection.graph
    has_nodes_below = graph.options["left"][graph.stop[graph.order[:-1]] - 1] != END
    first, stop = np.zeros((2, len(graph.first)), np.int64)
    lists = _Lists(
        selected=selection.view,
        features=graph.features,
        tie_break=forest.tie_break,
        most=most,
        entries=np.empty(len(graph.options) + most * (int(has_nodes_below.sum()) + 1) + 3, _BEST),
        first=first,
        stop=stop,
    )
    lists.entries[0], stop[END] = 0, 1
    _fill_lists(lists)

    def shape(entry: int) -> Shape:
        *_, index, left, right = lists.entries[entry].item()
        _, axis, place, below, *_ = graph.options[index].item()
        if axis == LEAF:
            return place
        if below == END:
            return Cut(axis, place, MAJORITY, MAJORITY)
        return Cut(axis, place, shape(left), shape(right))

    return [shape(entry) for entry in range(first[graph.root], stop[graph.root])]


@kernel
def _fill_lists(lists: _Lists) -> None:
    view, n_entries = lists.selected, 1
    for k in range(len(view.order)):
        node = view.order[k]
        lists.first[node] = lists.stop[node] = n_entries
        for index in range(view.first[node], view.stop[node] if view.room[node] >= 0 else 0):
            if least_with(view, index) <= view.room[node]:
                _add_option(lists, node, index)
        n_entries = lists.stop[node]


@subkernel
def _add_option(lists: _Lists, node: int, index: int) -> None:
    option, entries, options = lists.selected.options[index], lists.entries, lists.selected.options
    for i in range(lists.first[option.left], lists.stop[option.left]):
        for j in range(lists.first[option.right], lists.stop[option.right]):
            left, right, new = entries[i], entries[j], entries[lists.stop[node]]
            new.cost = option.cost + left.cost + right.cost
            new.rank = (
                option.cost + left.rank + right.rank + lists.tie_break * (option.axis != LEAF)
            )
            is_full = lists.stop[node] - lists.first[node] == lists.most
            if is_full and new.rank >= entries[lists.stop[node] - 1].rank:
                break
            if new.cost > lists.selected.room[node]:
                break
            if option.is_idle and options[left.option].axis == options[right.option].axis == LEAF:
                continue
            own = option.place - 1 if option.axis == LEAF else lists.features[option.axis] + 1
            new.key = _mixed(_mixed(_mixed(np.uint64(own)) + left.key) + right.key)
            new.option, new.left, new.right = index, i, j
            _insert(lists, node)


@subkernel
def _mixed(key: np.uint64) -> np.uint64:
    key = (key + _MIX) * _MIX
    return key ^ key >> np.uint64(29)


@subkernel
def _insert(lists: _Lists, node: int) -> None:
    """Put in its place the entry that follows a node's list, unless its structure has a better."""
    entries, first, stop = lists.entries, lists.first[node], lists.stop[node]
    slot = first
    while entries[slot].key != entries[stop].key:
        slot += 1
    if slot < stop and entries[slot].rank <= entries[stop].rank:
        return
    if slot == stop and stop - first < lists.most:
        lists.stop[node] += 1
    entries[stop + 1] = entries[stop]
    while slot > first and entries[slot - 1].rank > entries[stop + 1].rank:
        entries[slot] = entries[slot - 1]
        slot -= 1
    entries[slot] = entries[stop + 1]
