"""Random numbers in the user's code follow the run's seed."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from gdlab.core.compiling import compiled


@contextmanager
def seeded(seed: int, update: int, generators: Sequence[Any]) -> Iterator[None]:
    """Seed NumPy's, Python's, Numba's and the given generators for the work that starts at this update."""
    number = int(np.random.SeedSequence([seed, update]).generate_state(1)[0])
    numpy_state, python_state = np.random.get_state(), random.getstate()
    for generator in generators:
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(number).state
        else:
            generator.seed(number)
    _seed(number)
    _seed.py_func(number)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


@compiled
def _seed(number: int) -> None:
    np.random.seed(number)
    random.seed(number)
