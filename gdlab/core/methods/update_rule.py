"""The method that takes one gradient and hands it to an update rule."""

import numpy as np

from gdlab.core.methods.method import Gradient, Method, ParameterRows, State
from gdlab.core.types import is_finite
from gdlab.errors import InputError
from gdlab.plugins.code import Code


class UpdateRule(Method):
    def __init__(self, code: Code) -> None:
        super().__init__(code)
        self._try_once()

    def update(
        self, state: State, gradient: Gradient, alpha: list[float], parameters: ParameterRows
    ) -> State:
        slopes, moved = gradient(state[0]), state.copy()
        for run in range(len(alpha)):  # One at a time, since a rule may use the whole vector, as in its norm.
            theta, *memory = [state[k, run] for k in range(len(state))]
            if is_finite(theta):
                moved[:, run] = self.code.function(theta, slopes[run], alpha[run], *memory, *parameters[run])
        return moved

    def _try_once(self) -> None:
        """So that a mistake shows before any work starts."""
        memory = np.zeros((len(self.memory), 3))
        with self.code.running(), np.errstate(all="ignore"):
            moved = self.code.function(np.zeros(3), np.array([1.0, -2.0, 3.0]), 0.1, *memory)
        moved = moved if isinstance(moved, tuple) else (moved,)
        if len(moved) != 1 + len(memory) or any(np.shape(value) != (3,) for value in moved):
            expected = ", ".join(["theta", *self.memory])
            hint = (
                " A parameter without a default is memory; give a hyperparameter a default."
                if self.memory
                else ""
            )
            raise InputError(
                f"{self.code.place}: {self.code.name}() must return {expected}, each an array like θ.{hint}"
            )
