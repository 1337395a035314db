"""A board in words: its table, and how sure its answer is. The terminal, the CSV and the report share it."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gdlab.analysis.ranking import MEASURES, UNKNOWN, Board, Spread, Standing
from gdlab.config.keys import nest
from gdlab.core import checks
from gdlab.tracking.record import to_param

CAUSES = {
    "alpha_too_large": "α too large",
    "alpha_too_small": "α too small",
    "noise_floor": "noise floor",
    "overshooting": "overshooting",
    "decayed_too_soon": "decayed too soon",
    "badly_scaled": "badly scaled",
    "out_of_epochs": "out of epochs",
    "theta_not_converged": "θ still off",
    "no_tolerance": "tol=0",
    "unbounded": "no minimum",
}
_HEADINGS = {
    "alpha": "α",
    "alpha_scale": "α scale",
    "batch_size": "batch",
    "checks_per_epoch": "checks",
    "epochs": "max epochs",
}
_MEASURE_NAMES = {
    "val_cost": "validation cost",
    "theta_error": "θ error",
    "gap": "final gap",
    "cost": "final cost",
}
_SEARCHED = ("alpha", "batch_size", "optimizer.", "schedule.", "l2", "dataset.degree")
_NATURAL_ENDS = {"batch_size": 1, "dataset.degree": 1}
_COARSE_CHECKS = 10


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]
    """One for each standing. The last cell says why it fell short."""


def table(board: Board) -> Table:
    """Only the columns that vary, and the measures that some setting has."""
    keys = [key for key in board.varying if key != "tol" or board.tol is None]
    if {"alpha", "alpha_scale"} & set(keys):
        keys = list(dict.fromkeys("alpha" if key == "alpha_scale" else key for key in keys))
    wanted = dict.fromkeys(["epochs", "updates", "seconds", "gap", board.by, "val_cost"])
    measures = [name for name in wanted if any(standing.spread(name) for standing in board.standings)]
    has_gap = any("final/gap" in run.metrics for standing in board.standings for run in standing.runs)
    headings = [_HEADINGS.get(key, key.removesuffix(".name").rpartition(".")[2]) for key in keys] or [
        "setting"
    ]
    headings += [
        "converged",
        *("‖∇‖" if name == "gap" and not has_gap else name for name in measures),
        "why not",
    ]
    rows = [
        [
            str(place),
            *([_setting(standing, key) for key in keys] or [standing.label]),
            f"{standing.converged}/{len(standing.runs)}",
            *(_measure(standing.spread(name), name, name == board.by) for name in measures),
            _why(standing),
        ]
        for place, standing in enumerate(board.standings, 1)
    ]
    goal = (
        _MEASURE_NAMES.get(board.by)
        or f"{board.by} to a {'gap' if has_gap else 'gradient norm'} of {board.tol:g}"
    )
    return Table(f"{board.problem}: by {'final gap' if board.tol == 0 else goal}", ["#", *headings], rows)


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
            [*found, f"No setting converged. For {closest.label}: {closest.diagnosis}"]
            if closest.diagnosis and not unknown
            else found
        )
    if rivals := _rivals(board, best):
        places = ", ".join(f"#{place}" for place in [1, *rivals][:6]) + (
            " and more" if len(rivals) > 5 else ""
        )
        reason = "their ranges over seeds overlap" if len(best.runs) > 1 else "they tie"
        found.append(f"{places} cannot be told apart: {reason}.")
        if _too_coarse(board, best):
            finer = 10 * best.params["checks_per_epoch"]
            found.append(f"The checks are too coarse to separate them: try checks_per_epoch={finer}.")
    elif (
        len(best.runs) == 1
        and len(board.standings) > 1
        and _updates_per_epoch(best) > 1
        and best.params.get("shuffle")
    ):
        found.append("The winner rests on one seed, and may be lucky: add 'seed=range(5)'.")
    found += [
        f"The winner has the {end} {key} tried, at the grid's edge: a better one may lie beyond."
        for key, end in _edges(board, best)
    ]
    if best.typical.cause == "theta_not_converged":
        found.append(f"For the winner: {best.typical.diagnosis}")
    return found


def winner_command(board: Board) -> str | None:
    return (board.winner and board.winner.runs[0].command) or None


def as_json(boards: Sequence[Board]) -> dict[str, Any]:
    return {
        "ranking": [
            _entry(board, place, standing)
            for board in boards
            for place, standing in enumerate(board.standings, 1)
        ],
        "notes": [note for board in boards for note in notes(board)],
    }


def as_csv(boards: Sequence[Board]) -> str:
    keys = list(dict.fromkeys(key for board in boards for key in board.varying))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    spreads = [name + end for name in MEASURES for end in ("", "_low", "_high")]
    writer.writerow(
        [
            "problem",
            "rank",
            "setting",
            *keys,
            "runs",
            "converged",
            "diverged",
            "failed",
            *spreads,
            "diagnosis",
            "run_ids",
        ]
    )
    for board in boards:
        for place, standing in enumerate(board.standings, 1):
            row = [
                board.problem,
                place,
                standing.label,
                *(standing.params.get(key) for key in keys),
                len(standing.runs),
            ]
            row += [standing.outcomes[outcome] for outcome in ("converged", "diverged", "failed")]
            for name in MEASURES:
                row += vars(spread).values() if (spread := standing.spread(name)) else [None] * 3
            row += [standing.typical.diagnosis, " ".join(run.id for run in standing.runs)]
            writer.writerow(map(spreadsheet_text, row))
    return text.getvalue()


def spreadsheet_text(cell: Any) -> Any:
    """A spreadsheet would take text that starts like this for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _entry(board: Board, place: int, standing: Standing) -> dict[str, Any]:
    spreads = {name: standing.spread(name) for name in MEASURES}
    return {
        "problem": board.problem,
        "tol": board.tol,
        "rank": place,
        "label": standing.label,
        "config": nest(standing.params),
        "alpha": standing.alpha,
        "run_ids": [run.id for run in standing.runs],
        **{
            outcome: standing.outcomes[outcome]
            for outcome in ("converged", "not_converged", "diverged", "failed", UNKNOWN)
        },
        **{name: spread and spread.median for name, spread in spreads.items()},
        "ranges": {name: [spread.low, spread.high] for name, spread in spreads.items() if spread},
        "diagnosis": standing.typical.diagnosis,
        "command": standing.runs[0].command,
    }


def _setting(standing: Standing, key: str) -> str:
    value = standing.alpha if key == "alpha" else standing.params.get(key, "")
    return (
        f"{value:.4g}" if isinstance(value, float) else value if isinstance(value, str) else to_param(value)
    )


def _measure(spread: Spread | None, name: str, with_range: bool) -> str:
    def text(value: float) -> str:
        if name in ("epochs", "updates"):
            return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"
        return f"{value:.6g}" if name in ("cost", "val_cost") else f"{value:.1e}"

    if spread is None:
        return "–"
    ranged = with_range and text(spread.low) != text(spread.high)
    return (
        f"{text(spread.median)} ({text(spread.low)}–{text(spread.high)})" if ranged else text(spread.median)
    )


def _why(standing: Standing) -> str:
    run = standing.typical
    if run.outcome == "converged":
        return ""
    return CAUSES.get(run.cause or "", "") if run.outcome == "not_converged" else run.outcome


def _rivals(board: Board, best: Standing) -> list[int]:
    """The places of the settings whose results reach into the winner's range."""
    top, share = best.spread(board.by), best.converged / len(best.runs)
    return [
        place
        for place, other in enumerate(board.standings[1:], 2)
        if top and (spread := other.spread(board.by)) and spread.low <= top.high
        if board.tol is None or other.converged / len(other.runs) == share
    ]


def _updates_per_epoch(standing: Standing) -> float:
    metrics = standing.runs[0].metrics
    return metrics.get("final/updates", 1) / (metrics.get("final/epochs") or 1)


def _too_coarse(board: Board, best: Standing) -> bool:
    epochs, per_epoch = best.spread("epochs"), best.params.get("checks_per_epoch", 1)
    few = board.tol is not None and epochs is not None and epochs.median * per_epoch <= _COARSE_CHECKS
    return few and per_epoch < _updates_per_epoch(best)


def _edges(board: Board, best: Standing) -> list[tuple[str, str]]:
    """The keys in which the winner is the largest or smallest of the settings that are otherwise the same."""
    edges = []
    for key in board.varying:
        value = best.params.get(key)
        if not key.startswith(_SEARCHED) or not checks.is_number(value) or value == _NATURAL_ENDS.get(key, 0):
            continue
        others = [other for other in board.varying if other != key]
        line = [
            s.params.get(key)
            for s in board.standings
            if all(s.params.get(k) == best.params.get(k) for k in others)
        ]
        tried = [
            float("inf") if item == "full" else item
            for item in line
            if item == "full" or checks.is_number(item)
        ]
        if len(tried) > 1 and value in (min(tried), max(tried)):  # type: ignore[type-var]
            edges.append((key, "largest" if value == max(tried) else "smallest"))  # type: ignore[type-var]
    return edges
