"""A board's answer in sentences: which setting wins, how sure that is, and why the others lost."""

from collections.abc import Sequence

from gdlab.analysis import caveats, leaderboard
from gdlab.analysis.ranking import Board, Spread, Standing
from gdlab.analysis.summary import SCORE_IN_WORDS, Method, Summary
from gdlab.data.tables.names import counted
from gdlab.report.figures.scales import number
from gdlab.report.figures.series import Series
from gdlab.report.page import Passage


def overall(summary: Summary) -> tuple[str, str]:
    """The headline and the lead for a table of at least two methods."""
    best, second, *_ = summary.methods
    if not best.solved:
        return "No problem was solved", "Each leaderboard below says what held its settings back."

    def achievement(method: Method) -> str:
        return f"solves {method.solved} of {len(summary.boards)} problems, with a score of {method.score:.2f}"

    verb = "comes first" if best.score > second.score else f"ties with {second.label}"
    sentences = f"It {achievement(best)}. The next, {second.label}, {achievement(second)}."
    return f"{best.label} {verb} overall", f"{sentences} {SCORE_IN_WORDS}"


def headline(board: Board) -> str:
    if board.winner:
        return board.label(board.winner) + (" comes first" if len(board.standings) > 1 else "")
    if board.tol == 0 and (best := board.standings[0]).spread("gap"):
        return f"{board.label(best)} gets closest"
    return "No setting converged"


def lead(board: Board) -> str:
    best, *others = board.standings
    measure = board.by if board.winner else "gap"
    if not (spread := best.spread(measure)):
        return "Every setting diverged or failed."
    subject = "It" if board.winner or board.tol == 0 else f"The closest, {board.label(best)},"
    sentence = f"{subject} {_achievement(best, measure, spread)}."
    if not board.winner and board.tol and spread.median <= board.tol:
        return f"{sentence} It has not stayed below tol for long enough to count."
    if others and (second := others[0].spread(measure)):
        sentence += f" The next, {board.label(others[0])}, {_achievement(others[0], measure, second)}."
    return sentence


def certainty(board: Board) -> Passage:
    best, sentences = board.standings[0], []
    if board.folds:
        sentences.append(
            f"Each of the {board.folds} folds is held out in turn. The winner's command uses all rows."
        )
    elif board.winner and len(best.runs) > 1 and (spread := best.spread(board.by)):
        ends = _range(board, spread.low, spread.high)
        sentences.append(f"{best.converged} of its {len(best.runs)} seeds converged with {ends}.")
    elif board.winner and best.runs[0].seed is None:
        sentences.append("No seed affects this setting: it gives the same result every time.")
    if board.winner or board.tol == 0:  # Otherwise the notes only repeat a diagnosis.
        sentences += caveats.notes(board)
    return Passage("How sure", [("", text) for text in sentences])


def reasons(board: Board, all_series: Sequence[Series]) -> Passage:
    """Each way of losing once, with the best setting that lost so as its example."""
    groups: dict[str, list[Series]] = {}
    for series in all_series:
        if series.standing is not board.winner:
            groups.setdefault(
                leaderboard.shortfall(series.standing) or series.standing.typical.ending, []
            ).append(series)
    items = [
        _behind(board, group) if reason == "converged" else _shortfall(reason, group)
        for reason, group in groups.items()
    ]
    return Passage("Why the others lost" if board.winner else "What held them back", items)


def _shortfall(reason: str, group: Sequence[Series]) -> tuple[str, str]:
    best = group[0]
    example = f"{'It' if len(group) == 1 else 'The best'} is #{best.place}"
    return (
        f"{counted(len(group), 'setting')}: {reason}.",
        f"{example}. {best.standing.typical.diagnosis or ''}",
    )


def _behind(board: Board, group: Sequence[Series]) -> tuple[str, str]:
    """Settings that converged too."""
    standings = (board.standings[0], *(series.standing for series in group))
    winning, *medians = (spread.median for standing in standings if (spread := standing.spread(board.by)))
    reason = "slower" if board.by == "epochs" else "worse on held-out rows"
    opening = f"{counted(len(group), 'setting')}: {reason}{' or tied' if winning in medians else ''}."
    return opening, f"Converged with {_range(board, min(medians), max(medians))}."


def _range(board: Board, low: float, high: float) -> str:
    ends = " to ".join(dict.fromkeys([number(low, 4), number(high, 4)]))
    return f"{ends} epochs" if board.by == "epochs" else f"a validation cost of {ends}"


def _achievement(standing: Standing, measure: str, spread: Spread) -> str:
    if measure == "epochs":
        return f"converges in {number(spread.median)} epoch{'' if spread.median == 1 else 's'}"
    if measure == "val_cost" and (estimate := standing.cross_validated):
        return f"has a mean validation cost of {number(estimate.mean, 5)} ± {number(estimate.error, 3)}"
    if measure == "val_cost":
        return f"has a validation cost of {number(spread.median, 5)}"
    name = "gap" if standing.has_gap else "gradient norm"
    return f"ends at a {name} of {number(spread.median, 2)}"
