"""Compiled products of a sparse row with one θ, or with eight side by side. Both give the same bits."""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from gdlab.core.jit.compiling import compiled, inlined
from gdlab.core.jit.lanes import LANES, address, aligned_zeros, load, store, zeros
from gdlab.core.types import Floats


def _read(values, place, zero):
    """A number, or lanes: whichever `zero` is."""


@overload(_read, jit_options={"forceinline": True})
def _compiled_read(values, place, zero):
    if isinstance(zero, types.Float):
        return lambda values, place, zero: values[place]
    return lambda values, place, zero: load(values, place * LANES)


@inlined
def sparse_dot(values, columns, first, last, theta, stride, zero):
    """Of non-zeros `first` to `last`. With four sums, an addition need not wait for the one before."""
    a = b = c = d = zero
    in_fours = last - (last - first) % 4
    for k in range(first, in_fours, 4):
        a = a + values[k] * _read(theta, columns[k] * stride, zero)
        b = b + values[k + 1] * _read(theta, columns[k + 1] * stride, zero)
        c = c + values[k + 2] * _read(theta, columns[k + 2] * stride, zero)
        d = d + values[k + 3] * _read(theta, columns[k + 3] * stride, zero)
    for k in range(in_fours, last):
        a = a + values[k] * _read(theta, columns[k] * stride, zero)
    return (a + b) + (c + d)


@compiled
def _multiply(values, starts, columns, thetas, z):
    for i in range(len(z)):
        row = address(values), address(columns), starts[i], starts[i + 1], address(thetas), 1
        if z.shape[1] == 1:
            z[i, 0] = sparse_dot(*row, 0.0)
        else:
            store(address(z), i * LANES, sparse_dot(*row, zeros()))


def sparse_products(values: Floats, starts: Any, columns: Any, thetas: Floats) -> Floats:
    """θᵀx for up to eight θs, in one pass. It has a row for each θ."""
    width = LANES if len(thetas) > 1 else 1
    side_by_side, z = aligned_zeros(thetas.shape[1], width), np.empty((len(starts) - 1, width))
    side_by_side[:, : len(thetas)] = thetas.T
    _multiply(values, starts, columns, side_by_side, z)
    return z.T[: len(thetas)]
