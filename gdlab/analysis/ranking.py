"""Rank settings, not lucky runs: by the share of seeds that converged, then their median, then the gap."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, median, stdev
from typing import Any, TypeVar

from gdlab import require
from gdlab.analysis import filtering, selection
from gdlab.analysis.methods import Methods
from gdlab.analysis.rejudging import TIMES, rejudged
from gdlab.errors import InputError, unknown
from gdlab.records import identity
from gdlab.records.labels import Labeller, as_shown, subject_name
from gdlab.records.run import Run
from gdlab.tracking import Store
from gdlab.tracking.damage import damage_notes
from gdlab.tracking.errors import DamagedFile
from gdlab.tracking.lookup import read_runs

MEASURES = (*TIMES, "gap", "cost", "theta_error", "val_cost")

Item = TypeVar("Item")


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    mean: float
    error: float
    """The standard error"""


class Standing:
    """One setting on one problem, with a run for each seed and fold. The one in the middle comes first."""

    def __init__(self, runs: Sequence[Run], by: str = "epochs", folds: int = 0) -> None:
        """`folds` is how many the board has, if it pools several."""
        runs, self.folds = sorted(runs, key=lambda run: (int(run.seed or 0), run.fold or 0)), folds
        middle = _middle(runs, by) or _middle(runs, "gap") or _middle(runs, "gradient_norm") or runs[0]
        self.runs = [middle, *(run for run in runs if run is not middle)]
        self.params = {
            key: value for key, value in middle.params.items() if key not in ("seed", identity.FOLD)
        }
        self.alpha, self.batch_size = middle.metrics["alpha"], int(middle.metrics["batch_size"])
        self.shown = as_shown(self.params, self.alpha, middle.noisy)
        if folds and self.params.get("alpha") == "auto":  # Each fold has an α of its own.
            self.shown |= {"alpha": "auto", "alpha_scale": self.params["alpha_scale"]}
        self.trial = middle.trial
        self.outcomes = Counter(run.outcome for run in runs)
        self.converged = self.outcomes["converged"]
        self.broken = self.outcomes["diverged"] + self.outcomes["failed"]

    @cached_property
    def typical(self) -> Run:
        """A run with the commonest outcome, among those that fell short if any did."""
        short = [run for run in self.runs if run.outcome != "converged"] or self.runs
        counts = Counter((run.outcome, run.cause) for run in short)
        return max(short, key=lambda run: counts[run.outcome, run.cause])

    @property
    def has_gap(self) -> bool:
        return any("gap" in run.metrics for run in self.runs)

    @cached_property
    def cross_validated(self) -> Estimate | None:
        """The held-out cost over the folds. None if one is lacking, since that may be the hardest."""
        by_fold = grouped((run for run in self.runs if _has(run, "val_cost")), lambda run: run.fold)
        if not self.folds or len(by_fold) < self.folds:
            return None
        costs = [median(run.metrics["val_cost"] for run in runs) for runs in by_fold.values()]
        return Estimate(fmean(costs), stdev(costs) / math.sqrt(len(costs)))

    def spread(self, measure: str) -> Spread | None:
        """Over the runs that have the measure. The gradient's norm stands in where there is no gap.

        Over folds, the held-out cost is instead their mean, give or take its standard error.
        """
        if measure == "val_cost" and self.folds:
            if (found := self.cross_validated) is None:
                return None
            return Spread(found.mean, found.mean - found.error, found.mean + found.error)
        if measure == "gap" and not self.has_gap:
            measure = "gradient_norm"
        values = [run.metrics[measure] for run in self.runs if _has(run, measure)]
        return Spread(median(values), min(values), max(values)) if values else None


@dataclass
class Board:
    """Settings that can fairly be compared, best first."""

    problem: str
    tol: float | None
    by: str
    standings: list[Standing]
    whole: "Board | None" = None
    """The board that these settings were picked from, if they were."""

    @cached_property
    def labels(self) -> Labeller:
        return self.whole.labels if self.whole else Labeller([each.shown for each in self.standings])

    def label(self, standing: Standing) -> str:
        return self.labels.label(standing.shown) + " (trial)" * standing.trial

    @property
    def folds(self) -> int:
        return self.standings[0].folds

    @property
    def winner(self) -> Standing | None:
        best = self.standings[0]
        return best if best.spread(self.by) else None


@dataclass
class Ranking:
    boards: list[Board]
    notes: list[str] = field(default_factory=list)
    """On the runs that are on no board."""
    outdated: bool = False
    """Whether its runs' data or code may have changed, so that no command is sure to give their results."""

    def in_place_of(self, empty: "Ranking") -> "Ranking":
        """This ranking of outdated runs, with the reasons why the ranking of the current ones is empty."""
        return Ranking(
            self.boards, [*empty.notes, "No run is current, so the outdated ones are shown."], True
        )


def rank(runs: Sequence[Run], by: str | None = None, tol: float | None = None) -> Ranking:
    """A board for each problem and tolerance; for `val_cost`, for each split. Folds are pooled."""
    runs, notes = selection.each_once(runs), []
    by = by or ("epochs" if tol else None)
    if by and by not in MEASURES:
        raise unknown("measure", by, MEASURES)
    if by == "val_cost" and (unsplit := sum(not run.split for run in runs)):
        if unsplit == len(runs):
            raise InputError(
                "No run has a validation cost. Hold rows out with dataset.validation=0.2 or dataset.folds=5."
            )
        runs = [run for run in runs if run.split]
        notes.append(
            f"{unsplit:,} {'run is' if unsplit == 1 else 'runs are'} left out, for want of held-out rows."
        )
    natural = _natural_measure([run for run in runs if not run.fold])

    def board_of(run: Run) -> tuple[Any, ...]:
        measure = by or ("val_cost" if run.fold else natural)
        if measure == "val_cost":
            return measure, run.split, None
        return measure, _problem(run), (tol or run.params.get("tol")) if measure in TIMES else None

    boards = [_board(own, measure, own_tol) for (measure, _, own_tol), own in grouped(runs, board_of).items()]
    _name_apart(boards)
    scored = [board.standings[0].params for board in boards if board.by == "val_cost"]
    if sum(params.get("objective.delta") == "auto" for params in scored) > 1:
        notes.append("Huber's δ follows the features. To rank them on one board, set objective.delta.")
    return Ranking(boards, notes)


def _board(runs: Sequence[Run], by: str, tol: float | None) -> Board:
    rows = grouped(runs, _row).values()
    folds = len({run.fold for run in runs})
    standings = [Standing(row, by, folds if folds > 1 else 0) for row in rows]
    standings.sort(key=lambda standing: _order(standing, by))
    if by in TIMES and any(run.seed and not run.trial for run in runs):
        # The best of many trials is partly luck, so it must not come before a figure from fresh seeds.
        standings.sort(key=lambda standing: (not standing.converged, standing.trial))
    names = sorted({run.problem_name for run in runs})
    if len(names) > 1 and (by == "val_cost" or folds > 1):
        names = [" + ".join(sorted({subject_name(each.params) for each in standings}))]
    return Board(names[0], tol, by, standings)


def _problem(run: Run) -> Hashable:
    return (run.split, identity.model_id(run.params)) if run.fold else run.problem


def _row(run: Run) -> Hashable:
    """`run.setting` depends on the number of rows, in which folds differ. A search's trials stay apart."""
    return identity.config_id(run.params) if run.fold else (run.problem, run.setting, run.trial)


def methods_of(boards: Sequence[Board], keys: Sequence[str]) -> Methods:
    return Methods(keys, [each.runs[0] for board in boards for each in (board.whole or board).standings])


def best_per(ranking: Ranking, keys: Sequence[str]) -> Ranking:
    """On each board, only the best setting for each value of the keys. A search's trials are left out."""
    methods, boards = methods_of(ranking.boards, keys), []
    for board in ranking.boards:
        groups = grouped(board.standings, lambda each: methods.of(each.params)).values()
        best = {min(rivals, key=lambda each: each.trial) for rivals in groups}
        standings = [each for each in board.standings if each in best]
        boards.append(replace(board, standings=standings, whole=board.whole or board))
    return replace(ranking, boards=boards)


def rank_stored(
    store: Store,
    experiments: str | Sequence[str],
    by: str | None = None,
    tol: float | None = None,
    *,
    outdated: bool = False,
    where: Sequence[str] = (),
) -> Ranking:
    """`outdated` ranks the runs as the last sweeps left them, whatever has been edited since."""
    if tol is not None:
        require.number("--tol", tol, above=0)
    names = [experiments] if isinstance(experiments, str) else experiments
    chosen = selection.among(
        [run for name in names for run in read_runs(store, name)], as_last_swept=outdated
    )
    chosen = replace(chosen, current=filtering.where(chosen.current, where))
    return replace(rank_selection(chosen, store, by, tol), outdated=outdated)


def rank_selection(
    chosen: selection.Selection, store: Store, by: str | None = None, tol: float | None = None
) -> Ranking:
    runs, damage = [], []
    for run in chosen.current:
        try:
            runs.append(rejudged(run, tol, store))
        except DamagedFile as error:
            damage.append(error)
    ranking, count = rank(runs, by, tol), "1 run is" if len(damage) == 1 else f"{len(damage):,} runs are"
    notes = selection.set_aside_notes(chosen.outdated) + damage_notes(f"{count} left out", damage)
    return Ranking(ranking.boards, notes + ranking.notes)


def rank_for_viewing(store: Store, experiment: str, where: Sequence[str] = ()) -> Ranking:
    """The current runs. Where there are none, the outdated ones say more than an empty page."""
    if (ranking := rank_stored(store, experiment, where=where)).boards:
        return ranking
    return rank_stored(store, experiment, outdated=True, where=where).in_place_of(ranking)


def _has(run: Run, measure: str) -> bool:
    return measure in run.metrics and run.outcome != "diverged"


def _middle(runs: Sequence[Run], measure: str) -> Run | None:
    having = sorted((run for run in runs if _has(run, measure)), key=lambda run: run.metrics[measure])
    return having[(len(having) - 1) // 2] if having else None


def _natural_measure(runs: Sequence[Run]) -> str:
    """Epochs, unless the runs differ in their model on one split: then the question is which generalises."""
    splits = {run.split for run in runs}
    return "val_cost" if None not in splits and len({run.problem for run in runs}) > len(splits) else "epochs"


def _order(standing: Standing, by: str) -> tuple[float, ...]:
    def middle(measure: str) -> float:
        return spread.median if (spread := standing.spread(measure)) else math.inf

    count = len(standing.runs)
    broken, failed = standing.broken / count, standing.outcomes["failed"] / count
    if by in TIMES:
        return -standing.converged / count, middle(by), broken, failed, middle("gap"), standing.alpha
    return broken, failed, middle(by), middle("epochs"), standing.alpha


def grouped(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    groups: dict[Any, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _name_apart(boards: list[Board]) -> None:
    """Problems of the same name and size get what differs between their configs, or else their digest."""
    for group in grouped(boards, lambda board: (board.problem, board.tol)).values():
        firsts = [board.standings[0] for board in group]
        keys = [
            key
            for key in Labeller([first.shown for first in firsts]).varying
            if key.startswith(("dataset.", "objective", "l2"))
        ]
        keys = [key for key in keys if not any(key in board.labels.varying for board in group)]
        for board, first in zip(group, firsts, strict=True) if len(group) > 1 else ():
            marks = " ".join(f"{key}={first.params.get(key)}" for key in keys)
            board.problem += f" {marks or f'version {first.runs[0].problem[:6]}'}"
