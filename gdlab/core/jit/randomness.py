"""What a run's seed decides: the order of the rows, and the random numbers in the user's code."""
# mypy: allow-untyped-defs, allow-untyped-calls

import random
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from gdlab.core.jit.compiling import compiled, inlined
from gdlab.core.jit.lanes import address
from gdlab.plugins.code import Code

RESHUFFLED, SHUFFLED_ONCE, WITH_REPLACEMENT = range(3)


@inlined
def mix(bits):
    """SplitMix64's scrambling of 64 bits."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def draw_order(order, m, seed, epoch, sampling):
    """Fisher and Yates's shuffle, or m independent draws. It depends on the seed and the epoch alone."""
    state = mix(mix(np.uint64(seed) + np.uint64(1)) + np.uint64(0 if sampling == SHUFFLED_ONCE else epoch))
    if sampling == WITH_REPLACEMENT:
        for i in range(m):
            state += np.uint64(0x9E3779B97F4A7C15)
            order[i] = (mix(state) >> np.uint64(32)) * np.uint64(m) >> np.uint64(32)
        return
    for i in range(m):
        state += np.uint64(0x9E3779B97F4A7C15)
        j = (mix(state) >> np.uint64(32)) * np.uint64(i + 1) >> np.uint64(32)
        order[i] = order[j]
        order[j] = i


@compiled
def row_order(m: int, seed: int, epoch: int, sampling: int = RESHUFFLED) -> Any:
    order = np.zeros(m, np.uint32)
    draw_order(address(order), m, seed, epoch, sampling)
    return order


def seeded(codes: Sequence[Code], seed: int, update: int) -> AbstractContextManager[None]:
    """Seed whatever these functions draw from, for the work that starts at this update."""
    if not any(code.draws_random_numbers for code in codes):
        return nullcontext()
    return _seeded(seed, update, [generator for code in codes for generator in code.generators])


@contextmanager
def _seeded(seed: int, update: int, generators: Sequence[Any]) -> Iterator[None]:
    """NumPy's, Python's and Numba's own generators, and the given ones."""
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
