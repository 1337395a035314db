"""What an engine may ask of any method."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from gdlab.core.step_size import GradientSteps, Unstated
from gdlab.core.types import Floats
from gdlab.plugins.code import REQUIRED, Code, signature

Gradient = Callable[[Floats], Floats]
"""The present batch's gradient at any θ."""
State = Floats
"""θ, then the arrays like it that the method keeps between updates. Each has a row for each run."""
ParameterRows = list[list[float]]
"""For each run, the values of the method's parameters."""


class Method(ABC):
    """`code` takes θ, a gradient and α, then the method's memory, then parameters with defaults."""

    reads = 1
    """How many times one update reads its batch's rows. An epoch is m rows read."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.steps: GradientSteps = getattr(code.function, "steps", Unstated())
        further = signature(code.function)[3:]
        self.memory = tuple(name for name, default in further if default is REQUIRED)
        self.parameters = tuple(name for name, default in further if default is not REQUIRED)

    @abstractmethod
    def update(
        self, state: State, gradient: Gradient, alpha: list[float], parameters: ParameterRows
    ) -> State:
        """The state after one update, with an α for each run. The given state may be overwritten."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Method) and self.code.digest == other.code.digest

    def __hash__(self) -> int:
        return hash(self.code.digest)
