"""The best last split on both sides of sixteen cuts, in one sweep of each axis.

Each row has a vector that holds its weight in the lanes whose cut sends it left. A sweep adds those
vectors up along its axis. What a lane has on the right is the axis's own running sum less that.
Lanes are as narrow as the total weight allows, because narrower lanes are quicker.
"""

from typing import Any

import numpy as np

from optitrees.engines.scan.family import LEFT, RIGHT, Batch
from optitrees.engines.scan.params import SearchParams, count_steps
from optitrees.engines.scan.rows import Rows
from optitrees.jit.atomic import peek
from optitrees.jit.closure import Closure, call
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.lanes import (
    WIDTH,
    Lanes,
    aligned,
    larger,
    load,
    smaller,
    splat,
    store,
    where_less,
)
from optitrees.jit.struct import Struct
from optitrees.model.arrays import Ints

#: Runs are summed this many at a time, so that their sums stay in the fastest cache.
CHUNK = 128
_AXES_A_PASS = 4


class LaneMemory(Struct):
    """With two classes, weights are signed: class 0 counts against class 1."""

    params: SearchParams
    n_classes: int
    #: In half steps: 1 for 16-bit lanes, and more for wider ones.
    steps_per_vector: int
    #: Which of `params.sweep_axes` to sweep.
    current: int = 0
    weight: Lanes  # (rows,)
    member: Lanes  # (rows, WIDTH)
    #: (classes + 1, 2, WIDTH). Each class's weight on each side, and then that of all classes.
    totals: Lanes
    #: (2, WIDTH). What a sweep finds: the fewest errors on each side.
    errors: Lanes
    #: The running sums of a sweep.
    state: Lanes
    #: The axes of one pass over the rows, and for each the cuts of the lanes that are on it.
    axes: Ints
    cuts: Lanes
    #: The first row of each class and the number of rows, and the weight of each class.
    class_starts: Ints
    class_weights: Ints

    #: (sweep axes,). The number of runs, or 0 until the axis is first swept at this node.
    n_runs: Ints
    #: (sweep axes, 2, rows). In order along the axis, the offset of each row in `member` and that
    #: of its run in `sums`.
    offsets: Ints
    #: (sweep axes, 2, runs). Where a run ends, and the offset of its class in `state`.
    runs: Ints
    #: (sweep axes, 2, runs). The weight up to a run's end, and the most weight that a leaf which
    #: ends there can hold. That is 0 if the next row has the same value.
    run_weights: Lanes
    sums: Lanes  # (CHUNK, WIDTH)

    #: (rows, 2, WIDTH). For a sized scan, 1 where a row counts towards a leaf on each side.
    counted: Lanes
    n_counted: Lanes  # (2, WIDTH)


class LaneScan(Struct):
    memory: LaneMemory
    batch: Batch
    #: Kernels over (`LaneMemory`, `Rows`). Each is compiled only for a table that needs it.
    sweep_ordered: Closure
    sweep_unordered: Closure
    #: For a sized scan, a kernel that fills `counted`.
    count_rows: Closure


def empty_memory(
    params: SearchParams, n_classes: int, capacity: int, n_vectors: int, is_sized: bool, dtype: Any
) -> LaneMemory:
    """`n_vectors` is the size of the state that the sweeps need."""
    n_axes = len(params.sweep_axes)
    return LaneMemory(
        params=params,
        n_classes=n_classes,
        steps_per_vector=np.dtype(dtype).itemsize // 2,
        weight=np.empty(capacity, dtype),
        member=aligned((capacity, WIDTH), dtype),
        totals=np.empty((n_classes + 1, 2, WIDTH), dtype),
        errors=np.empty((2, WIDTH), dtype),
        state=aligned((n_vectors, WIDTH), dtype),
        axes=np.empty(_AXES_A_PASS, np.int64),
        cuts=np.empty((_AXES_A_PASS, WIDTH), dtype),
        class_starts=np.zeros(n_classes + 1, np.int64),
        class_weights=np.empty(n_classes, np.int64),
        n_runs=np.empty(n_axes, np.int64),
        offsets=np.empty((n_axes, 2, capacity), np.uint32),
        runs=np.empty((n_axes, 2, capacity), np.int32),
        run_weights=np.empty((n_axes, 2, capacity), dtype),
        sums=aligned((CHUNK, WIDTH), dtype),
        counted=aligned((capacity * is_sized, 2, WIDTH), dtype),
        n_counted=np.empty((2, WIDTH), dtype),
    )


@kernel
def scan_lanes(scan: LaneScan, rows: Rows) -> None:
    """Fill the costs of the batch."""
    memory, batch, params = scan.memory, scan.batch, scan.memory.params
    if batch.is_new_node:
        batch.is_new_node = 0
        _begin_node(memory, rows)
    _assign_lanes(memory, batch, rows)
    _total_lanes(memory)
    _write_costs(memory, batch.leaf_costs)
    call(scan.count_rows, rows)
    for k in range(len(batch.is_swept)):
        if peek(params.stop):
            batch.is_swept[k] = False
        if batch.is_swept[k]:
            memory.current = k
            params.n_sweeps += 1
            call(scan.sweep_unordered if params.unordered[k] else scan.sweep_ordered, rows)
            _write_costs(memory, batch.split_costs[k])


@subkernel
def _begin_node(memory: LaneMemory, rows: Rows) -> None:
    row = 0
    for c in range(memory.n_classes):
        sign, total = -1 if memory.n_classes == 2 and c == 0 else 1, 0
        while row < rows.size and rows.y[row] == c:
            memory.weight[row] = sign * rows.weight[row]
            total += rows.weight[row]
            row += 1
        memory.class_starts[c + 1], memory.class_weights[c] = row, total
    for k in range(len(memory.n_runs)):
        memory.n_runs[k] = 0


@subkernel
def _assign_lanes(memory: LaneMemory, batch: Batch, rows: Rows) -> None:
    """Fill `member`, and put each class's signed weight on the left in `totals`."""
    lane = 0
    while lane < batch.n_lanes:
        is_first, n_axes = lane == 0, 0
        for k in range(_AXES_A_PASS):
            store(memory.cuts, k * WIDTH, splat(memory.cuts, 0))  # No row is left of cut 0.
            memory.axes[k] = axis = batch.axis[min(lane, batch.n_lanes - 1)]
            n_axes += lane < batch.n_lanes
            while lane < batch.n_lanes and batch.axis[lane] == axis:
                memory.cuts[k, lane] = batch.cut[lane]
                lane += 1
        for c in range(memory.n_classes):
            left = _assign_class(memory, rows, c, n_axes, is_first)
            store(memory.totals[c], LEFT * WIDTH, left)
        count_row_steps(memory, rows.size * (2 + n_axes) // 2)


@subkernel
def _assign_class(memory: LaneMemory, rows: Rows, c: int, n_axes: int, is_first: bool) -> Lanes:
    """A row is left of a lane's cut if its block less that cut is negative on any of the axes."""
    member, weight, cuts, axes = memory.member, memory.weight, memory.cuts, memory.axes
    first, second = rows.block[axes[0]], rows.block[axes[1]]
    third, fourth = rows.block[axes[2]], rows.block[axes[3]]
    cuts_1, cuts_2 = load(cuts, 0), load(cuts, WIDTH)
    cuts_3, cuts_4 = load(cuts, 2 * WIDTH), load(cuts, 3 * WIDTH)
    zero = total = splat(member, 0)
    for row in range(memory.class_starts[c], memory.class_starts[c + 1]):
        past = smaller(splat(member, first[row]) - cuts_1, splat(member, second[row]) - cuts_2)
        if n_axes > 2:
            past = smaller(past, splat(member, third[row]) - cuts_3)
            past = smaller(past, splat(member, fourth[row]) - cuts_4)
        left = where_less(past, zero, splat(member, weight[row]))
        if not is_first:
            left = left + load(member, row * WIDTH)
        store(member, row * WIDTH, left)
        total = total + left
    return total


@subkernel
def _total_lanes(memory: LaneMemory) -> None:
    """Complete `totals`, and put in `errors` those of a leaf on each side."""
    zero = all_left = all_right = most_left = most_right = splat(memory.member, 0)
    for c in range(memory.n_classes):
        left = load(memory.totals[c], LEFT * WIDTH)
        left = larger(left, zero - left)
        right = splat(memory.member, memory.class_weights[c]) - left
        store_sides(memory.totals[c], left, right)
        all_left, all_right = all_left + left, all_right + right
        most_left, most_right = larger(most_left, left), larger(most_right, right)
    store_sides(memory.totals[memory.n_classes], all_left, all_right)
    store_sides(memory.errors, all_left - most_left, all_right - most_right)


@subkernel
def _write_costs(memory: LaneMemory, costs: Ints) -> None:
    errors, scale = memory.errors, memory.params.scale
    for lane in range(WIDTH):
        costs[LEFT, lane] = int(errors[LEFT, lane]) * scale
        costs[RIGHT, lane] = int(errors[RIGHT, lane]) * scale


@subkernel
def store_sides(pair: Lanes, left: Lanes, right: Lanes) -> None:
    store(pair, LEFT * WIDTH, left)
    store(pair, RIGHT * WIDTH, right)


@subkernel
def count_row_steps(memory: LaneMemory, n_vectors: int) -> None:
    """Count the work on some vectors. Wider lanes take more steps."""
    count_steps(memory.params, 30 + n_vectors * memory.steps_per_vector // 2)
