"""Turn a problem into one whose trees the enumerator can list, or say why that cannot be done."""

from dataclasses import dataclass, replace

import numpy as np

from optitrees.engines import exact
from optitrees.engines.near_optimal.build import MOST_OBJECTIVE, Wish
from optitrees.engines.scan.axes import MAX_ENUMERATED_LEVELS, levels_present
from optitrees.fit.reduction import merged, reduce_problem
from optitrees.model.arrays import Ints
from optitrees.model.splits import Split, SubsetSplit, ThresholdSplit
from optitrees.model.tree import Leaf, Tree
from optitrees.model.warning import first_few
from optitrees.objectives.classification import Impurity
from optitrees.objectives.label_costs import LabelCosts
from optitrees.problem.dataset import Dataset
from optitrees.problem.many_levels import Pooling, pool_levels
from optitrees.problem.problem import Problem

#: Up to this many rows, merging equal ones saves less than counting plain rows as bits does.
_FEW_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Narrowed:
    """The user's objective is ``factor * objective of problem + offset``."""

    problem: Problem
    factor: float
    offset: float
    #: For each column of too many levels, the place of each level in the one order that is cut.
    orders: dict[int, Ints]

    def restore(self, tree: Tree) -> Tree:
        """The same tree, on the user's levels."""
        if not self.orders:
            return tree
        splits = tuple(split and self._on_places(split) for split in tree.splits)
        return Pooling(self.problem.dataset, self.orders).restore(replace(tree, splits=splits))

    @property
    def restriction(self) -> str | None:
        if not self.orders or not self.problem.depth_limit:
            return None
        names: list[object] = [self.problem.dataset.schema.names[j] for j in self.orders]
        return (
            f"A text column of more than {MAX_ENUMERATED_LEVELS} levels ({first_few(names)}) is "
            "cut in only one order of its levels. Group rare levels for a complete set."
        )

    def _on_places(self, split: Split) -> Split:
        if not isinstance(split, ThresholdSplit) or split.feature not in self.orders:
            return split
        places = np.flatnonzero(np.arange(self.orders[split.feature].max() + 1) <= split.threshold)
        return SubsetSplit(split.feature, frozenset(places.tolist()), split.missing_left)


def refuse_limits(problem: Problem) -> None:
    """These tie a tree's parts together, so that the parts' costs no longer simply add up."""
    most_features = min(problem.dataset.n_features, problem.split_limit)
    ways_out = {
        "split='hyperplane'. Use split='axis'": problem.hyperplanes,
        "monotonic_cst. Set it to None, or use a triage rule": problem.directions is not None,
        "min_recall. Use class_weight, or a triage rule": problem.min_recall is not None,
        "min_samples_arm. Use min_samples_leaf": problem.min_samples_class,
        "max_features_used. Use max_splits, or leave out columns with the set's `without`": (
            problem.max_features_used or most_features
        )
        < most_features,
        f"{problem.objective.description} for over two classes. Use the default criterion": (
            isinstance(problem.objective, Impurity) and problem.dataset.n_classes > 2
        ),
    }
    for way_out, applies in ways_out.items():
        if applies:
            raise ValueError(f"near_optimal_trees cannot serve a model with {way_out}.")


def narrowed(problem: Problem, wish: Wish, pools_levels: bool, own: Tree | None) -> Narrowed:
    """`own` is the tree of the user's model, if it has one."""
    orders = _orders(problem, pools_levels, own)
    if orders:
        problem = replace(problem, dataset=_with_ordered_levels(problem.dataset, orders))
    factor, offset = 1.0, 0.0
    if isinstance(problem.objective, LabelCosts):
        # Without a leaf size, people to whom all arms are alike would be dropped.
        least = problem.min_samples_leaf
        reduction = reduce_problem(replace(problem, min_samples_leaf=max(least, 2)))
        reduced = reduction.problem
        if not reduction.factor and (wish.keeps_idle or problem.fixed_top):
            raise ValueError(
                "One arm is best for everyone, so no split is of use. Leave out idle_splits and "
                "fixed_splits."
            )
        complexity = reduction.complexity(problem.complexity)
        factor, offset = reduction.factor, reduction.offset
        least = reduced.min_samples_leaf if least > 1 else 1
        problem = replace(reduced, complexity=complexity, min_samples_leaf=least)
    if problem.dataset.n_rows > _FEW_ROWS:
        problem = merged(problem)
    if reason := exact.unsupported(replace(problem, fixed_top=None)):
        raise ValueError(f"near_optimal_trees cannot serve {reason}. Use fewer rows or columns.")
    n_fixed = Tree.from_node(problem.fixed_top or Leaf()).n_splits
    highest = (
        problem.single_leaf_loss + n_fixed * problem.complexity + wish.tolerance / (factor or 1)
    )
    if highest > MOST_OBJECTIVE:
        raise ValueError(
            f"The set would reach an objective of {highest:.3g}, where a tree without any split "
            f"has {problem.single_leaf_loss:.3g}. Lower tolerance or complexity."
        )
    return Narrowed(problem, factor, offset, orders)


def _orders(problem: Problem, pools_levels: bool, own: Tree | None) -> dict[int, Ints]:
    data, objective = problem.dataset, problem.objective
    crowded = [
        j
        for j in np.flatnonzero(
            data.is_categorical & (data.n_values >= MAX_ENUMERATED_LEVELS)
        ).tolist()
        if len(levels_present(data, j)) > MAX_ENUMERATED_LEVELS
    ]
    if fixed := Tree.from_node(problem.fixed_top or Leaf()).features_used.intersection(crowded):
        raise ValueError(
            f"near_optimal_trees cannot keep a fixed split of {data.schema.names[min(fixed)]!r}, "
            f"which has more than {MAX_ENUMERATED_LEVELS} levels. Group its rare levels."
        )
    if not crowded:
        return {}
    pooling = pool_levels(data, objective) if pools_levels else Pooling(data, {})
    orders = {}
    for j in crowded:
        groups = pooling.groups.get(j, np.arange(data.n_values[j]))
        asked = [s for s in (own.splits if own else ()) if isinstance(s, SubsetSplit)]
        orders[j] = _order_of_levels(problem, j, groups, [s for s in asked if s.feature == j])
    return orders


def _order_of_levels(
    problem: Problem, feature: int, groups: Ints, asked: list[SubsetSplit]
) -> Ints:
    """Each level's place. The levels of a group share one.

    The order is by the mean of the first outcome, which for classes is the commonest one's share.
    But the subsets that the model's own tree asks about come before that, so that it can be cut.
    """
    data, n_groups = problem.dataset, groups.max() + 1
    of_row = np.append(groups, n_groups)[data.ranks[feature]]
    weights = np.bincount(of_row, data.weight, n_groups + 1)[:-1] + 1e-300
    outcomes = data.weight * problem.objective.outcomes(data)[:, 0]
    totals = np.bincount(of_row, outcomes, n_groups + 1)[:-1]
    keys = [totals / weights]
    for split in reversed(asked):
        side = np.isin(np.arange(n_groups), groups[list(split.levels)]).astype(np.intp)
        keys.append((np.bincount(side, totals) / (np.bincount(side, weights) + 1e-300))[side])
    return np.asarray(np.lexsort(keys).argsort()[groups])


def _with_ordered_levels(data: Dataset, orders: dict[int, Ints]) -> Dataset:
    data = data.regrouped(orders)
    columns = tuple(
        replace(column, ordered=True) if j in orders else column
        for j, column in enumerate(data.schema.columns)
    )
    return replace(data, schema=replace(data.schema, columns=columns))
