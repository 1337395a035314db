"""Leaderboards as JSON and CSV."""

import csv
import io
import math
from collections.abc import Sequence
from typing import Any

from gdlab.analysis.caveats import notes
from gdlab.analysis.commands import commands_for
from gdlab.analysis.ranking import MEASURES, Board, Ranking, Standing
from gdlab.analysis.rejudging import UNKNOWN
from gdlab.analysis.summary import Method, Summary
from gdlab.config.keys import nest
from gdlab.records.labels import Labeller


def as_json(ranking: Ranking, summary: Summary | None = None) -> dict[str, Any]:
    entries = [
        _entry(board, place, standing)
        for board in ranking.boards
        for place, standing in enumerate(board.standings, 1)
    ]
    runs = [standing.runs[0] for board in ranking.boards for standing in board.standings]
    for entry, command in zip(entries, [] if ranking.outdated else commands_for(runs), strict=False):
        entry["command"] = command
    return {
        "ranking": entries,
        "summary": summary and [_method(summary, method) for method in summary.methods],
        "notes": [note for board in ranking.boards for note in notes(board)]
        + ranking.notes
        + (summary.notes if summary else []),
    }


def summary_as_csv(summary: Summary) -> str:
    """A time is empty where the problem was not solved."""
    text = io.StringIO()
    rows: list[list[Any]] = [["rank", "label", "score", "solved", "mean_rank", *summary.problems]]
    rows += [
        [place, each.label, each.score, each.solved, each.mean_rank, *map(_finite, each.times)]
        for place, each in enumerate(summary.methods, 1)
    ]
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_text, row) for row in rows)
    return text.getvalue()


def as_csv(boards: Sequence[Board]) -> str:
    keys = list(dict.fromkeys(key for board in boards for key in _varying_params(board)))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    spreads = [name + end for name in MEASURES for end in ("", "_low", "_high")]
    has_folds = any(board.folds for board in boards)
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
            *["val_cost_se"] * has_folds,
            "diagnosis",
            "run_ids",
        ]
    )
    for board in boards:
        for place, standing in enumerate(board.standings, 1):
            row = [
                board.problem,
                place,
                board.label(standing),
                *(standing.params.get(key) for key in keys),
                len(standing.runs),
            ]
            row += [standing.outcomes[outcome] for outcome in ("converged", "diverged", "failed")]
            for name in MEASURES:
                row += vars(spread).values() if (spread := standing.spread(name)) else [None] * 3
            row += [_error(standing)] * has_folds
            row += [standing.typical.diagnosis, " ".join(run.id for run in standing.runs)]
            writer.writerow(map(spreadsheet_text, row))
    return text.getvalue()


def _error(standing: Standing) -> float | None:
    return standing.cross_validated.error if standing.cross_validated else None


def _varying_params(board: Board) -> list[str]:
    return Labeller([standing.params for standing in board.standings]).varying


def spreadsheet_text(cell: Any) -> Any:
    """A spreadsheet would take text that starts like this for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _method(summary: Summary, method: Method) -> dict[str, Any]:
    cells = zip(summary.boards, method.standings, method.times, method.ratios, strict=True)
    return {
        "label": method.label,
        "solved": method.solved,
        "mean_rank": method.mean_rank,
        "score": method.score,
        "problems": [
            {
                "problem": board.problem,
                summary.by: _finite(time),
                "ratio": _finite(ratio),
                "run_ids": [run.id for run in standing.runs] if standing else [],
            }
            for board, standing, time, ratio in cells
        ],
    }


def _entry(board: Board, place: int, standing: Standing) -> dict[str, Any]:
    spreads = {name: standing.spread(name) for name in MEASURES}
    return {
        "problem": board.problem,
        "tol": board.tol,
        "rank": place,
        "label": board.label(standing),
        "config": nest(standing.params),
        "alpha": standing.alpha,
        "trial": standing.trial,
        "run_ids": [run.id for run in standing.runs],
        **{
            outcome: standing.outcomes[outcome]
            for outcome in ("converged", "not_converged", "diverged", "failed", UNKNOWN)
        },
        **{name: spread and spread.median for name, spread in spreads.items()},
        "val_cost_se": _error(standing),
        "ranges": {name: [spread.low, spread.high] for name, spread in spreads.items() if spread},
        "diagnosis": standing.typical.diagnosis,
        "command": None,
    }
