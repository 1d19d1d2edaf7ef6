"""The search from the root: its threads, its deadline, Ctrl-C and its progress."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np
from joblib import effective_n_jobs

from optitrees.engines.exact import frontier as front
from optitrees.engines.exact.worker import Choice, Memory, Outcome, Worker
from optitrees.engines.scan.intervals import HIGH, LOW
from optitrees.engines.scan.rows import restrict
from optitrees.engines.scan.space import Plan, Space
from optitrees.problem.engine import Settings, Stop

T = TypeVar("T")
_POLL = 0.1


class Search:
    """Kernels run in other threads, so that this one is free to see a deadline or Ctrl-C."""

    def __init__(self, space: Space, settings: Settings) -> None:
        self.space, self.settings = space, settings
        self.stop: Stop | None = None
        self._report: Callable[[], None] = lambda: None

    def run(self, depth: int, budget: int, cap: int) -> Outcome:
        """The best tree that costs less than `cap`, and a bound on all trees, that one included."""
        if depth <= 2:
            (found,) = self._in_threads([lambda: self.space.best_of_depth_two(budget, cap)])
            outcome = Outcome(*found)
            return outcome if self.stop else outcome._replace(lower=min(cap, outcome.cost))
        space, n_threads = self.space, min(effective_n_jobs(self.settings.n_jobs), 256)
        least, most = front.shares(depth, budget)
        frontier = front.empty_frontier(len(space.axes), most - least + 1, n_threads)
        known = np.zeros(len(space.axes), np.int64)
        memory: Memory = {}
        workers = [Worker(space, memory) for _ in range(n_threads)]
        front.open_frontier(space.rules, space.rows, frontier, (least, most), cap, 0, known)
        frontier.state[front.RANKED] = 1
        jobs = [functools.partial(worker.work, space.rows, frontier, depth) for worker in workers]
        with self._progress(frontier, cap):
            choice = min(self._in_threads(jobs), key=lambda choice: (choice.cost, choice.key))
        cost = int(frontier.state[front.BEST])
        if self.stop:
            return Outcome(int(frontier.state[front.LOWER]), cost, choice.plan)
        return Outcome(min(cap, cost), cost, self._canonical(workers, choice, depth))

    def _canonical(self, workers: list[Worker], choice: Choice, depth: int) -> Plan:
        """Solve the winning cut again from nothing.

        Which of several equally good subtrees a thread met first depends on what the others had
        found by then. The winning cut and its cost do not.
        """
        plan, rules = choice.plan, self.space.rules
        if plan is None:
            return None

        def solve_sides(worker: Worker, sides: range) -> list[Plan]:
            plans, child = [], worker.desk(depth).child
            for side in sides:
                worker.memory = {}
                restrict(rules, self.space.rows, plan.axis, choice.cut, side, child)
                known, cap = np.zeros(len(self.space.axes), np.int64), choice.costs[side] + 1
                outcome = worker.solve(
                    child, depth - 1, choice.budgets[side], cap, 0, known, frozenset()
                )
                plans.append(outcome.plan)
            return plans

        jobs = [
            functools.partial(solve_sides, w, range(k, 2, len(workers)))
            for k, w in enumerate(workers[:2])
        ]
        left, right = (side for sides in self._in_threads(jobs) for side in sides)
        return plan if self.stop else plan._replace(left=left, right=right)

    def _in_threads(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        with ThreadPoolExecutor(len(jobs)) as pool:
            try:
                futures = [pool.submit(job) for job in jobs]
                while self._wait(futures):
                    self._report()
                return [future.result() for future in futures]
            except BaseException:
                self.space.rules.stop[0] = 1  # or leaving the pool would wait for the whole search
                raise

    def _wait(self, futures: list[Future[Any]]) -> bool:
        """Wait a moment. Return whether any thread is still at work and none has failed."""
        try:
            if not (self.stop or self.settings.seconds_left):
                self.stop, self.space.rules.stop[0] = "time_limit", 1
            timeout = _POLL if self.stop else min(_POLL, self.settings.seconds_left)
            done, busy = wait(futures, timeout, FIRST_EXCEPTION)
        except KeyboardInterrupt:
            self.stop, self.space.rules.stop[0] = "interrupted", 1
            return True
        for future in done:
            future.result()
        return bool(busy)

    @contextlib.contextmanager
    def _progress(self, frontier: front.Frontier, cap: int) -> Iterator[None]:
        if not self.settings.verbose:
            yield
            return
        from tqdm import tqdm

        state, unit = frontier.state, self.space.unit
        layout = "{l_bar}{bar}| {elapsed}{postfix}"
        with tqdm(
            total=int(state[front.N_CUTS]), desc="Root splits settled", bar_format=layout
        ) as bar:

            def report() -> None:
                slots = frontier.slots[: state[front.N_SLOTS]].copy()
                slots = slots[slots[:, front.STATUS] != front.FREE]
                best = min(cap, state[front.BEST])
                bound = slots[:, front.BOUND].min(initial=state[front.LOWER] if self.stop else best)
                if not self.stop:
                    bar.n = bar.total - int((slots[:, HIGH] - slots[:, LOW] - 1).sum())
                bar.set_postfix(incumbent=best / unit, bound=min(bound, best) / unit)

            self._report = report
            yield
            report()
        self._report = lambda: None
