"""An update rule or a schedule as a config chooses it: the function and the values of its settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from types import ModuleType
from typing import Any, Self

import numpy as np

from gdlab.core import checks, rules, schedules
from gdlab.core.step_size import Plain, Unstated
from gdlab.core.types import Floats
from gdlab.errors import InputError, unknown
from gdlab.plugins import code
from gdlab.plugins.code import Code

Loader = Callable[[str], Code]

_FRACTION, _POSITIVE = {"least": 0, "below": 1}, {"above": 0}
_BOUNDS: dict[str, Mapping[str, Any]] = {
    **dict.fromkeys(["beta", "beta1", "beta2", "floor"], _FRACTION),
    **dict.fromkeys(["eps", "c1", "c2", "every"], _POSITIVE),
    **dict.fromkeys(["factor", "rate"], _POSITIVE | {"most": 1}),
}
"""What the settings of the built-in rules and schedules may be."""


@dataclass(frozen=True)
class Rule:
    code: Code
    steps: Plain = field(compare=False)
    memory: tuple[str, ...] = field(compare=False)
    defaults: tuple[str, ...] = field(compare=False)
    """The names of its settings."""

    @property
    def plain(self) -> bool:
        return self.code.function is rules.gd

    def apply(
        self, values: list[Floats], gradient: Floats, alpha: float, settings: Mapping[str, float]
    ) -> list[Floats]:
        """One update of θ and the memory, uncompiled."""
        moved = self.code.function(values[0], gradient, alpha, *values[1:], **settings)
        return list(moved) if isinstance(moved, tuple) else [moved]


@dataclass(frozen=True)
class Optimizer:
    name: str
    rule: Rule
    parameters: Mapping[str, float]

    @classmethod
    def parse(cls, value: object, load: Loader) -> Self:
        name, function, given = chosen("optimizer", value, rules, load)
        rule = _built_in_rule(function) if function.built_in else _rule(function)
        arguments = function.arguments("optimizer", given, skip=3 + len(rule.memory))
        return cls(
            name, rule, {key: _number("optimizer", key, item, function) for key, item in arguments.items()}
        )


@dataclass(frozen=True)
class Schedule:
    name: str
    code: Code
    parameters: Mapping[str, Any]
    warmup: float

    @classmethod
    def parse(cls, value: object, load: Loader) -> Self:
        name, function, given = chosen("schedule", value, schedules, load)
        warmup = checks.number("schedule.warmup", given.pop("warmup", 0), least=0)
        arguments = function.arguments("schedule", given, skip=2)
        if function.built_in:
            arguments = {
                key: None if key == "c1" and item is None else _number("schedule", key, item, function)
                for key, item in arguments.items()
            }
        return cls(name, function, arguments, warmup)

    @property
    def constant(self) -> bool:
        return self.code.function is schedules.constant and not self.warmup

    def alphas(self, alpha: float, clock: schedules.Clock, waits: bool) -> Floats:
        """`waits` says that the schedule starts where the warm-up ends."""
        if self.constant:
            return np.full(len(clock.t), alpha)
        own_clock = clock.after(self.warmup) if waits and self.warmup else clock
        with self.code.running(), np.errstate(under="ignore"):
            alphas = self.code.function(alpha, own_clock, **self.parameters)
            if self.warmup:
                alphas = schedules.warmed_up(alphas, clock, self.warmup)
            alphas = np.broadcast_to(np.asarray(alphas, dtype=np.float64), clock.t.shape)
        if len(alphas) and not 0 <= alphas.min() <= alphas.max() < np.inf:
            raise InputError(f"{self.code.place}: the schedule gave an α that is negative or not finite.")
        return alphas


def chosen(
    group: str, value: object, built_ins: ModuleType, load: Loader
) -> tuple[str, Code, dict[str, Any]]:
    """The name, function and settings, from a built-in's name, a function, or a mapping as in the YAML."""
    given = dict(value) if isinstance(value, Mapping) else {"function" if callable(value) else "name": value}
    name, function = given.pop("name", None), given.pop("function", None)
    if function is None:
        if isinstance(value, Mapping) and name not in built_ins.__all__:
            raise InputError(
                f"{unknown(group, name, built_ins.__all__)} One of your own needs `function: file.py:name`."
            )
        found = _built_in(group, built_ins, str(name))
    else:
        found = code.wrap(function) if callable(function) else load(str(function))
    return str(name or found.name), found, given


@cache
def _built_in(group: str, module: ModuleType, name: str) -> Code:
    if name not in module.__all__:
        raise unknown(group, name, module.__all__)
    return code.load(f"{module.__name__}:{name}")


def _number(group: str, key: str, value: object, function: Code) -> float:
    if function.built_in:
        return checks.number(f"{group}.{key}", value, **_BOUNDS[key])
    return checks.number(f"{group}.{key}", int(value) if isinstance(value, bool) else value)


def _rule(function: Code) -> Rule:
    """Read the rule's signature, and try it once, so that a mistake shows before any work starts."""
    extra = code.signature(function.function)[3:]
    memory = tuple(name for name, default in extra if default is code.REQUIRED)
    defaults = tuple(name for name, default in extra if default is not code.REQUIRED)
    rule = Rule(function, getattr(function.function, "steps", Unstated()), memory, defaults)
    with function.running(), np.errstate(all="ignore"):
        moved = rule.apply([np.zeros(3) for _ in range(1 + len(memory))], np.array([1.0, -2.0, 3.0]), 0.1, {})
    if len(moved) != 1 + len(memory) or any(np.shape(value) != (3,) for value in moved):
        expected = ", ".join(["theta", *memory])
        raise InputError(
            f"{function.place}: {function.name}() must return {expected}, each an array like θ."
            + (" A parameter without a default is memory; give a setting a default." if memory else "")
        )
    return rule


_built_in_rule = cache(_rule)
