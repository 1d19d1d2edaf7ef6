"""Which of the two classes is the case that a rule must catch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from optitrees.model.arrays import Floats, Ints


def positive_class(classes: NDArray[Any], sizes: Floats | Ints, pos_label: Any) -> int:
    """The index of the positive class: the one named, else the rarer, else the later."""
    labels = classes.tolist()
    if len(labels) > 2:
        shown = ", ".join(map(repr, labels[:6])) + ", ..." * (len(labels) > 6)
        raise ValueError(
            f"Only binary classification is supported. A triage rule needs two classes, but y has "
            f"{len(labels)}: {shown}. Group them, as in y == {labels[-1]!r}."
        )
    present = [label for label, size in zip(labels, sizes, strict=True) if size > 0]
    if len(present) < 2:
        lacking = "negatives" if pos_label in present else "positives"
        raise ValueError(
            f"y has no {lacking}: it holds only one class, {present[0]!r}. Sensitivity and "
            "specificity need two classes."
        )
    if pos_label is None:
        return int(sizes[1] <= sizes[0])
    if np.ndim(pos_label) or pos_label not in labels:
        raise ValueError(f"pos_label is {pos_label!r}, but the classes in y are {labels}.")
    return int(labels.index(pos_label))
