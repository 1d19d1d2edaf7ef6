"""A column that rises or falls with another, as its logarithm or its bands do, adds no split."""

import numpy as np

from optitrees.problem.dataset import Dataset

#: Columns are compared on about so many rows, and those that still look like twins on more.
_LOOKS = (16, 256, 4096, 65536)
#: A twin that stays costs only time, so the search for twins ends once it has read this many times
#: the table and this many cells more.
_MOST_READINGS, _SPARE_CELLS = 4, 10_000_000


def needed_columns(data: Dataset) -> list[int]:
    """All columns but those whose every split another makes too. Of exact twins the first stays."""
    is_ordered = ~data.has_missing & (~data.is_categorical | (data.n_values <= 2))
    is_needed = np.ones(data.n_features, np.bool_)
    cells_left = _MOST_READINGS * data.ranks.size + _SPARE_CELLS
    strides = [data.n_rows // look for look in _LOOKS if 2 * look <= data.n_rows]
    for fine in np.argsort(-data.n_values, kind="stable"):
        if cells_left < 0:
            break
        if not (is_ordered[fine] and is_needed[fine]):
            continue
        others = np.flatnonzero(is_ordered & is_needed)
        others, order = others[others != fine], data.order[fine]
        for rows in (order[::stride] for stride in (*strides, 1)):
            if not len(others):
                break
            cells_left -= len(others) * len(rows)
            steps = np.diff(data.ranks[others[:, None], rows])
            is_monotone = (steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)
            splits_a_tie = steps[:, np.diff(data.ranks[fine, rows]) == 0].any(axis=1)
            others = others[is_monotone & ~splits_a_tie]
        is_needed[others] = False
    return np.flatnonzero(is_needed).tolist()
