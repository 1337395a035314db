"""The settings of one run, checked and typed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from gdlab.core import checks, rules
from gdlab.core.optimizer import Loader, Optimizer, Schedule
from gdlab.errors import InputError, unknown
from gdlab.plugins import code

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
}
SHORTHANDS: Mapping[str, int | str] = {"batch": "full", "sgd": 1, "minibatch": 32}
"""Names for `gd` with a batch size."""


@dataclass(frozen=True, slots=True)
class Settings:
    """None stands for `full` and `auto`."""

    optimizer: Optimizer
    schedule: Schedule
    batch_size: int | None
    alpha: float | None
    alpha_scale: float
    epochs: int | None
    tol: float
    patience: int
    checks_per_epoch: int
    seed: int
    shuffle: bool
    init: str | tuple[float, ...]
    l2: float
    average: bool
    format_1: bool = False
    """Stop, thin the history and warm up as the runs of record format 1 did, in order to reproduce one."""

    @classmethod
    def parse(cls, given: Mapping[str, Any], load: Loader = code.load) -> Self:
        values = _parsed_defaults().copy()
        if isinstance(name := given.get("optimizer"), str) and name in SHORTHANDS:
            given = {"batch_size": SHORTHANDS[name], **given, "optimizer": "gd"}
        for key, value in given.items():
            values[key] = _parsed(key, value, load)
        return cls(**values)


def _parsed(key: str, value: Any, load: Loader) -> Any:
    match key:
        case "alpha":
            return None if _is(value, "auto") else checks.number(key, value, above=0, alternative="auto")
        case "batch_size" | "epochs":
            word = DEFAULTS[key]
            return None if _is(value, word) else checks.count(key, value, alternative=word)
        case "tol" | "l2":
            return checks.number(key, value, least=0)
        case "optimizer":
            return _named_optimizer(value) if isinstance(value, str) else Optimizer.parse(value, load)
        case "schedule":
            return _named_schedule(value) if isinstance(value, str) else Schedule.parse(value, load)
        case "alpha_scale":
            return checks.number(key, value, above=0)
        case "patience" | "checks_per_epoch":
            return checks.count(key, value, most=10**6)
        case "seed":
            return checks.count(key, value, least=0, most=2**63 - 1)
        case "shuffle" | "average":
            return checks.flag(key, value)
        case "init":
            return _init(value)
    raise unknown("setting", key, DEFAULTS)


@cache
def _parsed_defaults() -> dict[str, Any]:
    return {key: _parsed(key, value, code.load) for key, value in DEFAULTS.items()}


@cache
def _named_optimizer(name: str) -> Optimizer:
    return Optimizer.parse(checks.choice("optimizer", name, [*rules.__all__, *SHORTHANDS]), code.load)


@cache
def _named_schedule(name: str) -> Schedule:
    return Schedule.parse(name, code.load)


def _is(value: object, word: str) -> bool:
    return isinstance(value, str) and value == word


def _init(value: object) -> str | tuple[float, ...]:
    if isinstance(value, str):
        return checks.choice("init", value, ("zeros", "random"))
    if checks.is_number(value):
        value = [value]
    if isinstance(value, list | tuple | np.ndarray) and len(value):
        return tuple(checks.number("each value of init", item) for item in value)
    raise InputError(f"init must be 'zeros', 'random' or a list of numbers, not {value!r}.")
