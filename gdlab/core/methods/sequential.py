"""The method that moves θ₀, then takes θ₁'s derivative at the new θ₀, and so on (Gauss–Seidel)."""

import numpy as np

from gdlab.core.methods.method import Gradient, Method, ParameterRows, State


class Sequential(Method):
    """It counts as reading its batch once, since each move changes the rows' errors by a known amount."""

    def update(
        self, state: State, gradient: Gradient, alpha: list[float], parameters: ParameterRows
    ) -> State:
        theta, alphas = state[0], np.array(alpha)
        for j in range(theta.shape[1]):
            theta[:, j] = self.code.function(theta[:, j], gradient(theta)[:, j], alphas)
        return state
