"""What a function computes: its bytecode, and every value and helper that it refers to.

That is what Numba builds into the compiled form, wherever the values came from.
"""

import hashlib
import os
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from gdlab.plugins.importing import is_users_file

_PLAIN = (type(None), bool, int, float, complex, bytes, type(...))
_RANDOM_MODULES = ("random", "numpy.random")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_PROCESS_MODULES = ("os", "sys")
"""Their values describe the process, and would differ every time."""


class Fingerprint:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.compiled_helpers: list[Any] = []
        """The `numba.njit` functions that it calls, each after those that it calls itself."""
        self.generators: list[Any] = []
        """The random generators that it refers to."""
        self.draws_random_numbers = self.calls_vectorized = False
        self._hash = hashlib.sha256()
        self._seen: dict[tuple[int, ...], tuple[int, object]] = {}
        self._here = f"{Path.cwd()}{os.sep}"
        self._package = str(function.__module__).partition(".")[0]
        with warnings.catch_warnings(action="ignore"):
            try:
                self._add_function(function)
            except RecursionError:  # Too tangled to tell, so it counts as new.
                self._hash.update(os.urandom(16))
        self.digest = self._hash.hexdigest()[:32]

    def _add(self, value: Any, names: tuple[str, ...] = ()) -> None:
        """`names` are those that the function at hand uses, by which a module's attributes are chosen."""
        if type(value) is str or isinstance(value, PurePath):  # The project's folder may move.
            return self._note(f"{value}{os.sep}".removeprefix(self._here))
        if type(value) in _PLAIN:
            return self._note(value)
        if isinstance(value, ModuleType):
            return self._add_module(value, names)
        if type(value) is not tuple and self._is_known(value):
            return None
        if isinstance(value, _GENERATORS):
            self.draws_random_numbers = True
            self.generators.append(value)
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self._note((str(value.dtype), value.shape))
            self._hash.update(value.tobytes())
        elif isinstance(value, set | frozenset):
            self._add(sorted(value, key=repr))
        elif type(value) in (list, tuple, dict):
            self._note((type(value).__name__, len(value)))
            for item in value.items() if type(value) is dict else value:
                self._add(item, names)
        else:
            self._add_object(value)
        return None

    def _add_object(self, value: Any) -> None:
        if isinstance(value, FunctionType | type) and not self._is_users(value):
            self._note((value.__module__, value.__qualname__))
        elif isinstance(value, FunctionType):
            self._add_function(value)
        elif isinstance(value, type):
            self._add([value.__name__, value.__bases__, dict(vars(value))])
        elif isinstance(value, property):
            self._add(value.fget)
        elif type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
            self._add_function(value.py_func)
            self.compiled_helpers.append(value)
        elif hasattr(type(value), "__call__") and "__wrapped__" in dir(value):  # noqa: B004
            self._add(value.__wrapped__)  # A cached or vectorised function, or a static method
            self.calls_vectorized |= type(value).__module__.startswith("numba.")
        elif value is not os.environ:
            self._add(_contents(value))

    def _add_function(self, function: Any) -> None:
        codes = list(_nested_code(function.__code__))
        names = tuple(name for code in codes for name in code.co_names)
        for code in codes:
            constants = [value for value in code.co_consts if not isinstance(value, CodeType)]
            self._note((code.co_code, code.co_names, code.co_varnames))
            self._add(constants)
            if {"environ", "getenv"} & set(names):  # It may read a variable when it is called.
                self._note([os.environ.get(text) for text in constants if _could_name_variable(text)])
        self._add([function.__defaults__, function.__kwdefaults__, vars(function)])
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                self._add(cell.cell_contents, names)
        self._add([function.__globals__.get(name) for name in names if name != "__file__"], names)
        self.draws_random_numbers |= "random" in names

    def _add_module(self, module: ModuleType, names: tuple[str, ...]) -> None:
        self.draws_random_numbers |= module.__name__ in _RANDOM_MODULES
        if module.__name__ not in _PROCESS_MODULES and not self._is_known(module, names):
            self._add([getattr(module, name, None) for name in names], names)

    def _is_users(self, value: FunctionType | type) -> bool:
        """Other functions and classes count by their names."""
        if str(value.__module__).partition(".")[0] == self._package:
            return True
        members = vars(value).values() if isinstance(value, type) else [value]
        files = [member.__code__.co_filename for member in members if isinstance(member, FunctionType)]
        return any(is_users_file(file) and not file.startswith("<string>") for file in files)

    def _is_known(self, *values: object) -> bool:
        """Whether it was added before. It is kept alive, so that no other value takes its id."""
        key = tuple(map(id, values))
        if key in self._seen:
            self._note(self._seen[key][0])
            return True
        self._seen[key] = len(self._seen), values
        return False

    def _note(self, value: object) -> None:
        self._hash.update(f"{value!r};".encode())


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _could_name_variable(constant: object) -> bool:
    return isinstance(constant, str) and constant.isidentifier()


def _contents(value: Any) -> Any:
    """What pickle would save of it. A lock or an open file has only its type."""
    try:
        parts = value.__reduce_ex__(4)
    except Exception:
        return type(value).__name__
    if isinstance(parts, str):
        return parts
    return [list(part) if isinstance(part, Iterator) else part for part in parts]
