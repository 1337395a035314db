"""The page for an experiment: a section for each of its boards."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gdlab.analysis import advice, leaderboard, looks
from gdlab.analysis.ranking import Board, Standing, rank_for_viewing
from gdlab.analysis.sources import Sources
from gdlab.analysis.summary import Summary, conclusion
from gdlab.data.tables.names import counted
from gdlab.errors import InputError
from gdlab.report import answer
from gdlab.report.charts import board_charts, made
from gdlab.report.figures.canvas import Chart
from gdlab.report.figures.profile import profile_chart
from gdlab.report.figures.series import Series, series_of
from gdlab.report.page import MOST_ROWS, Listing, Page, Passage, Row, Section, top_rows
from gdlab.report.theta import theta_listing

MOST_BOARDS, MOST_BOARDS_DRAWN, _MOST_METHODS = 20, 4, 100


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
    if found := conclusion(ranking):
        sections.insert(0, _summary_section(found, experiment, ranking.outdated))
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


def _summary_section(summary: Summary, experiment: str, outdated: bool) -> Section:
    keys = [word for key in summary.keys for word in ("--best-per", key.removesuffix(".name"))]
    words = ["gdlab", "compare", experiment, *keys, "--across", "dataset", *["--outdated"] * outdated]
    (headings, cells), top = summary.table(), top_rows(len(summary.methods))
    rows = [Row(row, prominent=index < top) for index, row in enumerate(cells[:_MOST_METHODS])]
    listing = Listing("Summary", headings, rows, len(cells) - len(rows), shlex.join([*words, "--all"]))
    passages = [
        Passage("Problems", [("", ", ".join(summary.legend))] if summary.legend else []),
        Passage("How sure", [("", note) for note in summary.notes]),
    ]
    headline, lead = answer.overall(summary)
    return Section(
        summary.title, headline, lead, shlex.join(words), passages, [listing, profile_chart(summary)]
    )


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
        charts = made(board_charts(board, all_series, sources))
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
    seed = f", with seed {run.seed}" if len(leader.runs) > 1 and run.seed else ""
    fold = f", with fold {run.fold} held out" if run.fold else ""
    return theta_listing(f"Parameters of #1{seed}{fold}", run, record, most_rows)
