"""Run restarts side by side, in threads or on a cluster, until a deadline or Ctrl-C."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from tqdm import tqdm

from optitrees.model.tree import Tree
from optitrees.problem.engine import Settings, Stop

Outcome = TypeVar("Outcome")
#: Seconds between two looks at the clock. Windows delivers Ctrl-C only between two waits.
POLL = 0.05


class Candidate(NamedTuple):
    #: Infinite if the tree breaks a constraint.
    objective: float
    tree: Tree


class Halt:
    """Tells running jobs to return what they have. Kernels poll `flag[0]`, without the GIL."""

    def __init__(self) -> None:
        self.flag = np.zeros(1, np.int64)

    def __call__(self) -> bool:
        return bool(self.flag[0])

    def set(self) -> None:
        self.flag[0] = 1


Job = Callable[[int, np.random.Generator, Halt], Outcome]
#: The arrays that are on the cluster: for the `id` of each, the array and its Dask future.
Sent = dict[int, tuple[Any, Any]]
_sent: ContextVar[Sent] = ContextVar("sent")


@contextlib.contextmanager
def sending_once() -> Iterator[None]:
    """Within this, an array that one batch has sent to a cluster stays there for the next."""
    token = _sent.set({})
    try:
        yield
    finally:
        _sent.reset(token)


@dataclass(frozen=True)
class Batch(Generic[Outcome]):
    #: In the order of the restarts. After a stop some are missing, but never the first.
    results: list[Outcome]
    stop: Stop | None


def run_restarts(job: Job[Outcome], settings: Settings, title: str = "Restarts") -> Batch[Outcome]:
    """Call ``job(index, rng, halt)`` for each restart.

    A restart's random numbers depend on the seed and its index alone, and not on where it runs.
    """
    done: dict[int, Outcome] = {}
    bar = tqdm(desc=title, total=settings.n_restarts, leave=False) if settings.verbose else None

    def record(index: int, outcome: Outcome) -> None:
        done[index] = outcome
        if bar is not None:
            bar.update()

    try:
        stop = _run(job, settings, record)
        if 0 not in done:  # stopped before it began, or before a cluster answered
            halt = Halt()
            halt.set()
            record(0, job(0, spawn(settings.seed, 0), halt))
    finally:
        if bar is not None:
            bar.close()
    return Batch([done[index] for index in sorted(done)], stop)


def spawn(seed: int, index: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index,)))


def _run(
    job: Job[Outcome], settings: Settings, record: Callable[[int, Outcome], None]
) -> Stop | None:
    client = getattr(get_active_backend()[0], "client", None)  # only Dask's backend has one
    if client is None:
        return _run_in_threads(job, settings, record)
    from optitrees.engines.local_search import cluster

    if cluster.is_on_worker():  # jobs that waited for jobs could fill the cluster and never end
        return _run_in_threads(job, replace(settings, n_jobs=1), record)
    return cluster.run_on_cluster(client, _sent.get({}), job, settings, record)


def _run_in_threads(
    job: Job[Outcome], settings: Settings, record: Callable[[int, Outcome], None]
) -> Stop | None:
    """The calling thread only watches, so it sees the deadline and Ctrl-C at once."""
    halt, lock = Halt(), threading.Lock()

    def work(indices: Iterator[int]) -> None:
        with lock:  # until all threads are started: a busy one would hold up the start of the next
            pass
        for index in indices:
            if index and halt():
                return
            outcome = job(index, spawn(settings.seed, index), halt)
            with lock:
                record(index, outcome)

    indices = iter(range(settings.n_restarts))
    n_threads = max(1, min(effective_n_jobs(settings.n_jobs), settings.n_restarts))
    stop: Stop | None = None
    workers = []
    with ThreadPoolExecutor(n_threads, "optitrees") as pool:
        try:
            with lock:
                workers += [pool.submit(work, indices) for _ in range(n_threads)]
            while stop is None:
                ended, running = wait(workers, min(POLL, settings.seconds_left), "FIRST_EXCEPTION")
                if not running or any(worker.exception() for worker in ended):
                    break
                stop = None if settings.seconds_left else "time_limit"
        except KeyboardInterrupt:
            stop = "interrupted"
        finally:
            halt.set()
    for worker in workers:
        worker.result()
    return stop
