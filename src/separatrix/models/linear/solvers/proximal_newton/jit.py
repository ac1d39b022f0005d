"""Compiles the proximal Newton solver's functions, which call each other across files."""

import zlib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, cast

import numba
from numba.extending import overload

from separatrix.optimization import line_search
from separatrix.utils.numba_cache import can_cache

JIT_OPTIONS: Any = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}

# The solver reads constants of `line_search`, which numba copies into the machine code.
_SOURCE_FILES = [*sorted(Path(__file__).parent.glob("*.py")), Path(line_search.__file__)]
_SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCE_FILES))


def compile_cached(function: Callable[..., Any], signature: Any = None) -> Callable[..., Any]:
    """Compile `function` with an on-disk cache that an edit to any solver file invalidates.

    numba checks only the file that defines a function, so the checksum goes into its name.
    """
    function.__qualname__ = f"{function.__name__}_{_SOURCE_CHECKSUM:x}"
    return numba.njit(signature, cache=can_cache(function), nogil=True, **JIT_OPTIONS)(function)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Decorate a function that both Python and compiled code call.

    Compiled callers get it without a Python wrapper, which is slow to compile.
    """
    dispatcher = compile_cached(function)

    @wraps(function)
    def call_compiled(*arguments: Any) -> Any:
        return dispatcher(*arguments)

    overload(call_compiled, jit_options=JIT_OPTIONS, strict=False)(lambda *arguments: function)
    return cast(Function, call_compiled)
