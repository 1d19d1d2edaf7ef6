"""The fit of the user's model, which gives the price of a split and a first tree."""

import warnings
from typing import Any

from sklearn.base import clone

from optitrees.model.schema import Schema
from optitrees.runtime.settings import Settings
from optitrees.runtime.stop import StopFlag

#: X, y, sample_weight and groups.
Rows = tuple[Any, Any, Any, Any]
#: The share of a time limit that fitting a copy of the model may use.
_SHARE = 0.4


def is_fitted_to(model: Any, schema: Schema) -> bool:
    """Whether a search gave the model its tree, on a table whose columns are encoded alike."""
    if getattr(model, "status_", "edited") == "edited":
        return False
    ours, theirs = (
        [(c.name, c.kind, c.levels) for c in s.columns] for s in (schema, model.schema_)
    )
    return ours == theirs


def fitted_copy(model: Any, rows: Rows, settings: Settings, stop_flag: StopFlag) -> Any:
    """After Ctrl-C it holds the best tree so far, and the flag is set."""
    limits = [_SHARE * settings.seconds_left, model.time_limit]
    copy = clone(model).set_params(time_limit=min(limit for limit in limits if limit is not None))
    if copy.time_limit == float("inf"):
        copy.time_limit = None
    X, y, sample_weight, groups = rows
    with stop_flag.catching(), warnings.catch_warnings(action="ignore"):
        copy.fit(X, y, sample_weight, groups=groups)  # Reading the rows has warned of them already.
    if not hasattr(copy, "tree_"):
        raise KeyboardInterrupt
    return copy
