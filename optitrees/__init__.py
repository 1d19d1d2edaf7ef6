"""Optimal decision trees."""

from optitrees.classifier import OptimalTreeClassifier
from optitrees.loading import load
from optitrees.problem.problem import InfeasibleError

__all__ = ["InfeasibleError", "OptimalTreeClassifier", "load"]
