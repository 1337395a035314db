"""A board as a table of text, which the terminal and the report share."""

import shlex
from functools import partial

from gdlab.analysis.commands import commands_for
from gdlab.analysis.ranking import Board, Ranking, Standing
from gdlab.records.run import Run

CAUSES = {
    "alpha_too_large": "α too large",
    "alpha_too_small": "α too small",
    "noise_floor": "noise floor",
    "overshooting": "overshooting",
    "decayed_too_soon": "decayed too soon",
    "badly_scaled": "badly scaled",
    "out_of_epochs": "out of epochs",
    "theta_not_converged": "θ still off",
    "rounding": "tol too small",
    "kink": "loss has a kink",
    "no_movement": "never moved",
    "levelled_off": "levelled off",
    "rising": "rising",
    "separable": "no finite θ*",
    "unbounded": "no minimum",
}
_HEADINGS = {
    "alpha": "α",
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


def title(board: Board) -> str:
    return f"{board.problem}: by {criterion(board)}"


def criterion(board: Board) -> str:
    folds = ""
    if board.folds:
        planned = board.standings[0].params["dataset.folds"]
        folds = (
            f" over {planned} folds" if board.folds == planned else f" over {board.folds} of {planned} folds"
        )
    if board.by == "val_cost" and folds:
        return f"mean validation cost{folds}, ± its standard error"
    if board.tol == 0 or board.by in _MEASURE_NAMES:
        return _MEASURE_NAMES.get(board.by, "final gap") + folds
    distance = "gap" if any(standing.has_gap for standing in board.standings) else "gradient norm"
    return f"{board.by} to a {distance} of {board.tol:g}{folds}"


def table(board: Board, top: int | None = None) -> tuple[list[str], list[list[str]]]:
    """Headings and rows: the keys that vary, and the measures that some setting has."""
    standings = board.standings[:top]
    keys = [key for key in board.labels.varying if any(key in each.shown for each in board.standings)]
    wanted = dict.fromkeys(["epochs", "updates", "seconds", "gap", board.by, "val_cost"])
    measures = [name for name in wanted if any(standing.spread(name) for standing in standings)]
    has_gap = any(standing.has_gap for standing in standings)
    asked = any(standing.params.get("tol") for standing in standings)

    columns = [("#", [str(place) for place in range(1, len(standings) + 1)])]
    for key in keys:
        heading = _HEADINGS.get(key, key.removesuffix(".name").rpartition(".")[2])
        columns.append((heading, [board.labels.text(standing.shown, key) for standing in standings]))
    if not keys:
        columns.append(("setting", list(map(board.label, standings))))
    if asked:
        columns.append(
            ("converged", [f"{standing.converged}/{len(standing.runs)}" for standing in standings])
        )
    for name in measures:
        cells = [measure_text(standing, name, name == board.by) for standing in standings]
        columns.append(("‖∇‖" if name == "gap" and not has_gap else name, cells))
    columns.append(("why not" if asked else "remark", list(map(shortfall, standings))))
    return [heading for heading, _ in columns], [
        list(row) for row in zip(*(cells for _, cells in columns), strict=True)
    ]


def winner_commands(ranking: Ranking) -> list[str | None]:
    """For each board, the command for its winner's middle seed or, after folds, for all of the rows."""
    winners = [board.winner.runs[0] for board in ranking.boards if board.winner and not ranking.outdated]
    commands = map(_on_all_rows, winners, commands_for(winners))
    return [next(commands, None) if board.winner else None for board in ranking.boards]


def _on_all_rows(run: Run, command: str | None) -> str | None:
    if not (command and run.fold):
        return command
    words = [
        word for word in shlex.split(command) if not word.startswith(("dataset.fold=", "dataset.folds="))
    ]
    return shlex.join([*words, "dataset.folds=0"])  # A YAML file may set it.


def value_text(value: float, measure: str) -> str:
    if measure in ("epochs", "updates"):
        return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"
    return f"{value:.6g}" if measure in ("cost", "val_cost") else f"{value:.1e}"


def measure_text(standing: Standing, name: str, with_range: bool) -> str:
    text = partial(value_text, measure=name)
    if (spread := standing.spread(name)) is None:
        return "–"
    if name == "val_cost" and (estimate := standing.cross_validated):
        return f"{text(estimate.mean)} ± {estimate.error:.3g}"
    ranged = with_range and text(spread.low) != text(spread.high)
    return (
        f"{text(spread.median)} ({text(spread.low)}–{text(spread.high)})" if ranged else text(spread.median)
    )


def shortfall(standing: Standing) -> str:
    """Why it did not converge, in a few words."""
    run = standing.typical
    if run.outcome == "converged" and standing.trial:
        return "trial"
    if run.outcome == "converged":
        return "folds missing" if standing.folds and not standing.cross_validated else ""
    return CAUSES.get(run.cause or "", "") if run.outcome == "not_converged" else run.outcome
