"""The two loops of a restart: grow a greedy tree, then move until no move helps.

Every move is a new split at one node, with its subtrees held. At a leaf, that grows the tree. A
split that sends all rows one way replaces the node by that child.
"""

import math

from optitrees.engines.local_search.columns import PAIRED_CLASSES, try_column
from optitrees.engines.local_search.nodes import (
    add_children,
    copy_split,
    goes_left,
    list_subtree,
    mark_path,
    prune,
    random_below,
    settle,
)
from optitrees.engines.local_search.state import (
    AGENDA,
    BUCKETS,
    HELD_LABEL,
    ITEM,
    LISTING,
    NONE,
    PROPOSAL,
    ROOT,
    Int32s,
    Records,
    State,
)
from optitrees.engines.local_search.sweep import sweep
from optitrees.kernel import kernel, subkernel
from optitrees.model.arrays import Ints

#: The rounding error that one row can add to a sweep, as a share of the sums.
ROUNDING = 1e-15


@kernel
def refresh(state: State) -> None:
    """Route and score the whole tree, after Python has changed it or the rules."""
    settle(state, ROOT)


@kernel
def grow(state: State, n_columns: int) -> None:
    """Split leaves as CART does, each on the best of `n_columns` random columns.

    Under a limit on splits or on columns, the leaf that gains most goes first.
    """
    search, nodes, waiting = state.search[0], state.nodes, state.lists[AGENDA]
    in_order = search.max_splits < min(2**search.max_depth, len(state.y) // search.min_leaf) - 1
    in_order |= search.max_features < len(state.columns)
    n_waiting = list_subtree(nodes, ROOT, waiting)
    for i in range(n_waiting):
        nodes[waiting[i]].gain = math.inf  # not known yet
    while n_waiting and search.n_splits < search.max_splits and not state.halt[0]:
        n_waiting -= 1
        for i in range(n_waiting * in_order):
            if nodes[waiting[i]].gain > nodes[waiting[n_waiting]].gain:
                waiting[i], waiting[n_waiting] = waiting[n_waiting], waiting[i]
        index = int(waiting[n_waiting])
        node = nodes[index]
        if node.left != NONE or node.depth >= search.max_depth or node.loss <= 0:
            continue
        only_used = _count_uses(search, nodes, index, state.columns, state.lists[LISTING])
        if node.gain == math.inf or (only_used and not state.columns[node.feature].uses):
            _describe(state, index)
            _try_children(state, index)
            as_leaf, search.best = state.costs[0], math.inf
            _try_columns(state, index, n_columns, only_used)
            node.gain = as_leaf - search.best
            copy_split(nodes, state.levels, PROPOSAL, index)
            n_waiting += node.gain > -math.inf
        else:
            add_children(search, nodes, index)
            settle(state, index)
            nodes[node.left].gain = nodes[node.right].gain = math.inf
            waiting[n_waiting], waiting[n_waiting + 1] = node.left, node.right
            n_waiting += 2


@kernel
def descend(state: State, max_moves: int) -> None:
    """Visit the stale nodes in random order, again and again, until none has a move."""
    search, nodes, agenda = state.search[0], state.nodes, state.lists[AGENDA]
    search.n_moves, n_before = 0, -1
    while True:
        prune(search, nodes, state.lists)
        if search.n_moves == n_before:
            return
        n_before = search.n_moves
        for size in range(list_subtree(nodes, ROOT, agenda), 0, -1):
            drawn = random_below(search, size)
            index, agenda[drawn] = int(agenda[drawn]), agenda[size - 1]
            if nodes[index].stale and search.n_moves < max_moves and not state.halt[0]:
                search.n_moves += _visit(state, index)


@subkernel
def _visit(state: State, index: int) -> bool:
    """Make the best move at a node, if one lowers the cost."""
    search, nodes, leaves = state.search[0], state.nodes, state.leaves
    node, n_classes = nodes[index], len(state.classes)
    is_leaf, chooses_labels = node.left == NONE, (node.left == NONE) & (search.has_floors != 0)
    only_used = _count_uses(search, nodes, index, state.columns, state.lists[LISTING])
    may_split = (node.depth < search.max_depth) & (
        (not is_leaf) | chooses_labels | (node.loss > search.price)
    )
    is_barred = is_leaf & (search.n_splits >= search.max_splits)
    # A limit on the whole tree can loosen while the node stays as it is.
    node.stale = search.has_floors | (may_split & (only_used | is_barred))
    may_split &= not is_barred
    if not (may_split | chooses_labels):
        return False
    _describe(state, index)
    search.best = math.inf
    present, labels = 0.0, (node.label, node.label)
    for pair in range(n_classes**2 if chooses_labels else 1):
        left, right = (node.label + pair // n_classes) % n_classes, (node.label + pair) % n_classes
        if chooses_labels:
            if n_classes > PAIRED_CLASSES and node.label != left and node.label != right:
                continue
            leaves[0].label, leaves[1].label = left, right
        before = search.best
        _try_children(state, index)
        present = present if pair else search.present
        if may_split and not (chooses_labels and left == right and search.scoring == HELD_LABEL):
            _try_columns(state, index, len(state.columns), only_used)
        labels = (left, right) if search.best < before else labels
    if not search.best < present:
        return False
    search.gained += present - search.best
    if is_leaf:
        add_children(search, nodes, index)
        nodes[node.left].label, nodes[node.right].label = labels
    copy_split(nodes, state.levels, PROPOSAL, index)
    settle(state, index)
    mark_path(nodes, index if is_leaf or search.has_levels else node.parent)
    return True


@subkernel
def _try_children(state: State, index: int) -> None:
    """Find the node's `present` cost, and propose either child in its place."""
    search, node, proposal = state.search[0], state.nodes[index], state.nodes[PROPOSAL]
    keys = state.keys[0][: node.end - node.start]
    for i in range(len(keys)):
        keys[i] = state.kind_of[i]
    sweep(state, keys)
    n_left = len(keys) if node.left == NONE else state.nodes[node.left].end - node.start
    search.present = state.costs[n_left]
    if search.best == math.inf:
        search.best = search.present
    for all_left in range(2):
        if state.costs[all_left * len(keys)] < search.best - search.margin:
            search.best = state.costs[all_left * len(keys)]
            proposal.feature = proposal.is_subset = proposal.missing_left = 0
            proposal.rank = ITEM if all_left else -1


@subkernel
def _try_columns(state: State, index: int, n_columns: int, only_used: bool) -> None:
    """Try random columns: this many, and then more until one has a split."""
    search, node, columns = state.search[0], state.nodes[index], state.columns
    for i in range(len(columns)):
        if state.halt[0] or (i >= n_columns and search.best < math.inf):
            return
        drawn = columns[i + random_below(search, len(columns) - i)]
        feature = drawn.shuffled
        drawn.shuffled, columns[i].shuffled = columns[i].shuffled, feature
        if columns[feature].uses or not only_used:
            try_column(state, state.rows[node.start : node.end], feature)


@subkernel
def _count_uses(
    search: Records, nodes: Records, index: int, columns: Records, listing: Ints
) -> bool:
    """Whether the other nodes use as many columns as the tree may."""
    if search.max_features == len(columns):
        return False
    for feature in range(len(columns)):
        columns[feature].uses = 0
    n_used = 0
    for i in range(list_subtree(nodes, ROOT, listing)):
        if listing[i] != index and nodes[listing[i]].left != NONE:
            column = columns[nodes[listing[i]].feature]
            n_used += column.uses == 0
            column.uses += 1
    return bool(n_used >= search.max_features)


@subkernel
def _describe(state: State, index: int) -> None:
    """Prepare the sweeps at a node: number the leaves below it, and find the kind of each row."""
    search, nodes, leaves, classes = state.search[0], state.nodes, state.leaves, state.classes
    node, listing = nodes[index], state.lists[LISTING]
    search.n_leaves, needed = 0, 0.0
    for label in range(len(classes)):
        classes[label].elsewhere = 0.0
        needed += classes[label].needed
    for i in range(list_subtree(nodes, ROOT if search.has_floors else index, listing)):
        leaf = nodes[listing[i]]
        if leaf.left == NONE and node.start <= leaf.start < node.end:
            leaf.slot, leaves[search.n_leaves].label = search.n_leaves, leaf.label
            search.n_leaves += 1
        elif leaf.left == NONE:
            classes[leaf.label].elsewhere += leaf.recalled
    if node.left == NONE:
        search.n_leaves, leaves[1].label = 2, node.label
    scale = _find_kinds(state, index) + search.price * search.n_leaves
    scale += search.fine + search.fine_rate * needed
    search.margin = ROUNDING * (node.end - node.start + 256) * scale


@subkernel
def _find_kinds(state: State, index: int) -> float:
    """Fill `kind_of`, and return the node's weight. A collision only lists a kind twice."""
    nodes, levels, ranks, columns = state.nodes, state.levels, state.ranks, state.columns
    node, kinds, seen = nodes[index], state.kinds, state.buckets
    n_kinds, total = 0, 0.0
    for i in range(node.end - node.start):
        row = state.rows[node.start + i]
        left, right, label, weight = 0, 1, state.y[row], state.sample_weight[row]
        if node.left != NONE:
            left = _leaf_slot(nodes, levels, ranks, columns, node.left, row)
            right = _leaf_slot(nodes, levels, ranks, columns, node.right, row)
        bucket = (left * 521 + right * 31 + label + int(min(weight, 1e9)) * 977) & (BUCKETS - 1)
        found = seen[bucket] if 0 <= seen[bucket] < n_kinds else 0
        kind = kinds[found]
        is_equal = (kind.left == left) & (kind.right == right) & (kind.label == label)
        if not (is_equal & (kind.sample_weight == weight) & (n_kinds > 0)):
            found = seen[bucket] = n_kinds
            kind, n_kinds = kinds[found], n_kinds + 1
            kind.left, kind.right, kind.label, kind.count = left, right, label, 1
            kind.sample_weight, kind.weight = weight, weight * state.classes[label].weight
        state.kind_of[i] = found
        total += kind.weight
    state.search[0].n_kinds = n_kinds
    return total


@subkernel
def _leaf_slot(
    nodes: Records, levels: Records, ranks: Int32s, columns: Records, index: int, row: int
) -> int:
    while nodes[index].left != NONE:
        node = nodes[index]
        rank, missing_rank = ranks[node.feature, row], columns[node.feature].n_values
        index = node.right - goes_left(node, levels[index], rank, missing_rank)
    return int(nodes[index].slot)
