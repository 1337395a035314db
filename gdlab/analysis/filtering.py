"""Stored runs by the keys of their configs: `--where KEY=VALUE`, in the syntax of a sweep."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gdlab import require
from gdlab.errors import InputError, unknown
from gdlab.records.identity import LATER_KEYS, Params
from gdlab.records.labels import subject_name
from gdlab.records.run import Run
from gdlab.records.values import to_param

if TYPE_CHECKING:
    from gdlab.config.overrides import Override

SCALING_KEYS = {"dataset.normalize": True, "dataset.ddof": 0}
"""With their defaults. Unlike the dataset's other keys, they are part of a setting."""
_MOST_LISTED = 12


def is_of_problem(key: str) -> bool:
    """Whether it says what is to be solved, rather than how."""
    return key.partition(".")[0] in ("dataset", "objective", "l2", "tol") and key not in SCALING_KEYS


def stored_key(key: str, runs: Sequence[Run]) -> str:
    """As the runs' params spell it. A group, such as `optimizer`, stands for its name."""
    known = {name for run in runs for name in run.params}
    if f"{key}.name" in known:
        return f"{key}.name"
    if key not in known:
        raise unknown("key", key, sorted(name.removesuffix(".name") for name in known))
    return key


def value_of(params: Params, key: str) -> Any:
    """Earlier runs lack some keys, and hold the objective's name in the group's own."""
    return params.get(key, params.get(key.removesuffix(".name"), LATER_KEYS.get(key)))


def gd_option(params: Params) -> str | None:
    """`batch`, `sgd` and `minibatch` are all recorded as `gd`, and differ in their batch size."""
    if params.get("optimizer.name") != "gd":
        return None
    return {"full": "batch", 1: "sgd"}.get(params.get("batch_size", "full"), "minibatch")


def where(runs: Sequence[Run], conditions: Sequence[str]) -> list[Run]:
    """The runs that meet every condition. It is an error if none does."""
    kept = list(runs)
    for text in conditions if runs else ():
        from gdlab.config import overrides  # Hydra is slow to import.

        condition = overrides.parse(text)
        if condition.prefix:
            raise InputError(f"--where takes KEY=VALUE, without '{condition.prefix}'.")
        key, before = stored_key(condition.key, runs), kept
        if not (kept := [run for run in before if _meets(run, key, condition)]):
            values = list(dict.fromkeys(to_param(value_of(run.params, key)) for run in before))
            listed = ", ".join(values[:_MOST_LISTED]) + ", …" * (len(values) > _MOST_LISTED)
            others = "Those that meet the other conditions" if len(before) < len(runs) else "They"
            raise InputError(f"No run has {text}. {others} have {listed}.")
    return kept


def _meets(run: Run, key: str, condition: "Override") -> bool:
    if key == "seed" and run.seed is None:  # It stands for every seed.
        return True
    values = [value_of(run.params, key)]
    if key == "alpha":
        values.append(run.metrics["alpha"])
    elif key == "batch_size" and not run.noisy:
        values.append("full")
    elif key == "optimizer.name" and (option := gd_option(run.params)):
        values += [option] if run.noisy else [option, "batch"]
    elif key == "dataset.name":
        values.append(subject_name(run.params))
    return any(_allows(condition, value) for value in values)


def _allows(condition: "Override", value: Any) -> bool:
    from gdlab.config.overrides import Interval

    wanted = condition.values
    if isinstance(wanted, Interval):
        return require.is_number(value) and wanted.low <= value <= wanted.high
    if isinstance(wanted, Sequence):
        return any(_same(value, each) for each in wanted)
    return bool(wanted.filter([str(value)]))


def _same(value: Any, wanted: Any) -> bool:
    if require.is_number(value) and require.is_number(wanted):
        return math.isclose(value, wanted)
    return bool(value == wanted) or str(value) == str(wanted)  # A name such as 2020 is typed as a number.
