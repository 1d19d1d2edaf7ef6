"""Parameters and fitted attributes to and from JSON, keeping their types.

None, booleans, finite numbers, text and lists stand as they are. Anything else is an object with
one key, which names its type.
"""

import datetime
import decimal
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from optitrees.export.model_file.nodes import write_nodes
from optitrees.model.tree import Tree


def write_value(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Tree):
        return {"tree": {"nodes": write_nodes(value)}}
    if isinstance(value, decimal.Decimal):
        return {"decimal": str(value)}
    if type(value) is datetime.date:
        return {"date": value.isoformat()}
    if isinstance(value, np.random.RandomState):
        return {"random_state": write_value(value.get_state())}
    return _write_collection(value)


def _write_collection(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        cells = value.astype(str) if value.dtype.kind in "mM" else value
        return {"array": {"dtype": str(value.dtype), "values": write_value(cells.tolist())}}
    if isinstance(value, pd.DataFrame):
        columns = [[name, str(cells.dtype), cells.tolist()] for name, cells in value.items()]
        return {"table": {"index": write_value(value.index), "columns": write_value(columns)}}
    if isinstance(value, Mapping):
        return {"mapping": [write_value(list(pair)) for pair in value.items()]}
    if isinstance(value, Collection) and not isinstance(value, bytes):
        items = [write_value(item) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    raise TypeError(f"a model file cannot hold a {type(value).__name__}")


def read_value(record: Any, read_tree: Callable[[Any], Tree]) -> Any:
    def read(part: Any) -> Any:
        return read_value(part, read_tree)

    match record:
        case list():
            return list(map(read, record))
        case {"float": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"tree": tree}:
            return read_tree(tree)
        case {"decimal": str(text)}:
            return decimal.Decimal(text)
        case {"date": str(text)}:
            return datetime.date.fromisoformat(text)
        case {"tuple": list(items)}:
            return tuple(read(items))
        case {"mapping": list(pairs)}:
            return dict(read(pairs))
        case {"array": {"dtype": str(dtype), "values": cells}}:
            return np.array(read(cells), dtype)
        case {"table": {"index": list(index), "columns": list(columns)}}:
            series = {name: pd.Series(cells, dtype=dtype) for name, dtype, cells in read(columns)}
            return pd.DataFrame(series).set_axis(read(index))
        case {"random_state": state}:
            generator = np.random.RandomState()
            generator.set_state(read(state))
            return generator
        case dict():
            raise ValueError(f"it has a value of the unknown type {list(record)}")
    return record
