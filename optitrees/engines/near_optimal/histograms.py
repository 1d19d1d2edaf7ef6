"""For each node, how many of its subtrees have each cost and state. A split convolves two of these.

A cost is kept as its excess over the node's least, in steps of a quantum. With a quantum of 1 that
is exact. A larger one keeps the histograms short where nearly all costs differ. Rounding each
option's excess down then counts every tree of the set, and rounding it up counts no other.

Each count is kept twice: as a float, and modulo 2**64. Together they are exact far past 2**64.
The root needs only a total for each option, which one pass over its two sides gives.
"""

import numpy as np

from optitrees.engines.near_optimal.graph import END, View, least_with
from optitrees.engines.scan.node import LEAF
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Record, Records, Struct
from optitrees.model.arrays import Floats, Ints

_FIELDS = [("excess", np.int64), ("state", np.int64), ("count", np.float64), ("wrapped", np.uint64)]
ENTRY = np.dtype((np.record, _FIELDS))
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Histograms(Struct):
    #: Not `view`, which numba's own checks take for the method of an array.
    selected: View
    quantum: int
    #: Added to an excess before it is divided by the quantum.
    rounding: int
    wanted_state: int
    #: Each node's range of entries is sorted by excess.
    entries: Records
    n_entries: int = 1
    first: Ints
    stop: Ints
    #: A hash table of the present node's entries. Lower numbers are of earlier nodes, and so free.
    slots: Ints
    work: int = 0
    most_work: int
    #: The trees with each option of the root, and all of them modulo 2**64.
    totals: Floats
    wrapped: Ints
    #: What `locate` finds: an option, an entry of each side, and the rank among those trees.
    option: int = 0
    left: int = 0
    right: int = 0
    rank: Floats


@kernel
def fill_histograms(h: Histograms) -> bool:
    """Return False if the entries, the slots or the work run out."""
    view = h.selected
    end = h.entries[0]
    end.excess, end.state, end.count, end.wrapped = 0, 0, 1.0, np.uint64(1)
    h.first[END], h.stop[END] = 0, 1
    for k in range(len(view.order) - 1):
        node = view.order[k]
        h.first[node] = h.n_entries
        for index in range(view.first[node], view.stop[node] if view.room[node] >= 0 else 0):
            if least_with(view, index) <= view.room[node] and not _add_option(h, node, index):
                return False
        h.stop[node] = h.n_entries
        _sort(h.entries, h.first[node], h.n_entries)
    root = view.order[len(view.order) - 1]
    for index in range(view.first[root], view.stop[root]):
        h.totals[index - view.first[root]] = count_at_root(h, root, index, np.inf)
    return True


@subkernel
def _excess(h: Histograms, node: int, index: int) -> int:
    return int((least_with(h.selected, index) - h.selected.least[node] + h.rounding) // h.quantum)


@subkernel
def _limit(h: Histograms, node: int) -> int:
    return int((h.selected.room[node] - h.selected.least[node]) // h.quantum)


@subkernel
def _state(view: View, option: Record, left: int, right: int) -> int:
    """The state of a tree, given those of its sides; -1 if it ends in an idle split."""
    if option.axis == LEAF:
        return 0
    return (
        -1 if option.is_idle and not left | right else view.axis_state[option.axis] | left | right
    )


@subkernel
def _add_option(h: Histograms, node: int, index: int) -> bool:
    option, entries, slots = h.selected.options[index], h.entries, h.slots
    own, limit, start, mask = (
        _excess(h, node, index),
        _limit(h, node),
        h.first[node],
        len(slots) - 1,
    )
    for i in range(h.first[option.left], h.stop[option.left]):
        left = entries[i]
        if own + left.excess > limit:
            break
        for j in range(h.first[option.right], h.stop[option.right]):
            right = entries[j]
            excess = own + left.excess + right.excess
            if excess > limit:
                break
            state = _state(h.selected, option, left.state, right.state)
            if state < 0:
                continue
            key = np.uint64(excess ^ excess >> 32) * _MIX
            slot = (np.int64(key >> np.uint64(36)) + state) & mask
            while slots[slot] >= start and not (
                entries[slots[slot]].excess == excess and entries[slots[slot]].state == state
            ):
                slot = (slot + 1) & mask
            if slots[slot] < start:
                if h.n_entries + 2 > min(len(entries), start + mask // 2):
                    return False
                slots[slot], new = h.n_entries, entries[h.n_entries]
                new.excess, new.state, new.count, new.wrapped = excess, state, 0.0, np.uint64(0)
                h.n_entries += 1
            entry = entries[slots[slot]]
            entry.count += option.n_cuts * left.count * right.count
            entry.wrapped += np.uint64(option.n_cuts) * left.wrapped * right.wrapped
            h.work += 1
    return h.work <= h.most_work


@subkernel
def _sort(entries: Records, first: int, stop: int) -> None:
    """Shell's sort. The entry at `stop` is free."""
    gap = 1
    while gap < (stop - first) // 9:
        gap = gap * 9 // 4 + 2
    while gap:
        for i in range(first + gap, stop):
            if entries[i - gap].excess > entries[i].excess:
                entries[stop], j = entries[i], i
                while j - gap >= first and entries[j - gap].excess > entries[stop].excess:
                    entries[j] = entries[j - gap]
                    j -= gap
                entries[j] = entries[stop]
        gap = max(1, (gap * 4) // 9) if gap > 1 else 0


@subkernel
def _is_wanted(h: Histograms, option: Record, left: int, right: int) -> bool:
    state = _state(h.selected, option, left, right)
    return state >= 0 and state & h.wanted_state == h.wanted_state


@kernel
def count_at_root(h: Histograms, root: int, index: int, rank: float) -> float:
    """Count the trees with an option of the root. If it has a tree of this rank, locate that."""
    if least_with(h.selected, index) > h.selected.room[root]:
        return 0.0
    option, entries, total = h.selected.options[index], h.entries, 0.0
    room, first, stop = (
        _limit(h, root) - _excess(h, root, index),
        h.first[option.left],
        h.stop[option.left],
    )
    for state in range(h.wanted_state + 2):
        j, count, wrapped = h.first[option.right], 0.0, np.uint64(0)
        for k in range(stop - first):
            left = entries[stop - 1 - k]
            if left.state != state:
                continue
            while j < h.stop[option.right] and left.excess + entries[j].excess <= room:
                if _is_wanted(h, option, state, entries[j].state):
                    count, wrapped = count + entries[j].count, wrapped + entries[j].wrapped
                j += 1
            if total + option.n_cuts * left.count * count > rank:
                h.rank[0] = rank - total
                for other in range(h.first[option.right], j):
                    is_wanted = _is_wanted(h, option, state, entries[other].state)
                    if is_wanted and _holds_rank(h, index, stop - 1 - k, other):
                        break
                return total
            total += option.n_cuts * left.count * count
            h.wrapped[0] += np.uint64(option.n_cuts) * left.wrapped * wrapped
    return total


@kernel
def locate(h: Histograms, node: int, entry: int, rank: float) -> None:
    """Find the subtree of a rank among those of one entry of a node."""
    view, entries, wanted = h.selected, h.entries, h.entries[entry]
    h.rank[0] = rank
    for index in range(view.first[node], view.stop[node]):
        if least_with(view, index) > view.room[node]:
            continue
        option, room = view.options[index], wanted.excess - _excess(h, node, index)
        j = h.stop[option.right]
        for i in range(h.first[option.left], h.stop[option.left]):
            if entries[i].excess > room:
                break
            while j > h.first[option.right] and entries[i].excess + entries[j - 1].excess >= room:
                j -= 1
            for other in range(j, h.stop[option.right]):
                if entries[i].excess + entries[other].excess != room:
                    break
                state = _state(view, option, entries[i].state, entries[other].state)
                if state == wanted.state and _holds_rank(h, index, i, other):
                    return


@subkernel
def _holds_rank(h: Histograms, index: int, left: int, right: int) -> bool:
    """If rounding leaves a rank past the end, the last pair that was tried stays found."""
    h.option, h.left, h.right = index, left, right
    count = h.selected.options[index].n_cuts * h.entries[left].count * h.entries[right].count
    if h.rank[0] < count:
        return True
    h.rank[0] -= count
    return False
