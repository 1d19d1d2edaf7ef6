"""The search from the root, shared out between threads."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from optitrees.engines.exact.early_bounds import shares_to_prove
from optitrees.engines.exact.hard_rows import HardRows, choose_hard_rows
from optitrees.engines.exact.open_intervals import FREE, OpenIntervals
from optitrees.engines.exact.worker import NodeResult, Shared, Worker
from optitrees.engines.scan.encoded import AxisTree, EncodedProblem, tree_of
from optitrees.engines.scan.node import LEAF, open_node
from optitrees.engines.scan.params import CACHE, HARD_ROWS, INFINITE, SIMILARITY
from optitrees.jit.closure import call
from optitrees.runtime.progress import Progress
from optitrees.runtime.settings import Settings
from optitrees.runtime.stop import StopFlag
from optitrees.runtime.threads import run_in_threads

#: With so few entries, a plain search of depth two is over before anyone would stop it.
_FEW_ENTRIES = 100_000
_BRIEF_SECONDS = 0.05
_MOST_THREADS = 256
#: In a search for an early bound, children may stop this share of the cap short of the optimum.
_EARLY_GAP = 0.15


class Work(NamedTuple):
    """The counters of `SearchParams`, summed over the threads."""

    n_nodes: int = 0
    n_sweeps: int = 0
    n_steps: int = 0


class Search:
    """With `max_steps` it uses one thread, so that where it stops does not depend on timing."""

    def __init__(
        self, shared: Shared, settings: Settings, stop_flag: StopFlag, max_steps: int | None = None
    ) -> None:
        self._shared, self._settings, self._stop_flag = shared, settings, stop_flag
        self._encoded: EncodedProblem = shared.encoded
        self._incumbent, self._early_bound = INFINITE, 0
        self._wants_early_bounds = self._is_proving = False
        self._workers = [Worker(shared, stop_flag)]
        self._n_threads = min(settings.n_threads, _MOST_THREADS) if max_steps is None else 1
        self._early_settings = settings
        if max_steps is not None:
            self._workers[0].params.max_steps = max_steps
            self._early_settings = replace(settings, verbose=False)  # Watching must cost no steps.

    @property
    def work(self) -> Work:
        counters = ((w.params.n_nodes, w.params.n_sweeps, w.params.n_steps) for w in self._workers)
        return Work(*map(sum, zip(*counters, strict=True)))

    def run(self, incumbent: int, gap: int = 0, early_bounds: bool = False) -> NodeResult:
        """Look for trees that beat a cost, until no tree can beat the best by more than `gap`."""
        root, worker = self._shared.root, self._workers[0]
        self._incumbent, root.gap, self._wants_early_bounds = incumbent, gap, early_bounds
        with Progress(self._settings.verbose, "Exact search") as progress:
            if not self._open_root(incumbent - gap):
                outcome = self._outcome()
            elif root.depth <= 2 or (root.depth == 3 and worker.counting is not None):
                solver = worker.solver(root.depth)
                self._run([functools.partial(call, solver, root)], self._is_brief())
                outcome = self._outcome()
            else:
                outcome = self._share_out(progress)
            self._show(progress, outcome.lower, None if self._stop_flag.is_set() else 1)
        return outcome

    def _open_root(self, cap: int) -> bool:
        root, worker = self._shared.root, self._workers[0]
        root.depth, root.budget = self._shared.depth, self._shared.budget
        root.min_leaf, root.cap = self._encoded.min_leaf, cap
        return open_node(worker.params, worker.score_leaf, root)

    def _outcome(self) -> NodeResult:
        root = self._shared.root
        return NodeResult(root.lower, root.cost, tree_of(root))

    def _is_brief(self) -> bool:
        """A leaf size can make a sweep of each cut necessary, and levels one of many subsets."""
        encoded, has_levels = self._encoded, self._workers[0].params.unordered.any()
        is_plain = encoded.min_leaf == 1 and (encoded.data.n_classes <= 2 or not has_levels)
        return self._shared.depth <= 2 and is_plain and encoded.rows.entries.size <= _FEW_ENTRIES

    def _run(
        self,
        jobs: Sequence[Callable[[], object]],
        is_brief: bool = False,
        on_poll: Callable[[], None] = lambda: None,
    ) -> None:
        """Brief jobs are done in this thread, because starting another would take longer."""
        if not is_brief:
            run_in_threads(jobs, self._settings, self._stop_flag, on_poll)
            return
        for job in jobs:
            job()

    def _share_out(self, progress: Progress) -> NodeResult:
        shared, workers, start = self._shared, self._workers, time.monotonic()
        workers += [Worker(shared, self._stop_flag) for _ in range(self._n_threads - len(workers))]
        intervals = shared.empty_intervals(shared.root.depth, len(workers))
        intervals.is_ranked = 1
        hard = self._hard_rows()
        levels = [worker.root_level(intervals, hard) for worker in workers]
        jobs = [
            functools.partial(worker.help_with_root, level, hard)
            for worker, level in zip(workers, levels, strict=True)
        ]
        root, on_poll = shared.root, functools.partial(self._show_intervals, progress, intervals)
        proof_cap, best = root.cap, self._outcome()
        for cap in self._caps(proof_cap):
            self._is_proving = cap == proof_cap
            for level in levels:
                level.left.gap = level.right.gap = 0 if self._is_proving else int(_EARLY_GAP * cap)
            if self._open_root(cap):
                self._run(jobs, on_poll=on_poll)
            self._early_bound = max(self._early_bound, root.lower)
            best = min(self._outcome(), best, key=lambda outcome: outcome.cost)
            if self._stop_flag.is_set():
                break
        outcome = best._replace(lower=self._early_bound)
        if self._stop_flag.is_set() or outcome.tree[0].axis == LEAF or root.gap:
            return outcome
        sides: list[AxisTree] = []
        job = functools.partial(self._solve_sides_again, intervals, sides)
        self._run([job], is_brief=time.monotonic() - start < _BRIEF_SECONDS)
        if self._stop_flag.is_set():
            return outcome
        return outcome._replace(tree=[outcome.tree[0], *sides[0], *sides[1]])

    def _hard_rows(self) -> HardRows | None:
        """With no incumbent, a good tree is taken to halve the cost of a leaf."""
        root, encoded = self._shared.root, self._encoded
        if not encoded.bounds & HARD_ROWS:
            return None
        cost = root.cap if root.cap < root.cost else root.cost // 2
        return choose_hard_rows(encoded, root.depth, cost, self._shared.unavoidable)

    def _caps(self, cap: int) -> Iterator[int]:
        """The caps of the searches to run: those for early bounds, and last that of the proof."""
        root = self._shared.root
        for share in shares_to_prove(root.depth, self._early_settings):
            # They need an incumbent, and end if one of them finds a tree, which shows it is poor.
            if not self._wants_early_bounds or cap >= root.cost:
                break
            yield int(share * cap)
        yield cap

    def _solve_sides_again(self, intervals: OpenIntervals, sides: list[AxisTree]) -> None:
        """Solve both sides of the winning cut from nothing.

        Which of several equally good subtrees a thread met first depends on what the others had
        found by then. The winning cut and the costs of its sides do not.
        """
        root, worker = self._shared.root, self._workers[0]
        worker.params.bounds &= ~(CACHE | SIMILARITY)
        is_left = root.rows.block[root.tree[0].axis] < intervals.best_rank % root.rows.size
        budget, cost = intervals.best_left_budget, intervals.best_left_cost
        other_cost = root.cost - self._encoded.split_penalty - cost
        for inside, splits, least in (
            (is_left, budget, cost),
            (~is_left, root.budget - 1 - budget, other_cost),
        ):
            slack = self._encoded.family.rounding << root.depth
            sides.append(
                worker.optimum(inside, root.depth - 1, splits, least + slack + 1, least).tree
            )

    def _show_intervals(self, progress: Progress, intervals: OpenIntervals) -> None:
        if progress.is_shown and self._shared.root.is_started:
            slots = intervals.slots[: intervals.n_slots].copy()
            slots = slots[slots["status"] != FREE]
            n_left = (slots["high"] - slots["low"] - 1).sum()
            lower = int(slots["bound"].min(initial=self._shared.root.lower))
            self._show(progress, lower, self._is_proving * (1 - n_left / max(1, intervals.n_cuts)))

    def _show(self, progress: Progress, lower: int, share: float | None) -> None:
        root, unit = self._shared.root, self._encoded.family.unit
        best = min(root.cost, self._incumbent)
        lower = min(max(lower, self._early_bound), best)
        best, lower = best + self._encoded.fixed_cost, lower + self._encoded.fixed_cost
        progress.show(share, incumbent=best / unit, bound=lower / unit, gap=(best - lower) / unit)
