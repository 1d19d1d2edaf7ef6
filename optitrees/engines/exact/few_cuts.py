"""When counting beats the lane scan, and its answer as a plan."""

from optitrees.engines.exact.frontier import shares
from optitrees.engines.scan import counting
from optitrees.engines.scan.counting import AXIS, CUT, PLACE, SPLITS, START, Counts
from optitrees.engines.scan.rows import Rows
from optitrees.engines.scan.rules import COUNTING, Rules
from optitrees.engines.scan.space import ANY_AXIS, Fork, Plan, Space

#: Counting takes the cube of the cuts, the scan about their square times the columns.
_CUTS_A_COLUMN = 12
_MOST_CELLS = 1 << 22


def is_worth_counting(n_cuts: int, n_columns: int, n_classes: int) -> bool:
    return n_cuts <= _CUTS_A_COLUMN * n_columns and n_cuts**2 * max(2, n_classes) <= _MOST_CELLS


def counts_for(space: Space) -> Counts | None:
    """One thread's working memory, or None if the lane scan is the faster."""
    rules = space.rules
    if rules.bounds & COUNTING and is_worth_counting(
        space.n_cuts, len(rules.columns), rules.n_classes
    ):
        return counting.empty_counts(rules, space.n_cuts, space.data.n_rows, space.dtype)
    return None


def best_of_depth_three(rules: Rules, rows: Rows, counts: Counts, budget: int) -> tuple[int, Plan]:
    """The cost and plan of the best tree or, if the search was stopped, of the best so far."""
    cost, root, share = counting.count_depth_three(rules, rows, counts, shares(3, budget))
    if root < 0:
        return cost, None
    children: list[Plan] = []
    for subtree in counts.best[root, [0, 1], [share, budget - 1 - share]].tolist():
        last = [Fork(ANY_AXIS, None) if splits else None for splits in subtree[SPLITS:]]
        children.append(None if subtree[CUT] < 0 else _fork(counts, subtree[CUT], *last))
    return cost, _fork(counts, root, *children)


def _fork(counts: Counts, cut: int, inactive: Plan, active: Plan) -> Fork:
    fields = counts.cuts[cut].tolist()
    sides = (inactive, active) if fields[START] else (active, inactive)
    return Fork(fields[AXIS], fields[PLACE], *sides)
