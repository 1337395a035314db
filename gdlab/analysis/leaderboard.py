"""A board as a table of text, which the terminal and the report share."""

from dataclasses import dataclass

from gdlab.analysis.ranking import Board, Spread, Standing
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


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]
    """One for each standing. The last cell says why it fell short."""


def table(board: Board) -> Table:
    """Only the columns that vary, and the measures that some setting has."""
    keys = board.varying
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


def winner_command(board: Board) -> str | None:
    return (board.winner and board.winner.runs[0].command) or None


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
