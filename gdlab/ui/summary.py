"""An experiment's description: its question, and the top of each leaderboard."""

import re
from collections.abc import Sequence

from gdlab.analysis import leaderboard
from gdlab.analysis.ranking import Board, Ranking
from gdlab.records.description import as_markdown

_ROOM = 4_000  # Characters: older servers take 5,000 for a tag.
_TOP_ROWS = 10
_MARK = "\N{INVISIBLE SEPARATOR}"  # Around gdlab's part of a text that the user can add to
_OWN_PART = re.compile(f"{_MARK}.*{_MARK}", re.DOTALL)


def summary(question: str, ranking: Ranking, before: str) -> str:
    """Whatever the user has written around gdlab's part of the description `before` is kept."""
    # Only the first line shows unasked, so it tells of runs that are missing or outdated.
    opening = [question[:300], " ".join(ranking.notes)[:1_000]]
    line = " ".join(reversed(opening) if ranking.outdated else opening).strip()
    parts = [as_markdown(line)] if line else []
    rows = max(_TOP_ROWS // max(len(ranking.boards), 1), 3)
    for part in (_board(board, rows) for board in ranking.boards):
        if sum(map(len, parts)) + len(part) > _ROOM:
            break
        parts.append(part)
    runs = sum(len(standing.runs) for board in ranking.boards for standing in board.standings)
    parts.append(f"From {runs:,} run{'s' * (runs != 1)}. `gdlab compare` prints the whole leaderboard.")
    own = _MARK + "\n\n".join(parts) + _MARK
    text, found = _OWN_PART.subn(lambda _: own, before)
    return text if found else f"{before}\n\n{own}".lstrip()


def users_part(description: str) -> str:
    return _OWN_PART.sub("", description).strip()


def _board(board: Board, count: int) -> str:
    headings, rows = leaderboard.table(board, count)
    lines = [_line(headings), "|---" * len(headings) + "|", *map(_line, rows)]
    return "\n".join([as_markdown(leaderboard.title(board)), "", *lines])


def _line(cells: Sequence[str]) -> str:
    return "|" + "".join(f"{as_markdown(cell)}&emsp;|" for cell in cells)  # MLflow does not pad cells.
