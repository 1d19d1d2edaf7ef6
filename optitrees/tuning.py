"""The choice of the complexity penalty, on validation rows along pruning paths."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from optitrees.engines.local_search.axis import AxisRestart
from optitrees.engines.local_search.floors import estimate_bonus
from optitrees.engines.local_search.planes.path import penalty_path
from optitrees.engines.local_search.restarts import Halt, run_restarts
from optitrees.model.arrays import Bools, Floats, Ints
from optitrees.model.tree import Tree
from optitrees.problem.dataset import Dataset
from optitrees.problem.engine import Result, Settings
from optitrees.problem.objective import CRITERIA
from optitrees.problem.problem import Problem

_N_FOLDS = 5
#: Folds are used until this many rows have been validated.
_ENOUGH_ROWS = 4000
#: The share of a fold's restarts whose held-out losses are averaged, at each penalty.
_KEPT_SHARE = 0.1
#: Penalties tried for each doubling, and the width, in doublings, over which curves are smoothed.
_STEPS, _SMOOTHING = 8, 0.5
#: Penalties within this many standard errors of the best are as good. Of those, the one this far
#: from the lowest to the highest is chosen: a smaller tree, but not at the edge of losing a split.
_TOLERANCE, _LEANING = 0.2, 0.7


class Path(NamedTuple):
    """For each penalty, the objective of a tree's best pruning, and its loss on held-out rows."""

    costs: Floats
    losses: Floats


class _Trial(NamedTuple):
    fold: int
    tree: Tree
    path: Path


def choose_complexity(problem: Problem, settings: Settings) -> tuple[float, Result]:
    """The penalty, and a tree to fall back on if the fit is cut short."""
    data = problem.dataset
    if problem.split_limit == 0 or data.y[0] == data.y[-1] or data.n_rows < _N_FOLDS:
        return 0.0, Result(None)
    free = problem
    if problem.min_recall is not None:
        weighed = run_restarts(functools.partial(_without_floors, problem), _once(settings))
        if weighed.stop:
            return 0.0, Result(None, stop=weighed.stop)
        free = replace(
            problem, dataset=replace(data, class_weight=weighed.results[0]), min_recall=None
        )
    if problem.hyperplanes:
        return _choose_for_planes(problem, free, settings)
    held_out = _validation_masks(data, settings)
    penalties = _penalties(free)
    folds = [(AxisRestart(_training_problem(free, ~mask)), mask) for mask in held_out]
    job = functools.partial(_fold_restart, free, folds, penalties)
    batch = run_restarts(job, settings, "Tuning")
    curve = np.zeros(len(penalties))
    for fold in {trial.fold for trial in batch.results}:
        paths = [trial.path for trial in batch.results if trial.fold == fold]
        costs, losses = map(np.array, zip(*paths, strict=True))
        kept = costs.argsort(axis=0, kind="stable")[: math.ceil(_KEPT_SHARE * len(paths))]
        curve += np.take_along_axis(losses, kept, axis=0).mean(axis=0)
    weight = free.dataset.weight
    noise = math.sqrt(curve.min() * np.average(weight, weights=weight))
    # Trees that were cut short make the curve flat, and leaning high would then prune good splits.
    chosen = _lowest(penalties, curve, _TOLERANCE * noise, 0.5 if batch.stop else _LEANING)
    best = min(batch.results, key=lambda trial: trial.path.costs[penalties.searchsorted(chosen)])
    # The bonus on floored classes adds weight, but a split costs the same in the problem's units.
    complexity = chosen * free.dataset.total_weight / data.total_weight
    return complexity, Result(problem.best_of(best.tree), stop=batch.stop)


def pruning_path(problem: Problem, tree: Tree, held_out: Bools, penalties: Floats) -> Path:
    data = problem.dataset
    leaves = tree.apply(data.matrix)[data.source]
    training, validation = (_node_weights(data, tree, leaves, m) for m in (~held_out, held_out))
    as_leaf = CRITERIA[problem.criterion](training) / training[0].sum()
    validated = _held_out_loss(problem.criterion, training, validation, data.n_rows)

    def visit(node: int) -> tuple[Floats, Floats]:
        """A subtree's least training cost, and the held-out loss that goes with it."""
        if (split := tree.splits[node]) is None:
            return as_leaf[node], validated[node]
        left, right = visit(tree.left[node]), visit(tree.right[node])
        cost = left[0] + right[0] + penalties * len(split.features)
        is_kept = cost < as_leaf[node]
        return np.minimum(cost, as_leaf[node]), np.where(
            is_kept, left[1] + right[1], validated[node]
        )

    return Path(*(np.broadcast_to(values, penalties.shape) for values in visit(0)))


def _choose_for_planes(problem: Problem, free: Problem, settings: Settings) -> tuple[float, Result]:
    """Search again at every doubling of the penalty. Few rows are dealt into folds twice."""
    data = free.dataset
    held_out = _validation_masks(data, settings)
    if data.n_rows * _N_FOLDS < _ENOUGH_ROWS:
        held_out += _validation_masks(data, replace(settings, seed=settings.seed + 1))
    # What a plane can gain by chance grows with the root of the rows; lower penalties never win.
    penalties = _penalties(free)
    penalties = penalties[penalties >= penalties[0] * max(2.3, math.sqrt(data.n_rows / 200))]
    if not len(penalties):
        return 0.0, Result(None)
    tried = penalties[::_STEPS]
    job = functools.partial(_fold_path, free, held_out, tried)
    batch = run_restarts(job, replace(settings, n_restarts=len(held_out)), "Tuning")
    curve = np.sum([losses for losses, _ in batch.results], axis=0)
    chosen = _lowest(penalties, np.interp(np.log(penalties), np.log(tried), curve))
    problem = replace(problem, complexity=chosen * data.total_weight / problem.dataset.total_weight)
    return problem.complexity, Result(problem.best_of(*batch.results[0][1]), stop=batch.stop)


def _fold_path(
    problem: Problem,
    held_out: list[Bools],
    penalties: Floats,
    fold: int,
    rng: np.random.Generator,
    halt: Halt,
) -> tuple[list[float], list[Tree]]:
    """A fold's held-out loss and tree at each penalty. A term costs as many rows as in the fit."""
    mask = held_out[fold]
    trees = penalty_path(_training_problem(problem, ~mask), penalties / (~mask).mean(), rng, halt)
    return [pruning_path(problem, tree, mask, np.zeros(1)).losses[0] for tree in trees], trees


def _once(settings: Settings) -> Settings:
    return replace(settings, n_restarts=1, verbose=False)


def _without_floors(problem: Problem, index: int, rng: np.random.Generator, halt: Halt) -> Floats:
    """Class weights that stand in for the floors, which pruning would break."""
    if problem.criterion != "misclassification":  # floors then only choose the labels
        return problem.dataset.class_weight
    return problem.dataset.class_weight + estimate_bonus(problem, rng, halt)


def _fold_restart(
    problem: Problem,
    folds: Sequence[tuple[AxisRestart, Bools]],
    penalties: Floats,
    index: int,
    rng: np.random.Generator,
    halt: Halt,
) -> _Trial:
    """Folds take turns, so that a stop finds them equally far.

    Every other restart has a penalty. A tree fitted without one often spends its top splits on
    noise, and then no pruning of it is the good small tree.
    """
    turn, fold = divmod(index, len(folds))
    restart, held_out = folds[fold]
    penalty = penalties[int(len(penalties) * rng.uniform(0.2, 0.8))] if turn % 2 else 0.0
    tree = restart(turn, rng, halt, float(penalty)).tree
    return _Trial(fold, tree, pruning_path(problem, tree, held_out, penalties))


def _validation_masks(data: Dataset, settings: Settings) -> list[Bools]:
    """Stratified folds: the rows are shuffled within each class, and dealt out in turn."""
    shuffled = np.argsort(data.y + np.random.default_rng(settings.seed).random(data.n_rows) / 2)
    folds = np.empty(data.n_rows, np.int8)
    folds[shuffled] = np.arange(data.n_rows) % _N_FOLDS
    n_used = min(_N_FOLDS, math.ceil(_ENOUGH_ROWS * _N_FOLDS / data.n_rows), settings.n_restarts)
    return [folds == fold for fold in range(n_used)]


def _training_problem(problem: Problem, keep: Bools) -> Problem:
    data = problem.dataset.take(keep)
    least = math.ceil(problem.min_samples_leaf * keep.mean())
    dataset = data.merged() if least == 1 else data
    return replace(problem, dataset=dataset, complexity=0.0, min_samples_leaf=least)


def _penalties(problem: Problem) -> Floats:
    """From a quarter of a light row's share to the loss of one leaf, past which no split pays."""
    data = problem.dataset
    totals = np.bincount(data.y, data.weight, data.n_classes).astype(np.float64)
    highest = float(CRITERIA[problem.criterion](totals)) / data.total_weight
    lowest = float(np.quantile(data.weight[data.weight > 0], 0.1)) / data.total_weight / 4
    lowest = max(lowest, 1e-12)
    n_steps = math.ceil(_STEPS * math.log2(max(2 * highest / lowest, 2)))
    return np.asarray(lowest * 2 ** (np.arange(n_steps) / _STEPS))


def _lowest(penalties: Floats, curve: Floats, tolerance: float = 0, leaning: float = 0.5) -> float:
    """One of the penalties at which the smoothed curve is lowest; by default the middle one."""
    smooth = gaussian_filter1d(curve, _STEPS * _SMOOTHING, mode="nearest")
    best = np.flatnonzero(smooth <= smooth.min() + tolerance + 1e-9 * smooth.max())
    return float(penalties[best[int(leaning * len(best))]])


def _node_weights(data: Dataset, tree: Tree, leaves: Ints, rows: Bools) -> Floats:
    cells = leaves * data.n_classes + data.y
    sums = np.bincount(cells, data.weight * rows, tree.n_nodes * data.n_classes)
    weights = sums.astype(np.float64).reshape(tree.n_nodes, data.n_classes)
    for node in np.flatnonzero(tree.left >= 0)[::-1]:
        weights[node] = weights[tree.left[node]] + weights[tree.right[node]]
    return weights


def _held_out_loss(criterion: str, training: Floats, validation: Floats, n_rows: int) -> Floats:
    """Each node's loss as a leaf: errors, or the Brier or log loss of its class shares."""
    if criterion == "misclassification":
        correct = validation[np.arange(len(training)), training.argmax(axis=1)]
        return np.asarray(validation.sum(axis=1) - correct)
    # One average row in each leaf keeps a surprise in a pure leaf from costing without bound.
    totals = training[0] + validation[0]
    smoothed = training + totals / n_rows + 1e-300
    shares = smoothed / smoothed.sum(axis=1, keepdims=True)
    if criterion == "gini":
        losses = 1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True)
    else:
        losses = -np.log2(shares)
    return np.asarray((validation * losses).sum(axis=1))
