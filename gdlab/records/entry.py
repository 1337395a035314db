"""A run as MLflow holds it: params and tags as text, metrics, and files."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

ID_DIGITS = 12
"""How much of its id a run's description gives."""


@dataclass(frozen=True, slots=True)
class Curve:
    steps: Sequence[int]
    values: Sequence[float]


@dataclass(frozen=True, slots=True)
class DatasetInput:
    """A run's data, in the terms of MLflow's `Dataset`."""

    name: str
    digest: str
    source_type: str
    source: str
    profile: str


@dataclass(frozen=True, slots=True)
class Entry:
    """A finished run, ready to be written. All its numbers are finite."""

    id: str
    """32 random hex digits. Writing the same entry again adds nothing."""
    name: str
    failed: bool
    started_ms: int
    ended_ms: int
    params: Mapping[str, str]
    tags: Mapping[str, str]
    metrics: Mapping[str, float]
    curves: Mapping[str, Curve]
    artifacts: Mapping[str, bytes]
    dataset: DatasetInput | None = None


@dataclass(frozen=True, slots=True)
class Amendment:
    """Changes to how a stored run is shown. They can be worked out again, so they are never spooled."""

    tags: Mapping[str, str | None] = field(default_factory=dict)
    """None removes a tag."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Curve] = field(default_factory=dict)
    artifacts: Mapping[str, bytes] = field(default_factory=dict)
    at_ms: int = field(default_factory=lambda: time.time_ns() // 10**6)
    """Of a metric's values, MLflow shows the latest. The same point at the same time is stored once."""


@dataclass(frozen=True, slots=True)
class StoredRun:
    """A whole run of gdlab's, finished or failed, and not deleted."""

    id: str
    experiment: str
    name: str
    started_ms: int
    ended_ms: int
    params: Mapping[str, str]
    tags: Mapping[str, str]
    metrics: Mapping[str, float]
    """The last value of each metric and curve."""
