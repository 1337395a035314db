"""An experiment's description: its question, and the top of each leaderboard."""

import re

from gdlab.analysis import leaderboard
from gdlab.analysis.markup import markdown_table
from gdlab.analysis.ranking import Ranking
from gdlab.analysis.summary import conclusion
from gdlab.records.description import as_markdown

_ROOM = 4_000  # Characters: older servers take 5,000 for a tag.
_TOP_ROWS = 10
_CELL = "{}&emsp;"  # MLflow does not pad cells.
_MARK = "\N{INVISIBLE SEPARATOR}"  # Around gdlab's part of a text that the user can add to
_OWN_PART = re.compile(f"{_MARK}.*{_MARK}", re.DOTALL)


def summary(question: str, ranking: Ranking, before: str) -> str:
    """Whatever the user has written around gdlab's part of the description `before` is kept."""
    # Only the first line shows unasked, so it tells of runs that are missing or outdated.
    opening = [question[:300], " ".join(ranking.notes)[:1_000]]
    line = " ".join(reversed(opening) if ranking.outdated else opening).strip()
    parts = [as_markdown(line)] if line else []
    rows = max(_TOP_ROWS // max(len(ranking.boards), 1), 3)
    if overall := conclusion(ranking):
        headings, cells = overall.table(with_times=False)
        parts.append(markdown_table(overall.title, headings, cells[:_TOP_ROWS], _CELL)[: _ROOM // 2])
    for board in ranking.boards:
        part = markdown_table(leaderboard.title(board), *leaderboard.table(board, rows), _CELL)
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
