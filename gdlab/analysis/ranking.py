"""Rank settings, not lucky runs: by the share of seeds that converged, then their median, then the gap."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median
from typing import Any, TypeVar

from gdlab.core import checks
from gdlab.core.history import Goal
from gdlab.errors import InputError, unknown
from gdlab.tracking import Store
from gdlab.tracking.lookup import current_runs, read_history
from gdlab.tracking.record import Run

MEASURES = {
    "epochs": "convergence/epochs",
    "updates": "convergence/updates",
    "seconds": "convergence/seconds",
    "gap": "final/gap",
    "cost": "final/cost",
    "theta_error": "final/theta_error",
    "val_cost": "final/val_cost",
}
UNKNOWN = "unknown"
"""The outcome of a run that stopped at a looser tolerance than the one asked about."""

Item = TypeVar("Item")


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Standing:
    """One setting, with a run for each seed."""

    runs: Sequence[Run]

    @property
    def label(self) -> str:
        return self.runs[0].label

    @cached_property
    def params(self) -> dict[str, Any]:
        return {key: value for key, value in self.runs[0].params.items() if key != "seed"}

    @property
    def alpha(self) -> float:
        return self.runs[0].metrics["config/alpha"]

    @property
    def batch_size(self) -> int:
        return int(self.runs[0].metrics["config/batch_size"])

    @cached_property
    def outcomes(self) -> Counter[str]:
        return Counter(run.outcome for run in self.runs)

    @property
    def converged(self) -> int:
        return self.outcomes["converged"]

    @property
    def broken(self) -> int:
        return self.outcomes["diverged"] + self.outcomes["failed"]

    @property
    def typical(self) -> Run:
        """A run with the commonest outcome, among those that fell short if any did."""
        short = [run for run in self.runs if run.outcome != "converged"] or self.runs
        counts = Counter((run.outcome, run.cause) for run in short)
        return max(short, key=lambda run: counts[run.outcome, run.cause])

    def spread(self, measure: str) -> Spread | None:
        """Over the runs that have the measure. The gradient's norm stands in where there is no gap."""
        metric = MEASURES[measure]
        if measure == "gap" and not any(metric in run.metrics for run in self.runs):
            metric = "final/gradient_norm"
        values = [
            run.metrics[metric] for run in self.runs if metric in run.metrics and run.outcome != "diverged"
        ]
        return Spread(median(values), min(values), max(values)) if values else None


@dataclass(frozen=True)
class Board:
    """Settings that can fairly be compared, best first."""

    problem: str
    tol: float | None
    by: str
    standings: list[Standing]

    @cached_property
    def varying(self) -> list[str]:
        """The keys in which the settings differ. One rule's `eps` is not compared with another's."""
        values: dict[tuple[str, Any], set[str]] = {}
        for standing in self.standings:
            rule = standing.params.get("optimizer.name")
            for key, value in standing.params.items():
                owner = rule if key.startswith("optimizer.") and key != "optimizer.name" else None
                values.setdefault((key, owner), set()).add(repr(value))
        keys = {key for (key, _), seen in values.items() if len(seen) > 1 and not key.endswith(".function")}
        return sorted(keys, key=_column_order)

    @property
    def winner(self) -> Standing | None:
        best = self.standings[0]
        return best if best.spread(self.by) else None


def rank(runs: Sequence[Run], by: str | None = None, tol: float | None = None) -> list[Board]:
    """A board for each problem and tolerance; for `val_cost`, for each split."""
    by = by or ("epochs" if tol else _natural_measure(runs))
    if by not in MEASURES:
        raise unknown("measure", by, MEASURES)
    if by == "val_cost" and not (runs := [run for run in runs if run.split]):
        raise InputError("No run has a validation cost. Hold rows out with dataset.validation=0.2.")
    converging = MEASURES[by].startswith("convergence/")

    def arena(run: Run) -> tuple[Any, ...]:
        if by == "val_cost":
            return run.split, None
        return run.problem, (run.params.get("tol") if tol is None else tol) if converging else None

    boards = []
    for (_, own_tol), members in _grouped(runs, arena).items():
        standings = [Standing(group) for group in _grouped(members, lambda run: run.setting).values()]
        standings.sort(key=lambda standing: _order(standing, by, converging))
        names = sorted({run.problem_name for run in members})
        name = names[0] if len(names) == 1 or by != "val_cost" else names[0].rpartition(" (")[0]
        boards.append(Board(name, own_tol, by, standings))
    return _named_apart(boards)


def rank_stored(
    store: Store, experiment: str, by: str | None = None, tol: float | None = None
) -> list[Board]:
    runs = current_runs(store, experiment)
    if tol is not None:
        checks.number("--tol", tol, above=0)
        runs = [_at_tol(run, tol, store) for run in runs]
    return rank(runs, by, tol)


def _natural_measure(runs: Sequence[Run]) -> str:
    """Epochs, unless the runs differ in their model on one split: then the question is which generalises."""
    splits = {run.split for run in runs}
    return "val_cost" if None not in splits and len({run.problem for run in runs}) > len(splits) else "epochs"


def _at_tol(run: Run, tol: float, store: Store) -> Run:
    """The run as it would have ended under another tolerance."""
    own = run.params.get("tol", 0)
    if tol == own or run.outcome == "failed":
        return run
    metrics = {key: value for key, value in run.metrics.items() if not key.startswith("convergence/")}
    if tol < own:
        outcome = run.outcome if run.outcome == "diverged" else UNKNOWN
        return replace(run, outcome=outcome, metrics=metrics, cause=run.cause if outcome != UNKNOWN else None)
    history = read_history(store, run)
    row = history.arrival(
        Goal(tol, run.params.get("patience", 1), history.update[-1] > history.epoch[-1], run.stops_early)
    )
    run = replace(run, command=f"{run.command} tol={tol:g}")
    if row is None:
        return replace(run, diagnosis=run.diagnosis and f"At its own tol, {own:g}: {run.diagnosis}")
    metrics |= {
        "convergence/epochs": float(history.epoch[row]),
        "convergence/updates": float(history.update[row]),
    }
    metrics["convergence/seconds"] = metrics["convergence/updates"] * metrics["final/update_seconds"]
    return replace(run, outcome="converged", metrics=metrics, cause=None, diagnosis=None)


def _order(standing: Standing, by: str, converging: bool) -> tuple[float, ...]:
    def middle(measure: str) -> float:
        return spread.median if (spread := standing.spread(measure)) else math.inf

    count = len(standing.runs)
    broken, failed = standing.broken / count, standing.outcomes["failed"] / count
    if converging:
        return -standing.converged / count, middle(by), broken, failed, middle("gap"), standing.alpha
    return broken, failed, middle(by), middle("epochs"), standing.alpha


def _grouped(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    groups: dict[Any, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _named_apart(boards: list[Board]) -> list[Board]:
    """Problems of the same name and size get what differs between their configs, or else their digest."""
    for group in _grouped(
        range(len(boards)), lambda index: (boards[index].problem, boards[index].tol)
    ).values():
        if len(group) > 1:
            firsts = [boards[index].standings[0] for index in group]
            keys = [key for key in Board("", None, "", firsts).varying if key.startswith("dataset.")]
            keys = [key for key in keys if not any(key in boards[index].varying for index in group)]
            for index, first in zip(group, firsts, strict=True):
                marks = [f"{key}={first.params.get(key)}" for key in keys] or [
                    f"version {first.runs[0].problem[:6]}"
                ]
                boards[index] = replace(boards[index], problem=f"{boards[index].problem} {' '.join(marks)}")
    return boards


def _column_order(key: str) -> tuple[int, str]:
    first = ("dataset.name", "optimizer.name", "batch_size", "alpha", "alpha_scale", "schedule.name")
    return (first.index(key) if key in first else len(first)), key
