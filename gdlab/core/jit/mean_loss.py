"""A loss compiled for eight rows at once, and its mean over all rows for many θs."""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from gdlab.core.jit import elementary  # noqa: F401 - teaches the lanes np.exp and np.log
from gdlab.core.jit.compiling import compiled, inlined, rebound
from gdlab.core.jit.dots import eight_dots
from gdlab.core.jit.lanes import (
    LANES,
    address,
    ahead,
    aligned_zeros,
    lane,
    load,
    store,
    total,
    where,
    with_lane,
    zeros,
)
from gdlab.core.threads import by_blocks
from gdlab.core.types import Floats
from gdlab.plugins.code import Code

_THETAS_PER_PASS, _CELLS_PER_BLOCK = 32, 2**19
_ROWS_PER_SUM = 512
"""Partial sums keep the rounding error of a million rows near that of a thousand."""

# Constants of each compiled copy
function: Any = None
terms: Any = None


def _all_lanes(z, y, parameters):
    value, slope, _ = function(*((z, y) + parameters))  # noqa: RUF005
    return zeros() + value, zeros() + slope


def _lane_by_lane(z, y, parameters):
    """For a loss that branches, or calls a function that the lanes do not know."""
    values = slopes = zeros()
    for i in range(LANES):
        value, slope, _ = function(*((lane(z, i), lane(y, i)) + parameters))  # noqa: RUF005
        values, slopes = with_lane(values, i, value * 1.0), with_lane(slopes, i, slope * 1.0)
    return values, slopes


@cache
def compiled_terms(code: Code, on_lanes: bool) -> Any:
    """ℓ and ℓ′ for lanes of z and y, to be inlined. The compiler drops what its caller does not use."""
    for helper in code.compiled_helpers:
        helper.recompile()  # It may hold the former values of its globals.
    names = globals() | {"function": inlined(code.function)}
    return inlined(rebound(_all_lanes if on_lanes else _lane_by_lane, names))


@inlined
def targets(tile, width, size):
    """The y of eight rows."""
    y = zeros()
    for i in range(LANES):
        y = with_lane(y, i, tile[i * width + size])
    return y


@inlined
def first_lanes(count):
    """A mask."""
    mask = zeros()
    for i in range(min(count, LANES)):
        mask = with_lane(mask, i, 1.0)
    return mask


def _add_losses(rows, last_rows, size, thetas, parameters, sums, result):
    count, width = rows.shape
    for first in range(0, count, LANES):
        whole = first + LANES <= count
        tile = ahead(address(rows), first * width) if whole else address(last_rows)
        y, present = targets(tile, width, size), first_lanes(count - first)
        for k in range(len(result)):
            value, _ = terms(eight_dots(ahead(address(thetas), k * width), tile, width), y, parameters)
            store(address(sums), k * LANES, load(address(sums), k * LANES) + where(present, value, zeros()))
        if first + LANES >= count or (first + LANES) % _ROWS_PER_SUM == 0:
            for k in range(len(result)):
                result[k] += total(load(address(sums), k * LANES))
                store(address(sums), k * LANES, zeros())


@cache
def _adder(code: Code, on_lanes: bool) -> Callable[..., None]:
    names = globals() | {"terms": compiled_terms(code, on_lanes)}
    return compiled(rebound(_add_losses, names), f"_{code.digest[:16]}{on_lanes:d}")


def mean_loss(
    code: Code, on_lanes: bool, parameters: tuple[float, ...], rows: Floats, thetas: Floats
) -> Floats:
    """(1/m) Σ ℓ for each θ, with the same bits whatever its companions. `rows` are packed, with y after x."""
    add = partial(_summed, _adder(code, on_lanes), parameters, thetas)
    block = -(-_CELLS_PER_BLOCK // (rows.shape[1] * _ROWS_PER_SUM)) * _ROWS_PER_SUM
    return np.asarray(sum(by_blocks(lambda some: add(rows[some]), rows.shape, block)) / len(rows))


def _summed(
    adder: Callable[..., None], parameters: tuple[float, ...], thetas: Floats, rows: Floats
) -> Floats:
    (count, width), size = rows.shape, thetas.shape[1]
    result, sums = np.zeros(len(thetas)), aligned_zeros(_THETAS_PER_PASS * LANES)
    last_rows, padded = aligned_zeros(LANES, width), aligned_zeros(min(len(thetas), _THETAS_PER_PASS), width)
    last_rows[: count % LANES] = rows[count - count % LANES :]
    for first in range(0, len(thetas), _THETAS_PER_PASS):
        part = slice(first, first + _THETAS_PER_PASS)
        padded[: len(thetas[part]), :size] = thetas[part]
        adder(np.asarray(rows), last_rows, size, padded, parameters, sums, result[part])
    return result
