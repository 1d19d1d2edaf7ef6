"""The best split of one column at the node being visited."""

import numpy as np

from optitrees.engines.local_search.state import (
    BUCKETS,
    ITEM,
    PROPOSAL,
    Int32s,
    Keys,
    Records,
    State,
)
from optitrees.engines.local_search.sweep import sweep
from optitrees.kernel import subkernel

#: Every subset is tried if a node has at most this many levels, the missing one included.
ENUMERATED_LEVELS = 6
#: With more levels, they are sorted for each pair of classes if there are at most this many.
PAIRED_CLASSES = 8
_SHARE_STEPS = 2**20


@subkernel
def try_column(state: State, rows: Int32s, feature: int) -> None:
    """If a split of this column beats `search.best`, make it the proposal."""
    column, proposal = state.columns[feature], state.nodes[PROPOSAL]
    keys = state.keys[0][: _sort_rows(state, rows, feature)]
    if keys[0] >> 32 == keys[-1] >> 32:
        return
    n_groups = _group_levels(keys, state.groups) if column.is_categorical else 0
    if column.is_categorical:
        n_orders = _count_orders(state.search[0], n_groups, len(state.classes))
    else:
        n_orders = 2 if keys[-1] >> 32 == column.n_values else 1
    covered = 0
    for attempt in range(n_orders):
        ordered = state.keys[1][: len(keys)] if attempt or n_groups else keys
        if n_groups:
            if n_groups <= ENUMERATED_LEVELS and covered >> attempt & 1:
                continue
            covered |= _order_levels(state, keys, n_groups, attempt, ordered)
        elif attempt:
            _put_missing_first(keys, ordered)
        cut = sweep(state, ordered)
        if cut:
            proposal.feature, proposal.is_subset = feature, column.is_categorical
            proposal.missing_left, last = attempt, ordered[cut - 1] >> 32
            proposal.rank = -1 if last == column.n_values else last
            if n_groups:
                _mark_levels(ordered[:cut], state.levels[PROPOSAL])


@subkernel
def _sort_rows(state: State, rows: Int32s, feature: int) -> int:
    """List keys by rank and count them. Where ranks and kinds are few, equal keys become one."""
    search, ranks, kind_of = state.search[0], state.ranks[feature], state.kind_of
    keys, n_ranks = state.keys[0], state.columns[feature].n_values + 1
    if n_ranks * search.n_kinds <= len(rows):
        counts = state.buckets[: n_ranks * search.n_kinds]
        return _merge(rows, ranks, kind_of, search.n_kinds, counts, state.kinds, keys)
    for i in range(len(rows)):
        keys[i] = int(ranks[np.uint32(rows[i])]) << 32 | kind_of[i]
    _sort(keys[: len(rows)], state.keys[1], n_ranks, state.buckets)
    return len(rows)


@subkernel
def _merge(
    rows: Int32s,
    ranks: Int32s,
    kind_of: Int32s,
    n_kinds: int,
    counts: Int32s,
    kinds: Records,
    keys: Keys,
) -> int:
    for cell in range(len(counts)):
        counts[cell] = 0
    for i in range(len(rows)):
        counts[np.uint64(ranks[np.uint32(rows[i])] * n_kinds + kind_of[i])] += 1
    size = 0
    for rank in range(len(counts) // n_kinds):
        for index in range(n_kinds):
            count = counts[rank * n_kinds + index]
            if count:
                one, many = kinds[index], kinds[n_kinds + size]
                many.left, many.right, many.label = one.left, one.right, one.label
                many.count, many.weight = count, count * one.weight
                many.sample_weight = count * one.sample_weight
                keys[size] = rank << 32 | n_kinds + size
                size += 1
    return size


@subkernel
def _sort(keys: Keys, spare: Keys, n_ranks: int, starts: Int32s) -> None:
    """A radix sort by rank, with about as many buckets as keys."""
    n_bits, widest = 1, 4
    while 1 << n_bits < n_ranks:
        n_bits += 1
    while 1 << widest < min(2 * len(keys), BUCKETS):
        widest += 1
    n_passes = (n_bits + widest - 1) // widest
    width = (n_bits + n_passes - 1) // n_passes
    source, target, mask = keys, spare[: len(keys)], (1 << width) - 1
    for shift in range(32, 32 + n_passes * width, width):
        for digit in range(mask + 1):
            starts[digit] = 0
        for key in source:
            starts[np.uint64(key >> shift & mask)] += 1
        position = 0
        for digit in range(mask + 1):
            starts[digit], position = position, position + starts[digit]
        for key in source:
            bucket = np.uint64(key >> shift & mask)
            place = starts[bucket]
            target[np.uint32(place)], starts[bucket] = key, place + 1
        source, target = target, source
    for i in range(len(keys) * (n_passes & 1)):
        keys[i] = source[i]


@subkernel
def _put_missing_first(keys: Keys, ordered: Keys) -> None:
    n_present = len(keys)
    while keys[n_present - 1] >> 32 == keys[-1] >> 32:
        n_present -= 1
    for i in range(len(keys)):
        ordered[i - n_present] = keys[i]


@subkernel
def _group_levels(keys: Keys, groups: Records) -> int:
    n_groups = 0
    for i in range(len(keys)):
        if i == 0 or (keys[i] ^ keys[i - 1]) > ITEM:
            groups[n_groups].start = i
            n_groups += 1
        groups[n_groups - 1].end = i + 1
    return n_groups


@subkernel
def _count_orders(search: Records, n_groups: int, n_classes: int) -> int:
    if n_groups <= ENUMERATED_LEVELS:
        return (1 << n_groups) - 1
    if search.n_leaves > 2 or n_classes == 2:
        return 1 if search.n_leaves > 2 else 3
    return 1 + n_classes * (1 + n_classes // 2 if n_classes <= PAIRED_CLASSES else 1)


@subkernel
def _order_levels(state: State, keys: Keys, n_groups: int, attempt: int, ordered: Keys) -> int:
    """Arrange the keys level by level, and return a bit for each subset that a cut sends left.

    Of few levels, those in the subset numbered `attempt` come first.
    """
    order, groups = state.keys[2][:n_groups], state.groups
    for index in range(n_groups):
        place = 1 - (attempt >> index & 1) if n_groups <= ENUMERATED_LEVELS else 0
        if n_groups > ENUMERATED_LEVELS:
            of_level = keys[groups[index].start : groups[index].end]
            lean = _lean(of_level, state.kinds, state.leaves, len(state.classes), attempt)
            place = int((1 - lean) * (_SHARE_STEPS // 4)) + 1
        order[index] = place << 32 | index
    n_places = 2 if n_groups <= ENUMERATED_LEVELS else _SHARE_STEPS
    _sort(order, state.keys[3], n_places, state.buckets)
    size = subset = covered = 0
    for key in order:
        for i in range(groups[key & ITEM].start, groups[key & ITEM].end):
            ordered[size] = keys[i]
            size += 1
        if n_groups <= ENUMERATED_LEVELS and size < len(keys):
            subset |= 1 << (key & ITEM)
            covered |= 1 << subset
    return covered


@subkernel
def _lean(keys: Keys, kinds: Records, leaves: Records, n_classes: int, attempt: int) -> float:
    """How much a level prefers the left, from -1 to 1.

    Attempt 0 asks the leaves as they are. The others suppose one class on the left, and on the
    right another class or all the others.
    """
    left = (attempt - 1) % n_classes
    right = (left + (attempt - 1) // n_classes) % n_classes
    lean, total = 0.0, 1e-300
    for key in keys:
        kind = kinds[key & ITEM]
        on_left = leaves[kind.left].label if attempt == 0 else left
        on_right = leaves[kind.right].label if attempt == 0 else right
        against = kind.label == on_right and (attempt == 0 or left != right)
        lean += kind.weight * (int(kind.label == on_left) - int(against))
        total += kind.weight
    return lean / total


@subkernel
def _mark_levels(keys: Keys, levels: Records) -> None:
    for byte in range(len(levels)):
        levels[byte] = 0
    for key in keys:
        levels[key >> 35] |= 1 << (key >> 32 & 7)
