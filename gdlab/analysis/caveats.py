"""How sure a board's answer is: ties, coarse checks, lucky seeds and the grid's edge."""

import math
from typing import Any

from gdlab import require
from gdlab.analysis.advice import REMARKS
from gdlab.analysis.ranking import Board, Standing
from gdlab.analysis.rejudging import TIMES, UNKNOWN

_SEARCHED = ("alpha", "batch_size", "optimizer.", "schedule.", "l2", "dataset.degree")
_NATURAL_ENDS = {"batch_size": 1, "dataset.degree": 1}
_COARSE_CHECKS, _CLEARLY_QUICKER = 10, 1.5
_BUDGET = ("epochs", "tol", "patience")
"""Settings that differ only in these are no rivals."""


def notes(board: Board) -> list[str]:
    """What the table's order does not show."""
    found, best = [], board.winner
    if unknown := sum(standing.outcomes[UNKNOWN] for standing in board.standings):
        found.append(
            f"{unknown:,} of the runs had a looser tol than {board.tol:g}, so the answer is unknown for them."
        )
    if best is None:
        closest = board.standings[0].typical
        if board.tol == 0 and not board.standings[0].broken:
            return [
                *found,
                "With tol=0 nothing counts as converged. `gdlab compare --tol 1e-3` ranks by epochs.",
            ]
        return (
            [*found, f"No setting converged. For {board.label(board.standings[0])}: {closest.diagnosis}"]
            if closest.diagnosis and not unknown
            else found
        )
    if rivals := _rivals(board, best):
        places = ", ".join(f"#{place}" for place in [1, *rivals][:6]) + (
            " and more" if len(rivals) > 5 else ""
        )
        reason = "their ranges over seeds overlap" if len(best.runs) > 1 else "they tie"
        if board.by == "val_cost" and board.folds:
            reason = "they are within one standard error of the best"
        found.append(f"{places} cannot be told apart: {reason}.")
        if _too_coarse(board, best):
            finer = 10 * best.params["checks_per_epoch"]
            found.append(f"The checks are too coarse to separate them: try checks_per_epoch={finer}.")
    elif len(best.runs) == 1 and len(board.standings) > 1 and best.runs[0].seed is not None:
        found.append("The winner rests on one seed, and may be lucky: add 'seed=range(5)'.")
    found += [
        f"The winner has the {end} {key} tried, at the grid's edge: a better one may lie beyond."
        for key, end in edges(board, best).items()
    ]
    if board.by in TIMES and any(each.trial and each.converged for each in board.standings):
        found.append(
            "`gdlab tune` chose by the figures marked 'trial', so the best owes something to luck."
            + " Those from fresh seeds come first." * (not best.trial and best.runs[0].seed is not None)
        )
    if quicker := _quicker(board, best):
        found.append(quicker)
    if board.tol and _arrived_last_minute(best):
        found.append("The winner arrived just before its epochs ran out, and may not stay: try more epochs.")
    if board.tol is None and best.typical.outcome == "not_converged":
        found.append(
            "The winner has not converged, so its place reflects where it stopped as well as its model."
        )
    if missing := next(filter(None, (each.missing_file() for each in best.runs[0].inputs)), None):
        found.append(f"The winner's command needs {missing}, which is not here.")
    if best.typical.cause in REMARKS:
        found.append(f"For the winner: {best.typical.diagnosis}")
    return found


def _rivals(board: Board, best: Standing) -> list[int]:
    """The places of the settings whose results reach into the winner's range."""
    top, share = best.spread(board.by), best.converged / len(best.runs)
    by_error = board.by == "val_cost" and board.folds
    return [
        place
        for place, other in enumerate(board.standings[1:], 2)
        if top
        and other.trial == best.trial
        and (spread := other.spread(board.by))
        and (spread.median if by_error else spread.low) <= top.high
        if any(
            other.shown.get(key) != best.shown.get(key) for key in board.labels.varying if key not in _BUDGET
        )
        if board.tol is None or other.converged / len(other.runs) == share
    ]


def _quicker(board: Board, best: Standing) -> str | None:
    """Epochs leave out what a method does with the rows. Small differences in seconds are noise."""
    share, own = best.converged / len(best.runs), best.spread("seconds")
    times = [
        (spread.median, place)
        for place, other in enumerate(board.standings, 1)
        if other.converged / len(other.runs) == share and (spread := other.spread("seconds"))
        if other.trial == best.trial
    ]
    if board.by != "epochs" or own is None or min(times)[0] * _CLEARLY_QUICKER > own.median:
        return None
    seconds, place = min(times)
    against = f"{seconds:.2g} s against {own.median:.2g} s"
    return f"By seconds, #{place} comes first: {against}. See `gdlab compare --by seconds`."


def _updates_per_epoch(standing: Standing) -> float:
    metrics = standing.runs[0].metrics
    return metrics.get("updates_run", 1) / (metrics.get("epochs_run") or 1)


def _arrived_last_minute(standing: Standing) -> bool:
    metrics = standing.runs[0].metrics
    return (
        metrics["epochs"] > 0.9 * metrics["epochs_run"] and standing.params.get("schedule.name") == "constant"
    )


def _too_coarse(board: Board, best: Standing) -> bool:
    epochs, per_epoch = best.spread("epochs"), best.params.get("checks_per_epoch", 1)
    few = board.tol is not None and epochs is not None and epochs.median * per_epoch <= _COARSE_CHECKS
    return few and per_epoch < _updates_per_epoch(best)


def edges(board: Board, best: Standing) -> dict[str, str]:
    """The keys in which the winner is the largest or smallest of the settings that are otherwise the same."""
    board = board.whole or board
    found, varying = {}, board.labels.varying
    for key in varying:
        value: Any = _position(best, key)
        if not key.startswith(_SEARCHED) or value in (None, math.inf, _NATURAL_ENDS.get(key, 0)):
            continue
        others = [other for other in varying if other not in (key, "tol")]  # Failed runs keep their own tol.
        line = [s for s in board.standings if all(_setting(s, k) == _setting(best, k) for k in others)]
        tried = [position for standing in line if (position := _position(standing, key)) is not None]
        if len(set(tried)) > 1 and value in (min(tried), max(tried)):
            found[key] = "largest" if value == max(tried) else "smallest"
    return found


def _setting(standing: Standing, key: str) -> Any:
    """α as it was asked for, since `auto` differs with the other keys."""
    return standing.params.get(key), standing.params.get("alpha_scale") if key == "alpha" else None


def _position(standing: Standing, key: str) -> float | None:
    value = standing.alpha if key == "alpha" else standing.shown.get(key)
    if value == "full":
        return math.inf
    return value if require.is_number(value) else None
