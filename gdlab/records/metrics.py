"""A run's curves and θ as MLflow's metrics."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from gdlab.core.descent.history import History
from gdlab.core.types import Floats, Integers
from gdlab.records import names
from gdlab.records.entry import Curve
from gdlab.records.record import MOST_THETAS, Record

MOST_CURVE_POINTS = 300
"""MLflow's charts sample a curve of more than 320, and would then pair its points with other epochs."""


def theta_metrics(record: Record) -> dict[str, float]:
    """A wide run has none: its first values say little, and its largest would be new columns in each run."""
    theta = [] if record.theta is None else record.theta
    features = ["intercept"] * (len(theta) - len(record.features)) + [*record.features[:MOST_THETAS]]
    keys = _theta_keys(tuple(features[:MOST_THETAS]))
    return {key: x for key, x in zip(keys, theta, strict=False) if x is not None and math.isfinite(x)}


def curves(history: History) -> dict[str, Curve]:
    columns = {"cost": history.cost, history.distance_name: history.distance}
    if history.val_cost is not None:
        columns["val_cost"] = np.nan_to_num(history.val_cost)
    rows = _charted_rows(history.check, history.distance)
    steps = history.check[rows].tolist()
    return {names.CURVES[name]: Curve(steps, values[rows].tolist()) for name, values in columns.items()}


def epoch_curve(history: History, steps: Sequence[int] | None = None) -> dict[str, Curve]:
    """The charts' x axis. MLflow's own, the step, is a whole number, so it counts checks.

    `steps` are those of a stored run's other curves, whose points MLflow pairs with these.
    """
    if steps is None:
        rows = _charted_rows(history.check, history.distance)
    else:
        rows = np.flatnonzero(np.isin(history.check, steps))
    return {names.EPOCH: Curve(history.check[rows].tolist(), history.epoch[rows].tolist())}


@lru_cache(maxsize=64)
def _theta_keys(features: tuple[str, ...]) -> list[str]:
    """In the characters that every store allows, and distinct even where letter case is ignored."""
    keys: dict[str, str] = {}
    for index, feature in enumerate(features):
        words = re.findall(r"[\w.-]+", feature.removeprefix("theta_"))
        name = " ".join(words)[:100].strip(". ") or str(index)
        while name.casefold() in keys:
            name += f" {index}"
        keys[name.casefold()] = names.THETA + name
    return list(keys.values())


def _charted_rows(checks: Integers, distance: Floats) -> Integers | slice:
    """Beyond 300 points: the early shape, an even spread, the worst point and the last."""
    if len(checks) <= MOST_CURVE_POINTS:
        return slice(None)
    spread = np.searchsorted(checks, _charted_steps(int(checks[-1])))
    return np.unique(np.append(spread, [distance.argmax(), len(checks) - 1]))


@lru_cache(maxsize=64)
def _charted_steps(last: int) -> Integers:
    """Steps that seeds share though they stop at different times, so that their curves can be averaged."""
    stride = 1 << (last // 200).bit_length()
    spread = np.arange(0, last, stride)
    spread += np.bitwise_count(spread) % 2  # Some are odd, so that a cost that alternates shows it.
    early = np.unique(np.round(50 * 1.25 ** np.arange(40)))
    return np.concatenate(
        [np.arange(50), early[early < min(last, 8 * stride)], spread[spread < last]]
    ).astype(np.int64)
