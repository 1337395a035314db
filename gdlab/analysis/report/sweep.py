"""The page for an experiment: a section for each of its boards."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gdlab.analysis import leaderboard
from gdlab.analysis.figures.alpha import alpha_plate
from gdlab.analysis.figures.canvas import Plate
from gdlab.analysis.figures.cast import Entrant, cast
from gdlab.analysis.figures.curves import gap_plate
from gdlab.analysis.figures.heat_map import heat_map_plate
from gdlab.analysis.figures.paths import paths_plate
from gdlab.analysis.figures.validation import validation_plate
from gdlab.analysis.ranking import Board, rank_stored
from gdlab.analysis.report import answer
from gdlab.analysis.report.evidence import Evidence
from gdlab.analysis.report.page import Listing, Page, Row, Section, top_rows
from gdlab.analysis.report.routes import RECOMPUTED, route_of
from gdlab.core.step_size import Limit
from gdlab.data.names import counted
from gdlab.errors import InputError

MOST_BOARDS_DRAWN, MOST_GREY_CURVES = 4, 24
_COLOR_TAG = "mlflow.runColor"


def sweep_page(experiment: str, evidence: Evidence) -> Page:
    boards = rank_stored(evidence.store, experiment)
    if not boards:
        raise InputError(f"Experiment '{experiment}' holds no current runs. Make some with `gdlab sweep`.")
    tags = evidence.store.index(experiment, [_COLOR_TAG])
    colors = {run: found[_COLOR_TAG] for run, found in tags.items() if found}
    sections = [_section(board, number, colors, evidence) for number, board in enumerate(boards, 1)]
    omissions = list(evidence.omissions)
    if len(boards) > MOST_BOARDS_DRAWN:
        omissions.append(
            f"Only the first {MOST_BOARDS_DRAWN} of the {len(boards)} leaderboards have figures."
        )
    outcomes = sum((standing.outcomes for board in boards for standing in board.standings), Counter[str]())
    shares = ", ".join(f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in outcomes.most_common())
    summary = f"{counted(outcomes.total(), 'run')}: {shares}"
    return Page(experiment, summary, sections, omissions, boards[0].standings[0].runs[0])


def _section(board: Board, number: int, colors: Mapping[str, str], evidence: Evidence) -> Section:
    entrants, table = cast(board, colors), leaderboard.table(board)
    top = top_rows(len(entrants))
    rows = [
        Row(cells, item.color, item.standing.typical.diagnosis, item.featured or item.place <= top)
        for item, cells in zip(entrants, table.rows, strict=True)
    ]
    plates = filter(None, _plates(board, entrants, evidence)) if number <= MOST_BOARDS_DRAWN else []
    return Section(
        table.title,
        answer.headline(board),
        answer.lead(board),
        leaderboard.winner_command(board),
        [answer.certainty(board), answer.reasons(board, entrants)],
        Listing("Leaderboard", table.headings, rows),
        [plate if number == 1 else replace(plate, name=f"{plate.name}-{number}") for plate in plates],
    )


def _plates(board: Board, entrants: Sequence[Entrant], evidence: Evidence) -> list[Plate | None]:
    def limit_of(entrant: Entrant) -> Limit | None:
        rebuilt = evidence.rebuilt(entrant.standing.runs[0])
        return rebuilt.limit if rebuilt else None

    featured, grey = ([item for item in entrants if item.featured is wanted] for wanted in (True, False))
    drawn = featured + grey[:: math.ceil(len(grey) / MOST_GREY_CURVES) or 1]
    trajectories = list(filter(None, map(evidence.trajectory, drawn)))
    gap = gap_plate(trajectories, board.tol) if trajectories else None
    validation = validation_plate(entrants, trajectories)
    if board.by == "val_cost":  # Each model has its own landscape, so α and paths cannot be compared.
        return [validation, gap]
    # Normalising changes the landscape, so paths on raw features get a figure of their own.
    paths = [_paths(featured, evidence, raw) for raw in (False, True)]
    return [gap, alpha_plate(entrants, limit_of), heat_map_plate(entrants), validation, *paths]


def _paths(entrants: Sequence[Entrant], evidence: Evidence, raw: bool) -> Plate | None:
    found = [
        (entrant, rebuilt, history)
        for entrant in entrants
        if entrant.standing.params.get("dataset.normalize", True) is not raw
        if (rebuilt := evidence.rebuilt(entrant.standing.typical))
        if (history := evidence.history(entrant.standing.typical))
    ]
    if not found:
        return None
    noisy = [entrant for entrant, rebuilt, _ in found if rebuilt.plan.pace.noisy]
    hidden = noisy[2:-1]  # More than three would be one tangle.
    routes = [
        route_of(entrant, rebuilt, history) for entrant, rebuilt, history in found if entrant not in hidden
    ]
    remark = f"{RECOMPUTED} Up to three are drawn, each for one seed." if noisy else ""
    plate = paths_plate(found[0][1].site.problem, routes, "The paths of θ", remark)
    return replace(plate, name="paths-raw", title=f"{plate.title} on raw features") if raw else plate
