"""Expand the open nodes of a graph, for any table and objective that the exact search takes."""

import numpy as np

from optitrees.engines.exact.worker import NodeResult, Shared, Worker
from optitrees.engines.near_optimal.deeper import Deeper, try_subtrees
from optitrees.engines.near_optimal.depth_two import DepthTwo, try_last_splits
from optitrees.engines.near_optimal.expanding import Expanding, gather_rows, new_expanding
from optitrees.engines.near_optimal.frontier import (
    empty_frontier,
    fill_batch,
    index_axes,
    put_back,
)
from optitrees.engines.near_optimal.graph import END
from optitrees.engines.near_optimal.last_splits import Sweeper, list_last_splits
from optitrees.engines.near_optimal.store import (
    Store,
    add_pending,
    check_memory,
    count_shares,
    keep_pending,
    side_limits,
    take_open,
)
from optitrees.engines.scan.encoded import EncodedProblem
from optitrees.engines.scan.family import RIGHT, empty_batch
from optitrees.engines.scan.node import LEAF, empty_node
from optitrees.jit.atomic import peek
from optitrees.jit.closure import Closure, bind, call
from optitrees.jit.kernel import kernel, subkernel
from optitrees.jit.lanes import WIDTH
from optitrees.jit.struct import Struct
from optitrees.model.arrays import Bools, Ints
from optitrees.model.tree import MAJORITY
from optitrees.runtime.stop import StopFlag


class _Steps(Struct):
    score_leaf: Closure
    depth_two: Closure
    deeper: Closure
    every_axis: Bools


class ScanExpander:
    """See `build.Expander`."""

    def __init__(
        self,
        encoded: EncodedProblem,
        store: Store,
        sweeper: Sweeper,
        places: Ints,
        limits: tuple[int, int],
        stop_flag: StopFlag,
    ) -> None:
        depth, budget = limits
        self._store, self._sweeper, self._places = store, sweeper, places
        self._encoded, self._depth = encoded, depth
        self._worker = Worker(Shared(encoded, depth, budget), stop_flag)

    def optimum(self, inside: Bools, depth: int, budget: int) -> NodeResult:
        return self._worker.optimum(inside, depth, budget)

    def expand(self) -> None:
        store, sweeper, places = self._store, self._sweeper, self._places
        encoded, worker, params = self._encoded, self._worker, self._worker.params
        rows, batch = encoded.empty_rows(), empty_batch(len(params.sweep_axes))
        frontier = empty_frontier(params, sweeper.overlaps, rows, batch)
        work = new_expanding(store, frontier, sweeper, encoded.rows, places)
        n_axes = len(encoded.axes)
        leaf_price, split_price, with_split = np.zeros((3, 2), np.int64)
        depth_two = DepthTwo(
            scan=encoded.family.scans(params, batch, encoded.rows).plain,
            sweep_of=np.searchsorted(params.sweep_axes, np.arange(n_axes), "right") - 1,
            is_worth=np.empty(n_axes, np.bool_),
            leaf_price=leaf_price,
            split_price=split_price,
            with_split=with_split,
        )
        deeper = bind(None, params, work)
        if self._depth > 2:
            child = empty_node(rows, encoded.empty_rows(), self._depth - 1)
            state = Deeper(solvers=worker._solvers_below(self._depth), child=child)
            deeper = bind(try_subtrees, state, work)
        steps = _Steps(
            score_leaf=worker.score_leaf,
            depth_two=bind(try_last_splits, depth_two, work),
            deeper=deeper,
            every_axis=np.ones(n_axes, np.bool_),
        )
        _expand_all(steps, work)


@kernel
def _expand_all(steps: _Steps, work: Expanding) -> None:
    store, rows = work.store, work.frontier.rows
    while not peek(store.params.stop):
        work.index = take_open(store)
        if work.index == END:
            return
        node = store.nodes[work.index]
        gather_rows(work)
        index_axes(work.frontier)
        call(steps.score_leaf, rows)
        if node.depth < 2:
            whole = rows.block[0], 0, rows.n_blocks[0]
            list_last_splits(
                work.sweeper, store, node, rows, whole, rows.leaf_cost, steps.every_axis
            )
        else:
            if rows.leaf_cost <= node.cap and not node.is_full:
                add_pending(store, rows.leaf_cost, LEAF, MAJORITY, END, END)
            _try_cuts(steps, work)
            keep_pending(store, node)
        if not peek(store.params.stop):
            store.lost_slack = -1
        check_memory(store)


@subkernel
def _try_cuts(steps: _Steps, work: Expanding) -> None:
    frontier, params, node = work.frontier, work.frontier.params, work.store.nodes[work.index]
    frontier.room, frontier.batch.is_new_node = node.cap - params.split_penalty, 1
    frontier.width = len(params.sweep_axes) if node.depth == 2 else len(steps.every_axis)
    for share in range(count_shares(node)):
        if side_limits(node, share, RIGHT)[0] < 0:
            continue
        work.share, frontier.top, frontier.next_axis = share, WIDTH, 0
        fill_batch(frontier, WIDTH if node.depth == 2 else 1)
        while frontier.batch.n_lanes:
            call(steps.depth_two if node.depth == 2 else steps.deeper, work)
            if peek(params.stop):
                return
            put_back(frontier)
            fill_batch(frontier, WIDTH if node.depth == 2 else 1)
