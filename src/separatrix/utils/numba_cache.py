"""Lets numba's functions compile in a read-only installation with a read-only home directory."""

from collections.abc import Callable

import numba


def can_cache(function: Callable) -> bool:
    """Return the value for numba's `cache`, where True raises if no directory is writable."""
    try:
        numba.njit(cache=True)(function)  # compiles nothing
    except RuntimeError:
        return False
    return True
