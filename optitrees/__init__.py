"""Optimal decision trees."""

from optitrees.classifier import OptimalTreeClassifier
from optitrees.hardest import explain_hardest
from optitrees.loading import load
from optitrees.problem.problem import InfeasibleError
from optitrees.triage import TriageRuleClassifier, compare_with_cart, evaluate_rule

__all__ = [
    "InfeasibleError",
    "OptimalTreeClassifier",
    "TriageRuleClassifier",
    "compare_with_cart",
    "evaluate_rule",
    "explain_hardest",
    "load",
]
