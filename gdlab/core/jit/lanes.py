"""Eight numbers that the processor works on at once, as a Numba type that behaves like a NumPy array.

Spelling the vectors out fixes the order of every sum, so a run's bits do not depend on how the
compiler shapes a loop, and an update rule written for arrays runs in registers.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators, allow-subclassing-any

import math
import operator
from itertools import product

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gdlab.core.types import Floats

LANES = 8
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


def padded(size: int) -> int:
    return -(-size // LANES) * LANES


def aligned_zeros(*shape: int) -> Floats:
    """An array that starts on a cache line."""
    size = math.prod(shape)
    memory = np.zeros(size + LANES)
    start = -memory.__array_interface__["data"][0] // 8 % LANES
    return memory[start : start + size].reshape(shape)


def aligned(array: Floats) -> Floats:
    """The array, or a copy that starts on a cache line. The kernel is a fifth slower on one that does not."""
    if array.flags.c_contiguous and array.__array_interface__["data"][0] % (8 * LANES) == 0:
        return array
    copy = aligned_zeros(*array.shape)
    copy[...] = array
    return copy


class StaysAligned:
    """Puts its arrays back on cache lines when it is unpickled."""

    def __setstate__(self, state: dict[str, object]) -> None:
        for name, value in state.items():
            vars(self)[name] = aligned(value) if isinstance(value, np.ndarray) else value


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager, numba_type):
        super().__init__(manager, numba_type, VECTOR)


_lanes = _Lanes("gdlab.Lanes")
_numbers = _Lanes("gdlab.Numbers")
"""A plain number of each of eight runs, such as α. It lacks the functions whose bits would then differ."""


def _shuffled(builder, vector, order):
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, LANES), list(order)))


def _vectors(context, builder, signature, arguments):
    """The arguments as vectors, a number filling every lane."""
    for kind, value in zip(signature.args, arguments, strict=True):
        if not isinstance(kind, _Lanes):
            number = context.cast(builder, value, kind, types.float64)
            value = _shuffled(builder, builder.insert_element(VECTOR(None), number, _INDEX(0)), [0] * LANES)
        yield value


def llvm(name):
    def call(builder, *vectors):
        shape = ir.FunctionType(VECTOR, [VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{LANES}f64")
        return builder.call(function, vectors)

    return call


def elementwise(functions, arity, emit, exact=True):
    """Teach Numba that each of `functions` works lane by lane. If `exact`, as it does on a plain number."""

    def result(*kinds):
        if not all(isinstance(kind, _Lanes | types.Float | types.Integer) for kind in kinds):
            return None
        return _lanes if _lanes in kinds else _numbers if exact and _numbers in kinds else None

    def lower(context, builder, signature, arguments):
        return emit(builder, *_vectors(context, builder, signature, arguments))

    typer = [lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c)][arity - 1]
    mixes = [kinds for kinds in product([_Lanes, types.Number], repeat=arity) if _Lanes in kinds]
    for function in functions:
        type_callable(function)(lambda context: typer)
        for kinds in mixes:
            lower_builtin(function, *kinds)(lower)


def _sign(builder, x):
    return builder.select(
        builder.fcmp_ordered("!=", x, VECTOR(None)), llvm("copysign")(builder, VECTOR(1.0), x), x
    )


def _comparison(relation):
    """1 in the lanes where it holds, and 0 elsewhere."""
    return lambda builder, a, b: builder.select(
        builder.fcmp_ordered(relation, a, b), VECTOR(1.0), VECTOR(None)
    )


def _select(builder, mask, a, b):
    return builder.select(builder.fcmp_ordered("!=", mask, VECTOR(None)), a, b)


elementwise([operator.add], 2, ir.IRBuilder.fadd)
elementwise([operator.sub], 2, ir.IRBuilder.fsub)
elementwise([operator.mul], 2, ir.IRBuilder.fmul)
elementwise([operator.truediv], 2, ir.IRBuilder.fdiv)
elementwise([operator.pow], 2, llvm("pow"), exact=False)
elementwise([operator.neg], 1, ir.IRBuilder.fneg)
elementwise([np.maximum], 2, llvm("maximum"))
elementwise([np.minimum], 2, llvm("minimum"))
elementwise([abs, np.abs], 1, llvm("fabs"))
elementwise([np.copysign], 2, llvm("copysign"))
elementwise([np.sqrt], 1, llvm("sqrt"))
elementwise([np.sign], 1, _sign, exact=False)
elementwise([np.where], 3, _select, exact=False)
for _relation, _function in {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}.items():
    elementwise([_function], 2, _comparison(_relation), exact=False)


def _vector_at(builder, pointer):
    return builder.bitcast(pointer, VECTOR.as_pointer())


@intrinsic
def address(_, array):
    """A pointer to a contiguous array's first number. Unlike an array, it is free to pass around."""

    def lower(context, builder, signature, arguments):
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), lower


@intrinsic
def ahead(_, pointer, count):
    def lower(context, builder, signature, arguments):
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.intp), lower


def _load(context, builder, signature, arguments):
    return builder.load(_vector_at(builder, builder.gep(arguments[0], [arguments[1]])), align=8)


@intrinsic
def load(_, pointer, offset):
    return _lanes(pointer, types.intp), _load


@intrinsic
def load_numbers(_, pointer, offset):
    return _numbers(pointer, types.intp), _load


@intrinsic
def store(_, pointer, offset, value):
    def lower(context, builder, signature, arguments):
        builder.store(arguments[2], _vector_at(builder, builder.gep(arguments[0], [arguments[1]])), align=8)

    return types.void(pointer, types.intp, _lanes), lower


@intrinsic
def prefetch(_, pointer, offset):
    """Ask for a cache line that will be read soon."""

    def lower(context, builder, signature, arguments):
        line = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [line.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [line, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.void(pointer, types.intp), lower


@intrinsic
def stay_rolled(_):
    """Keeps LLVM from unrolling the loop, which on a short one costs more than it saves."""

    def lower(context, builder, signature, arguments):
        nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
        builder.call(nothing, [], attrs=["convergent"])

    return types.void(), lower


@intrinsic
def zeros(_):
    return _lanes(), lambda *_: VECTOR(None)


@intrinsic
def multiply_add(_, a, b, c):
    """a·b + c, rounded once where the processor can."""

    def lower(context, builder, signature, arguments):
        return llvm("fmuladd")(builder, *_vectors(context, builder, signature, arguments))

    return _lanes(a, b, c), lower


@intrinsic
def where(_, mask, a, b):
    """a in the lanes where the mask is not zero, b elsewhere."""

    def lower(context, builder, signature, arguments):
        # Without the fence, storing this where b came from becomes a masked store, which AMD is slow at.
        return llvm("arithmetic.fence")(builder, _select(builder, *arguments))

    return _lanes(_lanes, _lanes, _lanes), lower


@intrinsic
def lane(_, vector, index):
    def lower(context, builder, signature, arguments):
        return builder.extract_element(*arguments)

    return types.float64(_lanes, types.intp), lower


@intrinsic
def with_lane(_, vector, index, value):
    def lower(context, builder, signature, arguments):
        return builder.insert_element(arguments[0], arguments[2], arguments[1])

    return _lanes(_lanes, types.intp, types.float64), lower


@intrinsic
def total(_, value):
    """The sum of the lanes, by halves."""

    def lower(context, builder, signature, arguments):
        vector = arguments[0]
        for distance in (4, 2, 1):
            vector = builder.fadd(vector, _shuffled(builder, vector, (i ^ distance for i in range(LANES))))
        return builder.extract_element(vector, _INDEX(0))

    return types.float64(_lanes), lower


@intrinsic
def totals(_, values):
    """The `total` of each of eight, to the same bits, with a third of the instructions."""

    def lower(context, builder, signature, arguments):
        vectors = cgutils.unpack_tuple(builder, arguments[0])
        for distance in (4, 2, 1):
            # Two vectors, each half summed, share one: the second takes the lanes with this bit set.
            own = [i + LANES * bool(i & distance) for i in range(LANES)]
            orders = [
                ir.Constant(ir.VectorType(_INDEX, LANES), [i ^ flip for i in own]) for flip in (0, distance)
            ]
            vectors = [
                builder.fadd(*(builder.shuffle_vector(a, b, order) for order in orders))
                for a, b in zip(vectors[:distance], vectors[distance:], strict=True)
            ]
        return vectors[0]

    return _lanes(values), lower


@intrinsic(prefer_literal=True)
def repeated(_, value, count):
    """A tuple that holds the value `count` times, a constant."""
    kind = types.UniTuple(value, count.literal_value) if count.literal_value else types.Tuple(())

    def lower(context, builder, signature, arguments):
        return context.make_tuple(builder, kind, [arguments[0]] * len(kind))

    return kind(value, count), lower
