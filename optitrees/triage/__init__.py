"""Triage rules: the fewest false alarms under a floor on sensitivity, and their evaluation."""

from optitrees.triage.classifier import TriageRuleClassifier
from optitrees.triage.comparison import CartComparison, compare_with_cart
from optitrees.triage.evaluation import RuleEvaluation, evaluate_rule

__all__ = [
    "CartComparison",
    "RuleEvaluation",
    "TriageRuleClassifier",
    "compare_with_cart",
    "evaluate_rule",
]
