"""Turn one typed-in value into the type that its key needs, or say what is wrong with it."""

import math
import sys
from collections.abc import Collection
from numbers import Real
from typing import Annotated

import numpy as np

from gdlab.errors import InputError, unknown

Fraction = Annotated[float, {"least": 0, "below": 1}]
Share = Annotated[float, {"above": 0, "below": 1}]
Count = Annotated[float, {"least": 1, "most": 10**6, "whole": True}]
Positive = Annotated[float, {"above": 0}]
"""Types for the hyperparameters of rules and schedules. Each holds bounds for `number` to enforce."""


def is_number(value: object) -> bool:
    kind = type(value)
    return kind is float or kind is int or (kind is not bool and isinstance(value, Real))


def number(
    key: str,
    value: object,
    *,
    above: float | None = None,
    least: float | None = None,
    below: float | None = None,
    most: float | None = None,
    whole: bool = False,
    alternative: str = "",
) -> float:
    """A finite number within the bounds. `alternative` names a word that the key also takes."""
    if is_number(value) and not abs(value) > sys.float_info.max:  # type: ignore[arg-type]
        result = float(value)  # type: ignore[arg-type]
        if (
            math.isfinite(result)
            and (above is None or result > above)
            and (least is None or result >= least)
            and (below is None or result < below)
            and (most is None or result <= most)
            and (not whole or result.is_integer())
        ):
            return result
    bounds = (("above", above), ("of at least", least), ("below", below), ("at most", most))
    wanted = " and".join(f" {word} {bound:g}" for word, bound in bounds if bound is not None)
    raise _wrong(key, value, f"a {'whole ' * whole}number{wanted}", alternative)


def count(key: str, value: object, *, least: int = 1, most: int = 10**12, alternative: str = "") -> int:
    """A whole number, which may be written as a float such as 1e5."""
    if is_number(value) and least <= value <= most and value == int(value):  # type: ignore[operator,call-overload]
        return int(value)  # type: ignore[call-overload,no-any-return]
    too_large = is_number(value) and value > most  # type: ignore[operator]
    wanted = f"at most {most:,}" if too_large else f"at least {least}"
    raise _wrong(key, value, f"a whole number of {wanted}", alternative)


def flag(key: str, value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise _wrong(key, value, "true or false")


def choice(key: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise unknown(key, value, choices)


def _wrong(key: str, value: object, wanted: str, alternative: str = "") -> InputError:
    either = f"'{alternative}' or " if alternative else ""
    return InputError(f"{key} must be {either}{wanted}, not {value!r}.")
