"""Optimal trees as mixed-integer programs, for HiGHS, CP-SAT or a solver of the user's own."""

from optitrees.engines.mio.files import write_model

__all__ = ["write_model"]
