"""The page for an experiment: a section for each of its boards."""

import math
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gdlab.analysis import advice, leaderboard, looks
from gdlab.analysis.ranking import Board, Standing, rank_for_viewing
from gdlab.analysis.sources import Sources
from gdlab.core.step_size import Limit
from gdlab.data.tables.names import counted
from gdlab.errors import InputError
from gdlab.report import answer
from gdlab.report.curves import curves_of
from gdlab.report.figures.alpha import alpha_chart
from gdlab.report.figures.canvas import Chart
from gdlab.report.figures.curves import gap_chart
from gdlab.report.figures.heat_map import heat_map_chart
from gdlab.report.figures.paths import paths_chart
from gdlab.report.figures.series import Series, series_of
from gdlab.report.figures.validation import validation_chart
from gdlab.report.page import MOST_ROWS, Listing, Page, Row, Section, top_rows
from gdlab.report.paths import RECOMPUTED, path_of
from gdlab.report.theta import theta_listing

MOST_BOARDS, MOST_BOARDS_DRAWN, MOST_GREY_CURVES = 20, 4, 24


def sweep_page(experiment: str, sources: Sources) -> Page:
    ranking = rank_for_viewing(sources.store, experiment)
    if not (boards := ranking.boards):
        raise InputError(f"Experiment '{experiment}' holds no runs. Make some with `gdlab sweep`.")
    shown, colors = boards[:MOST_BOARDS], looks.colors(boards)
    commands = leaderboard.winner_commands(replace(ranking, boards=shown))
    most_rows = MOST_ROWS // len(shown)
    list_all = f"gdlab compare {shlex.quote(experiment)} --all" + " --outdated" * ranking.outdated
    sections = [
        _section(board, series_of(board, colors), index + 1, commands[index], sources, most_rows, list_all)
        for index, board in enumerate(shown)
    ]
    omissions = [*ranking.notes, *sources.omissions]
    if len(boards) > MOST_BOARDS:
        omissions.append(
            f"Only the first {MOST_BOARDS} of the {len(boards):,} leaderboards are shown: "
            f"`{list_all}` lists them all."
        )
    if len(boards) > MOST_BOARDS_DRAWN:
        omissions.append(f"Only the first {MOST_BOARDS_DRAWN} leaderboards have figures and θ.")
    endings = Counter(run.ending for board in boards for standing in board.standings for run in standing.runs)
    shares = ", ".join(f"{count:,} {ending}" for ending, count in endings.most_common())
    summary = f"{counted(endings.total(), 'run')}: {shares}"
    return Page(experiment, summary, sections, omissions, boards[0].standings[0].runs[0])


def _section(
    board: Board,
    all_series: list[Series],
    number: int,
    command: str | None,
    sources: Sources,
    most_rows: int,
    list_all: str,
) -> Section:
    drawn = number <= MOST_BOARDS_DRAWN
    for series in all_series:
        if drawn and series.featured:
            advice.advise(series.standing, sources.job)
    parts: list[Listing | Chart] = [_leaderboard(board, all_series, most_rows, list_all)]
    if drawn:
        charts = filter(None, _charts(board, all_series, sources))
        parts += [chart if number == 1 else replace(chart, name=f"{chart.name}-{number}") for chart in charts]
    if drawn and (theta := _theta(board.standings[0], sources, most_rows)):
        # Where nothing is compared, θ is the answer.
        parts.insert(0 if len(all_series) == 1 else len(parts), theta)
    return Section(
        leaderboard.title(board),
        answer.headline(board),
        answer.lead(board),
        command,
        [answer.certainty(board), answer.reasons(board, all_series)],
        parts,
    )


def _leaderboard(board: Board, all_series: Sequence[Series], most_rows: int, list_all: str) -> Listing:
    """The first rows, and any later ones that the figures show in colour."""
    (headings, cells), top = leaderboard.table(board), top_rows(len(all_series))
    rows = [
        Row(row, series.color, series.standing.typical.diagnosis, series.featured or series.place <= top)
        for series, row in zip(all_series, cells, strict=True)
        if series.featured or series.place <= most_rows
    ]
    measures = [board.by] if board.winner else ["gap", "‖∇‖"]
    deciding = max((index for index, heading in enumerate(headings) if heading in measures), default=None)
    return Listing("Leaderboard", headings, rows, len(cells) - len(rows), list_all, deciding)


def _theta(leader: Standing, sources: Sources, most_rows: int) -> Listing | None:
    run = leader.runs[0]
    if run.outcome in ("diverged", "failed") or not (record := sources.record(run)):
        return None
    seed = f", with seed {run.seed}" if len(leader.runs) > 1 else ""
    return theta_listing(f"Parameters of #1{seed}", run, record, most_rows)


def _charts(board: Board, all_series: Sequence[Series], sources: Sources) -> list[Chart | None]:
    def limit_of(series: Series) -> Limit | None:
        job = sources.job(series.standing.runs[0])
        return job.plan.alpha_limit(job.problem) if job else None

    featured, grey = ([item for item in all_series if item.featured is wanted] for wanted in (True, False))
    drawn = featured + grey[:: math.ceil(len(grey) / MOST_GREY_CURVES) or 1]
    all_curves = list(filter(None, (curves_of(series, sources) for series in drawn)))
    gap = gap_chart(all_curves, board.tol) if all_curves else None
    validation = validation_chart(all_series, all_curves)
    if board.by == "val_cost":  # Each model has its own landscape, so α and paths cannot be compared.
        return [validation, gap]
    # Normalising changes the landscape, so paths on raw features get a figure of their own.
    paths = [_paths(featured, sources, raw) for raw in (False, True)]
    return [gap, alpha_chart(all_series, limit_of), heat_map_chart(all_series), validation, *paths]


def _paths(all_series: Sequence[Series], sources: Sources, raw: bool) -> Chart | None:
    found = [
        (series, job, history)
        for series in all_series
        if series.standing.params.get("dataset.normalize", True) is not raw
        if (job := sources.job(series.standing.typical))
        if (history := sources.history(series.standing.typical))
    ]
    if not found:
        return None
    noisy = [series for series, job, _ in found if job.plan.noisy]
    hidden = noisy[2:-1]  # More than three would be one tangle.
    theta_paths = [path_of(series, job, history) for series, job, history in found if series not in hidden]
    remark = f"{RECOMPUTED} Up to three are drawn, each for one seed." if noisy else ""
    chart = paths_chart(found[0][1].problem, theta_paths, "The paths of θ", remark)
    return replace(chart, name="paths-raw", title=f"{chart.title} on raw features") if raw else chart
