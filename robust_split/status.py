"""How a solve ends: with a proof, at its deadline, at Ctrl-C, or with an error."""

import math
import time
from typing import Literal, TypeAlias

Status: TypeAlias = Literal["optimal", "time_limit", "interrupted"]

TOLERANCE = 1e-7
"""The largest relative gap that counts as a proof."""


class SolverError(RuntimeError):
    """A solver failed, or its answer could not be proven optimal.

    Examples
    --------
    >>> from robust_split import SolverError
    >>> issubclass(SolverError, RuntimeError)
    True
    """


class Deadline:
    """A moment `seconds` from now, or never."""

    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    def remaining(self) -> float:
        """Seconds left, never negative."""
        return max(self._end - time.monotonic(), 0.0)

    def passed(self) -> bool:
        """Whether the time is up."""
        return self.remaining() == 0.0
