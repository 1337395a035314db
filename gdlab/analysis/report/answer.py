"""A board's answer in sentences: which setting wins, how sure that is, and why the others lost."""

from collections.abc import Sequence

from gdlab.analysis import leaderboard
from gdlab.analysis.figures.cast import Entrant
from gdlab.analysis.figures.scales import number
from gdlab.analysis.ranking import Board, Spread, Standing
from gdlab.analysis.report.page import Finding
from gdlab.data.names import counted


def headline(board: Board) -> str:
    if board.winner:
        return board.winner.label + (" comes first" if len(board.standings) > 1 else " converges")
    if board.tol == 0 and (best := board.standings[0]).spread("gap"):
        return f"{best.label} gets closest"
    return "No setting converged"


def lead(board: Board) -> str:
    best, *others = board.standings
    measure = board.by if board.winner else "gap"
    if not (spread := best.spread(measure)):
        return "Every setting diverged or failed."
    subject = "It" if board.winner or board.tol == 0 else f"The closest, {best.label},"
    sentence = f"{subject} {_achievement(best, measure, spread)}."
    if others and (second := others[0].spread(measure)):
        sentence += f" The next, {others[0].label}, {_achievement(others[0], measure, second)}."
    return sentence


def certainty(board: Board) -> Finding:
    best, sentences = board.standings[0], []
    if board.winner and len(best.runs) > 1 and (spread := best.spread(board.by)):
        ends = " to ".join(dict.fromkeys(number(value, 4) for value in (spread.low, spread.high)))
        unit = "epochs" if board.by == "epochs" else "in validation cost"
        sentences.append(f"{best.converged} of its {len(best.runs)} seeds converged, with {ends} {unit}.")
    elif board.winner and best.params.get("batch_size") == "full" and best.params.get("init") != "random":
        sentences.append("No seed affects this setting: it gives the same result every time.")
    return Finding("How sure", [("", text) for text in [*sentences, *leaderboard.notes(board)]])


def reasons(board: Board, entrants: Sequence[Entrant]) -> Finding:
    """Each way of losing once, with the best setting that lost so as its example."""
    groups: dict[str, list[Entrant]] = {}
    for entrant, row in zip(entrants, leaderboard.table(board).rows, strict=True):
        if entrant.standing is not board.winner:
            groups.setdefault(row[-1], []).append(entrant)
    items = []
    for reason, (first, *others) in groups.items():
        count, last = counted(1 + len(others), "setting"), (others or [first])[-1]
        if reason:
            example = f"#{first.place}: {first.standing.typical.diagnosis or ''}"
            items.append((f"{count}: {reason}.", f"Such as {example}" if others else example))
        else:
            spreads = (entrant.standing.spread(board.by) for entrant in (first, last))
            ends = " to ".join(dict.fromkeys(number(spread.median, 4) for spread in spreads if spread))
            slower = board.by == "epochs"
            opening = f"{count}: {'no quicker' if slower else 'no better on held-out rows'}."
            items.append(
                (opening, f"Converged in {ends} epochs." if slower else f"The cost there is {ends}.")
            )
    return Finding("Why the others lost" if board.winner else "What held them back", items)


def _achievement(standing: Standing, measure: str, spread: Spread) -> str:
    if measure == "epochs":
        return f"converges in {number(spread.median)} epoch{'' if spread.median == 1 else 's'}"
    if measure == "val_cost":
        return f"has a validation cost of {number(spread.median, 5)}"
    name = "gap" if any("final/gap" in run.metrics for run in standing.runs) else "gradient norm"
    return f"ends at a {name} of {number(spread.median, 2)}"
