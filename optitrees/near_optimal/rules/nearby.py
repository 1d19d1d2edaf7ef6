"""Good rules without a proof: the best without some columns, and those with a question changed."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from optitrees.model.tree import Branch, Leaf, Node, Tree
from optitrees.near_optimal.rules.collection import Collection
from optitrees.near_optimal.rules.questions import Questions
from optitrees.runtime.settings import Settings
from optitrees.triage.fit import fit_rule
from optitrees.triage.options import Options
from optitrees.triage.task import Task

_MOST_REFITS, _RESTARTS = 24, 20
_MOST_VARIED, _MOST_TRIED = 60, 1500


def add_refits(
    found: Collection, left_out: list[int], settings: Settings, most: int = _MOST_REFITS
) -> None:
    """Fit again without each column of each rule that is within the tolerance, and so on."""
    task = found.task
    options = Options(
        (task.shape,), "local_search", None, False, "", False, 0.0, 0.0, task.min_cases
    )
    fixed = Tree.from_node(task.limits.fixed_top or Leaf()).features_used
    waiting, tried = deque([frozenset(left_out)]), set[frozenset[int]]()
    settings = replace(settings, n_restarts=min(settings.n_restarts, _RESTARTS), verbose=False)
    while waiting and len(tried) < most:
        settings.check_time()
        if (absent := waiting.popleft()) in tried:
            continue
        tried.add(absent)
        fit = fit_rule(task.on(task.data.without(sorted(absent - fixed))), options, settings)
        rule = found.add(fit.rule.tree)
        if fit.result.stop == "interrupted":
            raise KeyboardInterrupt
        if rule and found.cost(rule) <= found.cap:
            waiting += [absent | {feature} for feature in sorted(rule.tree.features_used - fixed)]


def add_variants(found: Collection, questions: Questions, settings: Settings) -> None:
    """From the best rule on, put in the place of each question the best one on each column."""
    varied, last_try = set[int](), found.n_tried + _MOST_TRIED
    while len(varied) < _MOST_VARIED and found.n_tried < last_try:
        tree = next((rule.tree for rule in found.rules() if id(rule.tree) not in varied), None)
        if tree is None:
            return
        varied.add(id(tree))
        for variant in _variants(found.task, questions, tree, found.cap):
            settings.check_time()
            found.offer(Tree.from_node(variant))


def _variants(task: Task, questions: Questions, tree: Tree, cap: float) -> Iterator[Node]:
    leaves, weights = (
        task.problem.leaves(tree),
        np.column_stack([questions.cases, questions.controls]),
    )
    is_flagged = tree.labels[leaves] == task.positive
    for node, split in enumerate(tree.splits):
        if split is None or split.pinned:
            continue
        children = tree.to_node(tree.left[node]), tree.to_node(tree.right[node])
        is_here = (node <= leaves) & (leaves < node + Tree.from_node(tree.to_node(node)).n_nodes)
        flags = [np.where(is_here, _flags(task, child), is_flagged) * 1.0 for child in children]
        for side in range(2):
            gained = (flags[side] - flags[1 - side])[:, None] * weights
            caught, alarms = (flags[1 - side] @ weights + questions.left @ gained).T
            fits = task.cases - caught <= task.allowed
            fits &= alarms + task.split_penalty * tree.n_splits <= cap
            by_cost = np.flatnonzero(fits)[alarms[fits].argsort(kind="stable")]
            for k in by_cost[np.unique(questions.features[by_cost], return_index=True)[1]]:
                new = Branch(questions.split(k), children[side], children[1 - side])
                yield _replaced(tree, 0, node, new)


def _flags(task: Task, node: Node) -> np.ndarray:
    tree = Tree.from_node(node)
    return np.asarray(tree.labels[task.problem.leaves(tree)] == task.positive)


def _replaced(tree: Tree, at: int, node: int, new: Node) -> Node:
    split = tree.splits[at]
    if at == node or split is None:
        return new if at == node else tree.to_node(at)
    return Branch(
        split, *(_replaced(tree, child, node, new) for child in (tree.left[at], tree.right[at]))
    )
