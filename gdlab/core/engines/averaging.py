"""Tail averaging: the mean of θ since the last power of two but one. Both engines run these functions."""

from gdlab.core.types import Floats


def add_to_sums(older: Floats, newer: Floats, theta: Floats, updates: int) -> tuple[Floats, Floats]:
    """`newer` sums θ since the last power of two, and `older` since the one before."""
    newer = newer + theta
    if updates & (updates - 1) == 0:
        return newer, 0.0 * newer
    return older, newer


def tail_average(older: Floats, newer: Floats, updates: int) -> Floats:
    power = 1
    while 2 * power <= updates:
        power *= 2
    return (older + newer) / (updates - power // 2)
