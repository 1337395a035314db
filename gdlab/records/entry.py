"""A run as MLflow holds it: params and tags as text, metrics, and files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Curve:
    steps: Sequence[int]
    values: Sequence[float]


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
