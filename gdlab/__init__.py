"""A research harness for gradient descent."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gdlab.version import __version__

# Results depend on how many threads BLAS uses. Apple's heeds only this, when NumPy is first imported.
os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")

if TYPE_CHECKING:
    from gdlab.core.losses import loss
    from gdlab.core.objectives import objective
    from gdlab.core.step_size import Adaptive, steps
    from gdlab.errors import GdlabError, InputError
    from gdlab.estimators import GDClassifier, GDRegressor
    from gdlab.notebook.experiment import load
    from gdlab.notebook.record import load_run
    from gdlab.result import Result
    from gdlab.solver import minimize, solve, solve_many
    from gdlab.study.api import run, sweep

__all__ = [
    "Adaptive",
    "GDClassifier",
    "GDRegressor",
    "GdlabError",
    "InputError",
    "Result",
    "__version__",
    "load",
    "load_run",
    "loss",
    "minimize",
    "objective",
    "run",
    "solve",
    "solve_many",
    "steps",
    "sweep",
]

# Imported on first use, so that `solve` never loads the harness and `--help` never loads Numba.
_HOMES = {
    "core.losses": ["loss"],
    "core.objectives": ["objective"],
    "core.step_size": ["Adaptive", "steps"],
    "errors": ["GdlabError", "InputError"],
    "estimators": ["GDClassifier", "GDRegressor"],
    "notebook.experiment": ["load"],
    "notebook.record": ["load_run"],
    "result": ["Result"],
    "solver": ["minimize", "solve", "solve_many"],
    "study.api": ["run", "sweep"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"gdlab.{home}"), name))
    raise AttributeError(f"module 'gdlab' has no attribute '{name}'")


def __dir__() -> list[str]:
    """For completion in a notebook."""
    return __all__
