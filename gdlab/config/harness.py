"""The harness's keys: where runs are stored, how they are spread, and others that affect no result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gdlab import require
from gdlab.errors import InputError, unknown

KEYS = ("experiment", "reuse", "plots", "tracking", "parallel", "tune")
_SECTIONS = {
    "tracking": ("experiment", "uri"),
    "parallel": ("n_jobs", "backend", "address"),
    "tune": ("trials", "seeds"),
}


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
    question: str = ""
    """The first comment of the experiment's file."""

    @classmethod
    def parse(cls, tree: Mapping[str, Any]) -> Self:
        if missing := [key for key in KEYS if key not in tree]:
            raise InputError(
                f"The config has no '{missing[0]}'. A conf/config.yaml in this folder replaces gdlab's own,"
                " so it needs all of its keys: `gdlab run --cfg job` in another folder prints them."
            )
        tracking, parallel, tune = (_section(tree, name) for name in _SECTIONS)
        backend = require.choice("parallel.backend", parallel["backend"], ("loky", "dask"))
        if (backend == "dask") != bool(parallel["address"]):
            raise InputError("parallel.backend=dask and parallel.address=tcp://HOST:PORT go together.")
        n_jobs = parallel["n_jobs"]
        if n_jobs != -1:
            n_jobs = require.count("parallel.n_jobs", n_jobs, most=1024, alternative="-1")
        return cls(
            _text(tracking["experiment"]) or _text(tree["experiment"]) or "",
            _text(tracking["uri"]),
            require.flag("reuse", tree["reuse"]),
            require.flag("plots", tree["plots"]),
            Parallelism(int(n_jobs), backend, _text(parallel["address"])),
            require.count("tune.trials", tune["trials"], most=100_000),
            require.count("tune.seeds", tune["seeds"], most=1000),
        )


def _section(tree: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    section, keys = tree[name], _SECTIONS[name]
    if not isinstance(section, dict) or not section.keys() >= set(keys):
        raise InputError(f"{name} must hold the keys {', '.join(keys)}; set one as {name}.{keys[0]}=…")
    for key in section.keys() - set(keys):
        raise unknown("key", f"{name}.{key}", [f"{name}.{known}" for known in keys])
    return section


def _text(value: object) -> str | None:
    return None if value in (None, "") else str(value)
