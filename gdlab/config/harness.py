"""The harness's keys: where runs are stored, how they are spread, and others that affect no result."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from gdlab import require
from gdlab.config.keys import flatten
from gdlab.errors import InputError, unknown
from gdlab.records.names import is_mlflow_key
from gdlab.records.values import to_param

KEYS = ("experiment", "reuse", "plots", "tracking", "parallel", "tune")
_SECTIONS = {
    "tracking": ("experiment", "uri"),
    "parallel": ("n_jobs", "backend", "address"),
    "tune": ("trials", "seeds"),
}
_LONGEST_TAG = 5_000


@dataclass(frozen=True)
class Parallelism:
    n_jobs: int = -1
    backend: str = "loky"
    address: str | None = None


@dataclass(frozen=True)
class Harness:
    experiment: str = ""
    uri: str | None = None
    reuse: bool = True
    plots: bool = True
    parallel: Parallelism = Parallelism()
    trials: int = 100
    seeds: int = 3
    tags: Mapping[str, str] = field(default_factory=dict)
    named: bool = False
    """Whether the user chose the experiment's name. Otherwise it is that of its file or its dataset."""
    question: str = ""
    """The first comment of the experiment's file."""

    @classmethod
    def parse(cls, tree: Mapping[str, Any]) -> Self:
        validate_complete(tree)
        tracking, parallel, tune = (_section(tree, name) for name in _SECTIONS)
        backend = require.choice("parallel.backend", parallel["backend"], ("loky", "dask"))
        if (backend == "dask") != bool(parallel["address"]):
            raise InputError("parallel.backend=dask and parallel.address=tcp://HOST:PORT go together.")
        n_jobs = parallel["n_jobs"]
        if n_jobs != -1:
            n_jobs = require.count("parallel.n_jobs", n_jobs, most=1024, alternative="-1")
        name = _text(tracking["experiment"]) or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        return cls(
            name or _text(tree["experiment"]) or "",
            _text(tracking["uri"]),
            require.flag("reuse", tree["reuse"]),
            require.flag("plots", tree["plots"]),
            Parallelism(int(n_jobs), backend, _text(parallel["address"])),
            require.count("tune.trials", tune["trials"], most=100_000),
            require.count("tune.seeds", tune["seeds"], most=1000),
            _tags(tracking.get("tags")),
            named=bool(name),
        )


def validate_complete(tree: Mapping[str, Any]) -> None:
    if missing := [key for key in KEYS if key not in tree]:
        raise InputError(
            f"The config has no '{missing[0]}'. A primary config with a `defaults` list replaces gdlab's own."
            " Remove the list, or start it with `config` in a file of another name."
        )


def _section(tree: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    section, keys = tree[name], _SECTIONS[name]
    if not isinstance(section, dict) or not section.keys() >= set(keys):
        raise InputError(f"{name} must hold the keys {', '.join(keys)}; set one as {name}.{keys[0]}=…")
    known = [f"{name}.{key}" for key in keys] + ["tracking.tags"] * (name == "tracking")
    for key in {f"{name}.{key}" for key in section} - set(known):
        raise unknown("key", key, known)
    return section


def _tags(given: object) -> dict[str, str]:
    if not isinstance(given := given or {}, dict):
        raise InputError("Give each tag a key, as in tracking.tags.purpose=talk.")
    tags = {
        key: to_param(value) if not isinstance(value, str) else value for key, value in flatten(given).items()
    }
    for key, value in tags.items():
        if key.startswith(("gdlab.", "mlflow.")):
            raise InputError(f"The tag '{key}' needs another name: gdlab.* and mlflow.* are taken.")
        if not is_mlflow_key(key):
            raise InputError(
                f"The tag '{key}' needs another name: MLflow takes letters, digits and _ - . / only."
            )
        if len(value) > _LONGEST_TAG:
            raise InputError(f"The tag '{key}' has {len(value):,} characters; the limit is {_LONGEST_TAG:,}.")
    return tags


def _text(value: object) -> str | None:
    return None if value in (None, "") else str(value)
