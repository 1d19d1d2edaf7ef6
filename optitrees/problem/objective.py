"""The loss of a leaf, summed over its weight, from the weight of each class in it."""

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from optitrees.model.arrays import Floats, Ints
from optitrees.model.tree import MAJORITY


def misclassification(weights: Floats) -> Floats:
    return np.asarray(weights.sum(axis=-1) - weights.max(axis=-1))


def gini(weights: Floats) -> Floats:
    return np.asarray((weights * (1 - _shares(weights))).sum(axis=-1))


def entropy(weights: Floats) -> Floats:
    """In bits."""
    return np.asarray(-xlogy(weights, _shares(weights)).sum(axis=-1) / np.log(2))


CRITERIA: dict[str, Callable[[Floats], Floats]] = {
    "misclassification": misclassification,
    "gini": gini,
    "entropy": entropy,
}


def resolve_labels(weights: Floats, labels: Ints) -> Ints:
    """Give each `MAJORITY` label its class; of equal classes, the first."""
    return np.where(labels == MAJORITY, weights.argmax(axis=1), labels)


def total_loss(criterion: str, weights: Floats, labels: Ints) -> float:
    """The loss of some leaves together. Only misclassification depends on their labels."""
    if criterion != "misclassification":
        return float(CRITERIA[criterion](weights).sum())
    # Adding the wrong weights, and not subtracting the right ones, keeps a zero loss exact.
    wrong = np.arange(weights.shape[1]) != resolve_labels(weights, labels)[:, None]
    return float(weights[wrong].sum())


def _shares(weights: Floats) -> Floats:
    total = weights.sum(axis=-1, keepdims=True)
    return np.asarray(weights / np.where(total > 0, total, 1))
