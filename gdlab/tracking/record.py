"""A run as gdlab reads it back: its row in the store, and its `result.json`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from sys import intern
from typing import Any, Self

import orjson

from gdlab.config.keys import nest
from gdlab.errors import InputError
from gdlab.tracking.store import KEY_TAG, StoredRun

FORMAT = 1
CONFIG_FILE, RESULT_FILE, HISTORY_FILE = "config.yaml", "result.json", "history.csv"
MOST_THETAS = 32
"""How many of θ's values get a metric and a column of the history."""

OUTCOME_TAG, POINT_TAG, CURRENT_TAG = "gdlab.outcome", "gdlab.point", "gdlab.current"
PROBLEM_TAG, SOURCE_TAG = "gdlab.problem", "gdlab.source"
_RANKED_METRICS = ("final/", "convergence/", "config/")


@dataclass(frozen=True, slots=True)
class Run:
    """What ranking needs to know about a run."""

    id: str
    experiment: str
    label: str
    outcome: str
    key: str
    setting: str
    """The same for runs that differ only in their seed."""
    point: str
    """The same for a run and its replacement after an edit to the data or the code."""
    current: bool
    stops_early: bool
    problem: str
    problem_name: str
    split: str | None
    cause: str | None
    diagnosis: str | None
    command: str
    params: Mapping[str, Any]
    metrics: Mapping[str, float]

    @classmethod
    def read(cls, stored: StoredRun) -> Self:
        tags = stored.tags
        check_format(tags.get("gdlab.format"), f"Run {stored.id[:8]}")
        return cls(
            id=stored.id,
            experiment=stored.experiment,
            label=tags.get("gdlab.config", stored.name),
            outcome=tags.get(OUTCOME_TAG, "failed"),
            key=tags[KEY_TAG],
            setting=tags.get("gdlab.setting", stored.id),
            point=tags.get(POINT_TAG, stored.id),
            current=tags.get(CURRENT_TAG) != "false",
            stops_early=tags.get("gdlab.stops_early") != "false",
            problem=tags.get(PROBLEM_TAG, ""),
            problem_name=tags.get("gdlab.problem_name", ""),
            split=tags.get("gdlab.split"),
            cause=tags.get("gdlab.cause"),
            diagnosis=tags.get("gdlab.diagnosis"),
            command=tags.get("gdlab.command", ""),
            params={intern(key): from_param(text) for key, text in stored.params.items()},
            metrics={
                intern(key): value for key, value in stored.metrics.items() if key.startswith(_RANKED_METRICS)
            },
        )

    @property
    def config(self) -> dict[str, Any]:
        return nest(self.params)


@dataclass(frozen=True)
class Record:
    """The content of `result.json`. θ is in the data's units; what does not apply is None."""

    outcome: str
    config: dict[str, Any]
    features: list[str]
    alpha: float
    run_id: str | None = None
    reused: bool = False
    theta: list[float] | None = None
    theta_normalized: list[float] | None = None
    optimum_theta: list[float] | None = None
    theta_error: float | None = None
    cost: float | None = None
    optimum_cost: float | None = None
    val_cost: float | None = None
    gap: float | None = None
    gradient_norm: float | None = None
    epochs: float | None = None
    updates: int | None = None
    seconds: float | None = None
    convergence: dict[str, float] | None = None
    decades: dict[str, float] | None = None
    """The epochs to each decade of the gap."""
    verdict: str = ""
    diagnosis: str | None = None
    fix: dict[str, Any] | None = None
    traceback: str | None = None
    checks_digest: str | None = None
    preprocessing: dict[str, Any] | None = None
    data: dict[str, Any] | None = None
    code: dict[str, str] | None = None
    versions: dict[str, str] | None = None
    git_commit: str | None = None
    format: int = FORMAT

    def to_json(self) -> bytes:
        content = {key: value for key, value in vars(self).items() if key not in ("run_id", "reused")}
        return orjson.dumps(content, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)

    @classmethod
    def from_json(cls, content: bytes, source: str = RESULT_FILE) -> Self:
        try:
            values = orjson.loads(content)
            check_format(values["format"], source)
            for name in ("config", "preprocessing", "data", "code", "versions"):
                if not isinstance(values.get(name) or (None if name == "config" else {}), dict):
                    raise TypeError(f"its '{name}' is not a mapping")
            return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})
        except (orjson.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{source} is damaged or is not a result of gdlab's ({error}).") from error


def check_format(number: object, source: str) -> None:
    if str(number) != str(FORMAT):
        raise InputError(
            f"{source} has record format {number}; this gdlab reads format {FORMAT}. Upgrade gdlab."
        )


def to_param(value: Any) -> str:
    """Text stays bare unless it could be taken for something else, so that types survive the store."""
    return value if isinstance(value, str) and from_param(value) == value else orjson.dumps(value).decode()


@lru_cache(maxsize=4096)
def from_param(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text
