"""The method that takes one gradient and hands it to an update rule."""

import dis
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import FunctionType
from typing import Any

import numpy as np

from gdlab.core.methods.method import Method
from gdlab.core.types import Floats, is_finite
from gdlab.errors import InputError
from gdlab.plugins.code import Code, signature

State = Floats
"""θ, then the arrays like it that the rule keeps between updates. Each has a row for each run."""
ParameterRows = list[list[float]]
"""For each run, the values of the rule's hyperparameters."""


@dataclass(slots=True)
class Batch:
    """What an update has to go on. The two functions take a θ for each run."""

    gradient: Callable[[Floats], Floats]
    cost: Callable[[Floats], Floats]
    step: int
    lowest: float
    penalised: Floats
    random: np.random.Generator | None


def as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def first(values: Any) -> Any:
    """The plain number that a row of memory holds."""
    return values[0]


class UpdateRule(Method):
    offers = ("step", "cost", "lowest", "penalised", "random")

    def __init__(self, code: Code) -> None:
        super().__init__(code)
        kinds = code.function.__annotations__
        self.numbers = tuple(name for name in self.memory if kinds.get(name) in (float, int, "float", "int"))
        """The memory that is a plain number."""
        self._try_out()

    def adapter(self, wrapped: Callable[[Any], Any] = lambda function: function) -> Callable[..., Any]:
        """The rule with the one signature that both engines call, and with all its memory as rows.

        It is written out as source, since Numba can unpack no tuple of mixed types in a loop.
        """
        given = {name: f"memory[{k}]" for k, name in enumerate(self.memory)}
        given |= {name: f"first({given[name]})" for name in self.numbers}
        given |= {name: f"parameters[{k}]" for k, name in enumerate(self.parameters)}
        arguments = [given.get(name, name) for name, _ in signature(self.code.function)[3:]]
        results = [
            f"moved[{k}]" + " + 0.0 * theta" * (name in self.numbers)
            for k, name in enumerate(["", *self.memory])
        ]
        names = {"rule": wrapped(self._positional), "as_tuple": as_tuple, "first": first}
        exec(
            f"def adapted(theta, gradient, alpha, memory, parameters, {', '.join(self.offers)}):\n"
            f"    moved = as_tuple(rule(theta, gradient, alpha, {', '.join(arguments)}))\n"
            f"    return ({', '.join(results)},)",
            names,
        )
        return names["adapted"]  # type: ignore[no-any-return]

    def update(self, state: State, batch: Batch, alpha: list[float], parameters: ParameterRows) -> State:
        """The state after one update, with an α for each run. The given state may be overwritten."""
        slopes, moved = batch.gradient(state[0]), state.copy()
        costs = batch.cost(state[0]) if "cost" in self.requests else alpha
        for run in range(len(alpha)):  # One at a time, since a rule may use the whole vector, as in its norm.
            theta, *memory = [state[k, run] for k in range(len(state))]
            if is_finite(theta):
                moved[:, run] = self._adapted(
                    theta, slopes[run], alpha[run], memory, parameters[run],
                    batch.step, costs[run], batch.lowest, batch.penalised, batch.random,
                )  # fmt: skip
        return moved

    @cached_property
    def _adapted(self) -> Callable[..., Any]:
        return self.adapter()

    @property
    def _positional(self) -> Callable[..., Any]:
        """The rule without its star, which Numba does not follow."""
        rule, code = self.code.function, self.code.function.__code__
        if not code.co_kwonlyargcount:
            return rule
        code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
        return FunctionType(code, rule.__globals__, rule.__name__, None, rule.__closure__)

    def _try_out(self) -> None:
        """So that a mistake shows before any work starts."""
        code, expected = self.code, ["theta", *self.memory]
        memory = [np.float64(0) if name in self.numbers else np.zeros(3) for name in self.memory]
        offered = {"step": 1, "cost": 1.0, "lowest": 0.0, "penalised": np.array([0.0, 1, 1])}
        requests = {name: offered.get(name, np.random.default_rng(0)) for name in self.requests}
        with code.running(), np.errstate(all="ignore"):
            moved = as_tuple(code.function(np.zeros(3), np.array([1.0, -2.0, 3.0]), 0.1, *memory, **requests))
        if list(map(np.shape, moved)) != [(3,), *map(np.shape, memory)]:
            kinds = "each an array like θ" + ", or a number if annotated `: float`" * bool(self.memory)
            hint = " A parameter without a default is memory; give a hyperparameter a default."
            hint = f"{hint} {self.how_to_request(self.memory[-1])}" if self.memory else ""
            raise InputError(f"{code.place}: {code.name}() must return {', '.join(expected)}, {kinds}.{hint}")
        stored = str([each.argval for each in dis.get_instructions(code.function) if "STORE" in each.opname])
        for name, before, after in zip(self.memory, memory, moved[1:], strict=True):
            if after is before and not np.any(after) and repr(name) not in stored:
                raise InputError(
                    f"{code.place}: '{name}' is memory that {code.name}() never changes, so it would always"
                    f" be 0. {self.how_to_request(name)}"
                )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_adapted"}
