"""The page for an experiment: a section for each of its boards."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gdlab.analysis import leaderboard
from gdlab.analysis.figures.alpha import alpha_plate
from gdlab.analysis.figures.canvas import Plate
from gdlab.analysis.figures.cast import Entrant, cast
from gdlab.analysis.figures.curves import gap_plate
from gdlab.analysis.figures.heat_map import heat_map_plate
from gdlab.analysis.figures.paths import Route, paths_plate
from gdlab.analysis.figures.validation import validation_plate
from gdlab.analysis.ranking import Board, rank_stored
from gdlab.analysis.report import answer
from gdlab.analysis.report.evidence import Evidence
from gdlab.analysis.report.page import Listing, Page, Row, Section
from gdlab.analysis.report.routes import RECOMPUTED, route_of
from gdlab.core.least_squares import LeastSquares
from gdlab.core.plan import Problem
from gdlab.core.step_size import Limit
from gdlab.data.names import counted
from gdlab.errors import InputError

MOST_BOARDS_DRAWN, MOST_GREY_CURVES, MOST_NOISY_PATHS, TOP_ROWS = 4, 24, 3, 10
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
    rows = [
        Row(cells, item.color, item.standing.typical.diagnosis, item.featured or item.place <= TOP_ROWS)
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


def _plates(board: Board, entrants: Sequence[Entrant], evidence: Evidence) -> Iterator[Plate | None]:
    def limit_of(entrant: Entrant) -> Limit | None:
        rebuilt = evidence.rebuilt(entrant.standing.runs[0])
        return rebuilt.limit if rebuilt else None

    featured, grey = ([item for item in entrants if item.featured is wanted] for wanted in (True, False))
    drawn = featured + grey[:: -(-len(grey) // MOST_GREY_CURVES) or 1]
    trajectories = list(filter(None, map(evidence.trajectory, drawn)))
    validation = validation_plate(entrants, trajectories)
    if board.by == "val_cost":
        yield validation
    if trajectories:
        yield gap_plate(trajectories, board.tol)
    if board.by != "val_cost":
        yield from (alpha_plate(entrants, limit_of), heat_map_plate(entrants), validation)
    yield from _paths(featured, evidence)


def _paths(entrants: Sequence[Entrant], evidence: Evidence) -> Iterator[Plate]:
    """On the leader's problem. Normalising changes the landscape, so raw features get their own figure."""
    landscapes: dict[bool, tuple[Problem, list[Route]]] = {}
    for entrant in entrants:
        run = entrant.standing.typical
        if run.problem != entrants[0].standing.typical.problem:
            continue
        if (rebuilt := evidence.rebuilt(run)) and (history := evidence.history(run)):
            problem = rebuilt.site.problem
            raw = isinstance(problem, LeastSquares) and not problem.normalize
            _, routes = landscapes.setdefault(raw, (problem, []))
            if not rebuilt.plan.pace.noisy or sum(route.noisy for route in routes) < MOST_NOISY_PATHS:
                routes.append(route_of(rebuilt, history, entrant.label, entrant.color, run.outcome))
    for raw, (problem, routes) in landscapes.items():
        remark = f"{RECOMPUTED} Up to {MOST_NOISY_PATHS} are drawn, for one seed each."
        remark = remark if any(route.noisy for route in routes) else ""
        plate = paths_plate(problem, routes, "The paths of θ" + " on raw features" * raw, remark)
        yield replace(plate, name="paths-raw") if raw else plate
