"""How often the trees of a set ask each column, and how often they agree on each row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from optitrees.engines.near_optimal.build import ROUNDING
from optitrees.model.arrays import Floats
from optitrees.model.tree import Tree
from optitrees.near_optimal.members import Members
from optitrees.problem.verdict import TOLERANCE

#: A set of up to so many trees is gone through. Of a larger one, so many are drawn.
PANEL = 1000
#: The steps of counting that exact shares may take in all, which is some seconds.
_MOST_WORK = 3 * 10**8
_DRAWS_FOR_SHARES = 4000
#: Numbers agree if they differ by no more than this share of the best tree's standard deviation.
_CLOSE = 0.25


class Panel(NamedTuple):
    """Fitted trees that stand for a set."""

    models: list[Any]
    is_whole: bool


def panel_of(members: Members) -> Panel:
    is_whole = members.census.count_range[1] <= PANEL
    trees = _all_or_drawn(members, is_whole, PANEL)
    return Panel([members.source.estimator(tree) for tree in trees], is_whole)


def column_usage(members: Members) -> pd.DataFrame:
    source, best = members.source, members.first
    names = source.problem.dataset.schema.names
    objectives = np.full(len(names), source.problem.evaluate(best) if best else np.nan)
    needed = pd.array([False] * len(names), "boolean")
    is_in_all = np.zeros(len(names), np.bool_)
    for feature in best.features_used if best else ():
        if other := members.without(feature).first:
            objectives[feature] = source.problem.evaluate(other)
        else:
            is_in_all[feature] = True
            needed[feature], objectives[feature] = _is_needed(members, feature)
    if (extent := source.extent).shortfall:
        # A better tree that was not found would lower the cap, and push these trees out of the set.
        is_member = objectives <= extent.lower_bound + extent.tolerance + TOLERANCE
        is_member[list(members.selection.forbidden)] = True
        needed[~is_member & ~needed.to_numpy(np.bool_, na_value=False)] = None
    shares, is_exact = _shares(members, len(names)) if best else (np.zeros(len(names)), True)
    table = pd.DataFrame(
        {
            "share": shares,
            "needed": needed,
            "objective_without": objectives,
            "share_is_exact": is_exact | is_in_all,
        },
        pd.Index(names, name="column"),
    )
    return table.sort_values("share", ascending=False, kind="stable")


def _is_needed(members: Members, feature: int) -> tuple[bool | None, float]:
    """For a column that all the trees found ask: whether all trees do, and the best without it."""
    selection, extent = members.selection, members.source.extent
    if extent.shortfall is None or feature in selection.required:
        return True, np.nan
    least = members.source.least_without(selection.forbidden | {feature})
    if least is not None and least > extent.best_objective + extent.tolerance + ROUNDING:
        return True, np.nan
    return (None, np.nan) if least is None or selection.required else (False, least)


def _shares(members: Members, n_features: int) -> tuple[Floats, Any]:
    """The share of the trees that ask each column, and whether each is exact."""
    (low, high), shares = members.census.count_range, np.zeros(n_features)
    features = sorted(members.selection.features_in_reach())
    if low == high and members.census.work * len(features) <= _MOST_WORK:
        ranges = [members.without(feature).census.count_range for feature in features]
        if all(least == most for least, most in ranges):
            shares[features] = [(high - others) / high for others, _ in ranges]
            return shares, True
    is_whole = high <= _DRAWS_FOR_SHARES
    trees = _all_or_drawn(members, is_whole, _DRAWS_FOR_SHARES)
    for tree in trees:
        shares[list(tree.features_used)] += 1
    return shares / len(trees), is_whole | ~np.isin(np.arange(n_features), features)


def _all_or_drawn(members: Members, is_whole: bool, n_draws: int) -> list[Tree]:
    if is_whole:
        return [members.source.tree(shape) for shape in members.census.listed()]
    return members.drawn(n_draws, np.random.default_rng(0))


def agreement(best: Any, panel: Panel, table: Any, within: float | None) -> pd.Series:
    models: Sequence[Any] = [best, *panel.models]
    matrix = best.schema_.encode(table, set().union(*(m.tree_.features_used for m in models)))
    if not _predicts_numbers(best) and within is not None:
        raise ValueError("within is for trees that predict numbers. Leave it out for labels.")
    if within is None:
        within = _CLOSE * _spread(best) if _predicts_numbers(best) else 0
    own, n_agreeing = _answers(best)[best.tree_.apply(matrix)], np.zeros(len(matrix))
    for model in panel.models:
        gaps = abs(_answers(model)[model.tree_.apply(matrix)] - own)
        n_agreeing += gaps <= within + 1e-12 * abs(own)
    name = "agreement" if panel.is_whole else "estimated_agreement"
    return pd.Series(n_agreeing / len(panel.models), getattr(table, "index", None), name=name)


def _predicts_numbers(model: Any) -> bool:
    return model._task in ("regression", "survival")


def _answers(model: Any) -> Floats:
    tree = model.tree_
    return np.asarray(tree.statistics.values[:, 0] if _predicts_numbers(model) else tree.labels)


def _spread(model: Any) -> float:
    """The standard deviation of a tree's predictions for the training rows."""
    leaves = model.tree_.leaves
    values, weights = _answers(model)[leaves], model.tree_.weights[leaves].sum(axis=1)
    deviations = values - np.average(values, weights=weights)
    return float(np.sqrt(np.average(deviations**2, weights=weights)))
