"""Find the rules that meet a triage rule's floor and are nearly the most specific."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from optitrees.engines.near_optimal.build import ROUNDING, Wish
from optitrees.engines.near_optimal.forest import Forest
from optitrees.engines.near_optimal.graph import Shape
from optitrees.engines.scan.axes import MAX_ENUMERATED_LEVELS, levels_present
from optitrees.export import wording
from optitrees.model.arrays import Bools, Floats
from optitrees.model.tree import Tree
from optitrees.near_optimal.own_fit import Rows, fitted_copy, is_fitted_to, warn_unless_same_fit
from optitrees.near_optimal.rules import nearby
from optitrees.near_optimal.rules.collection import Collection
from optitrees.near_optimal.rules.lists import all_lists
from optitrees.near_optimal.rules.questions import Budget, Questions, TooMuchWork
from optitrees.near_optimal.rules.trees import all_trees
from optitrees.near_optimal.source import Extent
from optitrees.problem.dataset import Dataset
from optitrees.problem.engine import Result
from optitrees.problem.fingerprint import fingerprint
from optitrees.problem.problem import Problem
from optitrees.runtime.settings import Settings
from optitrees.runtime.stop import StopFlag
from optitrees.triage.fit import Fit
from optitrees.triage.options import MIN_POSITIVES_LEAF, Options
from optitrees.triage.task import Rule, Task, recounted

#: The cells that an enumeration may read, which takes some seconds, and the rules that it may list.
_MOST_CELLS, _MOST_RULES = 6e9, 3000
#: Checking a listed rule takes about as long as reading so many cells.
_CELLS_A_RULE = 100_000
_STOPS = {
    "time_limit": "The search reached time_limit. Allow more time.",
    "interrupted": "The search was interrupted.",
}
_TOO_MANY = (
    "The rules are too many to try them all. For a complete set, set thresholds, or lower "
    "max_splits, max_depth or tolerance."
)


@dataclass(frozen=True, eq=False)
class RuleSource:
    """See `Source`. Its trees are finished rules already."""

    model: Any
    task: Task
    options: Options
    classes: NDArray[Any]
    record: dict[str, Any]
    forest: Forest
    result: Result
    extent: Extent

    @property
    def problem(self) -> Problem:
        return self.task.problem

    @property
    def summed(self) -> Dataset:
        return self.task.data

    def tree(self, shape: Shape) -> Tree:
        return Tree.from_node(self.forest.splits.node(shape))

    def pruned(self, tree: Tree) -> Tree:
        return tree

    def estimator(self, tree: Tree) -> Any:
        task, model = self.task, clone(self.model).set_params(confidence=None)
        rule = Rule.of(recounted(task.data, tree), task.positive)
        solver = "local_search" if self.extent.shortfall else "exact"
        fit = Fit(
            replace(task, floor=float(model.min_sensitivity)),
            rule,
            [rule],
            self.result,
            solver,
            task.n_cases,
        )
        model._take(fit, self.options, self.classes, self.record)
        if model.status_ == "heuristic" and self.result.lower_bound:
            model.status_ = "within_gap"
        return model

    def least_without(self, features: frozenset[int]) -> float | None:
        return None

    def admits(self, tree: Tree, sums: Floats, counts: Floats) -> Bools:
        task, leaves = self.task, tree.leaves
        if task.shape == "tree" and task.direction.any():  # A moved threshold could break these.
            return np.zeros(len(sums), np.bool_)
        is_flag, has_rows = tree.labels[leaves] == task.positive, tree.counts[leaves].any(axis=1)
        alarms = sums[:, is_flag, 1 - task.positive].sum(axis=1) / task.controls
        highest = self.extent.best_objective + self.extent.tolerance + ROUNDING
        is_kept = counts[:, has_rows].sum(axis=2) >= task.limits.min_samples_leaf
        has_cases = counts[:, is_flag & has_rows, task.positive] >= task.min_cases
        missed = sums[:, ~is_flag, task.positive].sum(axis=1)
        fits = (alarms + task.complexity * tree.n_terms <= highest) & (missed <= task.allowed)
        return np.asarray(fits & is_kept.all(axis=1) & has_cases.all(axis=1))


def find_rules(model: Any, rows: Rows, wish: Wish, settings: Settings) -> RuleSource:
    if model.split != "axis" or model.criterion != "misclassification":
        raise ValueError(
            "near_optimal_trees serves a triage rule only with split='axis' and the default "
            "criterion. For risk trees, pass OptimalTreeClassifier(criterion='entropy')."
        )
    if wish.keeps_idle:
        raise ValueError(
            "Triage rules are listed without useless questions. Leave out idle_splits."
        )
    task, options, classes = model._pose(*rows)
    stop_flag = StopFlag()
    is_own = is_fitted_to(model, task.data.schema) and model.pos_label_ == classes[task.positive]
    fitted = model if is_own else fitted_copy(model, rows, settings, stop_flag)
    own = Rule.of(recounted(task.data, fitted.tree_), task.positive)
    figures = fitted.sensitivity_, fitted.specificity_
    warn_unless_same_fit(model, is_own and np.allclose(figures, (own.sensitivity, own.specificity)))
    task = _as_fitted(task, options, fitted, own)
    found = Collection(task, wish.tolerance)
    found.keep(task.flag_all())
    if fitted.shape_ == task.shape:
        found.add(own.tree)
    shortfall: str | None = None
    with stop_flag.catching():
        if not stop_flag.is_set():
            shortfall = _search(found, options, settings)
    shortfall = _STOPS[stop_flag.reason] if stop_flag.reason else shortfall
    rules = found.rules()
    objectives = [task.cost(rule)[0] for rule in rules]
    forest = Forest.of_trees(task.data, task.limits.objective, [r.tree for r in rules], objectives)
    remark = _remark(task, options, model, is_own)
    extent = Extent(wish.tolerance, objectives[0], shortfall, kind="rule", remark=remark)
    extent = extent._replace(complete_within=0.0) if shortfall else extent
    extent = extent._replace(own_objective=task.cost(own)[0]) if is_own else extent
    extent = extent._replace(is_interrupted=stop_flag.reason == "interrupted")
    # A bound must hold for every rule that the parameters allow.
    is_bound = not shortfall and len(options.shapes) == 1 and task.floor == model.min_sensitivity
    result = Result(None, objectives[0] * is_bound)
    record = fingerprint(task.data)
    return RuleSource(clone(model), task, options, classes, record, forest, result, extent)


def _as_fitted(task: Task, options: Options, fitted: Any, own: Rule) -> Task:
    """The task with the shape and the price that the fit chose.

    A fit with guards aims above the floor in training, in order to meet it on new rows. Rules that
    gave up that reserve would look more specific and miss more cases, so it is part of the floor.
    """
    has_reserve = options.has_guards or options.confidence or options.margin or options.reserve
    fewest = min(MIN_POSITIVES_LEAF if options.confidence is None else 1, task.n_cases)
    task = replace(
        task,
        shape=fitted.shape_ if fitted.shape_ in options.shapes else options.shapes[0],
        floor=max(task.floor, own.sensitivity) if has_reserve else task.floor,
        min_cases=fewest * options.has_guards if options.min_cases is None else options.min_cases,
    )
    return task.priced(fitted.complexity_) if options.tunes else task


def _search(found: Collection, options: Options, settings: Settings) -> str | None:
    """Return why the collection may lack rules; None if it has all."""
    task, data = found.task, found.task.data
    crowded = [
        j
        for j in np.flatnonzero(data.is_categorical).tolist()
        if len(levels_present(data, j)) > MAX_ENUMERATED_LEVELS
    ]
    left_out = crowded if options.tunes else []  # Some subset of so many levels fits any outcome.
    questions = Questions.of(task, [j for j in range(data.n_features) if j not in left_out])
    limits = {
        "monotonic_cst": task.direction.any(),
        "missing='flag'": task.flags_missing,
        "fixed_splits": task.limits.fixed_top,
        f"a text column of more than {MAX_ENUMERATED_LEVELS} levels": crowded,
    }
    limit = next((name for name, applies in limits.items() if applies), None)
    shortfall = limit and f"With {limit}, rules are searched for and not enumerated."
    if not limit and questions.is_all:
        nearby.add_refits(found, left_out, settings, most=1)  # A better rule lowers the cap.
        attempt = StopFlag()
        with attempt.catching():
            if _lists_all(found, questions, settings.with_share_of_time(0.5)):
                return None
        if attempt.reason == "interrupted":
            raise KeyboardInterrupt
        shortfall = attempt.reason and _STOPS[attempt.reason]
    nearby.add_refits(found, left_out, settings)
    nearby.add_variants(found, questions, settings)
    return shortfall or _TOO_MANY


def _lists_all(found: Collection, questions: Questions, settings: Settings) -> bool:
    """Finishing a rule is slow, so it waits until it is known that they are not too many."""
    task, budget, trees = found.task, Budget(_MOST_CELLS, settings), []
    find = all_lists if task.shape == "list" else all_trees
    try:
        for node in find(task, questions, found.cap, budget):
            budget.spend(_CELLS_A_RULE)
            trees.append(Tree.from_node(node))
    except TooMuchWork:
        return False
    for cost, _, tree in sorted((task.problem.evaluate(t), k, t) for k, t in enumerate(trees)):
        settings.check_time()
        if cost * task.controls <= found.cap:
            found.offer(tree)
        if found.n_tried > _MOST_RULES:
            return False
    return True


def _remark(task: Task, options: Options, model: Any, is_own: bool) -> str:
    floor = f"at least {wording.percent(task.floor, 1)} of the positives in training"
    fit = "the fitted rule" if is_own else "a new fit of the model"
    reason = f", as {fit} does" if task.floor > model.min_sensitivity else ""
    others = " and ".join(f"{shape}s" for shape in options.shapes if shape != task.shape)
    left_out = f" Nothing here is about {others}, which the fit did not choose." if others else ""
    return (
        f"Each rule is a {task.shape} that flags {floor}{reason}.{left_out} "
        "None has been validated."
    )
