"""What is known about the nodes that have been searched, by their rows and not by their path.

Each row of the dataset has 128 random bits, and a node's key is the exclusive or of its rows' bits.
Two different sets of rows thus have the same key with probability 2**-128, if the data do not
depend on those bits. A look-up compares four entries, so a search of 10**12 look-ups, which would
take weeks, meets a false one with a probability of about 1e-26.

The table has a fixed size. A new entry replaces the shallowest one of its bucket. It holds bounds
and no trees, so losing an entry loses only time.
"""

import numpy as np

from optitrees.engines.scan.node import SearchNode, least_weight
from optitrees.engines.scan.params import CACHE, SearchParams, count_steps
from optitrees.jit.atomic import swap
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Record, Records, Struct
from optitrees.model.arrays import Ints

#: `limits` packs the depth, the budget and whether the leaf size applies, and is 0 in a free entry.
ENTRY = np.dtype(
    (np.record, [(name, np.int64) for name in ("key_a", "key_b", "limits", "lower", "cost")])
)
#: The most memory that the table takes.
MAX_BYTES = 320 << 20
_BUCKET = 4
_DEPTH_SHIFT = 40


class Cache(Struct):
    """All threads share one."""

    lock: Ints
    #: (rows, 2, 2). The bits of each row as padding, and with its weight.
    row_bits: Ints
    #: (buckets, _BUCKET). The number of buckets is a power of two.
    entries: Records


class CacheUser(Struct):
    cache: Cache
    params: SearchParams


def empty_cache(n_rows: int, n_nodes: float) -> Cache:
    """A table with room for about so many nodes, or as many as `MAX_BYTES` allows."""
    n_buckets = max(1, int(min(n_nodes, MAX_BYTES // ENTRY.itemsize)) // _BUCKET)
    bits = np.random.default_rng(0).integers(-(2**63), 2**63, (n_rows, 2, 2), np.int64)
    entries = np.zeros((1 << (n_buckets.bit_length() - 1), _BUCKET), ENTRY)
    return Cache(lock=np.zeros(1, np.int64), row_bits=bits, entries=entries)


@kernel
def look_up(user: CacheUser, node: SearchNode) -> None:
    """Give a node its key, and tighten its `lower` and `cost` by what the cache has."""
    if not user.params.bounds & CACHE:
        return
    parent, bits, block = node.parent, user.cache.row_bits, node.parent.block[node.axis]
    key_a, key_b, least = 0, 0, least_weight(node)
    for row in range(parent.size):
        own = block[row]
        kept = -int(
            (node.outer_start <= own) & (own < node.outer_stop) & (parent.weight[row] >= least)
        )
        has_weight = (node.start <= own) & (own < node.stop) & (parent.weight[row] > 0)
        key_a ^= bits[parent.source[row], int(has_weight), 0] & kept
        key_b ^= bits[parent.source[row], int(has_weight), 1] & kept
    node.key_a, node.key_b = key_a, key_b
    node.key_limits = node.depth << _DEPTH_SHIFT | node.budget << 1 | (node.min_leaf > 1)
    count_steps(user.params, 100 + parent.size)
    entry = _lock_entry(user.cache, node)
    if _matches(entry, node):
        node.lower, node.cost = max(node.lower, entry.lower), min(node.cost, entry.cost)
    swap(user.cache.lock, 0)


@kernel
def remember(user: CacheUser, node: SearchNode) -> None:
    """Keep the bounds of a node that was looked up and then searched."""
    if not user.params.bounds & CACHE:
        return
    entry = _lock_entry(user.cache, node)
    if _matches(entry, node):
        entry.lower, entry.cost = max(node.lower, entry.lower), min(node.cost, entry.cost)
    else:
        entry.key_a, entry.key_b, entry.limits = node.key_a, node.key_b, node.key_limits
        entry.lower, entry.cost = node.lower, node.cost
    swap(user.cache.lock, 0)


@subkernel
def _lock_entry(cache: Cache, node: SearchNode) -> Record:
    """Take the lock, and return the node's entry, or else the one that it would replace."""
    mixed = node.key_a ^ node.key_limits ^ (node.key_limits >> (_DEPTH_SHIFT - 8))
    bucket, chosen = cache.entries[mixed & (len(cache.entries) - 1)], node.key_b & (_BUCKET - 1)
    while swap(cache.lock, 1):
        pass
    for k in range(_BUCKET):
        if _matches(bucket[k], node):
            return bucket[k]
        if bucket[k].limits >> _DEPTH_SHIFT < bucket[chosen].limits >> _DEPTH_SHIFT:
            chosen = k
    return bucket[chosen]


@subkernel
def _matches(entry: Record, node: SearchNode) -> bool:
    is_same_rows = entry.key_a == node.key_a and entry.key_b == node.key_b
    return is_same_rows and entry.limits == node.key_limits and entry.limits != 0
