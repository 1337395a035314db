"""The method that moves θ₀, then takes θ₁'s derivative at the new θ₀, and so on (Gauss–Seidel)."""

from gdlab.core.methods.method import Gradient, Method, State
from gdlab.core.types import Floats


class Sequential(Method):
    """It counts as reading its batch once, since each move changes the rows' errors by a known amount."""

    def update(self, state: State, gradient: Gradient, alpha: Floats, parameters: Floats) -> State:
        theta = state[0].copy()
        for j in range(theta.shape[1]):
            theta[:, j] = self.code.function(theta[:, j], gradient(theta)[:, j], alpha)
        return [theta]
