"""Functions that a config names as `module:function` or `file.py:function`, built in or the user's own."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from gdlab import require
from gdlab.digests import digest, file_digest
from gdlab.errors import GdlabError, InputError, unknown
from gdlab.plugins import importing
from gdlab.plugins.fingerprint import Fingerprint
from gdlab.plugins.opened_files import noting_files

BUILT_IN_MODULES = (
    "gdlab.core.rules",
    "gdlab.core.schedules",
    "gdlab.core.objectives",
    "gdlab.core.stochastic",
    "gdlab.core.full_batch",
    "gdlab.core.losses",
    "gdlab.data.builtin",
)
"""The only modules that a record from someone else may name without `--trust`."""
REQUIRED = inspect.Parameter.empty

_loading: set[str] = set()


@dataclass(frozen=True)
class Code:
    """A function, with a digest that changes whenever its source or what it computes does."""

    function: Callable[..., Any] = field(compare=False)
    digest: str
    imports: importing.Imports | None = field(default=None, compare=False)
    """Only a function that gdlab has loaded from the user's files has some."""
    files: frozenset[Path] = field(default=frozenset(), compare=False)
    """Its source files, and those that importing them read."""
    files_read: set[Path] = field(default_factory=set, compare=False)
    """Those that calls of it have been seen to read."""
    draws_random_numbers: bool = field(default=False, compare=False)
    generators: tuple[Any, ...] = field(default=(), compare=False)
    """The random generators that it refers to."""
    compiled_helpers: tuple[Any, ...] = field(default=(), compare=False)
    calls_vectorized: bool = field(default=False, compare=False)
    """Whether it calls a `numba.vectorize` function, which takes arrays and nothing like them."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def built_in(self) -> bool:
        return self.function.__module__ in BUILT_IN_MODULES

    @property
    def place(self) -> str:
        return f"{self.function.__code__.co_filename}, line {self.function.__code__.co_firstlineno}"

    def running(self) -> AbstractContextManager[object]:
        """Wrap calls in this: the user's imports work, and an exception is reported at the user's line."""
        if self.built_in:
            return nullcontext()
        contexts = ExitStack()
        if self.imports:  # Any call may be the one that fills a cache from a file.
            contexts.enter_context(noting_files(self.files_read))
            contexts.enter_context(self.imports.active())
        contexts.enter_context(_blamed(self.function.__code__.co_filename))
        return contexts

    def arguments(
        self,
        group: str,
        given: Mapping[str, Any],
        skip: int = 0,
        numbers: bool = False,
        without: Collection[str] = (),
    ) -> dict[str, Any]:
        """The function's parameters after the first `skip`, with `given` laid over their defaults."""
        values = {name: default for name, default in signature(self.function)[skip:] if name not in without}
        for key, value in given.items():
            if key not in values:
                raise unknown("key", f"{group}.{key}", [f"{group}.{name}" for name in values])
            if numbers and not (value is None and values[key] is None):
                value = self._number(f"{group}.{key}", key, value)
            values[key] = value
        for key, value in values.items():
            if value is REQUIRED:
                raise InputError(f"{self.name}() needs a value for '{key}': set {group}.{key}.")
        return values

    def _number(self, key: str, parameter: str, value: object) -> float:
        if not self.built_in:
            return require.number(key, int(value) if isinstance(value, bool) else value)
        (bounds,) = getattr(self.function.__annotations__.get(parameter), "__metadata__", [{}])
        return require.number(key, value, **bounds)


CodeLoader = Callable[[str], Code]


@lru_cache(maxsize=256)
def signature(function: Callable[..., Any]) -> tuple[tuple[str, Any], ...]:
    """Each parameter's name and default."""
    return tuple((name, p.default) for name, p in inspect.signature(function).parameters.items())


def is_built_in(reference: str) -> bool:
    return reference.rpartition(":")[0] in BUILT_IN_MODULES


@cache
def built_ins(module: ModuleType) -> dict[str, Callable[..., Any]]:
    """The public functions that one of the built-in modules defines, by name."""
    return {
        name: function
        for name, function in _functions(module).items()
        if function.__module__ == module.__name__ and not name.startswith("_")
    }


def as_mapping(choice: object) -> dict[str, Any]:
    """A name, a function or a mapping, as the YAML would hold it."""
    return (
        dict(choice) if isinstance(choice, Mapping) else {"function" if callable(choice) else "name": choice}
    )


def choose(
    group: str, value: object, modules: Sequence[ModuleType], loader: CodeLoader
) -> tuple[str, Code, dict[str, Any]]:
    """The name, function and hyperparameters, from a name, a function, or a mapping as in the YAML."""
    given = as_mapping(value)
    name, function = given.pop("name", None), given.pop("function", None)
    offered = {key: module.__name__ for module in modules for key in built_ins(module)}
    if function is not None:
        code = wrap(function) if callable(function) else loader(str(function))
    elif str(name) in offered:
        code = load(f"{offered[str(name)]}:{name}")
    else:
        hint = " One of your own needs `function: file.py:name`." if isinstance(value, Mapping) else ""
        raise InputError(f"{unknown(group, name, offered)}{hint}")
    return str(name or code.name), code, given


def load(reference: str) -> Code:
    """The function that `reference` names. The working directory is searched first."""
    place, _, name = str(reference).rpartition(":")
    if not place:
        raise InputError(f"'{reference}' names no function. Write it as file.py:function.")
    if is_built_in(reference):
        offered = built_ins(importlib.import_module(place))
        return Code(_chosen(offered, place, name), digest(reference.encode()))
    if place in _loading:
        raise InputError(
            f'{place} calls gdlab when it is loaded. Put that under `if __name__ == "__main__":`.'
        )
    path = importing.locate(place)
    read: set[Path] = set()
    _loading.add(place)
    try:
        with noting_files(read), _blamed(str(path or place)):
            module, sources, imports = importing.import_afresh(place, path)
    finally:
        _loading.remove(place)
    return _identified(_chosen(_functions(module), place, name), imports, sources, read)


def wrap(function: Callable[..., Any]) -> Code:
    """A function handed over from Python."""
    function = getattr(function, "py_func", function)
    if not inspect.isfunction(function):
        raise InputError(f"Expected a name or a plain function, not {function!r}.")
    if function.__module__ in BUILT_IN_MODULES:
        return load(f"{function.__module__}:{function.__name__}")
    return _identified(function, None, set(), set())


def _functions(module: object) -> dict[str, Any]:
    plain = {key: getattr(value, "py_func", value) for key, value in vars(module).items()}
    return {key: value for key, value in plain.items() if inspect.isfunction(value)}


def _chosen(offered: Mapping[str, Callable[..., Any]], place: str, name: str) -> Callable[..., Any]:
    if name not in offered:
        raise unknown(f"function in {place}:", name, offered)
    return offered[name]


def _identified(
    function: Callable[..., Any], imports: importing.Imports | None, sources: set[Path], read: set[Path]
) -> Code:
    found = Fingerprint(function)
    contents = sorted(file_digest(path) for path in sources if path.is_file())
    return Code(
        function,
        digest(*map(str.encode, [found.digest, *contents])),
        imports,
        frozenset(sources | read),
        set(),
        found.draws_random_numbers,
        tuple(found.generators),
        tuple(found.compiled_helpers),
        found.calls_vectorized,
    )


@contextmanager
def _blamed(filename: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # Printing must not spoil --json.
            yield
    except GdlabError:
        raise
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}.") from error
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename == filename] or [
            frame for frame in frames if importing.is_users_file(frame.filename)
        ]
        place = f"{own[-1].filename}, line {own[-1].lineno} (`{own[-1].line}`)" if own else filename
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error
