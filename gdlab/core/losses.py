"""Losses. ℓ(z, y) is the cost of one example, whose prediction is z = hθ(x) and whose target is y."""

from collections.abc import Callable
from dataclasses import dataclass

from gdlab.core.types import Floats


@dataclass(frozen=True)
class Loss:
    value: Callable[[Floats, Floats], Floats]
    derivative: Callable[[Floats, Floats], Floats]
    """∂ℓ/∂z"""


def _half_square(z: Floats, y: Floats) -> Floats:
    return (z - y) ** 2 / 2


def _error(z: Floats, y: Floats) -> Floats:
    return z - y


LEAST_SQUARES = Loss(_half_square, _error)
