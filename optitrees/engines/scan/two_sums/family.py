"""Two sums as a kernel family: the unit of cost, the choice of kernels, and the final splits."""

import math

import numpy as np

from optitrees.engines.scan.axes import Axis, equal_row_groups
from optitrees.engines.scan.family import Batch, Scans, Slab
from optitrees.engines.scan.node import SearchNode
from optitrees.engines.scan.params import INFINITE, SearchParams
from optitrees.engines.scan.rows import PLACE_SHIFT, ROW_BITS, Rows
from optitrees.engines.scan.two_sums.gains import TINY
from optitrees.engines.scan.two_sums.lane_scan import SumScan, scan_lanes, score_leaf
from optitrees.engines.scan.two_sums.levels import sweep_levels
from optitrees.engines.scan.two_sums.memory import MOST_COST, Costs, empty_memory
from optitrees.engines.scan.two_sums.rounding import leaf_error
from optitrees.engines.scan.two_sums.statistics import AMOUNT, SIZE, leaf_costs, statistics_of
from optitrees.engines.scan.two_sums.sweeps import sweep_ordered
from optitrees.jit.closure import Closure, bind
from optitrees.jit.lanes import WIDTH
from optitrees.model.arrays import Bools, Floats, Ints
from optitrees.model.splits import Split
from optitrees.model.tree import Tree
from optitrees.objectives.base import sum_columns
from optitrees.problem.problem import Problem

#: A finer unit would show the noise of the arithmetic, and equally good trees would no longer tie.
_MOST_UNIT = 2**43
_MOST_TOTAL_WEIGHT = 2**57
#: However large the rounding may be, a leaf with more than this share of the objective is not pure.
_MOST_NOISE = 1e-10


class TwoSumsFamily:
    """See `Family` for what each attribute and method means."""

    scale = 1

    def __init__(self, problem: Problem) -> None:
        self._problem, self._data = problem, problem.dataset
        statistics = statistics_of(problem)
        self._function, self._rows = statistics.function, statistics.rounded
        error = leaf_error(statistics) * statistics.factor
        caps = problem.objective.row_cap(self._data)
        # No subtree costs more than all rows in one leaf, so neither does a row add more.
        most = float(leaf_costs(self._function, self._rows.sum(axis=0))) * statistics.factor + error
        shares = np.zeros(len(self._rows)) if caps is None else caps / problem.scale
        shares = np.clip(shares, 0, max(most, 0))
        self.unit = max(1, min(_MOST_UNIT, int(_MOST_TOTAL_WEIGHT / max(1, shares.sum()))))
        self.weight: Ints = np.ceil(shares * self.unit).astype(np.int64) + 1
        self.rounding = math.ceil(min(error * self.unit, MOST_COST)) + 2
        # Calling the noise 0 only lowers a cost, so it adds nothing to what the bound must give up.
        noise = math.ceil(min(error, _MOST_NOISE) * self.unit)
        factor = np.array([statistics.factor * self.unit])
        self._costs = Costs(
            function=self._function, statistics=self._rows, factor=factor, noise=noise
        )

    def leaf_scorer(self, params: SearchParams, like: Rows) -> Closure:
        return bind(score_leaf, self._costs, like)

    def scans(self, params: SearchParams, batch: Batch, like: Rows) -> Scans:
        n_rows, has_limit = self._data.n_rows, self._problem.min_samples_leaf > 1
        last_entries = like.entries[params.sweep_axes[params.unordered], -1]
        n_levels = 1 + int((last_entries >> PLACE_SHIFT).max(initial=0))
        memory = empty_memory(params, self._function, n_rows, n_levels, has_limit)
        ordered = bind(None if params.unordered.all() else sweep_ordered, memory, like)
        unordered = bind(sweep_levels if params.unordered.any() else None, memory, like)
        constants, pattern_sums = np.empty(n_rows), np.empty((len(memory.members.bits), 3))
        queue, wins = np.empty((2, len(params.sweep_axes)), np.int64)

        def scan(is_sized: bool) -> Closure:
            state = SumScan(
                costs=self._costs,
                memory=memory,
                batch=batch,
                is_sized=is_sized,
                sweep_ordered=ordered,
                sweep_unordered=unordered,
                constants=constants,
                pattern_sums=pattern_sums,
                least=np.empty((2, WIDTH), np.int64),
                winner=np.empty((2, WIDTH), np.int64),
                queue=queue,
                wins=wins,
            )
            return bind(scan_lanes, state, like)

        return Scans(scan(False), scan(True) if has_limit else bind(None, params, like))

    def slab_bounder(self, params: SearchParams, slab: Slab, like: Rows) -> None:
        return None

    def depth_three_solver(
        self, params: SearchParams, n_cuts: int, like: SearchNode
    ) -> Closure | None:
        return None

    def unavoidable_costs(self) -> Ints:
        """Equal rows share their cost evenly. Each group gives up its own rounding error."""
        group = equal_row_groups(self._data)
        sums = sum_columns(self._rows, group, group.max() + 1)
        costs = np.maximum(self._whole_costs(sums) - self.rounding, 0)
        return np.asarray((costs // np.bincount(group))[group])

    def loss(self, tree: Tree) -> int:
        sums = sum_columns(self._rows, self._problem.leaves(tree), tree.n_nodes)
        return sum(self._whole_costs(sums).tolist())

    def best_cut(self, rows: Rows, axis: int, inside: Bools) -> tuple[int, int]:
        entries = rows.entries[axis][inside[rows.entries[axis] & ROW_BITS]]
        places = entries >> PLACE_SHIFT
        n_left = np.flatnonzero(np.diff(places)) + 1
        n_left = n_left[np.minimum(n_left, len(entries) - n_left) >= rows.min_leaf]
        if not len(n_left):
            return INFINITE, -1
        costs = self._costs_of_cuts(self._rows[entries & ROW_BITS], n_left)
        return int(costs.min()), int(places[n_left[costs.argmin()] - 1])

    def best_subset(self, axis: Axis, inside: Bools) -> Split:
        levels, level = np.unique(self._data.ranks[axis.feature][inside], return_inverse=True)
        sums = sum_columns(self._rows[inside], level, len(levels))
        order = np.argsort(sums[:, AMOUNT] / np.maximum(sums[:, SIZE], TINY), kind="stable")
        n_left = 1 + self._costs_of_cuts(sums[order], np.arange(1, len(levels))).argmin()
        return self._data.subset_split(axis.feature, levels[order[:n_left]])

    def _costs_of_cuts(self, statistics: Floats, n_left: Ints) -> Ints:
        running = statistics.cumsum(axis=0)
        left = running[n_left - 1]
        costs = leaf_costs(self._function, np.stack([left, running[-1] - left])).sum(axis=0)
        return self._whole(costs)

    def _whole_costs(self, sums: Floats) -> Ints:
        return self._whole(leaf_costs(self._function, sums))

    def _whole(self, costs: Floats) -> Ints:
        """As `memory.whole_cost`, for an array."""
        whole = (np.clip(costs * self._costs.factor, 0, MOST_COST) + 0.5).astype(np.int64)
        return np.where(whole > self._costs.noise, whole, 0)
