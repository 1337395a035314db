"""What the terminal and a report list of a run's θ."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gdlab.records.record import Record
from gdlab.records.wide import parameter_names

_HEADINGS = {"theta": "θ", "optimum_theta": "θ*", "theta_normalized": "θ, normalised"}


class ThetaTable(NamedTuple):
    names: list[str]
    columns: dict[str, Sequence[float]]
    """By heading."""
    size: int
    """Of the whole θ. A wide run's table has only the largest values."""


def theta_table(record: Record) -> ThetaTable | None:
    """None for a run that failed."""
    values: dict[str, Any] = record.wide.get("largest", {}) if record.wide else vars(record)
    if values.get("theta") is None:
        return None
    size = record.wide["size"] if record.wide else len(values["theta"])
    columns = {heading: values[name] for name, heading in _HEADINGS.items() if values[name] is not None}
    if not record.preprocessing:
        columns.pop(_HEADINGS["theta_normalized"], None)
    return ThetaTable(parameter_names(values["features"], len(values["theta"])), columns, size)


def whole_theta_call(run_id: str) -> str:
    """The Python that reads a wide run's θ."""
    return f'gdlab.load_run("{run_id[:8]}").theta'
