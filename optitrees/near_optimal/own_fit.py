"""The fit of the user's model, which gives the price of a split and a first tree."""

import warnings
from typing import Any

from sklearn.base import clone

from optitrees.model.schema import Schema
from optitrees.model.warning import warn
from optitrees.runtime.settings import Settings
from optitrees.runtime.stop import StopFlag

#: X, y, sample_weight and groups.
Rows = tuple[Any, Any, Any, Any]
#: The share of a time limit that fitting a copy of the model may use.
_SHARE = 0.4


def is_fitted_to(model: Any, schema: Schema) -> bool:
    """Whether the model was fitted on a table whose columns are encoded alike."""
    if not hasattr(model, "tree_"):
        return False
    ours, theirs = (
        [(c.name, c.kind, c.levels) for c in s.columns] for s in (schema, model.schema_)
    )
    return ours == theirs


def without_edits(model: Any) -> Any:
    """An edited tree is not what the model's parameters give, so only those are kept."""
    if getattr(model, "status_", None) != "edited":
        return model
    warn(
        "The model was edited, recounted or written down, so its own tree plays no part. The set "
        "is that of its parameters, and its trees may be nothing like this one."
    )
    return type(model)(**model.get_params(deep=False))


def warn_unless_same_fit(model: Any, is_same: bool) -> None:
    """A set for the test rows, or without the fit's weights, would pass for the model's own."""
    if hasattr(model, "tree_") and not is_same:
        warn(
            "The model was fitted on other rows, columns or weights, or with other parameters. The "
            "set is for those given now. For alternatives to its tree, pass what its fit got."
        )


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
