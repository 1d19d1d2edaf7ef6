"""Quick searches before a proof that may be stopped, whose own bound stays low until late.

Each of them shows that no tree costs less than some share of the incumbent's cost.
"""

import math
import time
from collections.abc import Iterator

from optitrees.engines.exact.work_estimate import STEPS_A_SECOND, likely_work
from optitrees.problem.problem import Problem
from optitrees.runtime.settings import Settings

#: With no time limit, a user may be expected to stop a search after so many seconds; sooner if
#: they are watching its progress.
_PATIENCE, _PATIENCE_WATCHING = 600, 20
#: The shares that are always proven, if there is time. Deep searches begin with a small one.
_SHARES, _FIRST_DEEP_SHARE = (0.25, 0.5), 0.05
#: A user who watches the progress gets this one too.
_WATCHED_SHARE = 0.7
#: In the units of `_effort`, few proofs take less than this.
_EFFORT_OF_PROOF = 20
#: A search that does not end gives little, so each is planned for this part of the time left.
_PART_OF_TIME = 0.8
#: No search is planned to take more than this many times as long as the last.
_MOST_GROWTH = 12


def may_be_stopped(problem: Problem, settings: Settings, max_steps: int | None = None) -> bool:
    """Whether the proof may well not end, so that it pays to raise the bound early."""
    if problem.depth_limit < 3:
        return False
    seconds = min(settings.seconds_left, _PATIENCE_WATCHING if settings.verbose else _PATIENCE)
    return likely_work(problem) > min(
        seconds * STEPS_A_SECOND, math.inf if max_steps is None else max_steps
    )


def shares_to_prove(depth: int, settings: Settings) -> Iterator[float]:
    """The caller runs a search for each share before it asks for the next.

    If the time left is too short for the proof, the shares go as high as that time allows.
    """
    usual = [*[_FIRST_DEEP_SHARE] * (depth > 4), *_SHARES, *[_WATCHED_SHARE] * settings.verbose]
    share = usual[0]
    while True:
        start = time.monotonic()
        yield share
        seconds_an_effort = max(time.monotonic() - start, 1e-6) / _effort(share)
        effort_left = settings.seconds_left / seconds_an_effort
        if effort_left < _EFFORT_OF_PROOF * max(1, _effort(share)):
            most = min(_PART_OF_TIME * effort_left, _MOST_GROWTH * _effort(share))
            higher = [k / 100 for k in range(99, 0, -1) if _effort(k / 100) <= most]
        else:
            higher = usual
        if not (higher := [other for other in higher if other > share + 0.015]):
            return
        share = higher[0]


def _effort(share: float) -> float:
    """Roughly how the time of a search grows with the share that it proves."""
    return float(share / (1 - share) ** 1.5)
