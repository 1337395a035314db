"""Import the user's modules as Python would, but afresh each time, and see which files they read."""

import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from gdlab.errors import InputError

_NOT_THE_USERS = tuple(
    f"{folder}{os.sep}"
    for folder in (sysconfig.get_path("stdlib"), Path(__file__).parents[1], "/proc", "/sys", "/dev")
)
_PRIVATE_PACKAGE = "gdlab_user"

_opened: ContextVar[set[Path] | None] = ContextVar("opened", default=None)
_imported_in_calls: set[str] = set()


def is_users_file(file: str) -> bool:
    """Whether it is outside Python, gdlab and the installed packages."""
    installed = "site-packages" in file or "dist-packages" in file
    return not (installed or file.startswith((*_NOT_THE_USERS, "<frozen")))


def locate(place: str) -> Path | None:
    """The file of `file.py` or of a module under the working directory. None leaves a module to Python."""
    path = Path(place if place.endswith(".py") else place.replace(".", "/") + ".py").expanduser()
    if path.is_file():
        return path.resolve()
    if place.endswith(".py"):
        raise _not_found(place)
    return None


def import_folders(path: Path | None) -> tuple[str, ...]:
    """Where the file's own imports are looked for."""
    if path is None:
        return (str(Path.cwd()),)
    root = _root(path)
    folders = (root, path.parent) if _is_package(path.parent) else (path.parent, root)
    return tuple(dict.fromkeys(map(str, folders)))


def import_afresh(place: str, path: Path | None) -> tuple[ModuleType, set[Path]]:
    """The module, and the source files of the user's modules that it imports.

    The user's modules that are loaded already are hidden meanwhile, since they may have been edited. Those
    beside the file do not stay in `sys.modules`, so that they travel to workers by value.
    """
    while _imported_in_calls:
        sys.modules.pop(_imported_in_calls.pop(), None)
    hidden = {name: sys.modules.pop(name) for name in _users_modules()}
    importlib.invalidate_caches()
    folders = import_folders(path)
    try:
        with importable(folders):
            module = _import_file(path) if path else _import_module(place)
        return module, _sources(_users_modules()) | {Path(str(module.__file__))}
    finally:
        _imported_in_calls.clear()
        for name in _users_modules():
            top = name.partition(".")[0]
            if top == _PRIVATE_PACKAGE or any(_holds(Path(folder), top) for folder in folders):
                del sys.modules[name]
        sys.modules.update(hidden)


@contextmanager
def importable(folders: Sequence[str]) -> Iterator[None]:
    """Let the user's code import from these folders. The next `import_afresh` forgets what it imports."""
    before, wrote_no_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path[:0] = folders
    sys.dont_write_bytecode = True  # Python would miss an edit within the same second.
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_no_bytecode
        for folder in folders:
            sys.path.remove(folder)
        if len(sys.modules) > len(before):
            _imported_in_calls.update(_users_modules() - before)


@contextmanager
def noting_files(files: set[Path]) -> Iterator[None]:
    """Add to `files` those of the user's that the block reads or imports."""
    _listen_for_opens()
    opened: set[Path] = set()
    token = _opened.set(opened)
    try:
        yield
    finally:
        _opened.reset(token)
        files.update(filter(Path.is_file, map(_source_of, opened)))


@cache
def _listen_for_opens() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (opened := _opened.get()) is not None:
            file, _, flags = arguments
            if not isinstance(file, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                path = os.path.realpath(os.fsdecode(file))
                if is_users_file(path) and not path.endswith((".nbi", ".nbc")):  # Numba's cache
                    opened.add(Path(path))

    sys.addaudithook(note)


def _source_of(path: Path) -> Path:
    """Python reads a module's bytecode in place of its source."""
    if path.parent.name == "__pycache__" and path.suffix == ".pyc":
        return path.parents[1] / f"{path.name.partition('.')[0]}.py"
    return path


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
    root, here = path.parent, Path.cwd()
    while _is_package(root):
        root = root.parent
    if root == path.parent and root.is_relative_to(here) and "." not in str(root).removeprefix(str(here)):
        return here
    return root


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


def _sources(modules: set[str]) -> set[Path]:
    return {Path(file) for name in modules if (file := getattr(sys.modules[name], "__file__", None))}


def _not_found(place: str) -> InputError:
    return InputError(f"Cannot find the code '{place}' in {Path.cwd()}.")
