"""The settings of one run, checked and typed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

import numpy as np

from gdlab import require
from gdlab.core.descent.schedule import Schedule
from gdlab.core.methods import MODULES, Method, method_for
from gdlab.errors import InputError, unknown
from gdlab.plugins import code
from gdlab.plugins.code import CodeLoader

DEFAULTS: Mapping[str, Any] = {
    "optimizer": "gd",
    "schedule": "constant",
    "batch_size": "full",
    "alpha": "auto",
    "alpha_scale": 1,
    "epochs": "auto",
    "tol": 1e-6,
    "patience": 5,
    "checks_per_epoch": 1,
    "seed": 0,
    "shuffle": True,
    "init": "zeros",
    "l2": 0,
    "average": False,
    "engine": "auto",
}
SHORTHANDS: Mapping[str, int | str] = {"batch": "full", "sgd": 1, "minibatch": 32}
"""Names for `gd` with a batch size."""
ROW_KEYS = ("batch_size", "shuffle", "checks_per_epoch", "l2")
"""The keys that need data."""
FULL_BATCH = 10**12
"""Any batch size of m or more is a full batch."""
MOST_EPOCHS, FEWEST_EPOCHS, ROWS_TO_READ = 10_000, 20, 10_000_000
"""What `epochs=auto` allows."""
NONZEROS_PER_ROW = 20
"""There, a sparse row with more counts as several."""


@dataclass(frozen=True)
class Optimizer:
    """A method as a config chooses it, with the values of its parameters."""

    name: str
    method: Method
    parameters: Mapping[str, float]

    @classmethod
    def parse(cls, value: object, load: CodeLoader) -> Self:
        name, function, given = code.choose("optimizer", value, MODULES, load)
        method = method_for(function)
        arguments = partial(function.arguments, "optimizer", skip=3, without=method.memory + method.requests)
        values = arguments(arguments({}) | given, numbers=True)
        return cls(name, method, values)


@dataclass(frozen=True, slots=True)
class Settings:
    """None stands for `auto`."""

    optimizer: Optimizer
    schedule: Schedule
    batch_size: int
    alpha: float | None
    alpha_scale: float
    epochs: int | None
    tol: float
    patience: int
    checks_per_epoch: int
    seed: int
    shuffle: bool | str
    init: str | tuple[float, ...]
    l2: float
    average: bool
    engine: str
    format_1: bool = False
    """Stop, thin the history and warm up as the runs of record format 1 did, in order to reproduce one."""

    @property
    def usual_tol(self) -> float:
        """What advice aims at: `tol`, or the default where that is 0."""
        return self.tol or float(DEFAULTS["tol"])

    @property
    def notice(self) -> str | None:
        """On a value that has no effect, but may be meant for other runs of a sweep."""
        if self.schedule.own_alpha and (self.alpha or self.alpha_scale != 1):
            return "schedule.c1 replaces α, which starts at c1/c2. For alpha to count, set schedule.c1=null."
        return None

    @classmethod
    def parse(cls, given: Mapping[str, Any], load: CodeLoader = code.load) -> Self:
        values = _parsed_defaults().copy()
        if isinstance(name := given.get("optimizer"), str) and name in SHORTHANDS:
            given = {"batch_size": SHORTHANDS[name], **given, "optimizer": "gd"}
        for key, value in given.items():
            values[key] = _parsed(key, value, load)
        method, name = values["optimizer"].method, values["optimizer"].name
        if method.needs_batches and "batch_size" not in given:
            values["batch_size"] = 1
        method.validate(
            name, values["batch_size"] != FULL_BATCH, not values["schedule"].constant, values["average"]
        )
        return cls(**values)


def refuse_row_settings(settings: Settings, function: str) -> None:
    """A plain function has no rows, so these keys would be ignored."""
    for key in ROW_KEYS:
        if getattr(settings, key) != _parsed_defaults()[key]:
            named = "batch_size (which some optimizers set)" if key == "batch_size" else key
            fix = "Add the penalty to the function itself." if key == "l2" else "Leave it out."
            raise InputError(
                f"{named} applies to a dataset only, and {function} is a plain function of θ. {fix}"
            )


def auto_epochs(m: int, noisy: bool, quadratic: bool, nonzeros: int = 0) -> int:
    """A full batch needs more epochs, which on a dense quadratic cost the same for any m."""
    if quadratic and not (noisy or nonzeros):
        return MOST_EPOCHS
    m = max(m, nonzeros // NONZEROS_PER_ROW)
    more = 1 if noisy else 10
    return min(max(more * ROWS_TO_READ // m, more * FEWEST_EPOCHS), MOST_EPOCHS)


def _parsed(key: str, value: Any, load: CodeLoader) -> Any:
    match key:
        case "alpha":
            return None if _is(value, "auto") else require.number(key, value, above=0, alternative="auto")
        case "epochs":
            return None if _is(value, "auto") else require.count(key, value, alternative="auto")
        case "batch_size":
            return FULL_BATCH if _is(value, "full") else require.count(key, value, alternative="full")
        case "tol" | "l2":
            return require.number(key, value, least=0)
        case "optimizer":
            return _named_optimizer(value) if isinstance(value, str) else Optimizer.parse(value, load)
        case "schedule":
            return _named_schedule(value) if isinstance(value, str) else Schedule.parse(value, load)
        case "alpha_scale":
            return require.number(key, value, above=0)
        case "patience" | "checks_per_epoch":
            return require.count(key, value, most=10**6)
        case "seed":
            return require.count(key, value, least=0, most=2**63 - 1)
        case "shuffle" if isinstance(value, str):
            return require.choice(key, value, ("once", "replacement"))
        case "shuffle" | "average":
            return require.flag(key, value)
        case "engine":
            return require.choice(key, value, ("auto", "numpy"))
        case "init":
            return _init(value)
    raise unknown("setting", key, DEFAULTS)


@cache
def _parsed_defaults() -> dict[str, Any]:
    return {key: _parsed(key, value, code.load) for key, value in DEFAULTS.items()}


@cache
def _named_optimizer(name: str) -> Optimizer:
    return Optimizer.parse(
        require.choice(
            "optimizer", name, [*(each for module in MODULES for each in code.built_ins(module)), *SHORTHANDS]
        ),
        code.load,
    )


@cache
def _named_schedule(name: str) -> Schedule:
    return Schedule.parse(name, code.load)


def _is(value: object, word: str) -> bool:
    return isinstance(value, str) and value == word


def _init(value: object) -> str | tuple[float, ...]:
    if isinstance(value, str):
        return require.choice("init", value, ("zeros", "random"))
    if require.is_number(value):
        value = [value]
    if isinstance(value, list | tuple | np.ndarray) and len(value):
        return tuple(require.number("each value of init", item) for item in value)
    raise InputError(f"init must be 'zeros', 'random', a result or a list of numbers, not {value!r}.")
