"""Array types."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def is_finite(vector: Floats) -> bool:
    """On a short vector, this is several times quicker than asking NumPy."""
    return math.isfinite(sum(vector.tolist()))
