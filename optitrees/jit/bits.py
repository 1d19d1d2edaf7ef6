"""Count bits in sixteen words at once. See `lanes`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from optitrees.jit.lanes import Lanes, _define, _Vector


def count_shared_bits(a: Lanes, b: Lanes) -> Lanes:
    """For each lane, how many bits are set in both words."""
    as_bytes = (a & b).view(np.uint8).reshape(len(a), -1)
    return np.asarray(np.unpackbits(as_bytes, axis=1).sum(axis=1), a.dtype)


def _emit_count(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = args[0].type
    name = f"llvm.ctpop.v{kind.count}i{kind.element.width}"
    count = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
    return builder.call(count, [builder.and_(*args)])


_define(count_shared_bits, (_Vector, _Vector), _emit_count)
