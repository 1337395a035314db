"""The method that moves θ₀, then takes θ₁'s derivative at the new θ₀, and so on (Gauss–Seidel)."""

import numpy as np

from gdlab.core.methods.update_rule import Batch, ParameterRows, State, UpdateRule


class Sequential(UpdateRule):
    """It counts as reading its batch once, since each move changes the rows' errors by a known amount."""

    def update(self, state: State, batch: Batch, alpha: list[float], parameters: ParameterRows) -> State:
        theta, alphas = state[0], np.array(alpha)
        for j in range(theta.shape[1]):
            theta[:, j] = self.code.function(theta[:, j], batch.gradient(theta)[:, j], alphas)
        return state
