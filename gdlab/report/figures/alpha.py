"""How α decides the result, up to the limit of stability."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdlab.core.step_size import Limit
from gdlab.report.figures.canvas import GREY, MOST_SHAPES, MUTED, Chart
from gdlab.report.figures.layout import Key, Layout, key, legend, panels, size_of
from gdlab.report.figures.scales import TINY, number, span
from gdlab.report.figures.score import Score
from gdlab.report.figures.series import Series, families

_SHORTFALLS: dict[str, dict[str, Any]] = {
    "not converged": {"marker": "o", "markerfacecolor": "none", "markersize": 4.5, "linestyle": ""},
    "diverged": {"marker": "x", "markersize": 5.5, "linestyle": ""},
    "failed": {"marker": "s", "markerfacecolor": "none", "markersize": 4.5, "linestyle": ""},
}
_LIMITS = {True: ("stable limit", "--"), False: ("safe bound", ":")}
_SHELF_HEIGHT = 0.1
"""In inches, of the row above the axes in which a family's settings without a result lie."""


def alpha_chart(all_series: Sequence[Series], limit_of: Callable[[Series], Limit | None]) -> Chart | None:
    groups, score = families(all_series), Score.of(all_series)
    searched = len({series.standing.alpha for series in all_series}) >= 10
    if not score or not (searched or any(len(group) > 2 for group in groups)):
        return None
    named = [group for group in groups if group[0].featured and len(group) > 1]
    limits = {group[0]: limit for group in named if (limit := limit_of(group[0]))}
    caption = _caption(score, list(limits.values()), len(named) > 1)
    draw = partial(_draw, all_series, groups, named, score, limits)
    return Chart("alpha", f"{score.name.capitalize()} against α", caption, draw)


def _draw(
    all_series: Sequence[Series],
    groups: Sequence[list[Series]],
    named: Sequence[list[Series]],
    score: Score,
    limits_by_best: Mapping[Series, Limit],
    layout: Layout,
) -> Figure:
    """`named` are the groups that get a line, and a limit under their best setting."""
    figure, (axes,) = panels(layout, height=4.2)
    limits = list(limits_by_best.values())
    rest = [series for group in groups if group not in named for series in group]
    keys: list[Key] = []
    for group in named:
        color = group[0].color if len(groups) > 1 else MUTED
        _draw_results(axes, group, score, color, joined=True)
        if len(groups) > 1:
            keys.append(key(group[0].family_name, color, marker="."))
        if limit := limits_by_best.get(group[0]):
            axes.axvline(
                limit.alpha, color=color, linestyle=_LIMITS[limit.exact][1], linewidth=1, gid="limit"
            )
    if rest:
        _draw_results(axes, rest, score, GREY, joined=False)
        keys.append(key("other settings", GREY, marker=".", linestyle=""))
    keys += _draw_shelves(axes, [*named, rest], score, colored=len(groups) > 1)
    for artist in (*axes.lines, *axes.collections):
        artist.set_rasterized(len(all_series) > MOST_SHAPES)
    for series in reversed(all_series):
        if series.featured and series.place and (spread := score(series)):
            series.badge(axes, series.standing.alpha, max(spread.median, score.floor))

    alphas = [series.standing.alpha for series in all_series]
    span(axes, "x", "α", alphas + [limit.alpha for limit in limits], log=True)
    span(axes, "y", score.name, score.extent, log=True)
    for exact in sorted({limit.exact for limit in limits}, reverse=True):
        label, dashes = _LIMITS[exact]
        label += f": {number(limits[0].alpha, 4)}" if len(limits) == 1 else ""
        keys.append(key(label, MUTED, linestyle=dashes, linewidth=1))
    legend(figure, keys, below=layout.narrow)
    return figure


def _draw_results(axes: Axes, group: Sequence[Series], score: Score, color: str, joined: bool) -> None:
    """A setting without a result breaks the line."""
    ordered = sorted(group, key=lambda series: series.standing.alpha)
    alphas = [series.standing.alpha for series in ordered]
    spreads = [(s.median, s.low, s.high) if s else (np.nan,) * 3 for s in map(score, ordered)]
    median, low, high = np.maximum(spreads, max(score.floor, TINY)).T
    axes.plot(alphas, median, ".-" if joined else ".", color=color, linewidth=1.2, gid="results")
    axes.vlines(alphas, low, high, color=color, linewidth=1, alpha=0.6)


def _draw_shelves(axes: Axes, groups: Sequence[Sequence[Series]], score: Score, colored: bool) -> list[Key]:
    """Above the axes, a row for each group, with the settings that have no result."""
    shelves = [(group, short) for group in groups if (short := [item for item in group if not score(item)])]
    box, full_height = axes.get_position(), size_of(axes)[1]
    height = full_height - _SHELF_HEIGHT * (len(shelves) - 1)
    axes.set_position((box.x0, box.y0, box.width, box.height * height / full_height))
    used = set()
    for row, (group, short) in enumerate(reversed(shelves), 1):
        color = GREY if group is groups[-1] else group[0].color if colored else MUTED
        for ending, style in _SHORTFALLS.items():
            if alphas := [item.standing.alpha for item in short if item.ending == ending]:
                heights = [1 + row * _SHELF_HEIGHT / height] * len(alphas)
                place: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
                axes.plot(alphas, heights, color=color, gid=ending, **place, **style)
                used.add(ending)
    return [key(ending, MUTED, **style) for ending, style in _SHORTFALLS.items() if ending in used]


def _caption(score: Score, limits: Sequence[Limit], several: bool) -> str:
    sentences = [score.explanation, "Settings without a result lie above the plot."]
    if several:
        sentences.append("A line joins settings that differ only in α, and has the colour of its best.")
    if any(limit.exact for limit in limits):
        sentences.append("Beyond its stable limit, a constant α diverges.")
    if not all(limit.exact for limit in limits):
        sentences.append("Up to a safe bound a run is stable; a larger α may still work.")
    return " ".join(sentences)
