"""Triage rules: the fewest false alarms under a floor on sensitivity, and their evaluation."""

from optitrees.triage.evaluation import RuleEvaluation, evaluate_rule

__all__ = ["RuleEvaluation", "evaluate_rule"]
