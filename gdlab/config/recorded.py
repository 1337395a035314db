"""A config from a record, which may be someone else's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gdlab.config.run_config import Parser, RunConfig, foreign_code
from gdlab.errors import InputError


def recorded_config(
    parser: Parser,
    tree: Mapping[str, Any],
    facts: Mapping[str, Any] | None,
    *,
    data: Path | None = None,
    trust: bool = False,
) -> RunConfig:
    """`facts` is what the record says of its data; `data` is where that is now, if it has moved."""
    if not trust and (foreign := foreign_code(tree)):
        raise InputError(
            f"The record names code that is not gdlab's: {', '.join(foreign)}. Read it, then pass --trust."
        )
    # A config written by hand may just name a built-in dataset.
    given = tree.get("dataset", {})
    dataset = {"name": "portland", **(given if isinstance(given, dict) else {"name": given})}
    if dataset.get("path"):
        dataset["path"] = _locate(str(dataset["path"]), facts and facts.get("path"), data)
    elif dataset["name"] != "file":
        dataset.setdefault("function", f"gdlab.data.builtin:{dataset['name']}")
    return parser.parse({**tree, "dataset": dataset})


def _locate(typed: str, absolute: object, moved: Path | None) -> str:
    if moved is not None:
        return str(moved / Path(typed).name if moved.is_dir() else moved)
    for path in (typed, absolute):
        if path and Path(str(path)).expanduser().is_file():
            return str(path)
    raise InputError(f"The run's data, {typed}, is missing. If it has moved, point to it with --data.")
