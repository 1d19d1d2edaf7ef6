"""How long a proof may take, from the shape of the table and the errors of a good tree."""

import math

import numpy as np

from optitrees.engines.scan.axes import count_all_axes
from optitrees.engines.scan.class_weights.counting import is_worth_counting
from optitrees.jit.lanes import WIDTH
from optitrees.objectives.base import Scorer
from optitrees.problem.problem import Problem

#: A smaller sweep is no quicker, because setting it up is then the work.
_LEAST_SWEEP = 2000
_FEWEST_CUTS = 6
#: On a present-day core.
STEPS_A_SECOND = 7e8
#: A sweep on two sums takes about this many times as long as one that counts errors.
_TWO_SUMS_FACTOR = 5


def estimate_work(problem: Problem) -> float:
    """Roughly the steps of a proof on pure noise. Real data take a tenth of that, or less."""
    # The bounds leave about the square root of the rows as cuts of an axis, or more if deep.
    most_cuts = math.sqrt(problem.dataset.n_rows) * 1.8 ** max(0, problem.depth_limit - 3)
    return min(_work(problem, most_cuts), 10 * _work_by_counting(problem))


def least_work(problem: Problem) -> float:
    """Roughly the steps of a proof on the easiest data of this shape."""
    return min(_work(problem, _FEWEST_CUTS), _work_by_counting(problem) / 10)


def likely_work(problem: Problem) -> float:
    """Steps that few proofs on real data go beyond."""
    return min(estimate_work(problem), 100 * least_work(problem), _work_by_counting(problem))


def work_with_errors(problem: Problem, share: float) -> float:
    """Roughly the steps of a proof if a good tree errs on this share of the rows.

    The bounds then leave about the square root of the errors as cuts of an axis. It is infinity for
    objectives that do not count errors.
    """
    if problem.objective.scorer is not Scorer.ERRORS:
        return math.inf
    return _work(problem, 2 + math.sqrt(share * problem.dataset.n_rows / 2))


def _work(problem: Problem, most_cuts: float) -> float:
    data, depth = problem.dataset, problem.depth_limit
    sweep = max(data.n_rows * (data.n_features + data.has_missing.sum()), _LEAST_SWEEP)
    if problem.objective.scorer is not Scorer.ERRORS:
        sweep *= _TWO_SUMS_FACTOR
    cuts = count_all_axes(data) @ np.minimum(data.n_values - 1 + data.has_missing, most_cuts)
    return float(sweep * max(1.0, min(float(cuts), 1e9) ** max(0, depth - 1) / WIDTH))


def _work_by_counting(problem: Problem) -> float:
    """The steps of a deep search that counts its last three levels and that no bound helps.

    The cache meets each set of conditions once, in whichever order. Infinity if it cannot count.
    """
    data, n_above = problem.dataset, problem.depth_limit - 3
    if n_above < 1 or problem.objective.scorer is not Scorer.ERRORS or problem.max_splits:
        return math.inf
    n_cuts = int(count_all_axes(data) @ (data.n_values - 1 + data.has_missing))
    if not is_worth_counting(n_cuts, data.n_features, data.n_classes):
        return math.inf
    n_rows = data.n_rows / 2**n_above
    node = n_cuts**3 * (data.n_classes / WIDTH + n_rows / 400) + 10 * n_cuts * (n_rows + n_cuts)
    return float(node * max(math.comb(n_cuts, k) * 2**k for k in range(n_above + 1)))
