"""Functions that a config names as `module:function` or `file.py:function`, built in or the user's own."""

import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from gdlab.errors import GdlabError, InputError, unknown

BUILT_IN_MODULES = ("gdlab.core.rules", "gdlab.core.schedules", "gdlab.core.objectives", "gdlab.data.builtin")
"""The only modules that a record from someone else may name without `--trust`."""


@dataclass(frozen=True)
class Code:
    """A function with a digest of its source, so that an edit is seen as a different run."""

    function: Callable[..., Any] = field(compare=False)
    digest: str

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def built_in(self) -> bool:
        return self.function.__module__ in BUILT_IN_MODULES

    @property
    def place(self) -> str:
        return f"{self.function.__code__.co_filename}, line {self.function.__code__.co_firstlineno}"

    def blamed(self) -> AbstractContextManager[None]:
        """Report an exception from this function at the user's own line."""
        return nullcontext() if self.built_in else _blamed(self.function.__code__.co_filename)

    def arguments(self, group: str, given: Mapping[str, Any], skip: int = 0) -> dict[str, Any]:
        """The function's parameters after the first `skip`, with `given` laid over their defaults."""
        values = dict(signature(self.function)[skip:])
        for key, value in given.items():
            if key not in values:
                raise unknown("key", f"{group}.{key}", [f"{group}.{name}" for name in values])
            values[key] = value
        for key, value in values.items():
            if value is REQUIRED:
                raise InputError(f"{self.name}() needs a value for '{key}': set {group}.{key}.")
        return values


REQUIRED = inspect.Parameter.empty


@cache
def signature(function: Callable[..., Any]) -> tuple[tuple[str, Any], ...]:
    """Each parameter's name and default."""
    return tuple((name, p.default) for name, p in inspect.signature(function).parameters.items())


def is_built_in(reference: str) -> bool:
    return reference.rpartition(":")[0] in BUILT_IN_MODULES


def load(reference: str) -> Code:
    """The function that `reference` names. The working directory is searched first."""
    place, _, name = str(reference).rpartition(":")
    if not place:
        raise InputError(f"'{reference}' names no function. Write it as file.py:function.")
    if is_built_in(reference):
        module, sources = importlib.import_module(place), [reference.encode()]
    else:
        module, sources = _execute(_locate(place))
    offered = {
        key: function
        for key, value in vars(module).items()
        if inspect.isfunction(function := getattr(value, "py_func", value))
        and ((function.__module__ == place and not key.startswith("_")) or not is_built_in(reference))
    }
    if name not in offered:
        raise unknown(f"function in {place}:", name, offered)
    return Code(offered[name], digest(name.encode(), *sources))


def wrap(function: Callable[..., Any]) -> Code:
    """A function handed over from Python. Its digest covers the values and helpers that it refers to."""
    function = getattr(function, "py_func", function)
    if not inspect.isfunction(function):
        raise InputError(f"Expected a name or a plain function, not {function!r}.")
    import cloudpickle

    used = inspect.getclosurevars(function)
    values = {**used.globals, **used.nonlocals}
    helpers = [wrap(value).digest for value in values.values() if value is not function and _is_helper(value)]
    others = {name: value for name, value in values.items() if not _is_helper(value)}
    return Code(function, digest(cloudpickle.dumps((function.__code__, vars(function), helpers, others))))


def _is_helper(value: object) -> bool:
    return hasattr(value, "py_func")


@cache
def solver_digest() -> str:
    """A digest of gdlab's own maths."""
    return digest(*(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:32]


def _locate(place: str) -> Path:
    path = Path(place if place.endswith(".py") else place.replace(".", "/") + ".py").expanduser()
    if path.is_file():
        return path.resolve()
    try:
        spec = None if place.endswith(".py") else importlib.util.find_spec(place)
    except (ImportError, ValueError):
        spec = None
    if spec is None or spec.origin is None:
        raise InputError(f"Cannot find the code '{place}' in {Path.cwd()}.")
    return Path(spec.origin)


def _execute(path: Path) -> tuple[ModuleType, list[bytes]]:
    """Run the file afresh; return it with its source and that of the neighbours that it imports.

    None of them stays in `sys.modules`: so an edit is always seen, and they travel to workers by value.
    """
    module = ModuleType(f"gdlab_user_{path.stem}")
    module.__file__ = str(path)
    if module.__name__ in sys.modules:
        raise InputError(
            f'{path} calls gdlab when it is loaded. Put that under `if __name__ == "__main__":`.'
        )
    # The caller may have imported a neighbour before it was edited.
    earlier = {name: sys.modules.pop(name) for name in list(sys.modules) if _lies_beside(name, path)}
    source, known = path.read_bytes(), set(sys.modules)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))
    keeps_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with _blamed(str(path)):
            exec(compile(source, path, "exec"), vars(module))
    finally:
        sys.dont_write_bytecode = keeps_no_bytecode
        sys.path.remove(str(path.parent))
        del sys.modules[module.__name__]
        neighbours = [name for name in sorted(set(sys.modules) - known) if _lies_beside(name, path)]
        files = [Path(str(sys.modules.pop(name).__file__)) for name in neighbours]
        sys.modules.update(earlier)
    return module, [source, *(file.read_bytes() for file in files)]


def _lies_beside(module_name: str, path: Path) -> bool:
    top = f"{path.parent}{os.sep}{module_name.partition('.')[0]}"
    file = (
        vars(module).get("__file__") if isinstance(module := sys.modules[module_name], ModuleType) else None
    )
    installed = module_name.partition(".")[0] == "gdlab" or "site-packages" in path.parts
    return not installed and isinstance(file, str) and (file == f"{top}.py" or file.startswith(top + os.sep))


@contextmanager
def _blamed(filename: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # Its printing must not spoil --json.
            yield
    except GdlabError:
        raise
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}.") from error
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == filename]
        place = f"{filename}, line {frames[-1].lineno} (`{frames[-1].line}`)" if frames else filename
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error
