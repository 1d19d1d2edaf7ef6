"""A column that rises or falls with another, as its logarithm or its bands do, adds no split."""

import numpy as np

from optitrees.problem.dataset import Dataset

_FIRST_LOOK = 64


def needed_columns(data: Dataset) -> list[int]:
    """All columns but those whose every split another makes too. Of exact twins the first stays."""
    is_ordered = ~data.has_missing & (~data.is_categorical | (data.n_values <= 2))
    is_needed = np.ones(data.n_features, np.bool_)
    for fine in np.argsort(-data.n_values, kind="stable"):
        if not (is_ordered[fine] and is_needed[fine]):
            continue
        others = np.flatnonzero(is_ordered & is_needed)
        others, order = others[others != fine], data.order[fine]
        for rows in (order[:: 1 + len(order) // _FIRST_LOOK], order):
            if not len(others):
                break
            steps = np.diff(data.ranks[others[:, None], rows])
            is_monotone = (steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)
            splits_a_tie = steps[:, np.diff(data.ranks[fine, rows]) == 0].any(axis=1)
            others = others[is_monotone & ~splits_a_tie]
        is_needed[others] = False
    return np.flatnonzero(is_needed).tolist()
