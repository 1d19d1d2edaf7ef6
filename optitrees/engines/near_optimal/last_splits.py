"""The cost of every cut of some rows into two leaves, and the options of a node of depth one."""

from typing import Any

import numpy as np

from optitrees.engines.near_optimal.cuts import LEVELS, Overlaps, is_listed, places_present
from optitrees.engines.near_optimal.graph import END
from optitrees.engines.near_optimal.store import Store, write_option
from optitrees.engines.scan.encoded import EncodedProblem
from optitrees.engines.scan.node import LEAF
from optitrees.engines.scan.rows import CLASS_BITS, CLASS_SHIFT, PLACE_SHIFT, ROW_BITS, Rows
from optitrees.engines.scan.two_sums.family import TwoSumsFamily
from optitrees.engines.scan.two_sums.gains import convex
from optitrees.engines.scan.two_sums.memory import Costs, whole_cost
from optitrees.engines.scan.two_sums.statistics import AMOUNT, CONSTANT, SIZE
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.struct import Record, Struct
from optitrees.model.arrays import Bools, Ints
from optitrees.model.tree import MAJORITY

#: Cuts of one cost are grouped through a table of so many slots. A clash only makes another group.
_SLOTS = 64


class Sweeper(Struct):
    overlaps: Overlaps
    #: 0 for an objective of two sums, which uses `costs`.
    n_classes: int
    costs: Costs
    #: `SearchParams.scale`, which is 2 to the power of `shift`.
    scale: int
    shift: int
    penalty: int
    min_leaf: int
    #: A last split must lower the loss by more than this, or it is idle. Negative allows all.
    least_gain: int
    #: The entries of the rows in question, in order along one axis.
    entries: Ints
    size: int = 0
    #: The loss of the cut after each entry. The last one is that of all the rows in one leaf.
    losses: Ints
    #: (2, classes).
    weights: Ints
    groups: Ints


def new_sweeper(encoded: EncodedProblem, overlaps: Overlaps, keeps_idle: bool) -> Sweeper:
    family, data = encoded.family, encoded.data
    has_sums = isinstance(family, TwoSumsFamily)
    costs: Any = Costs(function=0, statistics=np.empty((0, 3)), factor=np.empty(1), noise=0)
    return Sweeper(
        overlaps=overlaps,
        n_classes=0 if has_sums else data.n_classes,
        costs=family._costs if isinstance(family, TwoSumsFamily) else costs,
        scale=family.scale,
        shift=family.scale.bit_length() - 1,
        penalty=encoded.split_penalty,
        min_leaf=encoded.min_leaf,
        least_gain=-(1 << 58) if keeps_idle else least_gain(encoded),
        entries=np.empty(data.n_rows + 1, np.int64),
        losses=np.empty(data.n_rows, np.int64),
        weights=np.empty((2, data.n_classes), np.int64),
        groups=np.zeros(_SLOTS, np.int64),
    )


def least_gain(encoded: EncodedProblem) -> int:
    """The gain that rounding alone can make. Real weights are off by up to 1/2 each."""
    family, data = encoded.family, encoded.data
    is_rounded = not isinstance(family, TwoSumsFamily) and not data.has_whole_weights
    return min(3 * family.rounding + is_rounded * data.n_rows * family.scale, family.unit >> 30)


@subkernel
def take_entries(
    sweeper: Sweeper, rows: Rows, axis: int, block: Ints, start: int, stop: int
) -> None:
    """Take the rows whose `block` is in a range."""
    source, target, size = rows.entries[axis], sweeper.entries, 0
    for i in range(rows.size):
        own = block[source[i] & ROW_BITS]
        target[size] = source[i]
        size += (start <= own) & (own < stop)
    sweeper.size = size


@subkernel
def score_cuts(sweeper: Sweeper, rows: Rows) -> None:
    """Fill `losses`."""
    if sweeper.n_classes == 2:
        _score_two_classes(sweeper, rows)
    elif sweeper.n_classes:
        _score_many_classes(sweeper, rows)
    else:
        _score_two_sums(sweeper, rows)


@subkernel
def _score_two_classes(sweeper: Sweeper, rows: Rows) -> None:
    """With d the second class's lead in a leaf, its errors are (weight - |d|) / 2."""
    entries, losses, weight, scale = sweeper.entries, sweeper.losses, rows.weight, sweeper.scale
    total = lead = 0
    for i in range(sweeper.size):
        own = weight[entries[i] & ROW_BITS]
        total, lead = total + own, lead + (own if entries[i] & CLASS_BITS else -own)
        losses[i] = lead
    for i in range(sweeper.size):
        losses[i] = ((total - abs(losses[i]) - abs(lead - losses[i])) >> 1) * scale


@subkernel
def _score_many_classes(sweeper: Sweeper, rows: Rows) -> None:
    """A class only gains weight along a sweep, so each direction keeps a running maximum."""
    entries, losses, size = sweeper.entries, sweeper.losses, sweeper.size
    for side in range(2):
        weights, total, most = sweeper.weights[side], 0, 0
        for c in range(len(weights)):
            weights[c] = 0
        for k in range(size - side):
            i = size - 1 - k if side else k
            own, c = rows.weight[entries[i] & ROW_BITS], (entries[i] & CLASS_BITS) >> CLASS_SHIFT
            weights[c] += own
            total, most = total + own, max(most, weights[c])
            losses[i - side] = (losses[i - 1] if side else 0) + (total - most) * sweeper.scale


@subkernel
def _score_two_sums(sweeper: Sweeper, rows: Rows) -> None:
    entries, losses, costs, n = sweeper.entries, sweeper.losses, sweeper.costs, sweeper.size
    for side in range(2):
        size = amount = constant = 0.0
        for k in range(n - side):
            i = n - 1 - k if side else k
            own = costs.statistics[rows.source[entries[i] & ROW_BITS]]
            size, amount, constant = (
                size + own[SIZE],
                amount + own[AMOUNT],
                constant + own[CONSTANT],
            )
            loss = whole_cost(costs, constant - convex(costs.function, size, amount))
            losses[i - side] = (losses[i - 1] if side else 0) + loss


@subkernel
def _is_allowed(sweeper: Sweeper, axis: int, i: int, present: int) -> bool:
    """Whether there is a listed cut after an entry, with enough rows on both sides."""
    entries = sweeper.entries
    place = entries[i] >> PLACE_SHIFT
    if (
        place == entries[i + 1] >> PLACE_SHIFT
        or min(i + 1, sweeper.size - i - 1) < sweeper.min_leaf
    ):
        return False
    return is_listed(sweeper.overlaps, axis, place, entries[0] >> PLACE_SHIFT, present)


@subkernel
def list_last_splits(
    sweeper: Sweeper,
    store: Store,
    node: Record,
    rows: Rows,
    side: tuple[Ints, int, int],
    leaf_cost: int,
    is_worth: Bools,
) -> None:
    """Give a node of depth 0 or 1 all its options up to its cap, and its least cost.

    Its rows are those of `rows` whose block is in a range. Only axes that are worth it are swept.
    """
    options, losses, groups, penalty = (
        store.options,
        sweeper.losses,
        sweeper.groups,
        sweeper.penalty,
    )
    node.first = n_options = store.n_options
    node.lower, present = node.cap + 1, 0
    if leaf_cost <= node.cap and not node.is_full:
        write_option(options[n_options], leaf_cost, LEAF, MAJORITY, END, END)
        n_options, node.lower = n_options + 1, leaf_cost
    most = min(node.cap - penalty, leaf_cost - sweeper.least_gain - 1)
    for axis in range(len(is_worth) if node.depth and most >= 0 else 0):
        if not is_worth[axis]:
            continue
        take_entries(sweeper, rows, axis, side[0], side[1], side[2])
        score_cuts(sweeper, rows)
        if sweeper.overlaps.kind[axis] == LEVELS and sweeper.overlaps.first_axis[axis] == axis:
            present = places_present(sweeper.entries, sweeper.size)
        first_of_axis = n_options
        for i in range(sweeper.size - 1):
            if losses[i] <= most and _is_allowed(sweeper, axis, i, present):
                cost, slot = losses[i] + penalty, losses[i] >> sweeper.shift & (_SLOTS - 1)
                if first_of_axis <= groups[slot] < n_options and options[groups[slot]].cost == cost:
                    options[groups[slot]].n_cuts += 1
                else:
                    place = sweeper.entries[i] >> PLACE_SHIFT
                    write_option(options[n_options], cost, axis, place, END, END)
                    groups[slot], n_options = n_options, n_options + 1
                    node.lower = min(node.lower, cost)
    node.stop = store.n_options = n_options


@kernel
def places_of_cost(sweeper: Sweeper, rows: Rows, axis: int, inside: Ints, cost: int) -> int:
    """Put in `losses` the places of the last splits that have a cost, and return their number.

    `inside` is 1 for the node's rows, and else 0.
    """
    take_entries(sweeper, rows, sweeper.overlaps.first_axis[axis], inside, 1, 2)
    present, n_found = places_present(sweeper.entries, sweeper.size), 0
    take_entries(sweeper, rows, axis, inside, 1, 2)
    score_cuts(sweeper, rows)
    for i in range(sweeper.size - 1):
        if sweeper.losses[i] + sweeper.penalty == cost and _is_allowed(sweeper, axis, i, present):
            sweeper.losses[n_found] = sweeper.entries[i] >> PLACE_SHIFT
            n_found += 1
    return n_found
