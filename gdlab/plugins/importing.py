"""Import the user's modules as Python would, but afresh each time."""

import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.machinery import ModuleSpec
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

from gdlab.errors import InputError

_NOT_THE_USERS = tuple(
    f"{folder}{os.sep}"
    for folder in (sysconfig.get_path("stdlib"), Path(__file__).parents[1], "/proc", "/sys")
)
_PRIVATE_PACKAGE = "gdlab_user"


def is_users_file(file: str) -> bool:
    """Whether it is outside Python, gdlab and the installed packages."""
    installed = "site-packages" in file or "dist-packages" in file
    is_device = file.startswith("/dev/") and not file.startswith("/dev/shm/")
    return not (installed or is_device or file.startswith((*_NOT_THE_USERS, "<frozen")))


def locate(place: str) -> Path | None:
    """The file of `file.py` or of a module under the working directory. None leaves a module to Python."""
    path = Path(place if place.endswith(".py") else place.replace(".", "/") + ".py").expanduser()
    if path.is_file():
        return path.resolve()
    if place.endswith(".py"):
        raise _not_found(place)
    return None


def _import_folders(path: Path | None) -> tuple[str, ...]:
    """Where the file's own imports are looked for."""
    if path is None:
        return (str(Path.cwd()),)
    root = _root(path)
    folders = (root, path.parent) if _is_package(path.parent) else (path.parent, root)
    return tuple(dict.fromkeys(map(str, folders)))


class Imports:
    """The modules that one function imports when it is called, kept apart from the process's older copies."""

    def __init__(self, folders: tuple[str, ...], hidden: set[str] | None = None) -> None:
        self._folders, self._hidden = folders, hidden
        self._own: dict[str, ModuleType] = {}
        self._token = os.urandom(8)

    def __reduce__(self) -> tuple[Any, ...]:
        return _imports_in_worker, (self._folders, self._token)

    @contextmanager
    def active(self) -> Iterator[None]:
        if self._hidden is None:
            self._hidden = _users_modules()
        outer = {name: sys.modules.pop(name) for name in (*self._hidden, *self._own) if name in sys.modules}
        before, count = set(sys.modules), len(sys.modules) + len(self._own)
        sys.modules.update(self._own)
        try:
            with importable(self._folders):
                yield
        finally:
            names = self._own.keys() | (_users_modules() - before if len(sys.modules) != count else set())
            self._own |= {name: sys.modules.pop(name) for name in names if name in sys.modules}
            sys.modules.update(outer)


@lru_cache(maxsize=16)
def _imports_in_worker(folders: tuple[str, ...], token: bytes) -> Imports:
    """One for all of a command's tasks, so that nothing is imported twice."""
    return Imports(folders, hidden=set())


def import_afresh(place: str, path: Path | None) -> tuple[ModuleType, set[Path], Imports]:
    """The module, the source files of the user's modules that it imports, and the imports of its calls.

    The user's modules that are loaded already are hidden meanwhile, since they may have been edited. Those
    beside the file do not stay in `sys.modules`, so that they travel to workers by value.
    """
    hidden = {name: sys.modules.pop(name) for name in _users_modules()}
    importlib.invalidate_caches()
    folders = _import_folders(path)
    try:
        with importable(folders):
            module = _import_file(path) if path else _import_module(place)
        files = (getattr(sys.modules[name], "__file__", None) for name in _users_modules())
        return module, set(map(Path, filter(None, [module.__file__, *files]))), Imports(folders)
    finally:
        for name in _users_modules():
            top = name.partition(".")[0]
            if top == _PRIVATE_PACKAGE or any(_holds(Path(folder), top) for folder in folders):
                del sys.modules[name]
        sys.modules.update(hidden)


def package_of(path: Path) -> Path | None:
    """The folder of the outermost package that holds the file."""
    return [None, *takewhile(_is_package, path.parents)][-1]


@contextmanager
def importable(folders: Sequence[str]) -> Iterator[None]:
    wrote_no_bytecode = sys.dont_write_bytecode
    sys.path[:0] = folders
    sys.dont_write_bytecode = True  # Python would miss an edit within the same second.
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_no_bytecode
        for folder in folders:
            sys.path.remove(folder)


def _import_module(name: str) -> ModuleType:
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise _not_found(name) from None
        raise
    if not getattr(module, "__file__", None):
        raise _not_found(name)
    return module


def _import_file(path: Path) -> ModuleType:
    """A package goes by its own name. A loose file gets a private one, so that it may be called anything."""
    root = _root(path)
    parents = list(path.parent.relative_to(root).parts)
    if not _is_package(path.parent) or parents[0] in sys.modules:
        private = ModuleSpec(_PRIVATE_PACKAGE, None, is_package=True)
        private.submodule_search_locations = [str(root)]
        sys.modules[_PRIVATE_PACKAGE] = importlib.util.module_from_spec(private)
        parents.insert(0, _PRIVATE_PACKAGE)
    package = importlib.import_module(".".join(parents))
    name = f"{package.__name__}.{path.stem.replace('.', '_')}"
    if name not in sys.modules:  # Its package may have imported it.
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _root(path: Path) -> Path:
    """The folder above the file's outermost package; for a loose file, the working directory if it can be."""
    if package := package_of(path):
        return package.parent
    folder, here = path.parent, Path.cwd()
    return here if folder.is_relative_to(here) and "." not in str(folder).removeprefix(str(here)) else folder


def _is_package(folder: Path) -> bool:
    return folder.name.isidentifier() and (folder / "__init__.py").is_file()


def _holds(folder: Path, module: str) -> bool:
    return (folder / f"{module}.py").is_file() or (folder / module).is_dir()


def _users_modules() -> set[str]:
    """The loaded ones, without packages that hold compiled extensions, which cannot be imported twice."""
    own, others = {_PRIVATE_PACKAGE}, {"__main__", "__mp_main__"}
    modules = dict(sys.modules)
    for name, module in modules.items():
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if isinstance(file, str):
            (own if file.endswith(".py") and is_users_file(file) else others).add(name.partition(".")[0])
    tops = own - others | {_PRIVATE_PACKAGE}
    return {name for name in modules if name.partition(".")[0] in tops}


def _not_found(place: str) -> InputError:
    return InputError(f"Cannot find the code '{place}' in {Path.cwd()}.")
