"""What an engine is given and what it gives back."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from joblib import cpu_count, effective_n_jobs

from optitrees.kernel import seconds_compiling
from optitrees.model.tree import Tree
from optitrees.problem.problem import Problem

Stop = Literal["time_limit", "interrupted"]


@dataclass(frozen=True)
class Settings:
    """How to search, as opposed to what to search for."""

    #: On the clock of `time.monotonic`.
    deadline: float = math.inf
    #: As the user gave it.
    n_jobs: int | None = None
    n_restarts: int = 100
    seed: int = 0
    formulation: str = "auto"
    verbose: bool = False
    compiled_before: float = field(default_factory=seconds_compiling)

    @property
    def n_threads(self) -> int:
        """Threads on this machine. Under a cluster, joblib counts the cores of all its machines."""
        if self.n_jobs is not None and self.n_jobs > 0:
            return int(self.n_jobs)
        return int(min(effective_n_jobs(self.n_jobs), cpu_count()))

    @property
    def seconds_left(self) -> float:
        """Compiling stops the clock, or a first fit would have no time left to find any tree."""
        grace = seconds_compiling() - self.compiled_before
        return max(0.0, self.deadline + grace - time.monotonic())

    def with_share_of_time(self, share: float) -> "Settings":
        """The settings for a stage that may use this share of the time left."""
        deadline = time.monotonic() + share * self.seconds_left
        return replace(self, deadline=deadline, compiled_before=seconds_compiling())


@dataclass(frozen=True)
class Restriction:
    """A bound that holds only within a family of trees, and the words that say which family."""

    lower_bound: float
    reason: str


@dataclass(frozen=True)
class Result:
    """An engine's best tree. It claims no status: that comes from scoring the tree again."""

    #: None if the engine stopped before it found a tree that meets the constraints.
    tree: Tree | None
    #: Holds for every tree that the problem allows.
    lower_bound: float = 0.0
    stop: Stop | None = None
    restriction: Restriction | None = None


class Engine(Protocol):
    """A module with these two functions."""

    def unsupported(self, problem: Problem) -> str | None:
        """What in the problem the engine cannot do, to follow "cannot handle"; None if nothing."""

    def solve(self, problem: Problem, incumbent: Tree | None, settings: Settings) -> Result:
        """Search, and return a tree that is no worse than the incumbent.

        Ctrl-C does not escape: it ends the search with ``stop="interrupted"``. An engine that
        finishes and has no tree that meets the constraints raises `InfeasibleError`.
        """
