"""Optimal decision trees."""

from optitrees.classifier import OptimalTreeClassifier
from optitrees.problem.problem import InfeasibleError

__all__ = ["InfeasibleError", "OptimalTreeClassifier"]
