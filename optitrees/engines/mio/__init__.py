"""Optimal trees as mixed-integer programs, for HiGHS, CP-SAT or a solver of the user's own."""
