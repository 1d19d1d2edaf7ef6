"""What the exact search can do, and what it can prove."""

import math

import numpy as np

from optitrees.engines.exact import boxes
from optitrees.engines.scan.axes import MAX_ENUMERATED_LEVELS, count_all_axes, levels_present
from optitrees.engines.scan.encoded import FAMILIES
from optitrees.engines.scan.rows import MAX_CLASSES, MAX_ROWS
from optitrees.objectives.base import Scorer
from optitrees.problem.problem import Problem
from optitrees.problem.support import Support

_MOST_GIGABYTES = 8
_FEW_SPLITS = 15
#: `max_features_used` is supported only where it cannot bind.
_SUPPORT = Support(
    frozenset(FAMILIES),
    frozenset(
        {
            "complexity",
            "min_samples_leaf",
            "max_splits",
            "max_features_used",
            "max_hyperplane_features",
        }
    ),
)


def unsupported(problem: Problem) -> str | None:
    data = problem.dataset
    if reason := _SUPPORT.refusal(problem):
        return reason
    if problem.objective.scorer is not Scorer.ERRORS and data.n_classes > 2:
        return f"{problem.objective.description} with more than two classes"
    if (problem.max_features_used or math.inf) < min(data.n_features, problem.split_limit):
        return "max_features_used"
    if data.n_rows > MAX_ROWS or data.n_classes > MAX_CLASSES:
        return f"more than {MAX_ROWS:,} rows or {MAX_CLASSES:,} classes"
    if (gigabytes := bytes_needed(problem) / 1e9) > _MOST_GIGABYTES:
        return f"this table at this depth, which needs {gigabytes:.0f} GB of memory in each thread"
    return None


def restriction(problem: Problem) -> str | None:
    """Why a finished search is no proof; None if it is one."""
    data = problem.dataset
    # With two classes or none, the best single split is a cut of the levels in one order.
    one_easy_split = (
        problem.depth_limit == 1 and data.n_classes <= 2 and problem.min_samples_leaf == 1
    )
    if problem.depth_limit == 0 or one_easy_split:
        return None
    crowded = [
        column.name
        for feature, column in enumerate(data.schema.columns)
        if len(column.levels) >= MAX_ENUMERATED_LEVELS
        and not column.ordered
        and len(levels_present(data, feature)) > MAX_ENUMERATED_LEVELS
    ]
    if not crowded:
        return None
    order = "class share" if data.n_classes > 1 else "their own prediction"
    return (
        f"every subset of levels is searched only up to {MAX_ENUMERATED_LEVELS} levels, missing "
        f"included, and {', '.join(map(repr, crowded))} has more. The proof covers only splits of "
        f"those levels in order of {order}. Group rare levels for a full proof."
    )


def split_budget(problem: Problem) -> int:
    """The splits that the search shares out between subtrees.

    Each way to share them is searched apart, and a full tree has only one. So a limit that follows
    from the rows and the leaf size alone is left out, unless it is low enough to tighten bounds.
    """
    full = int(2**problem.depth_limit) - 1
    asked_for = problem.max_splits is not None and problem.max_splits < full
    return problem.split_limit if asked_for or problem.split_limit <= _FEW_SPLITS else full


def bytes_needed(problem: Problem) -> float:
    """The working memory of one thread, without the cache."""
    data, depth = problem.dataset, problem.depth_limit
    n_axes, n_levels = int(count_all_axes(data).sum()), max(0, depth - 2)
    rows = 24 * n_axes * (1 + n_levels) + 32 * data.n_features
    known = 16 * n_levels * int(count_all_axes(data) @ np.minimum(data.n_values + 2, data.n_rows))
    pairs = 128 * data.n_classes**2 * data.is_categorical.any()
    budget = split_budget(problem)
    n_shares = min(budget, 2**depth - budget)
    child_bounds = (16 * n_axes + 100) * n_axes * n_shares * n_levels
    solved_boxes = boxes.MAX_BYTES * max(0, n_levels - 1)
    return float(rows * data.n_rows + known + pairs + child_bounds + solved_boxes)
