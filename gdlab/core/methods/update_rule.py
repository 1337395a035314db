"""The method that takes one gradient and hands it to an update rule."""

import numpy as np

from gdlab.core.methods.method import Gradient, Method, State
from gdlab.core.types import Floats
from gdlab.errors import InputError
from gdlab.plugins.code import Code


class UpdateRule(Method):
    def __init__(self, code: Code) -> None:
        super().__init__(code)
        self._try_once()

    def update(self, state: State, gradient: Gradient, alpha: Floats, parameters: Floats) -> State:
        slopes = gradient(state[0])
        moved = np.array(state)
        # One run at a time, since a rule may use the whole vector, as in its norm.
        for run, (own_alpha, own) in enumerate(zip(alpha.tolist(), parameters.T.tolist(), strict=True)):
            theta, *memory = moved[:, run]
            if np.isfinite(theta).all():
                moved[:, run] = self._apply(theta, slopes[run], own_alpha, *memory, *own)
        return list(moved)

    def _apply(self, *arguments: object) -> tuple[Floats, ...]:
        moved = self.code.function(*arguments)
        return moved if isinstance(moved, tuple) else (moved,)

    def _try_once(self) -> None:
        """So that a mistake shows before any work starts."""
        memory = np.zeros((len(self.memory), 3))
        with self.code.running(), np.errstate(all="ignore"):
            moved = self._apply(np.zeros(3), np.array([1.0, -2.0, 3.0]), 0.1, *memory)
        if len(moved) != 1 + len(memory) or any(np.shape(value) != (3,) for value in moved):
            expected = ", ".join(["theta", *self.memory])
            hint = (
                " A parameter without a default is memory; give a setting a default." if self.memory else ""
            )
            raise InputError(
                f"{self.code.place}: {self.code.name}() must return {expected}, each an array like θ.{hint}"
            )
