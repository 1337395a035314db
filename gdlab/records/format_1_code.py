"""Whether the user's code is as it was in a run of format 1, which recorded a digest of its source alone."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gdlab.digests import digest
from gdlab.errors import GdlabError
from gdlab.plugins import importing
from gdlab.records import identity
from gdlab.records.inputs import Input, files_now, paths_of
from gdlab.records.run import Run

_PLAIN_MODULES = {
    *("numpy", "scipy", "numba", "pandas", "sklearn", "gdlab", "math", "cmath", "pathlib", "json", "csv"),
    *("typing", "functools", "itertools", "collections", "dataclasses", "__future__"),
}
"""Code that imports only these can hardly depend on anything but the files that Python opens for it."""


def source_has_changed(reference: str, recorded: str) -> bool:
    """A file that is missing tells nothing."""
    contents = [path.read_bytes() for path in source_files(reference)]
    return bool(contents) and digest(reference.rpartition(":")[2].encode(), *contents) != recorded


def code_input(reference: str, recorded: str, run: Run, newer: Sequence[Input]) -> Input:
    """`newer` has later formats' inputs, the latest first. Code that is the same gets their version."""
    then, sources = Input(identity.function_name(reference), reference, recorded), source_files(reference)
    if source_has_changed(reference, recorded):
        changed = identity.portable_path(sources[0]) + " or a module that it imports" * (len(sources) > 1)
        return replace(then, outdated=f"{changed} has changed")
    used = _used_since(reference, newer)
    if used and not _is_untouched(reference, used, run, checked=sources):
        return _doubted(then)
    same = (each for each in used if each.name == then.name and not each.changed_file())
    return next(same, replace(then, files=files_now(sources)))


def data_input(reference: str, recorded: str, run: Run, newer: Sequence[Input]) -> Input:
    """`recorded` is the digest of the numbers. Nothing was recorded of the function's source."""
    then = Input(identity.dataset_id(run.params), f"the data from {reference}", recorded, rounded=recorded)
    if same := [each for each in newer if each.exact == recorded]:
        return same[0]
    used = _used_since(reference, newer)
    return _doubted(then) if used and not _is_untouched(reference, used, run, checked=()) else then


def _doubted(then: Input) -> Input:
    return replace(then, outdated=f"gdlab 0.1 recorded too little to tell whether {then.subject} has changed")


def _used_since(reference: str, newer: Sequence[Input]) -> list[Input]:
    """What newer runs have found the function to depend on."""
    name = identity.function_name(reference)
    spellings = tuple(each.subject for each in newer if each.name == name)
    return [each for each in newer if each.subject.endswith(spellings)]


def _is_untouched(reference: str, used: Sequence[Input], run: Run, checked: Sequence[Path]) -> bool:
    """Whether it depends on files alone, and those that are not `checked` are older than the run."""
    sources = source_files(reference)
    imported = {name for path in sources for name in _imports(path, within_functions=True)}
    others = {name for name in imported if "." not in name and not _beside(sources[0], name)}
    files = {path.resolve() for each in used for name, _ in each.files for path in paths_of(name)}
    older = all(path.stat().st_mtime * 1000 < run.confirmed_ms for path in files - set(checked))
    return older and others <= _PLAIN_MODULES


def source_files(reference: str) -> list[Path]:
    """The function's file, then the modules beside it that loading it imports, in the digest's order."""
    try:
        path = importing.locate(reference.rpartition(":")[0])
    except GdlabError:
        return []
    if path is None:
        return []
    found: dict[str, Path] = {}
    waiting = [(path, "")]
    for source, package in waiting:
        for name in _imports(source, package):
            if name not in found and (module := _beside(path, name)):
                found[name] = module
                waiting.append((module, name if module.stem == "__init__" else name.rpartition(".")[0]))
    return [path, *(found[name] for name in sorted(found))]


def _beside(path: Path, module: str) -> Path | None:
    stem = path.parent.joinpath(*module.split("."))
    return next(filter(Path.is_file, (stem / "__init__.py", stem.with_name(f"{stem.name}.py"))), None)


def _imports(path: Path, package: str = "", within_functions: bool = False) -> Iterator[str]:
    """The names that may be modules, each after the packages that hold it."""
    nodes: list[ast.AST] = []
    with suppress(SyntaxError, ValueError):
        nodes.append(ast.parse(path.read_bytes()))
    for node in nodes:
        if within_functions or not isinstance(node, ast.FunctionDef):
            nodes += ast.iter_child_nodes(node)
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        base = []
        if isinstance(node, ast.ImportFrom):
            if node.level and not package:
                continue
            base = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            base += [node.module] if node.module else []
        for alias in node.names:
            parts = ".".join([*base, alias.name]).split(".")
            yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))
