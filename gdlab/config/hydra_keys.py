"""Hydra's own keys and resolvers. gdlab uses Hydra only to compose, so it stands in for the rest."""

import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from gdlab.config.keys import map_text
from gdlab.errors import InputError

_TRUE_ALREADY: dict[str, tuple[Any, ...]] = {
    "hydra/launcher": ("joblib",),
    "hydra/sweeper": ("basic",),
    "hydra/job_logging": ("disabled", "none"),
    "hydra/hydra_logging": ("disabled", "none"),
    "hydra.launcher.backend": ("loky", None),
    "hydra.launcher.prefer": ("processes",),
    "hydra.job.chdir": (False,),
    "hydra.output_subdir": (None,),
    "hydra.run.dir": (".",),
    "hydra.verbose": (False,),
}
_INSTEAD = {
    r"hydra[./]launcher": "To spread runs, use parallel.n_jobs, or parallel.backend=dask for a cluster.",
    r"hydra[./]sweeper": "For a grid use `gdlab sweep KEY=A,B`, and for a search `gdlab tune`.",
    r"hydra\.mode": "The command decides: `gdlab run` or `gdlab sweep`.",
    r"hydra\.job\.name": "Name the experiment with tracking.experiment.",
    r"hydra\.job\.env": "Set the variable in the shell.",
    r"hydra(\.run|\.sweep|\.job\.chdir|[./]output)": "Runs have no folder: tracking.uri says where they go.",
    r"hydra(/\w+_logging|\.\w+_logging|\.verbose)": "It keeps no log: see `gdlab ui` and `gdlab report`.",
    r"hydra\.searchpath": "Name a further folder with --config-dir.",
}
_RESOLVER = re.compile(r"(?<!\\)\$\{(now|hydra):([^${}]*)\}")


def equivalent(key: str, value: Any) -> dict[str, Any]:
    """gdlab's keys for one of Hydra's: none, if gdlab behaves that way anyway."""
    if key == "hydra.launcher.n_jobs":
        return {"parallel.n_jobs": value}
    if (key, value) == ("hydra/launcher", "basic"):
        return {"parallel.n_jobs": 1}
    if value in _TRUE_ALREADY.get(key, ()):
        return {}
    raise refused(key)


def refused(key: str) -> InputError:
    general = "For storing and spreading runs it has tracking.* and parallel.*."
    advice = next((text for start, text in _INSTEAD.items() if re.match(start, key)), general)
    return InputError(f"gdlab cannot follow {key}. {advice}")


def with_runtime(value: Any, started: datetime, choices: Mapping[str, Any]) -> Any:
    """Fill in `${now:…}` and `${hydra:…}`. Registering resolvers would disturb a Hydra app that calls us."""

    def answer(found: re.Match[str]) -> str:
        resolver, argument = found[1], found[2].strip("'\" ")
        if resolver == "now":
            return started.strftime(argument)
        known = {"runtime.cwd": Path.cwd(), "job.name": "gdlab"}
        known |= {f"runtime.choices.{group}": choice for group, choice in choices.items()}
        if argument not in known:
            offered = "runtime.cwd, runtime.choices.GROUP and job.name"
            raise InputError(f"gdlab has no {found[0]}. Of Hydra's values it offers {offered}.")
        return str(known[argument])

    return map_text(value, lambda text: _RESOLVER.sub(answer, text))
