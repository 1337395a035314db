"""Numbers with few digits, for messages and suggested settings."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context


def rounded_down(value: float, digits: int = 2) -> float:
    return _rounded(value, digits, ROUND_FLOOR)


def rounded_up(value: float, digits: int = 2) -> float:
    return _rounded(value, digits, ROUND_CEILING)


def _rounded(value: float, digits: int, direction: str) -> float:
    # Going through ten digits first, so that 0.1 × 3 counts as 0.3
    return (
        float(Context(digits, direction).create_decimal(f"{value:.10g}")) if math.isfinite(value) else value
    )
