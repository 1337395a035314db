"""Leaderboards as JSON and CSV."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from gdlab.analysis.caveats import notes
from gdlab.analysis.ranking import MEASURES, UNKNOWN, Board, Standing
from gdlab.config.keys import nest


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
            writer.writerow(map(_spreadsheet_text, row))
    return text.getvalue()


def _spreadsheet_text(cell: Any) -> Any:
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
