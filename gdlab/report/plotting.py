"""`gdlab plot`: one of a report's figures, in a file of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from gdlab import require
from gdlab.analysis import leaderboard
from gdlab.analysis.ranking import Board, Ranking, Standing, best_per, rank_for_viewing, rank_stored
from gdlab.analysis.rejudging import rejudged
from gdlab.analysis.sources import Sources
from gdlab.analysis.summary import conclusion
from gdlab.errors import InputError
from gdlab.records.run import Run
from gdlab.report.charts import board_charts, fit_of, paths_of, run_charts
from gdlab.report.figures import paper
from gdlab.report.figures.animation import Animation
from gdlab.report.figures.canvas import Chart, encode
from gdlab.report.figures.curves import BY_EPOCH, View
from gdlab.report.figures.fonts import missing_notes
from gdlab.report.figures.layout import WIDE
from gdlab.report.figures.profile import profile_chart
from gdlab.report.figures.series import Series, series_of
from gdlab.tracking import Store
from gdlab.tracking.lookup import read_record

_NEEDS = {
    "gap": "a run that made an update",
    "alpha": "a sweep with three α for one setting, or ten in all, of which two did not diverge",
    "heat-map": "a sweep over both α and the batch size",
    "validation": "held-out rows, as with dataset.validation=0.2",
    "paths": "a run that made an update, on normalised features, and one model for all settings",
    "paths-raw": "a run that made an update, with dataset.normalize=false, and one model for all settings",
    "profile": "an experiment with several methods on several datasets, and a tol above 0",
    "progress": "a run that did not fail",
    "fit": "a run on a dataset that made an update and did not diverge",
}
_CURVES, _PATHS, _OF_ONE_RUN = ("gap", "validation"), ("paths", "paths-raw"), ("progress", "fit")
_FORMATS = ("pdf", "svg", "png", "gif")


@dataclass(frozen=True)
class Plotted:
    caption: str
    notes: list[str]


def plot(
    target: str | Run,
    output: Path,
    sources: Sources,
    kind: str | None = None,
    view: View = BY_EPOCH,
    where: Sequence[str] = (),
    keys: Sequence[str] = (),
    size: str | None = None,
) -> Plotted:
    """`target` is an experiment's name or one run. `kind` is a figure's name in the report.

    With `keys`, only the best setting for each of their values is drawn.
    """
    format = output.suffix[1:].lower()
    kind, inches = (
        _validated(kind, format, view),
        paper.size_from(size, WIDE.width if format == "gif" else None),
    )
    ranking = _ranking(target, sources.store, view.x if kind == "profile" else "epochs", where, keys)
    board, notes = ranking.boards[0], list(ranking.notes)
    if kind in _PATHS and all(each.params.get("dataset.normalize") is False for each in board.standings):
        kind = "paths-raw"
    all_series = _series(board, by_rank=kind not in _CURVES)

    if kind == "profile":
        if not (summary := conclusion(ranking, keys)):
            raise _cannot_draw(kind, sources)
        chart, notes = profile_chart(summary), [*notes, *summary.notes]
    elif format == "gif":
        chart = (animation := _animation(kind, board, all_series, sources, view)).chart
    else:
        chart = _chart(kind, board, all_series, sources, view, alone=isinstance(target, Run))
    figure, image = animation.gif(inches) if format == "gif" else _image(chart, inches, format, notes)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(image)
    notes += [*_left_out(kind, ranking, all_series), *sources.omissions, *missing_notes([figure])]
    return Plotted(". ".join(filter(None, [chart.title, chart.caption])), notes)


def _ranking(target: str | Run, store: Store, by: str, where: Sequence[str], keys: Sequence[str]) -> Ranking:
    if isinstance(target, Run):
        if where or keys:
            raise InputError(
                "--where and --best-per choose among an experiment's settings, and this is one run."
            )
        run = rejudged(target, None, store)
        return Ranking([Board(run.problem_name, run.params.get("tol"), "epochs", [Standing([run])])])
    ranking = rank_for_viewing(store, target, where)
    if not ranking.boards:
        raise InputError(f"Experiment '{target}' holds no runs. Make some with `gdlab sweep`.")
    if by != "epochs":
        ranking = replace(
            ranking, boards=rank_stored(store, target, by, outdated=ranking.outdated, where=where).boards
        )
    return best_per(ranking, keys) if keys else ranking


def _left_out(kind: str, ranking: Ranking, all_series: Sequence[Series]) -> Iterator[str]:
    board = ranking.boards[0]
    if kind != "profile" and len(ranking.boards) > 1:
        yield (
            f"This is the first of {len(ranking.boards):,} leaderboards, {leaderboard.title(board)}."
            " Choose another with --where."
        )
    if kind in _OF_ONE_RUN and sum(len(each.runs) for each in board.standings) > 1:
        yield f"This is run {board.standings[0].runs[0].id[:8]}, of the leading setting."
    if kind in (*_CURVES, *_PATHS) and (grey := sum(not series.featured for series in all_series)):
        yield f"{grey:,} of {len(all_series):,} settings have no colour: use --where or --best-per."


def _validated(kind: str | None, format: str, view: View) -> str:
    """The kind to draw. An option that would have no effect on it is refused."""
    if format not in _FORMATS:
        raise InputError("The file's name must end in .pdf, .svg, .png or .gif.")
    if view.until is not None:
        require.number("--until", view.until, above=0)
    if format == "gif":
        if kind not in (None, *_PATHS) or replace(view, until=None) != BY_EPOCH:
            raise InputError(
                "A GIF animates θ's paths, and takes no other --kind, nor the options for curves."
            )
        return kind or "paths"
    kind = kind or ("validation" if view.y == "val_cost" else "gap")
    if kind not in _CURVES and view != View(x=view.x if kind == "profile" else "epochs"):
        raise InputError(f"--y, --x, --linear, --until and --no-theory are for curves, not for {kind}.")
    if (kind, view.y) in (("gap", "val_cost"), ("validation", "cost")):
        raise InputError(f"--kind {kind} does not show {view.y}. Leave --kind out.")
    return kind


def _series(board: Board, by_rank: bool) -> list[Series]:
    """Without the ranks, since no leaderboard is beside them. The colours follow the settings' values."""

    def values(series: Series) -> list[tuple[bool, Any]]:
        own = (series.standing.shown.get(key) for key in board.labels.varying)
        return [(False, value) if isinstance(value, int | float) else (True, str(value)) for value in own]

    ranked, styles = series_of(board), paper.line_styles()
    ordered = sorted(ranked, key=values)
    colored = [series for series in ordered if series.featured or len(ranked) <= len(styles)]
    looks, found = dict(zip(colored, cycle(styles))), []
    for series in ranked if by_rank else ordered:
        color, dashes = looks.get(series, (series.color, "-"))
        diverged = series.standing.outcomes["diverged"] == len(series.standing.runs)
        name = series.name + " (diverged)" * diverged
        found.append(replace(series, place=0, name=name, color=color, dashes=dashes))
    return found


def _chart(
    kind: str, board: Board, all_series: Sequence[Series], sources: Sources, view: View, alone: bool
) -> Chart:
    """For a run that is `alone`, its own report's figure comes before a sweep's."""
    charts = dict(board_charts(board, all_series, sources, view))
    if alone or kind in _OF_ONE_RUN:
        record = read_record(sources.store, all_series[0].standing.runs[0])
        charts |= run_charts(all_series[0], record, sources, view)
        if kind == "paths-raw" and all_series[0].standing.params.get("dataset.normalize") is False:
            kind = "paths"
    if kind in charts and (chart := charts[kind]()):
        return chart
    raise _cannot_draw(kind, sources)


def _animation(
    kind: str, board: Board, all_series: Sequence[Series], sources: Sources, view: View
) -> Animation:
    featured = [series for series in all_series if series.featured]
    if board.by == "val_cost" or not (found := paths_of(featured, sources, raw=kind == "paths-raw")):
        raise _cannot_draw(kind, sources)
    job, paths = found
    return Animation(job.problem, paths, fit_of(job), view.until)


def _image(chart: Chart, size: paper.Size, format: str, notes: list[str]) -> tuple[Figure, bytes]:
    figure, layout, frame = paper.fitted(chart, size)
    if max(frame.width - size[0], frame.height - (size[1] or frame.height)) > 0.005:
        notes.append(
            f"To hold its text, the figure is {frame.width:.2f} × {frame.height:.2f} inches."
            " A smaller font.size in your matplotlibrc would let it shrink."
        )
    return figure, encode(figure, layout, format, frame)


def _cannot_draw(kind: str, sources: Sources) -> InputError:
    return InputError(
        " ".join([f"There is no {kind} figure.", *(sources.omissions or [f"It needs {_NEEDS[kind]}."])])
    )
