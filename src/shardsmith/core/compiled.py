"""The one way to compile a loop with Numba.

Numba is imported when a kernel first runs compiled, and the machine code is kept in the user's cache folder. Numba's
own cache is not used: it fails where nothing can be written, misses an edit to a helper in another file, and can mix
up the entries of processes that compile at once.
"""

import inspect
import pickle
import sys
from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from types import CodeType, FunctionType
from typing import Any, TypeVar, overload

import numpy as np

from shardsmith.core.fingerprints import name_of_bytes
from shardsmith.core.user_cache import recall, remember

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, python_below: int = 0, allocates: bool = True) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, python_below: int = 0, allocates: bool = True) -> Any:
    """Compile on the first call, keep the result on disk, and let other threads run meanwhile.

    A kernel may call other kernels and read constants, by their bare names.

    With `python_below`, it runs as plain Python until the arrays passed to it add up to that many values, so that a
    small run never waits for Numba. It must then mean the same in both: Numba widens small integers before it adds
    them, where NumPy lets them overflow.

    A kernel that makes no array can say `allocates=False`. Numba then counts no references to the arrays that it
    passes to its helpers, which can take longer than the helpers do.
    """
    if function is None:
        return partial(kernel, python_below=python_below, allocates=allocates)
    return Kernel(function, python_below, allocates)


class Kernel:
    def __init__(self, function: Callable[..., Any], python_below: int = 0, allocates: bool = True) -> None:
        update_wrapper(self, function)
        self._function = function
        self._values_left = python_below
        self._allocates = allocates

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if self._values_left > 0:
            self._values_left -= sum(
                value.size for value in (*arguments, *named.values()) if isinstance(value, np.ndarray)
            )
        if self._values_left > 0:
            with np.errstate(over="ignore"):  # hashes overflow on purpose
                return self.interpreted(*arguments, **named)
        return self.compiled(*arguments, **named)

    @cached_property
    def interpreted(self) -> Callable[..., Any]:
        return self._with_helpers(lambda helper: helper.interpreted)

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        import numba

        options: Any = {"nogil": True, "_nrt": self._allocates}
        dispatcher: Any = numba.njit(**options)(self._with_helpers(lambda helper: helper.compiled))
        key = [self._fingerprint, numba.__version__, np.__version__, sys.version]
        # NUMBA_BOUNDSCHECK=1 compiles a check into every access to an array.
        if numba.config.BOUNDSCHECK:  # type: ignore[attr-defined]
            key.append("checks bounds")
        dispatcher._cache = _MachineCode(key)
        # This hook imports every installed package that extends Numba, which only compiling needs, and does itself.
        dispatcher._compilation_chain_init_hook = lambda: None
        return dispatcher

    def _with_helpers(self, form: Callable[["Kernel"], Callable[..., Any]]) -> FunctionType:
        """A copy of the function that calls this form of each kernel that it names."""
        original = self._function
        helpers = {name: form(value) for name, value in self._globals().items() if isinstance(value, Kernel)}
        return FunctionType(original.__code__, original.__globals__ | helpers, argdefs=original.__defaults__)

    @cached_property
    def _fingerprint(self) -> str:
        """Covers the helpers and the constants, wherever they are defined, since both end up in the machine code."""
        function = self._function
        parts: list[object] = [
            function.__module__,
            _instructions(function.__code__),
            function.__defaults__,
            self._allocates,
        ]
        for value in self._globals().values():
            if isinstance(value, Kernel):
                parts.append(value._fingerprint)
            elif not inspect.ismodule(value):
                parts.append(pickle.dumps(value))
        return name_of_bytes(repr(parts).encode())

    def _globals(self) -> dict[str, object]:
        known = self._function.__globals__
        return {name: known[name] for name in _names(self._function.__code__) if name in known}


class _Prefetch(Kernel):
    @cached_property
    def compiled(self) -> Callable[..., Any]:
        from llvmlite import ir
        from numba import types
        from numba.core.cgutils import get_or_insert_function
        from numba.extending import intrinsic

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            array = context.make_array(signature.args[0])(context, builder, arguments[0])
            address, number = builder.gep(array.data, [arguments[1]]), ir.IntType(32)
            declared = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
            for_reading, keep_close, is_data = number(0), number(3), number(1)
            instruction = get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
            builder.call(instruction, [address, for_reading, keep_close, is_data])

        return intrinsic(lambda context, array, index: (types.none(array, types.uint64), generate))


@_Prefetch
def prefetch(array: np.ndarray, index: int) -> None:
    """In a kernel, start to bring this item of a flat array into the processor's cache, and do not wait for it."""


def _names(code: CodeType) -> list[str]:
    """The names that the code uses, those in its comprehensions and inner functions included."""
    inner = [name for value in code.co_consts if isinstance(value, CodeType) for name in _names(value)]
    return [*code.co_names, *inner]


def _instructions(code: CodeType) -> list[object]:
    """The code that was imported. Its file may have been edited since."""
    constants = [_instructions(value) if isinstance(value, CodeType) else value for value in code.co_consts]
    return [code.co_name, code.co_code, code.co_names, code.co_varnames, constants]


class _MachineCode:
    """Stands in for Numba's cache, whose methods these are. Each entry is for one signature and one kind of CPU."""

    def __init__(self, key: list[str]) -> None:
        self._key = key

    def load_overload(self, signature: Any, context: Any) -> Any:
        from numba.core.compiler import CompileResult
        from numba.core.runtime import rtsys

        stored = recall("kernels", [self._key, str(signature), context.codegen().magic_tuple()])
        if stored is None:
            return None
        # Numba's cache would load its whole compiler here, which takes longer than all the rest.
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, result: Any) -> None:
        from numba.core.serialize import dumps

        # A large constant array is compiled in as an address, which no other process can use.
        if not result.library.has_dynamic_globals:
            remember("kernels", [self._key, str(signature), result.codegen.magic_tuple()], dumps(result._reduce()))
