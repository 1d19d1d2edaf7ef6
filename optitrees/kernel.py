"""The one way in which this package compiles a hot loop."""

import contextlib
import functools
import gc
import hashlib
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import cpu_target
from numba.core.types import Type, unliteral

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parent.parent
_OUR_IMPORTS = re.compile(r"^from (optitrees[\w.]*) import", re.MULTILINE)
#: The seconds of finished compiling, and the start of any that is under way.
_stopwatch: tuple[float, float | None] = (0.0, None)
_signatures: dict[tuple[Any, ...], Any] = {}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: without the GIL, and cached on disk.

    Kernels work in arrays that the caller allocates. That lets numba leave out reference counting,
    which is a large part of both its compile time and the cost of a call between kernels.
    Recursion is not allowed: numba can crash when it loads a recursive function from its cache.
    Other kernels may call it too, and then get it as a subkernel.
    """
    dispatcher = _compile(function, pipeline_class=_Compiler)
    if dispatcher is function:  # NUMBA_DISABLE_JIT hands the function back
        return function
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher._cache = _SourceKeyedCache(function)
    return cast(
        Function, functools.update_wrapper(functools.partial(dispatcher), subkernel(function))
    )


def subkernel(function: Function) -> Function:
    """Let kernels call a function. Called from Python, it stays plain Python.

    It is optimised, made into machine code and cached only as a part of its callers. Numba would do
    all that for each function and again for each caller, which doubles the time of a first fit.
    """
    dispatcher = _compile(function, no_cpython_wrapper=True, pipeline_class=_LinkOnlyCompiler)
    if dispatcher is not function:
        function.__dict__.update(_numba_type_=numba.typeof(dispatcher), dispatcher=dispatcher)
    return function


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    dispatcher = numba.njit(function, **options)
    if dispatcher is not function:
        resolve = dispatcher.get_call_template  # or each constant argument would compile anew
        dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(unliteral, args)), kws)
    return dispatcher


def seconds_compiling() -> float:
    """The time that this process has spent compiling kernels so far."""
    spent, since = _stopwatch
    return spent if since is None else spent + time.monotonic() - since


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    """Numba's lock lets in one thread at a time, but a kernel's callees compile within it."""
    global _stopwatch
    if _stopwatch[1] is not None:
        yield
        return
    _stopwatch, collecting = (_stopwatch[0], time.monotonic()), gc.isenabled()
    gc.disable()  # the collector would walk all of pandas and scikit-learn, again and again
    cpu_target.typing_context.resolve_function_type = _resolve_once
    try:
        yield
    finally:
        del cpu_target.typing_context.resolve_function_type
        _stopwatch = (seconds_compiling(), None)
        if collecting:
            gc.enable()


def _resolve_once(function: Any, args: Any, keywords: Any) -> Any:
    """Numba works out the types of each operation again at every use: a fifth of its time."""
    given = (function, *args, *dict(keywords).items())
    key = tuple(part if isinstance(part, Type) else repr(part) for part in given)
    if key not in _signatures:
        context = cpu_target.typing_context
        _signatures[key] = type(context).resolve_function_type(context, function, args, keywords)
    return _signatures[key]


class _Library(JITCodeLibrary):
    """Optimises once. Numba's other rounds serve to remove reference counts, and we have none."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _LinkOnlyLibrary(_Library):
    #: Without machine code there is no address at which to set a Python environment.
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _Compiler(Compiler):
    library = _Library

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with _compiling():
            return super().compile_extra(function)


class _LinkOnlyCompiler(_Compiler):
    library = _LinkOnlyLibrary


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
