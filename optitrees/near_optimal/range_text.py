"""The range of a threshold, in the words in which the tree asks its question."""

from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from optitrees.export import wording
from optitrees.model.conditions import Interval, Model
from optitrees.model.cut_offs import CutOffs, threshold_below
from optitrees.model.splits import ThresholdSplit

_DIGITS = 7


def range_text(
    model: Model, node: int, low: float, high: float, cut_offs: Mapping[int, CutOffs]
) -> str | None:
    """`low` and `high` are as in `Family.ranges`. None if they leave only the one question."""
    split = model.tree.splits[node]
    assert isinstance(split, ThresholdSplit)
    column = model.schema.columns[split.feature]
    if allowed := cut_offs.get(split.feature):
        first, beyond = allowed.count_up_to(np.array([low, high]))
        ends = threshold_below(allowed.at(first)), threshold_below(allowed.at(beyond - 1))
    elif column.whole and max(abs(low), abs(high)) < 2**52:
        ends = low + 0.5, high - 0.5
    else:
        ends = (
            min(rounded(low, _DIGITS, up=True), split.threshold),
            max(threshold_below(rounded(high, _DIGITS, up=False)), split.threshold),
        )
    if ends[0] == ends[1]:
        return None
    is_left_first = model.children(node)[0] == model.tree.left[node]
    own, lowest, highest = (
        Interval(
            features=split.features,
            columns=(column,),
            missing=False,
            missing_seen=False,
            unit=model.units.get(split.feature, ""),
            low=-np.inf if is_left_first else threshold,
            high=threshold if is_left_first else np.inf,
        )
        for threshold in (split.threshold, *ends)
    )
    reach = f"from {wording.answer(lowest)} to {wording.answer(highest)}"
    return f"{wording.step(own)} may be {'any cut-off' if allowed else 'anything'} {reach}"


def rounded(value: float, digits: int, up: bool) -> float:
    """To some significant digits, in the direction that keeps a claim about a limit true."""
    context = Context(digits, ROUND_CEILING if up else ROUND_FLOOR)
    return float(context.create_decimal(repr(float(value))))
