"""Compiled dot products of padded rows. One at a time or eight at once, they give the same bits."""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from numba.cpython.unsafe.tuple import tuple_setitem

from gdlab.core.jit.compiling import inlined
from gdlab.core.jit.lanes import LANES, ahead, load, multiply_add, repeated, store, total, totals, zeros

AT_ONCE = 4
"""The partial sums of more rows than this would not fit in AVX2's registers."""


@inlined
def dots(a, rows, count, width, results):
    """The dot product of `a` with each of `count` consecutive rows."""
    in_eights = count - count % LANES
    for i in range(0, in_eights, LANES):
        store(results, i, eight_dots(a, ahead(rows, i * width), width))
    for i in range(in_eights, count):
        results[i] = dot(a, ahead(rows, i * width), width)


@inlined
def dot(a, b, width):
    partial = load(a, 0) * load(b, 0)
    for j in range(LANES, width, LANES):
        partial = multiply_add(load(a, j), load(b, j), partial)
    return total(partial)


@inlined
def eight_dots(a, rows, width):
    partials = repeated(zeros(), LANES)
    for first in range(0, LANES, AT_ONCE):
        some = _partial_dots(a, ahead(rows, first * width), width)
        for i in range(AT_ONCE):
            partials = tuple_setitem(partials, first + i, some[i])
    return totals(partials)


@inlined
def _partial_dots(a, rows, width):
    partials = column(rows, 0, width, repeated(zeros(), AT_ONCE))
    for i in range(AT_ONCE):
        partials = tuple_setitem(partials, i, load(a, 0) * partials[i])
    for j in range(LANES, width, LANES):
        for i in range(AT_ONCE):
            partials = tuple_setitem(
                partials, i, multiply_add(load(a, j), load(rows, i * width + j), partials[i])
            )
    return partials


@inlined
def column(rows, j, stride, values):
    """Fill the tuple with the lanes at j of consecutive rows."""
    for i in range(len(values)):
        values = tuple_setitem(values, i, load(rows, i * stride + j))
    return values
