"""Optimal decision trees."""

from optitrees.classifier import OptimalTreeClassifier
from optitrees.hardest import explain_hardest
from optitrees.loading import load
from optitrees.model.warning import TableWarning
from optitrees.near_optimal import near_optimal_trees
from optitrees.policy import OptimalPolicyTree, estimate_rewards, evaluate_policy
from optitrees.problem.problem import InfeasibleError
from optitrees.regression import OptimalTreeRegressor
from optitrees.survival import OptimalSurvivalTree
from optitrees.triage import TriageRuleClassifier, compare_with_cart, evaluate_rule
from optitrees.validation import validate_rule

__all__ = [
    "InfeasibleError",
    "OptimalPolicyTree",
    "OptimalSurvivalTree",
    "OptimalTreeClassifier",
    "OptimalTreeRegressor",
    "TableWarning",
    "TriageRuleClassifier",
    "compare_with_cart",
    "estimate_rewards",
    "evaluate_policy",
    "evaluate_rule",
    "explain_hardest",
    "load",
    "near_optimal_trees",
    "validate_rule",
]
