"""Write a model to a file, for a user who has another solver."""

import os
from pathlib import Path

from optitrees.engines.mio.model import Model, unsupported
from optitrees.engines.mio.pyomo_model import to_pyomo
from optitrees.problem.problem import Problem

_FORMATS = {".lp": "lp", ".mps": "mps"}


def check_writable(problem: Problem, path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise ValueError(f"The path must end in .lp or .mps, but it is {os.fspath(path)!r}.")
    if reason := unsupported(problem):
        raise ValueError(f"write_model cannot handle {reason}.")


def write_model(problem: Problem, path: str | os.PathLike[str], formulation: str) -> None:
    """Write what passes `check_writable`. The file's objective is the problem's."""
    model = Model.build(problem, formulation, whole=False)
    written, _ = to_pyomo(model.program, model.skeleton.costs.scale)
    target = Path(path).expanduser()
    kind = _FORMATS[target.suffix.lower()]
    written.write(str(target), format=kind, io_options={"symbolic_solver_labels": True})
