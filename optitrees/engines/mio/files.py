"""Write a model to a file, for a user who has another solver."""

import os
from pathlib import Path

from optitrees.engines.mio.model import Model, unsupported
from optitrees.problem.problem import Problem


def write_model(problem: Problem, path: str | os.PathLike[str], formulation: str = "auto") -> None:
    """Write LP or MPS, as the path's suffix says. The file's objective is the problem's."""
    from optitrees.engines.mio.pyomo_model import to_pyomo  # Pyomo loads on first use

    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("lp", "mps"):
        raise ValueError(f"The path must end in .lp or .mps, but it is {os.fspath(path)!r}.")
    if reason := unsupported(problem):
        raise ValueError(f"write_model cannot handle {reason}.")
    model = Model.build(problem, formulation, whole=False)
    written, _ = to_pyomo(model.program, model.skeleton.costs.scale)
    written.write(os.fspath(path), format=kind, io_options={"symbolic_solver_labels": True})
