"""A leaderboard as rows of MLflow's table: one run, the middle seed, stands for each setting."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from gdlab.analysis import leaderboard, looks
from gdlab.analysis.ranking import Board, Standing
from gdlab.records import names
from gdlab.records.run import Run

MOST_NUMBERED = 500
"""A new winner renames every numbered row, which on a server takes a call for each."""
_LONGEST_SUBJECT = 9
_DIGITS = {"epochs": 10, "val_cost": 10, "gap": 3}  # MLflow cuts a long number off, with its exponent.
_UNPLACED: dict[str, str | None] = dict.fromkeys([names.ROW, names.RANK, names.BOARD, names.RESULT])

Shown = dict[str, str | float | None]
"""Tags and metrics by their names in MLflow. None stands for a tag that must not be there."""


@dataclass(frozen=True)
class Row:
    standing: Standing
    board: str
    name: str
    rank: int | None
    """Its place in the view, if it is numbered."""
    listed: bool
    color: str | None


def rows_of(boards: Sequence[Board], outdated: bool = False) -> list[Row]:
    """In the view's order: the winners, the other charted settings, then the rest of each board."""
    colors, rows = looks.colors(boards), []
    ranks = {standing: rank for rank, standing in enumerate(_numbered(boards), 1)}
    for number, (board, title) in enumerate(zip(boards, _titles(boards), strict=True), 1):
        listed, heading = set(looks.listed(board)), f"{number}: {leaderboard.title(board)}"
        labels = _labels(board, title, cramped=bool(title) or outdated)
        for place, (each, label) in enumerate(zip(board.standings, labels, strict=True), 1):
            mark = "outdated" if outdated else f"#{place}" if each in ranks else ""
            name = " ".join(filter(None, [mark, title, label]))
            rows.append(Row(each, heading, name[:200], ranks.get(each), each in listed, colors.get(each)))
    return sorted(rows, key=lambda row: row.rank or len(rows))


def wanted(row: Row) -> dict[str, Shown]:
    """How each of the setting's runs should be shown, by its id."""
    standing, (lead, *others) = row.standing, row.standing.runs
    shared: Shown = {names.CURRENT: "true", names.BOARD: row.board}
    shared[names.RANK] = f"{row.rank:06}" if row.rank else None  # Tags sort as text.
    shared |= {names.COLOR: row.color} if row.color else {}
    medians = {
        key: float(f"{spread.median:.{_DIGITS[name]}g}")
        for name, key in names.MEDIANS.items()
        if (spread := standing.spread(name)) and not (name == "val_cost" and standing.folds)
    }
    if estimate := standing.cross_validated:
        medians |= {
            names.FOLDS_MEAN: float(f"{estimate.mean:.10g}"),
            names.FOLDS_ERROR: float(f"{estimate.error:.3g}"),
        }
    own: Shown = {names.ROW: "setting" if row.listed else None, names.RESULT: result(standing), **medians}
    return {
        lead.id: shared | own | _named(lead, row.name),
        **{run.id: _UNPLACED | shared | _named(run, None) for run in others},
    }


def set_aside(run: Run) -> Shown:
    return {**_UNPLACED, names.CURRENT: "false", **_named(run, None)}


def changes(run: Run, shown: Mapping[str, str | float | None]) -> Shown:
    now = {**run.shown, names.CURRENT: str(run.current).lower()}
    return {key: value for key, value in shown.items() if now.get(key) != value}


def result(standing: Standing) -> str:
    why_not = leaderboard.shortfall(standing)
    if not standing.params.get("tol"):
        return why_not or standing.typical.ending
    return f"{standing.converged}/{len(standing.runs)} converged" + (f": {why_not}" if why_not else "")


def _labels(board: Board, title: str, cramped: bool) -> Iterator[str]:
    """Some twenty letters show beside the charts, so an α that only follows the other keys goes last."""
    asked = {(each.params.get("alpha"), each.params.get("alpha_scale")) for each in board.standings}
    told = re.findall(r"(\S+)=", title)
    for words in looks.short_labels(board):
        keys = [key for key in words if key in board.labels.varying or words[key].split("=")[0] not in told]
        keys.sort(key=lambda key: key == "alpha" and len(asked) == 1)
        if batch := words.get("batch_size"):
            short = batch.replace("batch=full", "full")
            words["batch_size"] = short.replace("batch=", "b=") if cramped else short
        yield " ".join(words[key] for key in keys)


def _numbered(boards: Sequence[Board]) -> list[Standing]:
    share = max(MOST_NUMBERED // len(boards), 1)
    rest = [each for board in boards for each in board.standings[:share]]
    winners = [looks.listed(board)[0] for board in boards]
    return list(dict.fromkeys([*winners, *looks.charted(boards), *rest]))[:MOST_NUMBERED]


def _named(run: Run, name: str | None) -> Shown:
    """None gives the run its own name back. A name that the user has given it in the UI stays."""
    now, given = str(run.shown.get(names.RUN_NAME, run.name)), run.shown.get(names.GIVEN_NAME)
    own = now == given if given else re.sub(r" seed=\d+$", "", now) == run.label
    if not own or not (name or given):
        return {}
    return {names.RUN_NAME: name or run.name, names.GIVEN_NAME: name}


def _titles(boards: Sequence[Board]) -> list[str]:
    """Long names are cut to what tells them apart: for files that belong together, the start or the end."""
    titles = [title.replace(" × ", "×") for title in looks.short_titles(boards)]
    subjects = [re.split(r"(?:^| )\S+=", title)[0] for title in titles]
    long = {subject for subject in subjects if len(subject) > _LONGEST_SUBJECT}
    for start, end in ((6, 0), (0, 6), (4, 4), (7, 7)):
        cut = {each: min(each, f"{each[:start]}…{each[len(each) - end :]}", key=len) for each in long}
        if len(set(cut.values())) == len(long):
            return [
                cut.get(own, own) + title[len(own) :] for own, title in zip(subjects, titles, strict=True)
            ]
    return titles
