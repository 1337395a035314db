"""The shorter histories and curves that a large sweep stores."""

import io
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from functools import lru_cache
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from gdlab.core.descent.history import History
from gdlab.core.types import Floats, Integers
from gdlab.errors import InputError
from gdlab.records.entry import Curve
from gdlab.records.names import GAPS_FILE

MOST_ROWS = 300
MOST_POINTS, _SPREAD_POINTS = 220, 128
"""With its three indexes, a point in MLflow's tables takes more room than a row of a history."""


def abridged(history: History) -> History:
    """Within `MOST_ROWS`: the early checks, ever fewer later on, and the worst."""
    spread = history.check.searchsorted(_spread(int(history.check[-1]), MOST_ROWS - 2))
    return _with_rows(history, [*spread, int(history.distance.argmax())])


class Gaps(NamedTuple):
    """What judging a run by another `tol` needs of its history. A noisy run's mean gap needs every row."""

    check: Integers
    update: Integers
    epoch: Floats
    distance: Floats
    worst_distance: Floats


def gaps_to_npz(history: History) -> bytes:
    """The steps from row to row repeat, even in the bits of `epoch`, so they take almost no room."""
    steps = np.diff([history.check, history.update, history.epoch.view(np.int64)], prepend=0)
    with np.errstate(over="ignore"):
        gaps = np.array([history.distance, history.worst_distance], np.float32)
    np.savez_compressed(content := io.BytesIO(), steps=steps, gaps=gaps)
    return content.getvalue()


def gaps_from_npz(content: bytes) -> Gaps:
    try:
        arrays = np.load(io.BytesIO(content))
        (check, update, epoch), (gaps, worst) = arrays["steps"].cumsum(axis=1), arrays["gaps"].astype(float)
    except (BadZipFile, zlib.error, EOFError, ValueError, LookupError) as error:
        raise InputError(f"{GAPS_FILE} is damaged ({error}).") from error
    return Gaps(check, update, epoch.view(np.float64), gaps, worst)


def fewer_points(curves: Mapping[str, Curve]) -> Mapping[str, Curve]:
    """Of one run's curves, which share their steps. Each keeps its peak and its end."""
    steps = np.array(next((curve.steps for curve in curves.values()), []))
    if not len(steps) or steps[-1] < MOST_POINTS:
        return curves
    values = {key: np.array(curve.values) for key, curve in curves.items()}
    spread = steps.searchsorted(_spread(int(steps[-1]), _SPREAD_POINTS))
    kept = np.unique([*spread, *map(np.argmax, values.values()), len(steps) - 1])
    return {key: Curve(steps[kept].tolist(), own[kept].tolist()) for key, own in values.items()}


def at_checks(history: History, checks: Integers) -> History:
    """As it would be if it had been abridged to these."""
    return _with_rows(history, np.flatnonzero(np.isin(history.check, checks)))


def _with_rows(history: History, wanted: Iterable[int]) -> History:
    """The first and the last always stay."""
    rows = np.unique([0, *wanted, len(history) - 1])
    columns = {field.name: getattr(history, field.name) for field in fields(history)}
    kept = {name: column[rows] for name, column in columns.items() if isinstance(column, np.ndarray)}
    kept["worst_distance"] = np.maximum.reduceat(history.worst_distance, np.append(0, rows[:-1] + 1))
    return replace(history, **kept)


@lru_cache(maxsize=64)
def _spread(last: int, most: int, per_doubling: int = 128) -> Integers:
    """Checks that seeds share though they stop at different times, so that their curves can be averaged."""
    first = np.arange(2 * per_doubling)
    later = np.outer(2 ** np.arange(1, last.bit_length()), first[per_doubling:]).ravel()
    later += np.bitwise_count(later) % 2  # Some are odd, so that a cost that alternates shows it.
    checks = np.append(first, later[later < last])
    return checks if len(checks) <= most else _spread(last, most, per_doubling // 2)
