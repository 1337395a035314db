"""eˣ and log x on eight lanes at once, to two units in the last place. LLVM would take them one by one."""
# mypy: allow-untyped-defs, allow-untyped-calls

import math
import struct

import numpy as np
from llvmlite import ir

from gdlab.core.jit.lanes import LANES, VECTOR, elementwise, llvm

_BITS = ir.VectorType(ir.IntType(64), LANES)
_LN2_HIGH = float.fromhex("0x1.62e42ffp-1")
"""Its product with any exponent is exact."""
_LN2_LOW = -4.2009150726810846e-11
_ROUNDER = 1.5 * 2**52
"""Adding it rounds a number to a whole one, which then stands in the sum's last bits."""
(_ROOT_HALF_BITS,) = struct.unpack("q", struct.pack("d", math.sqrt(0.5)))


def _polynomial(builder, x, coefficients):
    """By Estrin's scheme, whose steps need not wait for each other."""
    terms = [VECTOR(value) for value in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [llvm("fmuladd")(builder, x, odd, even) for even, odd in pairs] + terms[len(terms) // 2 * 2 :]
        x = builder.fmul(x, x)
    return terms[0]


def _where(builder, x, relation, bound, then, otherwise):
    return builder.select(builder.fcmp_ordered(relation, x, VECTOR(bound)), then, otherwise)


def _exp(builder, x):
    """2ᵏ eʳ, with |r| ≤ (log 2)/2. Results below 1e-307 are 0."""
    multiply_add = llvm("fmuladd")
    x = _where(builder, x, "<", -708.4, VECTOR(-708.4), _where(builder, x, ">", 710.0, VECTOR(710.0), x))
    rounded = multiply_add(builder, x, VECTOR(1 / math.log(2)), VECTOR(_ROUNDER + 1022))
    k = builder.fsub(rounded, VECTOR(_ROUNDER + 1022))
    r = multiply_add(builder, k, VECTOR(-_LN2_LOW), multiply_add(builder, k, VECTOR(-_LN2_HIGH), x))
    rest = _polynomial(builder, r, [2 / math.factorial(n) for n in range(1, 14)])
    half_power = builder.bitcast(builder.shl(builder.bitcast(rounded, _BITS), _BITS(52)), VECTOR)
    return builder.fmul(multiply_add(builder, r, rest, VECTOR(2.0)), half_power)


def _log_from(builder, k, s):
    """k log 2 + 2 artanh s"""
    multiply_add, square = llvm("fmuladd"), builder.fmul(s, s)
    rest = builder.fmul(square, _polynomial(builder, square, [2 / n for n in range(3, 23, 2)]))
    small = multiply_add(builder, s, rest, builder.fmul(k, VECTOR(_LN2_LOW)))
    return multiply_add(builder, k, VECTOR(_LN2_HIGH), multiply_add(builder, s, VECTOR(2.0), small))


def _log(builder, x):
    """For x = 2ᵏ w with w within √2 of 1, s is (w − 1)/(w + 1)."""
    bits = builder.bitcast(_where(builder, x, "<", 1e-300, builder.fmul(x, VECTOR(2.0**100)), x), _BITS)
    exponent = builder.ashr(builder.sub(bits, _BITS(_ROOT_HALF_BITS)), _BITS(52))
    w = builder.bitcast(builder.sub(bits, builder.shl(exponent, _BITS(52))), VECTOR)
    k = builder.bitcast(builder.add(exponent, builder.bitcast(VECTOR(_ROUNDER), _BITS)), VECTOR)
    k = builder.fsub(k, _where(builder, x, "<", 1e-300, VECTOR(_ROUNDER + 100), VECTOR(_ROUNDER)))
    s = builder.fdiv(builder.fsub(w, VECTOR(1.0)), builder.fadd(w, VECTOR(1.0)))
    result = _log_from(builder, k, s)
    undefined = _where(builder, x, "==", 0.0, VECTOR(-math.inf), VECTOR(math.nan))
    return _where(builder, x, ">", 0.0, _where(builder, x, "<", math.inf, result, x), undefined)


def _log1p(builder, x):
    """log(1 + x), corrected by what the sum has lost to rounding."""
    total = builder.fadd(x, VECTOR(1.0))
    lost = builder.fdiv(builder.fsub(x, builder.fsub(total, VECTOR(1.0))), total)
    return builder.fadd(_log(builder, total), builder.select(builder.fcmp_ordered("==", lost, lost), lost, x))


def _logaddexp(builder, a, b):
    """The larger, and log(1 + t) for t = e^−|a − b|. As t ≤ 1, the logarithm's k is 0 or 1."""
    t = _exp(builder, builder.fneg(llvm("fabs")(builder, builder.fsub(a, b))))
    k = _where(builder, t, ">", math.sqrt(2) - 1, VECTOR(1.0), VECTOR(None))
    s = builder.fdiv(builder.fsub(t, k), builder.fadd(t, builder.fadd(k, VECTOR(2.0))))
    return builder.fadd(builder.select(builder.fcmp_ordered(">", a, b), a, b), _log_from(builder, k, s))


elementwise([np.exp], 1, _exp, exact=False)
elementwise([np.log], 1, _log, exact=False)
elementwise([np.log1p], 1, _log1p, exact=False)
elementwise([np.logaddexp], 2, _logaddexp, exact=False)
