"""Ways through a grid that is too large to hold: samples of its points, and all of them in turn."""

import random
from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

from gdlab.config.composer import Assignment
from gdlab.config.grid import Grid, size

_SAMPLE = 1000
_STEPS_BACK = 4


def sample(all_grids: Sequence[Grid]) -> Iterator[list[Assignment]]:
    """Points with each value of each key, or a thousand from its first to its last, and some by lot."""
    lots = random.Random(0)
    for grid in all_grids:
        lengths = [len(override.choices) for override in grid]
        steps = min(max([2, *lengths]), _SAMPLE)
        for step in range(steps):
            yield _assignments(grid, [step * (length - 1) // (steps - 1) for length in lengths])
        for _ in range(_SAMPLE * size([grid]) // size(all_grids)):
            yield _assignments(grid, [lots.randrange(length) for length in lengths])


def in_turn(all_grids: Sequence[Grid]) -> Iterator[tuple[int, list[Assignment]]]:
    """Each point with its number in the grid's own order.

    The problem changes as seldom as it can and α as often, since runs that differ in α advance together.
    """
    first = 0
    for grid in all_grids:
        lengths = [len(override.choices) for override in grid]
        strides = [prod(lengths[axis + 1 :]) for axis in range(len(grid))]
        axes = sorted(range(len(grid)), key=lambda axis: (_pace(grid[axis].key), lengths[axis]))
        for chosen in product(*(range(lengths[axis]) for axis in axes)):
            indices = [index for _, index in sorted(zip(axes, chosen, strict=True))]
            yield first + sum(map(int.__mul__, indices, strides)), _assignments(grid, indices)
        first += prod(lengths)


def with_earlier(all_grids: Sequence[Grid], number: int) -> Iterator[list[Assignment]]:
    """That point, and then those in which one key has one of its few preceding values, or its first."""
    for grid in all_grids:
        if number < size([grid]):
            break
        number -= size([grid])
    indices: list[int] = []
    for override in reversed(grid):
        number, index = divmod(number, len(override.choices))
        indices.insert(0, index)
    yield _assignments(grid, indices)
    for axis, index in enumerate(indices):
        for earlier in {0, *range(max(index - _STEPS_BACK, 0), index)} - {index}:
            yield _assignments(grid, [*indices[:axis], earlier, *indices[axis + 1 :]])


def _pace(key: str) -> int:
    paces = {"dataset": 0, "objective": 1, "l2": 2, "alpha": 4, "alpha_scale": 4}
    return paces.get(key.partition(".")[0], 3)


def _assignments(grid: Grid, indices: Sequence[int]) -> list[Assignment]:
    return [(override, override.choices[index]) for override, index in zip(grid, indices, strict=True)]
