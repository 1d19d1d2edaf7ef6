"""The sweeps of one axis that have no limit on leaf size. Each fills `LaneMemory.errors`.

The costly part, comparing splits, is done once for each run of one class and not for each row. No
best split lies inside such a run, whichever of its rows a lane holds, because moving the cut to one
end of the run does not add errors. A split with an empty side counts, and so a leaf does too.
"""

from optitrees.engines.scan.class_weights.lane_scan import (
    CHUNK,
    LaneMemory,
    count_row_steps,
    store_sides,
)
from optitrees.engines.scan.params import count_steps
from optitrees.engines.scan.rows import (
    CLASS_BITS,
    CLASS_SHIFT,
    MIXED_BIT,
    PLACE_BITS,
    PLACE_SHIFT,
    ROW_BITS,
    Rows,
)
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.lanes import WIDTH, Lanes, larger, load, smaller, splat, store

#: Each class has this many numbers in `state`: a vector for each side, and then two more.
CLASS_STRIDE = 4 * WIDTH


@kernel
def sweep_two_classes(memory: LaneMemory, rows: Rows) -> None:
    """With D the signed weight left of a split, it errs on min(T1 - D, T0 + D) of totals T0, T1."""
    n_runs, member = _count_runs(memory, rows), memory.member
    weights, sums = memory.run_weights[memory.current, 0], memory.sums
    running = high_left = high_right = low_left = low_right = splat(member, 0)
    for first in range(0, n_runs, CHUNK):
        stop = min(first + CHUNK, n_runs)
        running = _sum_runs(memory, first, stop, running)
        for run in range(stop - first):
            left = load(sums, run * WIDTH)
            right = splat(member, weights[first + run]) - left
            high_left, low_left = larger(high_left, left), smaller(low_left, left)
            high_right, low_right = larger(high_right, right), smaller(low_right, right)
    store_two_class_errors(memory, high_left, low_left, high_right, low_right)
    count_row_steps(memory, rows.size + n_runs)


@kernel
def sweep_levels_two_classes(memory: LaneMemory, rows: Rows) -> None:
    """The best subset is all the levels in which class 1 is ahead."""
    n_runs, member = _count_runs(memory, rows), memory.member
    zero = left = right = high_left = high_right = splat(member, 0)
    for run in range(n_runs):
        next_left = _sum_runs(memory, run, run + 1, left)
        next_right = splat(member, memory.run_weights[memory.current, 0, run]) - next_left
        high_left = high_left + larger(next_left - left, zero)
        high_right = high_right + larger(next_right - right, zero)
        left, right = next_left, next_right
    store_two_class_errors(memory, high_left, zero, high_right, zero)
    count_row_steps(memory, rows.size + 10 * n_runs)


@kernel
def sweep_many_classes(memory: LaneMemory, rows: Rows) -> None:
    """A run costs the same whatever the number of classes.

    For each class and side, `state` holds its weight so far, and the most weight that is correct so
    far if the second leaf predicts it. `most` is the largest weight so far, and `closed` is `most`
    at the last place where the first leaf can end.
    """
    n_runs, member, state = _count_class_runs(memory, rows), memory.member, memory.state
    offsets, weights = memory.runs[memory.current, 1], memory.run_weights[memory.current]
    sums = memory.sums
    running = sum_left = sum_all = clear_state(memory, 4 * memory.n_classes)
    most_left = most_right = closed_left = closed_right = running
    for first in range(0, n_runs, CHUNK):
        stop = min(first + CHUNK, n_runs)
        running = _sum_runs(memory, first, stop, running)
        for run in range(first, stop):
            next_left, next_all = load(sums, (run - first) * WIDTH), splat(member, weights[0, run])
            left = next_left - sum_left
            right = next_all - sum_all - left
            sum_left, sum_all, offset = next_left, next_all, offsets[run]
            most_left = larger(most_left, add_to_class(state, offset, left, closed_left))
            most_right = larger(
                most_right, add_to_class(state, offset + WIDTH, right, closed_right)
            )
            allowed = splat(member, weights[1, run])
            closed_left = larger(closed_left, smaller(most_left, allowed))
            closed_right = larger(closed_right, smaller(most_right, allowed))
    store_errors(memory, 2, 4, memory.n_classes)
    count_row_steps(memory, rows.size + 4 * n_runs + 6 * memory.n_classes)


@kernel
def sweep_levels_many_classes(memory: LaneMemory, rows: Rows) -> None:
    """For each pair of leaf labels, each level goes to the leaf where more of it is correct."""
    n_runs, member, state = _count_class_runs(memory, rows), memory.member, memory.state
    offsets, weights = memory.runs[memory.current, 1], memory.run_weights[memory.current]
    n_classes = memory.n_classes
    n_pairs, end = n_classes * (n_classes - 1) // 2, n_classes * CLASS_STRIDE
    zero = sum_left = sum_all = clear_state(memory, 4 * n_classes + 2 * n_pairs)
    for run in range(n_runs):
        next_left, next_all = (
            _sum_runs(memory, run, run + 1, sum_left),
            splat(member, weights[0, run]),
        )
        store(state, offsets[run], next_left - sum_left)
        store(state, offsets[run] + WIDTH, next_all - sum_all - (next_left - sum_left))
        sum_left, sum_all, pair = next_left, next_all, end
        if not weights[1, run]:  # The level goes on with another class.
            continue
        for a in range(0, end, CLASS_STRIDE):
            for b in range(a + CLASS_STRIDE, end, CLASS_STRIDE):
                for side in range(0, 2 * WIDTH, WIDTH):
                    correct = larger(load(state, a + side), load(state, b + side))
                    store(state, pair, load(state, pair) + correct)
                    pair += WIDTH
            store(state, a, zero)
            store(state, a + WIDTH, zero)
        count_row_steps(memory, 4 * n_pairs)
    store_errors(memory, 4 * n_classes, 2, n_pairs)
    count_row_steps(memory, rows.size + 10 * n_runs)


@subkernel
def _count_runs(memory: LaneMemory, rows: Rows) -> int:
    """The number of runs of the current axis. They are found when a node first sweeps it."""
    k = memory.current
    if memory.n_runs[k]:
        return memory.n_runs[k]
    entries, weight = rows.entries[memory.params.sweep_axes[k]], memory.weight
    in_member, in_sums = memory.offsets[k, 0], memory.offsets[k, 1]
    ends, weights = memory.runs[k, 0], memory.run_weights[k, 0]
    # Signed sums need no run for each class within a block.
    when_mixed = PLACE_BITS if memory.n_classes == 2 else PLACE_BITS | CLASS_BITS
    in_member[0], in_sums[0] = (entries[0] & ROW_BITS) * WIDTH, 0
    for i in range(1, rows.size):  # First mark where runs start, in a loop that is vectorised.
        entry, previous = entries[i], entries[i - 1]
        differ = when_mixed if (entry | previous) & MIXED_BIT else CLASS_BITS
        in_member[i], in_sums[i] = (entry & ROW_BITS) * WIDTH, ((entry ^ previous) & differ) != 0
    run, total = 0, weight[0] - weight[0]
    for i in range(rows.size):
        run += in_sums[i]
        total += weight[in_member[i] // WIDTH]
        in_sums[i], ends[run], weights[run] = (run & (CHUNK - 1)) * WIDTH, i + 1, total
    memory.n_runs[k] = run + 1
    count_steps(memory.params, 2 * rows.size)
    return run + 1


@subkernel
def _count_class_runs(memory: LaneMemory, rows: Rows) -> int:
    """As `_count_runs`, and also note each run's class and whether a leaf can end with it."""
    k = memory.current
    if memory.n_runs[k]:
        return memory.n_runs[k]
    n_runs, entries = _count_runs(memory, rows), rows.entries[memory.params.sweep_axes[k]]
    ends, offsets, allowed = memory.runs[k, 0], memory.runs[k, 1], memory.run_weights[k, 1]
    total, last_row = memory.run_weights[k, 0, n_runs - 1], rows.size - 1
    for run in range(n_runs):
        last, following = entries[ends[run] - 1], entries[min(ends[run], last_row)]
        offsets[run] = ((last & CLASS_BITS) >> CLASS_SHIFT) * CLASS_STRIDE
        allowed[run] = total * min(1, (last ^ following) >> PLACE_SHIFT)
    allowed[n_runs - 1] = total
    return n_runs


@subkernel
def _sum_runs(memory: LaneMemory, first: int, stop: int, running: Lanes) -> Lanes:
    """Leave in `sums` the running sum at the end of each of these runs, and return the last."""
    member, sums, k = memory.member, memory.sums, memory.current
    in_member, in_sums, ends = memory.offsets[k, 0], memory.offsets[k, 1], memory.runs[k, 0]
    for i in range(ends[first - 1] if first else 0, ends[stop - 1]):
        running = running + load(member, in_member[i])
        store(sums, in_sums[i], running)  # The run's later rows overwrite it, without a branch.
    return running


@subkernel
def clear_state(memory: LaneMemory, n_vectors: int) -> Lanes:
    """Set the first vectors of `state` to zero, and return a vector of zeros."""
    zero = splat(memory.state, 0)
    for vector in range(n_vectors):
        store(memory.state, vector * WIDTH, zero)
    return zero


@subkernel
def add_to_class(state: Lanes, offset: int, weight: Lanes, closed: Lanes) -> Lanes:
    """Add rows of one class on one side, and return that class's weight so far."""
    store(state, offset + 2 * WIDTH, larger(load(state, offset + 2 * WIDTH), closed) + weight)
    so_far = load(state, offset) + weight
    store(state, offset, so_far)
    return so_far


@subkernel
def store_two_class_errors(
    memory: LaneMemory, high_left: Lanes, low_left: Lanes, high_right: Lanes, low_right: Lanes
) -> None:
    """The errors, from the highest and lowest signed weight left of any split on each side."""
    class_0, class_1 = memory.totals[0], memory.totals[1]
    left = smaller(load(class_1, 0) - high_left, load(class_0, 0) + low_left)
    right = smaller(load(class_1, WIDTH) - high_right, load(class_0, WIDTH) + low_right)
    store_sides(memory.errors, left, right)


@subkernel
def store_errors(memory: LaneMemory, first: int, step: int, count: int) -> None:
    """The errors are the total weight less the largest of some correct weights in `state`."""
    left = right = splat(memory.state, 0)
    for k in range(count):
        left = larger(left, load(memory.state, (first + k * step) * WIDTH))
        right = larger(right, load(memory.state, (first + k * step + 1) * WIDTH))
    totals = memory.totals[memory.n_classes]
    store_sides(memory.errors, load(totals, 0) - left, load(totals, WIDTH) - right)
