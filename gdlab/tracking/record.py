"""A run as gdlab reads it back: its row in the store, its `result.json` and its `history.csv`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from sys import intern
from typing import Any, Self

import numpy as np
import orjson

from gdlab.config.keys import nest
from gdlab.core.history import History
from gdlab.errors import InputError, unknown
from gdlab.tracking.store import KEY_TAG, Store, StoredRun

FORMAT = 1
CONFIG_FILE, RESULT_FILE, HISTORY_FILE = "config.yaml", "result.json", "history.csv"
MOST_THETAS = 32
"""How many of θ's values get a metric and a column of the history."""

OUTCOME_TAG, POINT_TAG, CURRENT_TAG = "gdlab.outcome", "gdlab.point", "gdlab.current"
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
            problem=tags.get("gdlab.problem", ""),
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


def history_to_csv(history: History) -> bytes:
    name = history.distance_name
    columns = {
        "step": history.check,
        "epoch": history.epoch,
        "update": history.update,
        "alpha": history.alpha,
        "cost": history.cost,
        name: history.distance,
    }
    if history.check[-1] >= len(history):
        columns[f"worst_{name}"] = history.worst_distance
    if history.val_cost is not None:
        columns["val_cost"] = history.val_cost
    theta = history.theta[:, :MOST_THETAS]
    header = ",".join([*columns, *(f"theta_{j}" for j in range(theta.shape[1]))])
    # orjson writes the shortest exact decimals, many times faster than Python does.
    rows = orjson.dumps(np.column_stack([*columns.values(), theta]), option=orjson.OPT_SERIALIZE_NUMPY)
    return b"\n".join([header.encode(), *rows[2:-2].split(b"],["), b""])


def history_from_csv(content: bytes, source: str = HISTORY_FILE) -> History:
    try:
        header, *rows = content.splitlines()
        names = header.decode().split(",")
        table = np.array(orjson.loads(b"[[" + b"],[".join(rows) + b"]]"), dtype=np.float64)
        columns = dict(zip(names, table.T, strict=True))
        name = "gap" if "gap" in columns else "gradient_norm"
        return History(
            check=columns["step"].astype(np.int64),
            epoch=columns["epoch"],
            update=columns["update"].astype(np.int64),
            alpha=columns["alpha"],
            cost=columns["cost"],
            distance=columns[name],
            worst_distance=columns.get(f"worst_{name}", columns[name]),
            val_cost=columns.get("val_cost"),
            theta=table[:, names.index("theta_0") :],
            has_gap=name == "gap",
        )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source} is damaged or is not a history of gdlab's ({error}).") from error


def read_record(store: Store, run: Run) -> Record:
    return Record.from_json(store.read_artifact(run.id, RESULT_FILE), f"{RESULT_FILE} of run {run.id[:8]}")


def read_history(store: Store, run: Run) -> History:
    return history_from_csv(store.read_artifact(run.id, HISTORY_FILE), f"{HISTORY_FILE} of run {run.id[:8]}")


def current_runs(store: Store, experiment: str) -> list[Run]:
    """Each result once, and none that has a replacement."""
    runs = (run for run in map(Run.read, store.runs(experiment)) if run.current)
    newest = {run.point: run for run in runs}
    return list({run.key: run for run in newest.values()}.values())


def find_experiment(store: Store, name: str | None) -> str:
    """The experiment of that name, or the one used last."""
    names = store.experiments()
    if not names:
        raise InputError(f"{store.location} holds no runs yet. Make some with `gdlab run` or `gdlab sweep`.")
    if name is not None and name not in names:
        raise unknown("experiment", name, names)
    return name or next(iter(names))


def find_run(store: Store, prefix: str) -> Run:
    found = store.find(prefix.lower()) if re.fullmatch("[0-9a-fA-F]+", prefix) else []
    if not found:
        raise InputError(f"No run in {store.location} has an id that starts with '{prefix}'.")
    if len(found) > 1:
        raise InputError(
            f"'{prefix}' fits several runs: {', '.join(run.id[:12] for run in found)}. Type more of it."
        )
    return Run.read(found[0])


def find_either(store: Store, name: str | None) -> str | Run:
    """An experiment by its name, or else a run by the start of its id."""
    if name is not None and name not in store.experiments() and re.fullmatch("[0-9a-fA-F]+", name):
        return find_run(store, name)
    return find_experiment(store, name)
