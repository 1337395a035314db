"""How gdlab compiles: cached on disk, and never stale."""

import logging
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba

from gdlab.digests import digest

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba files code from a module that is not imported, such as the user's, under this name, and
# imports that name when it loads the cache.
sys.modules.setdefault("<dynamic>", ModuleType("<dynamic>"))


@cache
def solver_digest() -> str:
    """A digest of the solver's source."""
    return digest(*(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))


def compiled(function: Function, variant: str = "") -> Function:
    """Compile on first use and cache on disk.

    Numba notices edits only in a function's own file, so the cache's name carries the solver's digest.
    """
    function.__qualname__ = f"{function.__name__}_{solver_digest()[:12]}{variant}"
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        _warn_of_no_cache()
    return cast(Function, dispatcher)


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "gdlab's folder and the home folder are read-only, so each command compiles afresh."
        " To keep the compiled code, set NUMBA_CACHE_DIR to a folder that you can write."
    )


def inlined(function: Function) -> Function:
    """Compile into each compiled caller."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", **options)(function))


def rebound(function: Function, names: dict[str, Any]) -> Function:
    """A copy of the function that finds its globals in `names`."""
    return cast(Function, FunctionType(function.__code__, names, function.__name__))
