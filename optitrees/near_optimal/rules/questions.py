"""The questions that a rule may ask, as a table of their answers, and a limit on the work."""

from dataclasses import dataclass

import numpy as np

from optitrees.engines.scan.axes import Axis, axes_of
from optitrees.model.arrays import Floats, Ints
from optitrees.model.splits import Split
from optitrees.problem.dataset import Dataset
from optitrees.runtime.settings import Settings
from optitrees.triage.task import Task

#: The table has at most about so many cells. Beyond that, each axis keeps some of its cuts.
_MOST_CELLS = 10**7
#: What a step costs whatever its size, in cells.
_STEP = 30_000


class TooMuchWork(Exception):
    """An enumeration would take too long."""


class Budget:
    """Work is counted, so that without a time limit the result does not depend on the machine."""

    def __init__(self, cells: float, settings: Settings) -> None:
        self.cells, self._settings = cells, settings

    def spend(self, cells: float) -> None:
        self._settings.check_time()
        self.cells -= cells + _STEP
        if self.cells < 0:
            raise TooMuchWork


@dataclass(frozen=True, eq=False)
class Questions:
    data: Dataset
    cuts: list[tuple[Axis, int]]
    features: Ints
    #: (questions, rows). 1 where a row goes left.
    left: Floats
    #: For each row, its weight as a case and as a control.
    cases: Floats
    controls: Floats
    is_all: bool

    @classmethod
    def of(cls, task: Task, features: list[int]) -> "Questions":
        data = task.data
        axes = [axis for feature in features for axis in axes_of(data, feature)]
        places = [axis.sort(data)[1] for axis in axes]
        ends = [np.unique(own)[:-1] for own in places]
        is_all = sum(map(len, ends)) * data.n_rows <= _MOST_CELLS
        if not is_all:
            most = max(1, _MOST_CELLS // (data.n_rows * len(axes)))
            ends = [own[len(own) // (most + 1) :: len(own) // (most + 1) + 1] for own in ends]
        cuts = [(axis, int(p)) for axis, own in zip(axes, ends, strict=True) for p in own]
        sides = [own <= at[:, None] for own, at in zip(places, ends, strict=True)]
        left = np.vstack([np.empty((0, data.n_rows)), *sides])
        weight = data.sample_weight
        asked = np.array([axis.feature for axis, _ in cuts], np.int64)
        return cls(data, cuts, asked, left, weight * task.is_case, weight * ~task.is_case, is_all)

    def split(self, index: int) -> Split:
        axis, place = self.cuts[index]
        return axis.split(self.data, place)
