"""A stored experiment as pandas data frames."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gdlab import require
from gdlab.analysis import ranking, selection
from gdlab.analysis.rejudging import TIMES, rejudged
from gdlab.errors import InputError
from gdlab.records import identity
from gdlab.records.labels import Labeller
from gdlab.records.run import Run
from gdlab.result import history_columns
from gdlab.tracking import lookup, open_store
from gdlab.tracking.damage import damage_notes
from gdlab.tracking.errors import DamagedFile
from gdlab.tracking.location import locate, mlflow_uri

_MEASURES = (*ranking.MEASURES, "gradient_norm", "epochs_run", "updates_run", "seconds_run")
_OUTCOMES = ("converged", "diverged", "failed")


def load(name: str | None = None, uri: str | None = None, *, outdated: bool = False) -> "Experiment":
    """The runs that `gdlab compare` would rank, by default of the latest experiment.

    `outdated` keeps those whose data or code has been edited since.
    """
    uri = mlflow_uri(locate(uri))  # It stays right if the working directory changes.
    with open_store(uri, create=False) as store:
        name = lookup.find_experiment(store, name)
        chosen = selection.select(store, name, as_last_swept=outdated)
        runs = [rejudged(run, None, store) for run in chosen.current]
    _warn(f"{note} To keep them, pass outdated=True." for note in selection.set_aside_notes(chosen.outdated))
    return Experiment(name, uri, runs)


class Experiment:
    """Its frames share the columns `problem`, `setting` and one for each key that varies."""

    def __init__(self, name: str, uri: str, runs: Sequence[Run]) -> None:
        self.name, self._uri, self._runs = name, uri, {run.id: run for run in runs}
        varying = Labeller([run.params for run in runs]).varying
        self._keys = list(dict.fromkeys(["optimizer.name", "batch_size", "alpha", *varying, "seed"]))
        # By the gap, each problem has one board, whose name tells it from the others.
        rows = [(board, each) for board in ranking.rank(runs, "gap").boards for each in board.standings]
        labeller = Labeller([standing.shown for _, standing in rows])
        self._names = {
            run.id: {
                "problem": board.problem,
                "setting": labeller.label(standing.shown) + " (trial)" * standing.trial,
            }
            for board, standing in rows
            for run in standing.runs
        }

    def runs(self) -> pd.DataFrame:
        """A row for each run. `epochs`, `updates` and `seconds` are those to converge."""
        runs = list(self._runs.values())
        frame = self._frame(runs)
        frame["outcome"] = [run.outcome for run in runs]
        measures = pd.DataFrame([run.metrics for run in runs])
        for name in _MEASURES:
            if name in measures or name in TIMES:
                frame[name] = measures.get(name, np.nan)
        frame["diagnosis"] = [run.diagnosis for run in runs]
        return frame

    def curves(self, run_ids: Iterable[str] | str | None = None, *, theta: bool = False) -> pd.DataFrame:
        """A row for each check of each run, or of these runs. `current_alpha` follows the schedule."""
        ids = [run_ids] if isinstance(run_ids, str) else list(self._runs if run_ids is None else run_ids)
        for run_id in set(ids) - self._runs.keys():
            raise InputError(f"'{run_id}' is not a run_id of {self.name}. Take them from its runs().")
        runs = [self._runs[run_id] for run_id in ids if self._runs[run_id].outcome != "failed"]
        found, damage = {}, []
        with open_store(self._uri, create=False) as store:
            for run in runs:
                try:
                    history = lookup.read_history(store, run)
                    found[run.id] = pd.DataFrame(history_columns(history, theta=theta))
                except DamagedFile as error:
                    damage.append(error)
        _warn(damage_notes("These curves are left out", damage))
        settings = self._frame(self._runs[run_id] for run_id in found)
        if not found:
            return settings
        # As categories, texts take a byte or two in each row.
        texts = settings.select_dtypes(exclude=["number", "bool"]).columns
        settings = settings.astype(dict.fromkeys(texts, "category"))
        repeated = settings.take(np.repeat(settings.index, list(map(len, found.values()))))
        checks = pd.concat(found.values(), ignore_index=True).rename(columns={"alpha": "current_alpha"})
        return pd.concat([repeated.reset_index(drop=True), checks], axis=1)

    def leaderboard(self, by: str | None = None, tol: float | None = None) -> pd.DataFrame:
        """A row for each setting, as `gdlab compare` ranks them, with medians over its seeds."""
        if tol is not None:
            require.number("tol", tol, above=0)
        chosen = selection.Selection(list(self._runs.values()), [], [])
        with open_store(self._uri, create=False) as store:
            found = ranking.rank_selection(chosen, store, by, tol)
        _warn(found.notes)
        rows = [
            {"rank": place, **self._row(board, standing)}
            for board in found.boards
            for place, standing in enumerate(board.standings, 1)
        ]
        return pd.DataFrame(rows).drop(columns=["seed", identity.FOLD], errors="ignore")

    def __repr__(self) -> str:
        return f"Experiment({self.name!r}, runs={len(self._runs)})"

    def _row(self, board: ranking.Board, standing: ranking.Standing) -> dict[str, Any]:
        """What it is ranked by comes early, since pandas hides the middle of a wide frame."""
        run, by, spread = standing.runs[0], board.by, standing.spread(board.by)
        row: dict[str, Any] = self._names[run.id] | {"problem": board.problem, by: np.nan}
        if by == "val_cost" and board.folds:
            row["val_cost_se"] = standing.cross_validated.error if standing.cross_validated else np.nan
        else:
            row[f"{by}_low"], row[f"{by}_high"] = (spread.low, spread.high) if spread else (np.nan, np.nan)
        row |= {"runs": len(standing.runs), **{name: standing.outcomes[name] for name in _OUTCOMES}}
        row |= self._keys_of(run)
        for name in ranking.MEASURES:
            if (found := standing.spread(name)) or name in TIMES:
                row[name] = found.median if found else np.nan
        return row | {"diagnosis": standing.typical.diagnosis, "run_id": run.id}

    def _keys_of(self, run: Run) -> dict[str, Any]:
        return {_heading(key): _value(run, key) for key in self._keys}

    def _frame(self, runs: Iterable[Run]) -> pd.DataFrame:
        return pd.DataFrame(
            [{"run_id": run.id, **self._names[run.id], **self._keys_of(run)} for run in runs],
            columns=["run_id", "problem", "setting", *map(_heading, self._keys)],
        )


def _heading(key: str) -> str:
    return "max_epochs" if key == "epochs" else key.removesuffix(".name")


def _value(run: Run, key: str) -> Any:
    """α as it turned out. A list becomes text, by which rows can be grouped."""
    value = run.metrics["alpha"] if key == "alpha" else run.params.get(key)
    return str(value) if isinstance(value, list | dict) else value


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)
