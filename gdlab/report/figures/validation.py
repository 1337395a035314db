"""The cost on held-out rows: over the epochs, and against the model's flexibility."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdlab.report.figures.canvas import MUTED, Chart
from gdlab.report.figures.curves import BY_EPOCH, SettingHistories, View, bands_of, draw_bands
from gdlab.report.figures.layout import Layout, legend, panels
from gdlab.report.figures.scales import name_places, number, span
from gdlab.report.figures.series import Series

_MODEL_KEYS = ("l2", "dataset.degree")
_MARKERS = "os^Dv"


def validation_chart(
    all_series: Sequence[Series], all_curves: Sequence[SettingHistories], view: View = BY_EPOCH
) -> Chart | None:
    all_curves = [item for item in all_curves if item.histories[0].val_cost is not None]
    if not all_curves:
        return None
    scored = [series for series in all_series if series.standing.spread("val_cost")]
    tried = {name: sorted({item.standing.params.get(name, 0) for item in scored}) for name in _MODEL_KEYS}
    swept, other = sorted(tried, key=lambda name: -len(tried[name]))
    models_differ = len(tried[swept]) > 1
    view = replace(view, y="val_cost")
    bands = bands_of(all_curves, view)

    def draw(layout: Layout) -> Figure:
        figure, row = panels(layout, 1 + models_differ, height=4.2)
        if models_differ:
            _draw_models(row[0], scored, swept, tried[swept], other)
        legend(
            figure, draw_bands(row[-1], bands, "validation cost", view), below=layout.narrow or models_differ
        )
        return figure

    caption = "J on the held-out rows, without any penalty. Where it turns upwards, more epochs overfit."
    if models_differ:
        caption = f"The first panel shows where each {swept} ends. {caption}"
        if scored[0].standing.folds:
            caption += " Points are means over the folds; the bar is the best one's standard error."
    return Chart("validation", "Validation cost", caption, draw)


def _final_cost(series: Series) -> float:
    return spread.median if (spread := series.standing.spread("val_cost")) else np.inf


def _draw_models(axes: Axes, scored: Sequence[Series], swept: str, values: list[float], other: str) -> None:
    """The values of `swept` are evenly spaced, so that l2=0 has a place. The best `other`s get a line."""
    lines: dict[float, dict[int, float]] = {}
    for series in reversed(scored):
        params, spread = series.standing.params, series.standing.spread("val_cost")
        assert spread is not None
        place = values.index(params.get(swept, 0))
        line = lines.setdefault(params.get(other, 0), {})
        line[place] = min(line.get(place, np.inf), spread.median)
        if series.featured:
            series.badge(axes, place, spread.median)
    best = sorted(lines, key=lambda value: min(lines[value].values()))[: len(_MARKERS)]
    dashes = cycle(("-", "--", ":", "-."))  # A badge may cover a marker.
    for value, marker, dash in zip(sorted(best), _MARKERS, dashes, strict=False):
        places, costs = zip(*sorted(lines[value].items()), strict=True)
        label = f"{other.removeprefix('dataset.')}={value:g}"
        axes.plot(
            places,
            costs,
            marker=marker,
            ls=dash,
            color=MUTED,
            mfc="white",
            linewidth=0.8,
            label=label,
            gid="models",
        )
    if len(lines) > 1:
        axes.legend(loc="best", handlelength=3)
    shown, leader = (
        [cost for line in lines.values() for cost in line.values()],
        min(scored, key=_final_cost).standing,
    )
    if estimate := leader.cross_validated:
        place = values.index(leader.params.get(swept, 0))
        axes.errorbar(place, estimate.mean, estimate.error, color=MUTED, linewidth=0.8, capsize=3)
        shown += [estimate.mean - estimate.error, estimate.mean + estimate.error]
    span(axes, "y", "final validation cost", shown, log=True)
    name_places(axes.xaxis, [number(value, 2) for value in values])
    axes.set(xlabel=swept.removeprefix("dataset."), xlim=(-0.5, len(values) - 0.5))
