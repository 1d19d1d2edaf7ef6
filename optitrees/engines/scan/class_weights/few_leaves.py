"""A subtree with k leaves errs on all rows that are not of the k classes which it predicts."""

from typing import Any

import numpy as np

from optitrees.engines.scan.family import LEFT, RIGHT, Slab
from optitrees.engines.scan.params import SearchParams, count_steps
from optitrees.engines.scan.rows import CLASS_BITS, CLASS_SHIFT, ROW_BITS, Rows
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.lanes import WIDTH, Lanes, aligned, larger, load, smaller, splat, store
from optitrees.jit.struct import Struct


class ClassCounts(Struct):
    params: SearchParams
    slab: Slab
    #: (2, classes, WIDTH). The weight of each class before and after each piece of the slab.
    weights: Lanes
    #: (classes,).
    running: Lanes
    #: (classes, WIDTH). The largest weights so far, in falling order.
    heaviest: Lanes


def empty_counts(params: SearchParams, slab: Slab, n_classes: int, dtype: Any) -> ClassCounts:
    return ClassCounts(
        params=params,
        slab=slab,
        weights=aligned((2, n_classes, WIDTH), dtype),
        running=np.empty(n_classes, np.int64),
        heaviest=aligned((n_classes, WIDTH), dtype),
    )


@kernel
def bound_slab(counts: ClassCounts, rows: Rows) -> None:
    """Fill the slab's `least`."""
    slab, running, weights = counts.slab, counts.running, counts.weights
    entries, weight, n_classes = rows.entries[slab.axis], rows.weight, len(running)
    for c in range(n_classes):
        running[c] = 0
    start, size = slab.start, slab.stop - slab.start
    for piece in range(WIDTH):
        for c in range(n_classes):
            weights[LEFT, c, piece] = running[c]
        for i in range(start + size * piece // WIDTH, start + size * (piece + 1) // WIDTH):
            running[(entries[i] & CLASS_BITS) >> CLASS_SHIFT] += weight[entries[i] & ROW_BITS]
    for c in range(n_classes):  # What is before the next piece is not after this one.
        after = splat(weights, running[c]) - load(weights, c * WIDTH + 1)
        store(weights[RIGHT], c * WIDTH, after)
        weights[RIGHT, c, WIDTH - 1] = 0
    _count_errors(counts, LEFT, slab.left_leaves)
    _count_errors(counts, RIGHT, slab.right_leaves)
    count_steps(counts.params, size + 20 * n_classes)


@subkernel
def _count_errors(counts: ClassCounts, side: int, n_leaves: int) -> None:
    """Each class passes down the list of the heaviest, and what falls off its end is errors."""
    heaviest, weights = counts.heaviest, counts.weights[side]
    errors, n_leaves = splat(heaviest, 0), min(n_leaves, len(heaviest))
    for k in range(n_leaves):
        store(heaviest, k * WIDTH, errors)
    for c in range(len(weights)):
        falling = load(weights, c * WIDTH)
        for k in range(n_leaves):
            held = load(heaviest, k * WIDTH)
            store(heaviest, k * WIDTH, larger(held, falling))
            falling = smaller(held, falling)
        errors = errors + falling
    store(heaviest, 0, errors)
    for piece in range(WIDTH):
        counts.slab.least[side, piece] = int(heaviest[0, piece]) * counts.params.scale
