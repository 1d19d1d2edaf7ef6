"""The one way in which this package compiles a hot loop."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parent.parent
_OUR_IMPORTS = re.compile(r"^from (optitrees[\w.]*) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: without the GIL, and cached on disk.

    Kernels work in arrays that the caller allocates. That lets numba leave out reference counting,
    which is a large part of both its compile time and the cost of a call between kernels.
    Recursion is not allowed: numba can crash when it loads a recursive function from its cache.
    """
    dispatcher = _compile(function)
    if dispatcher is not function:  # NUMBA_DISABLE_JIT hands the function back
        with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
            dispatcher._cache = _SourceKeyedCache(function)
    return cast(Function, dispatcher)


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as a part of its callers."""
    return cast(Function, _compile(function))


def _compile(function: Callable[..., Any]) -> Any:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, **options)


class _SourceKeyedCache(FunctionCache):
    """Numba's cache, but stale also when a callee or a constant changes in another file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))


@functools.cache
def _stamp(path: Path) -> str:
    """Hash a module together with every module of ours that it imports, directly or not."""
    reached = [path]
    for module in reached:
        for name in _OUR_IMPORTS.findall(_source(module)):
            stem = _ROOT.joinpath(*name.split("."))
            imported = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
            if imported not in reached:
                reached.append(imported)
    return hashlib.sha256("".join(map(_source, reached)).encode()).hexdigest()


@functools.cache
def _source(path: Path) -> str:
    return path.read_text(encoding="utf-8")
