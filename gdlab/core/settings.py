"""The settings of one run, checked and typed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from gdlab.core import checks, code, rules
from gdlab.core.optimizer import Loader, Optimizer, Schedule
from gdlab.errors import InputError, unknown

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

    @classmethod
    def parse(cls, given: Mapping[str, Any], load: Loader = code.load) -> Self:
        for key in given.keys() - DEFAULTS.keys():
            raise unknown("setting", key, DEFAULTS)
        values = {**DEFAULTS, **given}
        optimizer, schedule = values["optimizer"], values["schedule"]
        if isinstance(optimizer, str) and optimizer in SHORTHANDS:
            optimizer, values["batch_size"] = "gd", given.get("batch_size", SHORTHANDS[optimizer])
        return cls(
            _named_optimizer(optimizer) if isinstance(optimizer, str) else Optimizer.parse(optimizer, load),
            _named_schedule(schedule) if isinstance(schedule, str) else Schedule.parse(schedule, load),
            _count_or("full", "batch_size", values["batch_size"]),
            _alpha(values["alpha"]),
            checks.number("alpha_scale", values["alpha_scale"], above=0),
            _count_or("auto", "epochs", values["epochs"]),
            checks.number("tol", values["tol"], least=0),
            checks.count("patience", values["patience"]),
            checks.count("checks_per_epoch", values["checks_per_epoch"], most=10**6),
            checks.count("seed", values["seed"], least=0, most=2**63 - 1),
            checks.flag("shuffle", values["shuffle"]),
            _init(values["init"]),
            checks.number("l2", values["l2"], least=0),
            checks.flag("average", values["average"]),
        )


@cache
def _named_optimizer(name: str) -> Optimizer:
    return Optimizer.parse(checks.choice("optimizer", name, [*rules.__all__, *SHORTHANDS]), code.load)


@cache
def _named_schedule(name: str) -> Schedule:
    return Schedule.parse(name, code.load)


def _count_or(word: str, key: str, value: object) -> int | None:
    return None if isinstance(value, str) and value == word else checks.count(key, value, alternative=word)


def _alpha(value: object) -> float | None:
    if isinstance(value, str) and value == "auto":
        return None
    return checks.number("alpha", value, above=0, alternative="auto")


def _init(value: object) -> str | tuple[float, ...]:
    if isinstance(value, str):
        return checks.choice("init", value, ("zeros", "random"))
    if checks.is_number(value):
        value = [value]
    if isinstance(value, list | tuple | np.ndarray) and len(value):
        return tuple(checks.number("each value of init", item) for item in value)
    raise InputError(f"init must be 'zeros', 'random' or a list of numbers, not {value!r}.")
