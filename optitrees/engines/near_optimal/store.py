"""The graph while it grows: its nodes by the hash of their rows, and the queue of open nodes.

A node's slack is its cap less its least cost, so the best tree through it is that far under the
overall cap. The node of most slack is expanded first. Its children have no more slack than it has,
so a node's cap is final by the time that it is expanded. And if the work stops at some slack, every
tree that is further than that under the overall cap is already in the graph.

Keys are those of `engines.exact.cache`: the exclusive or of 128 random bits for each row.
"""

import contextlib

import numpy as np

from optitrees.engines.near_optimal.graph import END, OPTION
from optitrees.engines.scan.params import SearchParams
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Record, Records, Struct
from optitrees.model.arrays import Ints

#: A subtree has at most `budget` splits, or exactly so many if `is_full`. No subtree costs less
#: than `lower`, and `is_solved` says that searching would not raise it. The rows are those of
#: `parent` on one `side` of a cut. `next` chains a bucket.
NODE = np.dtype(
    (
        np.record,
        [
            *((name, np.int64) for name in ("key_a", "key_b", "budget", "cap", "lower")),
            *((name, np.int32) for name in ("first", "stop", "next", "parent", "axis", "place")),
            *((name, np.int8) for name in ("depth", "is_full", "side", "is_solved")),
            ("is_open", np.int32),
        ],
    )
)
_QUEUED = np.dtype((np.record, [("slack", np.int64), ("depth", np.int32), ("node", np.int32)]))
_NODE_BYTES, _OPTION_BYTES, _QUEUED_BYTES = NODE.itemsize + 8, OPTION.itemsize, _QUEUED.itemsize
_FIRST_BUCKETS = 1 << 12
#: Indices have 32 bits.
_MOST_BYTES = 50 << 30
_ALWAYS_RESERVED = 1 << 26


class Store(Struct):
    """The arrays are as long as the memory allows, but only the parts in use are ever touched."""

    params: SearchParams
    #: (rows, 2).
    row_bits: Ints
    nodes: Records
    options: Records
    #: The options of the node that is being expanded. Its children may add theirs meanwhile.
    pending: Records
    buckets: Ints
    queue: Records
    n_nodes: int = 1
    n_options: int = 0
    n_pending: int = 0
    n_buckets: int = _FIRST_BUCKETS
    n_queued: int = 0
    most_bytes: int
    is_out_of_memory: int = 0
    #: The most slack of a node that was left half expanded.
    lost_slack: int = -1


def empty_store(params: SearchParams, n_rows: int, most_bytes: int, n_spare: int) -> Store:
    """Between two calls of `check_memory`, no array may gain more than `n_spare` entries.

    A limit beyond what the machine will reserve is lowered.
    """
    most_bytes = min(most_bytes, _MOST_BYTES)
    while most_bytes > _ALWAYS_RESERVED:
        with contextlib.suppress(MemoryError):
            return _reserved(params, n_rows, most_bytes, n_spare)
        most_bytes //= 2
    return _reserved(params, n_rows, most_bytes, n_spare)


def _reserved(params: SearchParams, n_rows: int, most_bytes: int, n_spare: int) -> Store:
    n_nodes = most_bytes // _NODE_BYTES + n_spare
    store = Store(
        params=params,
        row_bits=np.random.default_rng(0).integers(-(2**63), 2**63, (n_rows, 2), np.int64),
        nodes=np.empty(n_nodes, NODE),
        options=np.empty(most_bytes // _OPTION_BYTES + n_spare, OPTION),
        pending=np.empty(most_bytes // _OPTION_BYTES + n_spare, OPTION),
        buckets=np.empty(max(2 * n_nodes, _FIRST_BUCKETS), np.int32),
        queue=np.empty(most_bytes // _QUEUED_BYTES + n_spare, _QUEUED),
        most_bytes=most_bytes,
    )
    store.nodes[END], store.buckets[:_FIRST_BUCKETS] = 0, END
    return store


@kernel
def check_memory(store: Store) -> None:
    used = store.n_nodes * _NODE_BYTES + (store.n_options + store.n_pending) * _OPTION_BYTES
    if used + store.n_queued * _QUEUED_BYTES > store.most_bytes:
        store.is_out_of_memory = store.params.stop[0] = 1


@kernel
def find_node(store: Store, key_a: int, key_b: int, depth: int, budget: int, is_full: int) -> int:
    """The node of some rows and limits. It is made if it is new."""
    depth = min(depth, budget)
    budget, is_full = min(budget, (1 << depth) - 1), is_full if depth else 0
    index = store.buckets[(key_a + budget) & (store.n_buckets - 1)]
    while index != END:
        node = store.nodes[index]
        is_same_rows = node.key_a == key_a and node.key_b == key_b
        if is_same_rows and (node.depth, node.budget, node.is_full) == (depth, budget, is_full):
            return int(index)
        index = node.next
    node = store.nodes[store.n_nodes]
    node.key_a, node.key_b, node.depth, node.budget = key_a, key_b, depth, budget
    node.is_full, node.cap, node.parent = is_full, -1, END
    node.lower = node.first = node.stop = node.is_solved = node.is_open = 0
    store.n_nodes += 1
    first_to_chain = store.n_nodes - 1
    if store.n_nodes > store.n_buckets:
        store.n_buckets, first_to_chain = 2 * store.n_buckets, 1
        for bucket in range(store.n_buckets):
            store.buckets[bucket] = END
    for other in range(first_to_chain, store.n_nodes):
        node = store.nodes[other]
        bucket = (node.key_a + node.budget) & (store.n_buckets - 1)
        node.next, store.buckets[bucket] = store.buckets[bucket], other
    return store.n_nodes - 1


@subkernel
def count_shares(node: Record) -> int:
    """In how many ways the sides of a split share the node's budget."""
    if node.budget == (1 << int(node.depth)) - 1 and not node.is_full:
        return 1
    return min(node.budget, 1 << (int(node.depth) - 1))


@subkernel
def side_limits(node: Record, share: int, side: int) -> tuple[int, int]:
    """The budget of a side, or -1 if it cannot be met; and whether it must be used in full.

    Under a limit on the splits, the left side has exactly `share` of them, so that no tree is in
    two shares.
    """
    most = (1 << (int(node.depth) - 1)) - 1
    if node.budget == 2 * most + 1 and not node.is_full:
        return most, 0
    if side == 0:
        return share, 1
    rest = node.budget - 1 - share
    return -1 if node.is_full and rest > most else min(rest, most), int(node.is_full)


@subkernel
def write_option(option: Record, cost: int, axis: int, place: int, left: int, right: int) -> None:
    option.cost, option.axis, option.place, option.n_cuts = cost, axis, place, 1
    option.left, option.right, option.is_idle = left, right, 0


@subkernel
def add_pending(store: Store, cost: int, axis: int, place: int, left: int, right: int) -> Record:
    store.n_pending += 1
    write_option(store.pending[store.n_pending - 1], cost, axis, place, left, right)
    return store.pending[store.n_pending - 1]


@subkernel
def keep_pending(store: Store, node: Record) -> None:
    node.first, node.stop = store.n_options, store.n_options + store.n_pending
    for k in range(store.n_pending):
        store.options[node.first + k] = store.pending[k]
    store.n_options, store.n_pending = node.stop, 0


@kernel
def ask_for(
    store: Store, index: int, cap: int, parent: int, axis: int, place: int, side: int
) -> None:
    """Queue a node, unless it has been asked for with this cap or a higher one."""
    node, queue = store.nodes[index], store.queue
    if cap <= node.cap:
        return
    node.cap, node.is_open = cap, 1
    node.parent, node.axis, node.place, node.side = parent, axis, place, side
    slot, slack = store.n_queued, cap - node.lower
    store.n_queued += 1
    while slot and _is_before(slack, node.depth, queue[(slot - 1) // 2]):
        queue[slot] = queue[(slot - 1) // 2]
        slot = (slot - 1) // 2
    queue[slot].slack, queue[slot].depth, queue[slot].node = slack, node.depth, index


@subkernel
def take_open(store: Store) -> int:
    """The open node of most slack, or `END`. Set `lost_slack` to -1 once it is expanded."""
    queue = store.queue
    while store.n_queued:
        index, store.lost_slack = queue[0].node, queue[0].slack
        store.n_queued -= 1
        last, slot = queue[store.n_queued], 0
        while 2 * slot + 1 < store.n_queued:
            child = 2 * slot + 1
            child += _is_before(queue[child + 1].slack, queue[child + 1].depth, queue[child])
            if not _is_before(queue[child].slack, queue[child].depth, last):
                break
            queue[slot], slot = queue[child], child
        queue[slot] = last
        if store.nodes[index].is_open:
            store.nodes[index].is_open = 0
            return int(index)
    store.lost_slack = -1
    return END


@subkernel
def _is_before(slack: int, depth: int, other: Record) -> bool:
    """Of equal slacks the shallower node is first, which soon gives whole trees."""
    return slack > other.slack or (slack == other.slack and depth < other.depth)
